package load

import (
	"context"
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// What brokers call themselves.
const jpmq, rabbitMQ = "JPMQ", "RabbitMQ"

// prepare learns which broker this is, and gives a mode that sends empty queues.
func (r *run) prepare(ctx context.Context, mode Mode) error {
	c, err := r.connect(ctx)
	if err != nil {
		return err
	}
	product, _ := c.engine.Remote().Properties.Get("product")
	r.product, _ = codec.Text(product)

	// Other brokers would ignore the link's properties, and the figure would be false.
	needsJPMQ := r.SP || r.OF || r.Busy || r.Customers > 0 || mode == Soak || mode == Scan && r.product != rabbitMQ
	if needsJPMQ && r.product != jpmq {
		return fmt.Errorf("this run needs an SP or an OF, which only JPMQ has, and the broker is %q", r.product)
	}

	var queues []string
	switch mode {
	case Flow, Confirm, Paced, Idle, Fill:
		queues = []string{r.Queue}
	case Transact:
		queues = []string{r.Queue, r.movedQueue()}
	}
	for _, queue := range queues {
		if r.product == jpmq && strings.HasPrefix(queue, OwnPrefix) {
			if err := c.define(typeDefinition + queueDefinition(queue)); err != nil {
				return fmt.Errorf("defining %q: %w", queue, err)
			}
		}
		if err := r.clear(c, queue); err != nil {
			return fmt.Errorf("emptying %q: %w", queue, err)
		}
	}
	return c.close()
}

func (c *conn) define(text string) error {
	s, err := c.attachSender(amqp.Attach{Target: &amqp.Target{Address: "$define"}})
	if err != nil {
		return err
	}
	if err := s.send(encode(&message.Builder{Value: text}), amqp.State{}); err != nil {
		return err
	}
	return c.until(s.settled)
}

// clear removes the orders of earlier runs. It releases any other message, and fails.
func (r *run) clear(c *conn, queue string) error {
	var taken int
	var foreign error
	in := r.newReader()
	link, err := c.receive(selection{queue: queue}, func(ev *amqp.Event) error {
		taken++
		if _, err := in.number(ev.Payload); err != nil {
			foreign = err
			ev.Delivery.Settle(amqp.Released())
		} else {
			ev.Delivery.Settle(amqp.Accepted())
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.until(c.answered); err != nil {
		return err
	}
	// One message is enough to tell that a queue is somebody else's.
	for credit := 1; foreign == nil; credit = r.Window {
		taken = 0
		link.Drain(uint32(credit))
		if err := c.until(func() bool { return !link.Draining() }); err != nil {
			return err
		}
		if taken == 0 {
			break
		}
	}
	if err := c.detach(link); err != nil {
		return err
	}
	return foreign
}
