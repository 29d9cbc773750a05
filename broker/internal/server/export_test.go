package server

// Pending returns the memory of what the server has received and not yet stored.
func (s *Server) Pending() int64 { return s.budget.used() }

// Sockets returns how many connections the server has not finished with.
func (s *Server) Sockets() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}
