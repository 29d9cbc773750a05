package shovel

import (
	"context"
	"errors"
	"time"

	"github.com/jpmq/jpmq/amqp"
)

const (
	// pendingBytes is where the source is told to pause, since a window of large messages
	// need not fit in memory.
	pendingBytes = 32 << 20
	// mostSuspended is how many deliveries may wait outside the window before we ask for no more.
	mostSuspended = 100_000
)

// A source takes messages, and settles each when it is told what became of it.
type source struct {
	link
	arrivals   int
	linksEnded int

	sourceLinkState
}

// sourceLinkState is what ends with the source's link.
type sourceLinkState struct {
	pending, bytes int              // of the deliveries in the window
	suspended      int              // deliveries outside it, whose fate is open too
	removals       []*amqp.Delivery // to be accepted
	skips          []*amqp.Delivery // to be given back, but never to us
	locked         []*amqp.Delivery // to be given back at the end
	left, heldBack int              // messages that this link leaves at the source, as [Result] counts them

	busyAt   time.Time // when a message last came or was settled, or we last wanted none
	draining bool      // we asked for a drain, and no message has come since
	empty    bool      // that drain is over
}

// remove takes a message from the source.
func (s *source) remove(m *delivery) {
	s.removals = append(s.removals, m.atSource)
	s.forget(m)
}

// leave lets a message stay at the source. If it were released it would come straight
// back, and use up its deliveries. So it stays locked to us, or hidden from us.
func (s *source) leave(m *delivery) {
	if s.dialect.skips() {
		s.skips = append(s.skips, m.atSource)
	} else {
		s.locked = append(s.locked, m.atSource)
	}
	s.forget(m)
}

// suspend takes a delivery that will not be sent again out of the window, while its fate is still open.
func (s *source) suspend(m *delivery) {
	s.forget(m)
	m.freePayload()
	m.suspended = true
	s.suspended++
}

func (s *source) forget(m *delivery) {
	if m.suspended {
		s.suspended--
	} else {
		s.pending--
		s.bytes -= len(m.raw)
	}
	s.busyAt = time.Now()
}

// exchange sends the outcomes that are due and returns new messages. It asks for more
// only if wanted. If the link has ended, all earlier deliveries are stale.
func (s *source) exchange(ctx context.Context, wanted bool) (arrived []*delivery, ended bool) {
	if !wanted || s.connection == nil {
		s.busyAt = time.Now()
	}
	s.reconnect(ctx)
	if s.connection == nil {
		return nil, false
	}
	var takenBack bool
	err := s.stream.Poll(func(wire *amqp.Link, events []amqp.Event) {
		s.settle()
		for i := range events {
			switch ev := &events[i]; ev.Kind {
			case amqp.EventMessage:
				arrived = append(arrived, s.receive(ev))
			case amqp.EventSettled:
				takenBack = true
			default:
			}
		}
		if wanted && s.suspended < mostSuspended {
			s.ask(wire)
		}
	})
	if err == nil {
		err = s.checkLocks(takenBack)
	}
	if err != nil {
		s.lose(err)
		return nil, true
	}
	s.stream.Throttle(s.bytes > pendingBytes)
	return arrived, false
}

// checkLocks returns why the link must be made anew, if the source has taken back what we
// hold or soon will. It may send nothing more on a link where it has done so.
func (s *source) checkLocks(takenBack bool) error {
	switch {
	case takenBack:
		return errors.New("it took back a message that the shovel had held for too long")
	case s.dialect.timesOutConsumers() && time.Since(s.node.attachedAt) > consumerTimeout-time.Hour:
		return errors.New("the link is nearly as old as its consumer timeout")
	}
	return nil
}

func (s *source) settle() {
	for _, d := range s.removals {
		d.Settle(amqp.Accepted())
		s.redial = backoff{}
	}
	for _, d := range s.skips {
		d.Settle(amqp.State{Kind: amqp.StateModified, UndeliverableHere: true})
	}
	s.removals, s.skips = s.removals[:0], s.skips[:0]
}

func (s *source) receive(ev *amqp.Event) *delivery {
	now := time.Now()
	s.arrivals++
	s.pending++
	s.bytes += len(ev.Payload)
	s.busyAt, s.draining, s.empty = now, false, false
	m := &delivery{number: s.arrivals, atSource: ev.Delivery, sourceLink: s.linksEnded, format: ev.Format, raw: ev.Payload}
	if ev.Format == 0 {
		m.readable = m.message.Parse(m.raw) == nil
	}
	return m
}

// ask keeps the window full, and finds out when the source is empty. A drain alone does
// not prove that: a broker may be reading its next page, or about to take back what a
// dead consumer held. So a quiet spell comes first.
func (s *source) ask(wire *amqp.Link) {
	room, credit := s.Window-s.pending, int(wire.Credit())
	switch {
	case wire.Draining():
	case s.draining:
		s.empty = true
	case room > credit && credit <= s.Window/2 && (room-credit >= s.Window/4 || s.pending == 0):
		wire.SetCredit(uint32(room))
	case !s.Follow && s.pending+s.suspended == 0 && time.Since(s.busyAt) >= s.Quiet:
		s.draining = true
		wire.Drain(uint32(room))
	}
}

func (s *source) lose(cause error) {
	s.disconnect(cause)
	s.linksEnded++
	s.sourceLinkState = sourceLinkState{}
}

// finish gives back all that was not moved, and waits until the source has our outcomes.
func (s *source) finish(unmoved []*delivery) error {
	s.stream.Do(func(wire *amqp.Link) {
		wire.SetCredit(0) // or what we release would come again
		s.settle()
		for _, d := range s.locked {
			d.Settle(amqp.Released())
		}
		for _, m := range unmoved {
			m.atSource.Settle(amqp.Released())
		}
	})
	return s.stream.Close()
}
