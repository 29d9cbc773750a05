package client

import (
	"context"

	"github.com/jpmq/jpmq/amqp"
)

// A Stream is a link, in either direction, whose caller handles its events, credit and
// outcomes. It never blocks, so one goroutine can drive streams on several connections.
type Stream struct {
	link
	wake   chan<- struct{}
	events []amqp.Event
}

// Stream attaches a link. Whenever it has events, a value is put in wake unless that is full.
func (c *Conn) Stream(ctx context.Context, a amqp.Attach, wake chan<- struct{}) (*Stream, error) {
	s := &Stream{wake: wake}
	if err := s.attach(ctx, c, a, s); err != nil {
		return nil, err
	}
	return s, nil
}

// Remote returns the broker's attach.
func (s *Stream) Remote() *amqp.Attach { return s.wire.Remote() }

// Poll gives f the events since the last call, and the link in the state that they left it in.
// f may keep their payloads, and must not block. Poll then returns [Stream.Err].
func (s *Stream) Poll(f func(*amqp.Link, []amqp.Event)) (ended error) {
	s.Do(func(wire *amqp.Link) {
		events := s.events
		s.events, ended = nil, s.err
		f(wire, events)
	})
	return ended
}

// Do lets f use the link and its deliveries. f must not block.
func (s *Stream) Do(f func(*amqp.Link)) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	f(s.wire)
	s.conn.advance()
}

// Throttle tells the broker to pause its transfers on the whole connection, or to go on.
func (s *Stream) Throttle(pause bool) {
	s.Do(func(*amqp.Link) {
		if pause {
			s.conn.engine.PauseWindows()
		} else {
			s.conn.engine.ResumeWindows()
		}
	})
}

// Close detaches. If it returns nil, the broker has read every outcome that was given.
func (s *Stream) Close() error { return s.close() }

func (s *Stream) handle(ev *amqp.Event) {
	s.link.handle(ev)
	kept := *ev
	kept.Tag, kept.Payload = nil, ownPayload(ev)
	s.events = append(s.events, kept)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
