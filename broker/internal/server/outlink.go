package server

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// An outLink is a link on which a client receives.
//
//  1. A delivery that it has pulled is in just one of pulled, held and a settled stream,
//     until it is settled with the core.
//  2. Between rounds of the pump, pulled is empty unless the link browses.
//  3. scheduled says whether the link is in its connection's ready list.
type outLink struct {
	conn *conn
	link *amqp.Link

	consumer       *core.Consumer
	browsing       bool
	addressed      bool       // it reads a subscription by TOPIC::NAME, so closing it does not unsubscribe
	temporary      string     // the node that lives as long as this link
	defaultOutcome amqp.State // released or modified, if the source has one

	number    uint64 // on the connection; the first half of every tag
	lastTag   uint64
	held      map[uint64]*held
	pulled    []*core.Delivery // and not yet sent
	failure   error            // of the last send
	batchSize int              // how many to pull, by how many fitted last time

	// In settled mode a message is removed first, and sent when that is on disk.
	removing bool
	removed  [][]byte

	stream *outStream // the large message that is on its way out

	woken     atomic.Bool
	scheduled bool
	ended     bool
	orderly   bool
}

func (l *outLink) attached() {
	c := l.conn
	c.lastLink++
	l.number, l.batchSize, l.held = c.lastLink, maxBatch, map[uint64]*held{}
	if c.outLinks == nil {
		c.outLinks = map[uint64]*outLink{}
	}
	c.outLinks[l.number] = l
}

// wake is the core's callback.
func (l *outLink) wake() {
	alreadyPosted := l.woken.Swap(true)
	if alreadyPosted {
		return
	}
	l.conn.post(func() {
		l.woken.Store(false)
		l.schedule()
	})
}

// schedule gives the link a turn in the pump.
func (l *outLink) schedule() {
	if !l.scheduled && !l.ended {
		l.scheduled = true
		l.conn.ready = append(l.conn.ready, l)
	}
}

func (l *outLink) flow(properties codec.Map) {
	if id, _ := properties.Get("txn-id"); id != nil {
		l.conn.detach(l.link, amqp.Errorf(amqp.NotImplemented,
			"transactional acquisition is not supported: receive as usual, and give the outcome in the transaction"))
		return
	}
	l.schedule()
}

func (l *outLink) transfer(payload []byte, settled bool) (*amqp.Delivery, error) {
	var buf [2 * binary.MaxVarintLen64]byte
	return l.link.Send(l.appendNextTag(buf[:0]), payload, settled, amqp.State{})
}

func (l *outLink) appendNextTag(dst []byte) []byte {
	l.lastTag++
	return binary.AppendUvarint(binary.AppendUvarint(dst, l.number), l.lastTag)
}

func (l *outLink) sendsSettled() bool { return l.link.Remote().SenderSettleMode == amqp.SendSettled }

// checkSize returns an error if the client does not take a message of this size.
func (l *outLink) checkSize(size int) error {
	if limit := l.link.Remote().MaxMessageSize; limit != 0 && uint64(size) > limit {
		return amqp.Errorf(amqp.MessageSizeExceeded,
			"the next message has %d bytes, and this link's max-message-size is %d; it stays in its queue", size, limit)
	}
	return nil
}

// heldByTag returns the delivery that the client knows by this tag, or nil.
func (c *conn) heldByTag(tag []byte) *held {
	number, n := binary.Uvarint(tag)
	if l := c.outLinks[number]; l != nil && n > 0 {
		if count, m := binary.Uvarint(tag[n:]); m > 0 && n+m == len(tag) {
			return l.held[count]
		}
	}
	return nil
}

func (l *outLink) end(ev *amqp.Event) (err error) {
	c := l.conn
	l.ended, l.orderly = true, ev.Orderly
	delete(c.outLinks, l.number)
	if l.consumer != nil {
		err = l.consumer.Close(ev.Remote && ev.Closed && ev.Orderly && !l.addressed)
	}
	l.abandonStream(ev.Orderly)
	for _, h := range l.held {
		if h.txn == nil {
			h.takeBack(h.atEnd(ev.Orderly))
		}
	}
	l.returnUnsent()
	if l.temporary != "" {
		c.inCore.DeleteTemporary(l.temporary)
	}
	return err
}
