package load

import (
	"encoding/binary"
	"fmt"

	"github.com/jpmq/jpmq/amqp"
)

// A sender is a sending link, on which any refusal is an error.
type sender struct {
	conn            *conn
	link            *amqp.Link
	sent, confirmed int
	outcome         amqp.State // of the send that was confirmed last
}

func (c *conn) newSender(address string) (*sender, error) {
	return c.attachSender(amqp.Attach{Target: &amqp.Target{Address: address, Capabilities: queueCapability}})
}

func (c *conn) attachSender(a amqp.Attach) (s *sender, err error) {
	s = &sender{conn: c}
	a.Role, a.Source = amqp.Sender, &amqp.Source{}
	if s.link, err = c.attach(a, s.confirm); err != nil {
		return nil, err
	}
	return s, c.until(s.ready)
}

func (s *sender) ready() bool   { return s.link.Credit() > 0 && !s.link.Blocked() }
func (s *sender) settled() bool { return s.confirmed == s.sent }

func (s *sender) confirm(ev *amqp.Event) error {
	switch state := ev.State; {
	case state.Kind == amqp.StateAccepted, state.Kind == amqp.StateDeclared:
		s.confirmed++
		s.outcome = state
		ev.Delivery.Settle(state)
		return nil
	case state.Error != nil:
		return fmt.Errorf("a send was %v: %q", state.Kind, state.Error.Error())
	case state.Kind.IsOutcome() || ev.Settled:
		return fmt.Errorf("a send was not accepted: its state is %v", state.Kind)
	}
	return nil
}

// send sends a message once there is credit, and does not wait for its outcome.
func (s *sender) send(payload []byte, state amqp.State) error {
	if !s.ready() {
		if err := s.conn.until(s.ready); err != nil {
			return err
		}
	}
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], uint32(s.sent))
	if _, err := s.link.Send(tag[:], payload, false, state); err != nil {
		return err
	}
	s.sent++
	if s.conn.engine.Buffered() >= writeBatch {
		return s.conn.flush()
	}
	return nil
}

// stream sends the orders from number first on, for as long as more says, and
// returns when all are confirmed.
func (r *run) stream(s *sender, first uint64, more func() bool) error {
	t := r.newTemplate()
	hasRoom := func() bool { return s.sent-s.confirmed < r.Window }
	for more() {
		if r.timetable != nil {
			if err := s.conn.waitUntil(r.timetable.due(s.sent)); err != nil {
				return err
			}
		}
		if !hasRoom() {
			if err := s.conn.until(hasRoom); err != nil {
				return err
			}
		}
		o := newOrder(first+uint64(s.sent), r.customers())
		if err := s.send(t.patch(&o), amqp.State{}); err != nil {
			return err
		}
	}
	return s.conn.until(s.settled)
}
