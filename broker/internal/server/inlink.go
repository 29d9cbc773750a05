package server

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/spool"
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
	producer    *core.Producer
	relay       relay
	temporary   string // the node that lives as long as this link

	reportsUnstored    bool
	reportsDefinitions bool
	failure            error // of a send that could not be rejected, for which the link is about to be detached

	unfinished *spool.Buffer // the frames so far of a message
	unstored   uint32        // sends that wait for the store
}

// An arrival is a send that waits for its outcome.
type arrival struct {
	link     *inLink
	delivery *amqp.Delivery
	send     *core.Send
	size     int64
	reserved reservation
}

func (l *inLink) attached() { l.renewCredit() }

// aborted handles a message that its sender gave up on.
func (l *inLink) aborted() {
	l.dropUnfinished()
	l.renewCredit()
}

func (l *inLink) renewCredit() {
	if l.link.Credit()+l.unstored <= senderCredit/2 {
		l.link.SetCredit(senderCredit - l.unstored)
	}
}

// receive handles the last frame of a message.
func (l *inLink) receive(ev *amqp.Event) {
	c := l.conn
	if c.server.closing.Err() != nil && c.ctx.Err() != nil { // no outcome could reach the client, and expressions can be slow
		return
	}
	raw, reserved, lost := l.assemble(ev.Payload)
	if lost != nil {
		// The name of its transaction, if it had one, is lost with it.
		for _, t := range c.named {
			t.core.Doom(lost)
		}
	}
	send := l.dispatch(ev, raw, lost)
	if send == nil {
		reserved.release()
		return
	}
	if c.arrivals == nil {
		c.arrivals = make([]arrival, 0, c.lastArrivals)
	}
	c.arrivals = append(c.arrivals, arrival{l, ev.Delivery, send, int64(len(raw)) + perMessage, reserved})
	l.unstored++
	c.arrivedWeight += send.Weight()
	if c.arrivedWeight >= core.BatchWeight {
		c.flush()
	}
}

// dispatch returns the send to publish for a message, or else deals with it and returns
// nil. lost is the error of a message that could not be assembled.
func (l *inLink) dispatch(ev *amqp.Event, raw []byte, lost error) *core.Send {
	c, m := l.conn, &l.conn.message
	if l.relays() {
		ev.Delivery.Context = bytes.Clone(ev.Tag)
	}

	to, producer, err := l.route(ev.Format, raw)
	err = cmp.Or(l.failure, lost, err)
	switch {
	case l.coordinator:
		c.flush()
		l.coordinate(ev.Delivery, err)
		return nil
	case err == nil && producer == nil:
		c.flush()
		l.control(ev, to)
		return nil
	}

	var send *core.Send
	if err == nil {
		c.withoutEngine(func() { send = producer.Prepare(raw, m) })
	} else {
		send = core.Refused(producer, raw, err)
		if producer == nil {
			l.noteRefusal(to, raw, err)
		}
	}
	t, err := c.transactionOf(ev.State, m)
	if t == nil && err == nil {
		var misplaced error
		t, misplaced = c.misplacedTxn(m)
		if t != nil {
			send = core.Refused(producer, raw, misplaced)
		}
	}
	switch {
	case err != nil:
		if producer != nil {
			l.noteRefusal(producer.Name(), raw, err)
		}
		l.answer(ev.Delivery, err)
	case t != nil:
		c.flush()
		l.stage(t, ev.Delivery, send)
	default:
		return send
	}
	return nil
}

func (l *inLink) relays() bool { return l.to.Name == "" && !l.coordinator }

// route parses a message and finds where it goes. The broker's own addresses have no producer.
func (l *inLink) route(format uint32, raw []byte) (name string, p *core.Producer, err error) {
	if format != 0 {
		l.conn.message = message.Message{} // not the one before, whose annotations would count
		return l.to.Name, l.producer, amqp.Errorf(amqp.DecodeError, "message-format %#x is not supported, only the standard's 0", format)
	}
	if err := l.conn.message.Parse(raw); err != nil {
		return l.to.Name, l.producer, amqp.Errorf(amqp.DecodeError, "%v", err)
	}
	if l.relays() {
		return l.relay.route(l.conn, &l.conn.message, l.to.options)
	}
	return l.to.Name, l.producer, nil
}

// control handles a message to one of the broker's own addresses.
func (l *inLink) control(ev *amqp.Event, address string) {
	t, err := l.conn.transactionOf(ev.State, &l.conn.message)
	if t == nil && err == nil && takesDefinitions(address) {
		t, _ = l.conn.misplacedTxn(&l.conn.message) // no place would be right
	}
	switch {
	case err != nil:
		l.answer(ev.Delivery, err)
	case t != nil:
		l.stage(t, ev.Delivery, core.Refused(nil, nil, fmt.Errorf("a message to %s cannot be part of a transaction", address)))
	case takesDefinitions(address):
		l.define(ev.Delivery, address == dryRunAddress)
	default:
		l.controlTxn(ev.Delivery)
	}
}

func (c *conn) publish(arrivals []arrival) {
	sends := make([]*core.Send, len(arrivals))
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
	c.server.budget.charge(&c.account, size)
	done := func(err error) {
		for i := range arrivals {
			arrivals[i].reserved.release()
		}
		c.server.budget.refund(&c.account, size)
		answer(err)
	}
	c.withoutEngine(func() { c.inCore.Publish(sends, done) })
}

func (l *inLink) end(ev *amqp.Event) error {
	c := l.conn
	if l.producer != nil {
		l.producer.Close()
		l.producer = nil
	}
	l.relay.close()
	l.dropUnfinished()
	if l.temporary != "" {
		c.inCore.DeleteTemporary(l.temporary)
	}
	c.abandonTransactions(l, ev.Orderly)
	return nil
}
