package core

import "slices"

// A gate holds back the sends that would disturb some work which spans several holds of
// the lock. All other sends go on.
type gate struct {
	stops  func(*Send) bool // it must not need the lock
	opened chan struct{}
}

func (c *Core) closeGate(stops func(*Send) bool) *gate {
	g := &gate{stops: stops, opened: make(chan struct{})}
	c.gates = append(c.gates, g)
	return g
}

// openGate takes the lock.
func (c *Core) openGate(g *gate) {
	c.lock()
	defer c.unlock()
	c.gates = slices.DeleteFunc(c.gates, func(other *gate) bool { return other == g })
	close(g.opened)
}

// lockPastGates takes the lock at a moment when no gate stops any of the sends.
func (c *Core) lockPastGates(sends []*Send) {
	var passed []*gate
	for {
		c.lock()
		i := slices.IndexFunc(c.gates, func(g *gate) bool { return !slices.Contains(passed, g) })
		if i < 0 {
			return
		}
		g := c.gates[i]
		c.unlock()
		if slices.ContainsFunc(sends, func(s *Send) bool { return s.Err == nil && g.stops(s) }) {
			<-g.opened
		}
		passed = append(passed, g)
	}
}
