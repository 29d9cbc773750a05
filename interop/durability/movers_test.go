//go:build linux

package durability

import (
	goamqp "github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp"
)

// Each transaction sends one message to each of these.
var outputQueues = []string{"left", "right"}

const maxInputs = 3

func (s *shift) rollsBack() bool { return s.random.IntN(8) == 0 }

// moveByName moves messages in transactions over $txn, with go-amqp.
func (w *workload) moveByName(address string) worker {
	return func(s *shift) (err error) {
		m := namedMover{workload: w, shift: s, senders: map[string]*goamqp.Sender{}}
		for _, target := range append([]string{"$txn"}, outputQueues...) {
			if m.senders[target], err = s.session.NewSender(s.ctx, target, nil); err != nil {
				return err
			}
		}
		m.receiver, err = s.session.NewReceiver(s.ctx, address, &goamqp.ReceiverOptions{Credit: maxInputs})
		for err == nil {
			err = m.move()
		}
		return err
	}
}

type namedMover struct {
	*workload
	*shift
	receiver *goamqp.Receiver
	senders  map[string]*goamqp.Sender
}

const txnName = "move"

func (m *namedMover) control(subject string, tags []any) error {
	return m.senders["$txn"].Send(m.ctx, &goamqp.Message{
		Properties:            &goamqp.MessageProperties{Subject: &subject},
		ApplicationProperties: map[string]any{"jpmq_txn": txnName, "jpmq_sends": len(outputQueues)},
		Value:                 tags,
	}, nil)
}

func (m *namedMover) move() error {
	first, err := m.receiver.Receive(m.ctx, nil)
	if err != nil {
		return err
	}
	var tr transfer
	var inputs []*goamqp.Message
	var tags []any
	for in := first; in != nil; in = m.receiver.Prefetched() {
		inputs, tags, tr.inputs = append(inputs, in), append(tags, in.DeliveryTag), append(tr.inputs, m.receive(in, itself).ID)
	}
	if err := m.control("begin", []any{}); err != nil {
		return err
	}
	for _, queue := range outputQueues {
		it := m.newItem(m.ledger, queue)
		tr.outputs = append(tr.outputs, it.ID)
		out := &goamqp.Message{DeliveryAnnotations: goamqp.Annotations{"x-opt-jpmq-txn": txnName}, Data: [][]byte{it.encode()}}
		if err := m.senders[queue].Send(m.ctx, out, nil); err != nil {
			return err
		}
	}
	settle := m.receiver.AcceptMessage
	if m.rollsBack() {
		settle, err = m.receiver.ReleaseMessage, m.control("rollback", []any{})
	} else if err = m.commit(&tr, func() error { return m.control("commit", tags) }); err == nil {
		m.count("commits over $txn")
	}
	for _, in := range inputs {
		if err == nil {
			err = settle(m.ctx, in)
		}
	}
	return err
}

// moveByCoordinator moves messages in the standard's transactions.
func (w *workload) moveByCoordinator(address string) worker {
	return func(s *shift) error {
		c, err := s.dial()
		if err != nil {
			return err
		}
		defer c.close()
		l := c.attach(receiverOf(address))
		for first := c.next(l); c.err == nil; first = c.next(l) {
			w.move(s, c, append([]received{first}, c.fetch(l, maxInputs-1)...))
		}
		return c.err
	}
}

func (w *workload) move(s *shift, c *client, inputs []received) {
	var tr transfer
	for _, in := range inputs {
		w.delivered(in.ID, in.failures)
		tr.inputs = append(tr.inputs, in.ID)
	}
	txn := c.declare()
	for _, queue := range outputQueues {
		it := s.newItem(w.ledger, queue)
		tr.outputs = append(tr.outputs, it.ID)
		if !c.expect(c.send(queue, txn, it)...) {
			return
		}
	}
	for _, in := range inputs {
		in.delivery.Settle(amqp.Accepted().InTransaction(txn))
	}
	if s.rollsBack() {
		c.expect(c.discharge(txn, false))
	} else if w.commit(&tr, func() error { c.expect(c.discharge(txn, true)); return c.err }) == nil {
		w.count("commits by the coordinator")
	}
}

// produceOnce sends to the queue with dedup_by. After each crash it resends the
// message that was in doubt, and a few that were not.
func (w *workload) produceOnce(s *shift) error {
	sender, err := s.session.NewSender(s.ctx, "once", nil)
	for _, it := range w.resend {
		if err == nil {
			w.count("resends to the exactly-once queue")
			err = w.send(s, sender, it, new(goamqp.Message))
		}
	}
	for err == nil {
		s.pause()
		it := s.newItem(w.ledger, "once")
		w.count("messages for the exactly-once queue")
		w.resend = append(w.resend[max(0, len(w.resend)-3):], it)
		err = w.send(s, sender, it, new(goamqp.Message))
	}
	return err
}
