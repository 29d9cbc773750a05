package queue

import (
	"maps"

	"github.com/jpmq/jpmq/broker/internal/record"
)

// When a consumer crashes, nobody knows which of the messages that it held was the
// cause. All of them count a failure, but only one that had its link to itself can
// die of it. So that a poison message does die, the last allowed delivery of a
// message that was lost before is isolated: it is alone on its link, and the only
// such delivery on its connection.

// needsIsolation reports whether the entry's next delivery must be isolated.
func (q *queue) needsIsolation(e *entry) bool {
	if e.flags&record.Lost == 0 {
		return false
	}
	def := q.def()
	canDie := def.MaxDeliveries > 0 && (e.flags&record.Dead == 0 || def.DeadLetterSet)
	return canDie && int64(e.failures)+1 >= int64(def.MaxDeliveries)
}

// nextTaker returns the consumer of a lane whose turn it is to take an entry. If it
// must be isolated and all are busy, the lane waits rather than pass it over, or
// under steady traffic no link would ever be free for it.
func (c *Core) nextTaker(l *lane, e *entry) *Consumer {
	if !l.view.queue.needsIsolation(e) {
		return l.hungry.first()
	}
	for place := l.hungry.list.Front(); place != nil; place = place.Next() {
		if k := place.Value.(*Consumer); k.holding == 0 && c.isolated[k.client] == nil {
			return k
		}
	}
	c.stalled[l] = struct{}{}
	return nil
}

// resumeStalled has the lanes that wait in nextTaker look again.
func (c *Core) resumeStalled() {
	for l := range c.stalled {
		c.stir(l)
	}
	clear(c.stalled)
}

// beginHold notes that a consumer holds a new delivery.
func (c *Core) beginHold(d *Delivery) {
	k, q := d.consumer, d.consumer.queue
	k.holding++
	k.sole = nil
	if k.holding == 1 {
		k.sole = d
	}
	if q.needsIsolation(q.entries.at(d.slot)) {
		c.isolated[k.client] = d
		c.resumeStalled()
	}
}

// endHold is the reverse of beginHold.
func (c *Core) endHold(d *Delivery) {
	k := d.consumer
	if k.client == nil { // an operator's move
		return
	}
	if k.isolating() {
		delete(c.isolated, k.client)
		c.resumeStalled()
	}
	k.holding--
	k.sole = nil
	if k.holding == 0 {
		c.weigh(k)
	}
}

// forgetIsolated frees the connections whose isolated delivery is from a queue that is deleted.
func (c *Core) forgetIsolated(q *queue) {
	maps.DeleteFunc(c.isolated, func(_ *Client, d *Delivery) bool { return d.consumer.queue == q })
	c.resumeStalled()
}

// isolating reports whether the consumer holds an isolated delivery.
func (k *Consumer) isolating() bool { return k.sole != nil && k.sole == k.core.isolated[k.client] }
