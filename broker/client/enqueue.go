package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/Azure/go-amqp"
)

// Enqueue sends a message to a queue or topic, and returns when it is on disk.
//
// The body is a struct from jpmq gen go, an *amqp.Message, a string or a []byte, each sent as
// it is, or else any value to send as JSON. The message's to field is set to the address.
func (c *Client) Enqueue(ctx context.Context, address string, body any) error {
	m, err := encode(address, body)
	if err != nil {
		return err
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	return conn.send(ctx, address, m)
}

func (conn *connection) send(ctx context.Context, address string, m amqp.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var properties amqp.MessageProperties
	if m.Properties != nil {
		properties = *m.Properties
	}
	properties.To = &address
	m.Properties, m.DeliveryTag = &properties, nil

	relay, err := conn.sender(ctx)
	if err != nil {
		conn.lost(err)
		return fmt.Errorf("%w: %w", ErrUnavailable, explain(err))
	}
	err = relay.Send(ctx, &m, nil)
	_, detached := errors.AsType[*amqp.LinkError](err)
	if detached {
		conn.relay.CompareAndSwap(relay, nil)
	}
	if detached || conn.lost(err) || err != nil && errors.Is(err, ctx.Err()) {
		return doubtError{err}
	}
	return explain(err)
}

// sender returns the relay, and attaches it if need be. go-amqp ends a link on which a
// large send was cancelled.
func (conn *connection) sender(ctx context.Context) (*amqp.Sender, error) {
	for {
		if relay := conn.relay.Load(); relay != nil {
			return relay, nil
		}
		relay, err := conn.session.NewSender(ctx, "", &amqp.SenderOptions{Properties: map[string]any{createProperty: conn.creates}})
		if err != nil {
			return nil, err
		}
		if !conn.relay.CompareAndSwap(nil, relay) {
			_ = relay.Close(ctx) // another call was faster, and this link has carried nothing
		}
	}
}
