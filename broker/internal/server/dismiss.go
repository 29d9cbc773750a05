package server

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
)

// Disconnect closes a connection and tells its client why. It returns once the messages
// that the connection held are back in their queues, with no failure counted.
func (s *Server) Disconnect(ctx context.Context, id uint64, reason string) (found bool, err error) {
	hasID := func(c *conn) bool { return c.client.ID == id }
	freed := s.dismiss(hasID, func(*conn) *amqp.Error { return amqp.Errorf(amqp.ConnectionForced, "%s", reason) })
	if len(freed) == 0 {
		return false, nil
	}
	select {
	case <-freed[0]:
		return true, s.cfg.Core.Sync()
	case <-ctx.Done():
		return true, ctx.Err()
	}
}

// followUsers closes the connections of each user who is removed, until the server closes.
func (s *Server) followUsers() {
	for {
		changed := s.cfg.Users.Changed()
		s.dismiss(func(c *conn) bool { return c.user.Removed() }, (*conn).errUserRemoved)
		select {
		case <-changed:
		case <-s.closing.Done():
			return
		}
	}
}

func (c *conn) errUserRemoved() *amqp.Error {
	return amqp.Errorf(amqp.UnauthorizedAccess, "the user %s was removed", quote(c.user.Name()))
}

// followToken has a connection closed when its token expires, if it has one.
func (s *Server) followToken(c *conn) *amqp.Error {
	expires := c.user.Expires()
	if expires.IsZero() {
		return nil
	}
	expired := amqp.Errorf(amqp.UnauthorizedAccess, "the token of %s has expired: connect again with a new one", quote(c.user.Name()))
	left := time.Until(expires)
	if left <= 0 {
		return expired
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.tokenExpiry = time.AfterFunc(left, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.claimed {
			s.dismissOne(c, expired)
		}
	})
	return nil
}

// dismiss starts to close some open connections. It returns a channel for each, which is
// closed when that holds nothing any more.
func (s *Server) dismiss(chosen func(*conn) bool, reason func(*conn) *amqp.Error) (freed []<-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if c.claimed && chosen(c) {
			freed = append(freed, s.dismissOne(c, reason(c)))
		}
	}
	return freed
}

// dismissOne needs s.mu.
func (s *Server) dismissOne(c *conn, reason *amqp.Error) (freed <-chan struct{}) {
	done := make(chan struct{})
	c.dismissed.Store(true)
	s.running.Go(func() {
		defer close(done)
		c.closeNow(reason)
	})
	return done
}

// closeNow ends a connection without any help from its client.
func (c *conn) closeNow(reason *amqp.Error) {
	time.AfterFunc(closeTimeout, c.abort)
	_ = c.core.Sync() // so that sends under way get their outcomes; their callbacks are told of any error
	c.serveNow(func() {
		c.log.Info("closing a connection", zap.Uint64("connection", c.client.ID), zap.String("reason", clip(reason.Description)))
		c.engine.Close(reason)
		c.handleEvents()
		c.server.release(c)
	})
}

// A relayedSocket reaches its client through another node of the cluster.
type relayedSocket interface {
	// CutOff reports whether that node has failed or stopped.
	CutOff() bool
}

// sentAway reports whether the broker is ending the connection, for which its messages are not to blame.
func (c *conn) sentAway() bool {
	if relayed, ok := c.socket.(relayedSocket); ok && relayed.CutOff() {
		return true
	}
	return c.dismissed.Load() || c.server.closing.Err() != nil
}

// serveNow runs f on the connection, unless that is over. A posted task would have to wait
// for the client, if the reader has no input and the writer is blocked.
func (c *conn) serveNow(f func()) {
	defer c.wakeWriter()
	c.serving.Lock()
	defer c.serving.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done {
		return
	}
	c.serve()
	f()
	c.serve()
}
