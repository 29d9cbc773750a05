package client

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"github.com/Azure/go-amqp"
)

// A Query says which message to take. Only Queue is required.
type Query struct {
	Queue string // or a view
	Type  string
	SP    string // which messages
	OF    string // in what order; by default by priority
	// Params are the values of the $names in the SP and the OF. They are never read as expressions.
	// Each is a number, a string, a bool, a time.Time or nil. A named type counts as its underlying one.
	Params map[string]any
}

const (
	createProperty = "jpmq:create"
	// largestQuery leaves room for the rest of an attach in the broker's frame of 128 KiB.
	largestQuery = 127 << 10
	// longestReason is more than the broker keeps.
	longestReason = 1000
)

// linkProperties checks that the query can be sent.
func (q Query) linkProperties(create bool) (map[string]any, error) {
	properties := map[string]any{createProperty: create}
	for key, text := range map[string]string{"jpmq:type": q.Type, "jpmq:sp": q.SP, "jpmq:of": q.OF} {
		if text != "" {
			properties[key] = text
		}
	}
	var c converter
	params := convertMap(&c, q.Params)
	if c.err != nil {
		return nil, c.err
	}
	for name, value := range params {
		if _, err := encodedSize("the parameter $"+name, &amqp.Message{Value: value}); err != nil {
			return nil, err
		}
	}
	if len(params) > 0 {
		properties["jpmq:params"] = params
	}
	size, err := encodedSize("the query", &amqp.Message{Value: []any{q.Queue, properties}})
	if size > largestQuery {
		return nil, fmt.Errorf("%w: the query has %d bytes; the limit is %d", ErrLimit, size, largestQuery)
	}
	return properties, err
}

// A Delivery is a message that nobody else gets until it is settled, or the connection is lost.
// Each way of settling it returns when that is on disk.
type Delivery struct {
	Message *amqp.Message

	client  *Client
	conn    *connection
	link    *amqp.Receiver
	inTx    bool
	settled atomic.Bool
}

// Dequeue waits for the first message that a query selects, and reads its body into a struct
// from jpmq gen go, a *string, a *[]byte, or whatever JSON can be read into. into may be nil.
// A message that does not fit goes back as a failed delivery, and the error is [ErrDecode].
//
// Each call has a link of its own and prefetches nothing, so it gets what is best at that moment.
func (c *Client) Dequeue(ctx context.Context, q Query, into any) (*Delivery, error) {
	properties, err := q.linkProperties(c.cfg.Create)
	if err != nil {
		return nil, err
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		conn, err := c.connect(ctx)
		if err != nil {
			return nil, err
		}
		d, err := c.dequeueOn(ctx, conn, q.Queue, properties, into)
		if !conn.lost(err) {
			return d, explain(err)
		}
		// This very call may be what ends each connection.
		if err := c.wait(ctx, pause, fmt.Errorf("%w: %w", ErrUnavailable, withoutKind(err))); err != nil {
			return nil, err
		}
	}
}

func (c *Client) dequeueOn(ctx context.Context, conn *connection, queue string, properties map[string]any, into any) (*Delivery, error) {
	link, err := conn.session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: -1, Properties: properties})
	if err != nil {
		return nil, err
	}
	d := &Delivery{client: c, conn: conn, link: link}
	err = link.IssueCredit(1)
	if err == nil {
		d.Message, err = link.Receive(ctx, nil)
	}
	if err != nil {
		_ = d.detach(ctx) // which returns a message that was on its way; err is the one that matters
		return nil, err
	}
	if err := decode(d.Message, into); err != nil {
		_ = d.Fail(ctx) // it goes back either way
		return nil, fmt.Errorf("%w: %w", ErrDecode, err)
	}
	return d, nil
}

// Priority returns what the queue's PCF gave the message, or NaN for NULL.
func (d *Delivery) Priority() float64 {
	if priority, ok := d.Message.Annotations["x-opt-jpmq-priority"].(float64); ok {
		return priority
	}
	return math.NaN()
}

// Accept removes the message. In a transaction it does nothing, since the commit will.
func (d *Delivery) Accept(ctx context.Context) error {
	if d.inTx && !d.settled.Load() {
		return nil
	}
	return d.settle(ctx, d.link.AcceptMessage)
}

// Release returns the message to its queue, with no failure counted.
func (d *Delivery) Release(ctx context.Context) error { return d.settle(ctx, d.link.ReleaseMessage) }

// Fail returns the message as a failed delivery, under the queue's retry_delay and max_deliveries.
func (d *Delivery) Fail(ctx context.Context) error {
	return d.settle(ctx, func(ctx context.Context, m *amqp.Message) error {
		return d.link.ModifyMessage(ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true})
	})
}

// Reject makes the message a dead letter.
func (d *Delivery) Reject(ctx context.Context, reason string) error {
	reason = strings.ToValidUTF8(reason[:min(len(reason), longestReason)], "\uFFFD")
	return d.settle(ctx, func(ctx context.Context, m *amqp.Message) error {
		return d.link.RejectMessage(ctx, m, &amqp.Error{Condition: "app:rejected", Description: reason})
	})
}

// settle goes on after ctx has ended, or the message would stay held.
func (d *Delivery) settle(ctx context.Context, give func(context.Context, *amqp.Message) error) error {
	if d.settled.Swap(true) {
		return fmt.Errorf("%w: the delivery is settled already", ErrClosed)
	}
	ctx, cancel := d.client.tidying(ctx)
	defer cancel()
	err := give(ctx, d.Message)
	if detachErr := d.detach(ctx); err == nil {
		err = detachErr
	}
	if err != nil {
		return doubtError{err}
	}
	return nil
}

// detach ends the link. The broker answers once all before it is on disk.
func (d *Delivery) detach(ctx context.Context) error {
	ctx, cancel := d.client.tidying(ctx)
	defer cancel()
	err := d.link.Close(ctx)
	if err != nil && ctx.Err() != nil {
		_ = d.conn.Close() // the broker is silent, and this is the only other way to let go
	}
	return err
}
