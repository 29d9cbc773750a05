package core

// When a consumer crashes, nobody knows which of the messages that it held was the
// cause. All of them count a failure, but only one that had its link to itself can
// die of it. So that a poison message does die, the last allowed delivery of a
// message that was lost before is isolated: it is alone on its link, and the only
// such delivery on its connection.

// CanIsolate implements backlog.Owner, and is called with the lock.
func (k *Consumer) CanIsolate() bool {
	other := k.conn.isolated
	return k.holding == 0 && (other == nil || other.consumer.queue.deleted)
}

// isolating reports whether the consumer holds an isolated delivery.
func (k *Consumer) isolating() bool { return k.onlyHeld != nil && k.onlyHeld == k.conn.isolated }

// beginHold notes that a consumer holds a new delivery.
func (k *Consumer) beginHold(d *Delivery, isolated bool) {
	k.holding++
	k.onlyHeld = nil
	if k.holding == 1 {
		k.onlyHeld = d
	}
	if isolated {
		k.conn.isolated = d
	}
}

// endHold is the reverse of beginHold.
func (k *Consumer) endHold() {
	if k.isolating() {
		k.conn.isolated = nil
		k.queue.core.resumeStalled()
	}
	k.holding--
	k.onlyHeld = nil
	if k.holding == 0 {
		k.updateDemand()
		k.retireIfDone()
	}
}

// resumeStalled has the messages that wait for a consumer who can isolate them look again.
func (c *Core) resumeStalled() {
	for q := range c.stalled {
		q.backlog.ResumeStalled()
		q.touch()
	}
	clear(c.stalled)
}
