package client

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"time"

	"github.com/jpmq/jpmq/amqp"
)

const (
	// largestBatch bounds how many messages a receiver keeps from other consumers.
	largestBatch = 256
	// Above inboxTarget bytes the broker is told to pause, so that a batch of large
	// messages need not fit in memory.
	inboxTarget = 8 << 20
)

// A Message has been received, and stays in its queue until it is accepted.
type Message struct {
	Payload  []byte
	delivery *amqp.Delivery
}

// A Receiver takes messages in batches, each of which it asks the broker to drain.
type Receiver struct {
	link
	inbox      []Message
	inboxBytes int
}

// Receiver attaches a link that takes from a node, or only browses it.
func (c *Conn) Receiver(ctx context.Context, from Node, browse bool) (*Receiver, error) {
	source := &amqp.Source{Address: from.Address}
	if browse {
		source.DistributionMode = amqp.DistributeCopy
	}
	r := &Receiver{}
	err := r.attach(ctx, c, amqp.Attach{
		Role: amqp.Receiver, SenderSettleMode: amqp.SendUnsettled,
		Source: source, Target: &amqp.Target{}, Properties: from.properties(),
	}, r)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Warning returns what the broker finds doubtful about the link, if anything.
func (r *Receiver) Warning() string {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	value, _ := r.wire.Remote().Properties.Get("jpmq:warning")
	text, _ := value.(string)
	return text
}

// Next returns the next message, or io.EOF if none is waiting and none comes within
// wait. It never asks the broker for more than most messages, this one included.
func (r *Receiver) Next(ctx context.Context, most int, wait time.Duration) (Message, error) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if err := cmp.Or(r.fill(ctx, uint32(min(most, largestBatch)), wait), context.Cause(ctx), r.err); err != nil {
		return Message{}, err
	}
	if len(r.inbox) == 0 {
		return Message{}, io.EOF
	}
	m := r.inbox[0]
	r.inbox[0], r.inbox = Message{}, r.inbox[1:]
	if r.inboxBytes -= len(m.Payload); r.inboxBytes <= inboxTarget {
		r.conn.engine.ResumeWindows()
		r.conn.advance()
	}
	return m, nil
}

// fill leaves the inbox empty only after a drain that gave nothing. A short batch
// proves nothing: max_unsettled and group_by hold messages back until earlier ones
// are accepted.
func (r *Receiver) fill(ctx context.Context, batch uint32, wait time.Duration) error {
	c := r.conn
	news := func() bool { return len(r.inbox) > 0 || r.err != nil }
	drained := func() bool { return news() || !r.wire.Draining() }
	drain := func() error {
		r.wire.Drain(batch)
		return c.await(ctx, drained)
	}
	if err := c.await(ctx, drained); err != nil || news() { // the rest of the last batch
		return err
	}
	if err := drain(); err != nil || news() || wait <= 0 {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	r.wire.SetCredit(1)
	if c.await(patience, news) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return drain()
}

// Accept removes a message from its queue. Only [Receiver.Close] confirms that.
func (r *Receiver) Accept(m Message) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	m.delivery.Settle(amqp.Accepted())
	r.conn.advance()
}

// Close gives back every message that was not accepted. If it returns nil, the
// removal of all the others is on the broker's disk.
func (r *Receiver) Close() error { return r.close() }

func (r *Receiver) handle(ev *amqp.Event) {
	r.link.handle(ev)
	if ev.Kind != amqp.EventMessage {
		return
	}
	r.inbox = append(r.inbox, Message{ownPayload(ev), ev.Delivery})
	if r.inboxBytes += len(ev.Payload); r.inboxBytes > inboxTarget {
		r.conn.engine.PauseWindows()
	}
}

// ownPayload returns a message's bytes in memory that the engine will not use again.
func ownPayload(ev *amqp.Event) []byte {
	if ev.Owned {
		return ev.Payload
	}
	return bytes.Clone(ev.Payload)
}
