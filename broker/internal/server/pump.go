package server

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/core"
)

// maxBatch bounds how many messages a link takes from its queue ahead of writing them.
const maxBatch = 256

// pump feeds the scheduled links, in turn, until the output is full. Many links
// with a message each share one read of the store.
func (c *conn) pump() {
	for len(c.ready) > 0 && !c.congested() {
		before := c.engine.Buffered()
		links, large := c.pullRound()
		if len(links) > 0 {
			c.sendRound(links)
		}
		if large != nil {
			if err := large.sendLarge(); err != nil {
				c.detach(large.link, err)
			}
		}
		c.deliveryBytes += max(0, c.engine.Buffered()-before)
	}
}

// pullRound returns the next links that have small messages to send. The round ends
// early at a link that has a large one.
func (c *conn) pullRound() (links []*outLink, large *outLink) {
	for total := 0; len(c.ready) > 0 && total < maxBatch; {
		l := c.ready[0]
		c.ready[0], c.ready = nil, c.ready[1:]
		l.scheduled = false
		if l.ended || l.link.Ended() || l.removing {
			continue
		}
		if err := l.pull(); err != nil {
			c.detach(l.link, err)
			continue
		}
		n := min(l.room(), len(l.pulled))
		if l.stream != nil || n > 0 && l.pulled[0].Large() {
			return links, l
		}
		if n > 0 {
			links = append(links, l)
			total += n
		}
	}
	return links, nil
}

func (c *conn) sendRound(links []*outLink) {
	served := 0
	err := c.core.Render(func(r *core.Renderer) {
		for ; served < len(links) && !c.congested(); served++ {
			links[served].failure = links[served].send(r)
		}
	})
	for _, l := range links[served:] { // they go first next time
		l.batchSize = 1
		l.schedule()
	}
	for _, l := range links {
		if !l.browsing {
			l.returnUnsent()
		}
		if err := cmp.Or(err, l.failure); err != nil {
			c.detach(l.link, err)
		}
		l.schedule()
	}
}

// room returns how many messages the link should send next.
func (l *outLink) room() int {
	if l.link.Blocked() || l.sessionStream() != nil {
		return 0
	}
	return int(min(l.link.Credit(), uint32(l.batchSize)))
}

// pull takes messages for the link's credit, and answers a drain if there are none.
// A link with no room pulls too, which tells the core to pass it over.
func (l *outLink) pull() (err error) {
	if stream := l.sessionStream(); stream != nil {
		stream.waiting[l] = struct{}{}
	} else if err := l.sendRemoved(); err != nil {
		return err
	}
	dry := false
	if len(l.pulled) == 0 {
		l.pulled, dry, err = l.consumer.Pull(l.pulled, l.room(), l.link.Draining())
	}
	if err == nil && (dry && len(l.pulled) == 0 || l.link.Credit() == 0) {
		l.link.Drained()
	}
	return err
}

// send writes as many of the pulled messages as fit, up to the first large one.
func (l *outLink) send(r *core.Renderer) error {
	offered := l.pulled[:min(l.room(), len(l.pulled))]
	if i := slices.IndexFunc(offered, (*core.Delivery).Large); i >= 0 {
		offered = offered[:i]
	}
	send := l.sendUnsettled
	if l.sendsSettled() {
		send = l.sendSettled
	}
	n, err := send(r, offered)
	if n < len(offered) {
		l.batchSize = max(n, 1)
	} else {
		l.batchSize = min(2*l.batchSize, maxBatch)
	}
	l.pulled = slices.Delete(l.pulled, 0, n)
	return err
}

// returnUnsent returns what the link took and cannot send now, so that a slow client
// keeps nothing from the others.
func (l *outLink) returnUnsent() {
	for _, d := range l.pulled {
		l.conn.settlements = append(l.conn.settlements, core.Settlement{Delivery: d, Outcome: core.Outcome{Verdict: core.Unsent}})
	}
	l.pulled = slices.Delete(l.pulled, 0, len(l.pulled))
	l.conn.flush()
}

// render is Renderer.Each, but stops at a message that emit fails on, which does not count.
func (l *outLink) render(r *core.Renderer, ds []*core.Delivery, emit func(*core.Delivery, []byte) (more bool, err error)) (int, error) {
	var failure error
	n := r.Each(ds, func(d *core.Delivery, payload []byte) (more bool) {
		failure = l.checkSize(len(payload))
		if failure != nil {
			return false
		}
		more, failure = emit(d, payload)
		return more && failure == nil
	})
	if failure != nil {
		n--
	}
	return n, failure
}

func (l *outLink) sendUnsettled(r *core.Renderer, ds []*core.Delivery) (int, error) {
	return l.render(r, ds, func(d *core.Delivery, payload []byte) (bool, error) {
		wire, err := l.transfer(payload, false)
		if err != nil {
			return false, err
		}
		h := &held{link: l, tag: l.lastTag, wire: wire, delivery: d}
		wire.Context, l.held[h.tag] = h, h
		return !l.link.Blocked() && !l.conn.congested(), nil
	})
}

func (l *outLink) sendSettled(r *core.Renderer, ds []*core.Delivery) (int, error) {
	var accepted []core.Settlement
	size := 0
	n, err := l.render(r, ds, func(d *core.Delivery, payload []byte) (bool, error) {
		l.removed = append(l.removed, bytes.Clone(payload))
		accepted = append(accepted, core.Settlement{Delivery: d})
		size += len(payload)
		return size < outputTarget, nil
	})
	if len(accepted) == 0 {
		return n, err
	}
	if !l.browsing {
		l.remove(accepted)
	}
	return n, nil // an error comes up again at its message, once these are out
}

// remove consumes messages ahead of sending them, and rests the link until that is on disk.
func (l *outLink) remove(accepted []core.Settlement) {
	l.removing = true
	l.conn.core.Settle(accepted, l.conn.whenSynced(func() {
		l.removing = false
		l.schedule()
	}))
}

func (l *outLink) sendRemoved() error {
	for len(l.removed) > 0 && l.link.Credit() > 0 {
		if _, err := l.transfer(l.removed[0], true); err != nil {
			return err
		}
		l.removed[0], l.removed = nil, l.removed[1:]
	}
	return nil
}

// suspendConsumers takes the links of a client that has stopped reading out of dispatch, so
// that new messages go to consumers who can take them.
func (c *conn) suspendConsumers() {
	c.serving.Lock()
	defer c.serving.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalled = true
	for _, l := range c.outLinks {
		_, _, _ = l.consumer.Pull(nil, 0, false) // an error comes up again when the link is fed
		l.schedule()
	}
	c.wakeWriter()
}
