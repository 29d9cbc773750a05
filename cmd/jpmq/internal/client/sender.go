package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

// outputTarget is how much may wait for the transport before Send blocks.
const outputTarget = 256 << 10

// The fates of a message that got no outcome.
var (
	ErrNotSent = errors.New("not sent")
	ErrInDoubt = errors.New("sent but not answered")
)

// A Rejection is the reason why a message was not taken.
type Rejection string

func (r Rejection) Error() string { return string(r) }

// A Sender sends messages without waiting for the outcome of each.
type Sender struct {
	link
	sent      uint64
	unsettled map[*amqp.Delivery]chan<- error
}

// Sender attaches a link that sends to a node.
func (c *Conn) Sender(ctx context.Context, to Node) (*Sender, error) {
	return c.sender(ctx, to, ReportUnstored)
}

func (c *Conn) sender(ctx context.Context, to Node, desired codec.Symbol) (*Sender, error) {
	s := &Sender{unsettled: map[*amqp.Delivery]chan<- error{}}
	err := s.attach(ctx, c, amqp.Attach{
		Role: amqp.Sender, SenderSettleMode: amqp.SendUnsettled,
		Source: &amqp.Source{}, Target: &amqp.Target{Address: to.Address}, Properties: to.properties(),
		DesiredCapabilities: []codec.Symbol{desired},
	}, s)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// MaxMessageSize returns the size of the largest message that the broker takes.
func (s *Sender) MaxMessageSize() int {
	if limit := s.wire.Remote().MaxMessageSize; limit != 0 && limit < largestMessage/2 {
		return int(limit)
	}
	return largestMessage / 2
}

// Send waits until the broker has room, and sends a copy of an encoded message. The
// channel, which must have room, gets exactly one value, now or later: nil if the
// message was accepted, [Unstored], a [Rejection], [ErrNotSent] or [ErrInDoubt].
func (s *Sender) Send(ctx context.Context, payload []byte, outcome chan<- error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.await(ctx, func() bool {
		return s.err != nil || s.wire.Credit() > 0 && !s.wire.Blocked() && c.engine.Buffered() < outputTarget
	})
	if err != nil || ctx.Err() != nil || s.err != nil {
		outcome <- ErrNotSent
		return
	}
	s.sent++
	var tag [binary.MaxVarintLen64]byte
	d, err := s.wire.Send(binary.AppendUvarint(tag[:0], s.sent), payload, false, amqp.State{})
	switch {
	case err == nil:
		s.unsettled[d] = outcome
	case len(payload) > s.MaxMessageSize():
		outcome <- Rejection(fmt.Sprintf("the message has %d bytes, and the broker's limit is %d (--max-message-size)", len(payload), s.MaxMessageSize()))
	default:
		outcome <- Rejection(err.Error())
	}
	c.advance()
}

func (s *Sender) handle(ev *amqp.Event) {
	s.link.handle(ev)
	switch ev.Kind {
	case amqp.EventDisposition:
		outcome, waiting := s.unsettled[ev.Delivery]
		if waiting && (ev.Settled || ev.State.Kind.IsOutcome()) {
			outcome <- outcomeError(ev.State)
			delete(s.unsettled, ev.Delivery)
			ev.Delivery.Settle(ev.State)
		}
	case amqp.EventLinkEnded:
		for _, outcome := range s.unsettled {
			outcome <- ErrInDoubt
		}
		clear(s.unsettled)
	}
}

func outcomeError(state amqp.State) error {
	if unstored, ok := UnstoredBy(state); ok {
		return unstored
	}
	if report, ok := reportedBy(state); ok {
		return report
	}
	switch state.Kind {
	case amqp.StateAccepted:
		return nil
	case amqp.StateRejected:
		return Rejection(describe(state.Error))
	}
	return Rejection(fmt.Sprintf("the broker answered %q instead of accepting", state.Kind))
}
