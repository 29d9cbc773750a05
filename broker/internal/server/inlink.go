package server

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/queue"
)

// senderCredit is how many messages a link may have between the client and the
// disk: enough to fill one commit while the one before it syncs.
const senderCredit = 4096

// An inLink is a link on which a client sends: to a node, to the coordinator, to
// one of the broker's own addresses, or through the anonymous relay to any of them.
type inLink struct {
	conn *conn
	link *amqp.Link

	to          destination // with no name for the relay
	coordinator bool
	producer    *queue.Producer
	relay       relay
	temporary   string // the node that lives as long as this link

	reportsUnstored bool
	failure         error // of a send that could not be rejected, for which the link is about to be detached

	unstored uint32
}

// An arrival is a send that waits for its outcome.
type arrival struct {
	link     *inLink
	delivery *amqp.Delivery
	send     *queue.Send
	size     int64
}

func (l *inLink) attached() { l.renewCredit() }

func (l *inLink) renewCredit() {
	if l.link.Credit()+l.unstored <= senderCredit/2 {
		l.link.SetCredit(senderCredit - l.unstored)
	}
}

func (l *inLink) receive(ev *amqp.Event) {
	c, m := l.conn, &l.conn.message
	c.share.completed = true
	raw := ev.Payload
	if !ev.Owned || cap(raw) > 3*len(raw) { // a queue in memory would keep the slack too
		raw = bytes.Clone(raw)
	}

	if l.relays() {
		ev.Delivery.Context = bytes.Clone(ev.Tag)
	}

	to, producer, err := l.route(ev.Format, raw)
	err = cmp.Or(l.failure, err)
	switch {
	case l.coordinator:
		c.flush()
		l.coordinate(ev.Delivery, err)
		return
	case err == nil && producer == nil:
		c.flush()
		l.control(ev, to)
		return
	}

	var send *queue.Send
	if err == nil {
		c.slowly(func() { send = producer.Prepare(raw, m) })
	} else {
		send = queue.Refused(l.producer, raw, err)
	}
	t, err := c.transactionOf(ev.State, m)
	if t == nil && err == nil {
		var misplaced error
		if t, misplaced = c.misplacedTxn(m); t != nil {
			send = queue.Refused(producer, raw, misplaced)
		}
	}
	switch {
	case err != nil:
		l.answer(ev.Delivery, err)
	case t != nil:
		c.flush()
		l.stage(t, ev.Delivery, send)
	default:
		if l.unstored++; c.arrivals == nil {
			c.arrivals = make([]arrival, 0, c.lastArrivals)
		}
		c.arrivals = append(c.arrivals, arrival{l, ev.Delivery, send, int64(len(raw)) + perMessage})
	}
}

func (l *inLink) relays() bool { return l.to.Name == "" && !l.coordinator }

// route parses a message and finds where it goes. The broker's own addresses have no producer.
func (l *inLink) route(format uint32, raw []byte) (name string, p *queue.Producer, err error) {
	if format != 0 {
		l.conn.message = message.Message{} // not the one before, whose annotations would count
		return "", nil, amqp.Errorf(amqp.DecodeError, "message-format %#x is not supported, only the standard's 0", format)
	}
	if err := l.conn.message.Parse(raw); err != nil {
		return "", nil, amqp.Errorf(amqp.DecodeError, "%v", err)
	}
	if l.relays() {
		return l.relay.route(l.conn, &l.conn.message, l.to.options)
	}
	return l.to.Name, l.producer, nil
}

// control handles a message to one of the broker's own addresses.
func (l *inLink) control(ev *amqp.Event, address string) {
	t, err := l.conn.transactionOf(ev.State, &l.conn.message)
	if t == nil && err == nil && address == defineAddress {
		t, _ = l.conn.misplacedTxn(&l.conn.message) // no place would be right
	}
	switch {
	case err != nil:
		l.answer(ev.Delivery, err)
	case t != nil:
		l.stage(t, ev.Delivery, queue.Refused(nil, nil, fmt.Errorf("a message to %s cannot be part of a transaction", address)))
	case address == defineAddress:
		l.define(ev.Delivery)
	default:
		l.controlTxn(ev.Delivery)
	}
}

func (c *conn) publish(arrivals []arrival) {
	sends := make([]*queue.Send, len(arrivals))
	var size int64
	for i, a := range arrivals {
		sends[i] = a.send
		size += a.size
	}
	answer := c.whenSynced(func() {
		for _, a := range arrivals {
			a.link.unstored--
			a.link.answerSend(a.delivery, a.send)
			a.send.Recycle()
		}
	})
	c.server.budget.charge(&c.share, size)
	c.core.Publish(sends, func(err error) {
		c.server.budget.refund(&c.share, size)
		answer(err)
	})
}

func (l *inLink) end(ev *amqp.Event) error {
	c := l.conn
	if l.producer != nil {
		l.producer.Close()
		l.producer = nil
	}
	l.relay.close()
	if l.temporary != "" {
		c.core.DeleteTemporary(l.temporary)
	}
	c.abandonTransactions(l, ev.Orderly)
	return nil
}
