package server

import (
	"sync/atomic"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// A usage is what one user has open, over all of that user's connections.
type usage struct {
	connections int // under server.mu
	links       atomic.Int64
}

// countConnection refuses a connection that would take its user past the limit.
func (s *Server) countConnection(c *conn) *amqp.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.usages[c.user.Identity()]
	if u == nil {
		u = &usage{}
		s.usages[c.user.Identity()] = u
	}
	if limit := c.user.Limits().Connections; limit > 0 && u.connections >= limit {
		return amqp.Errorf(amqp.ResourceLimitExceeded, "user %s is at their limit of %s", quote(c.user.Name()), fault.Plural(limit, "connection"))
	}
	u.connections++
	c.usage, c.counted = u, true
	return nil
}

// uncountConnection needs s.mu.
func (s *Server) uncountConnection(c *conn) {
	if !c.counted {
		return
	}
	c.counted = false
	if c.usage.connections--; c.usage.connections == 0 {
		delete(s.usages, c.user.Identity())
	}
}

// countLink counts a link even if it refuses it. Either way, uncountLink must follow.
func (c *conn) countLink() error {
	links := c.usage.links.Add(1)
	if limit := c.user.Limits().Links; limit > 0 && links > int64(limit) {
		return fault.Errorf(fault.Exhausted, "user %s is at their limit of %s", quote(c.user.Name()), fault.Plural(limit, "link"))
	}
	return nil
}

func (c *conn) uncountLink() { c.usage.links.Add(-1) }
