package core

// effects are what a hold of the lock leaves to be done at its end. So code that changes
// a queue only touches it, and need not know what follows from the change.
type effects struct {
	touched []*queue
	wakes   []func()
	// discarded is how much of deleted queues this hold has emptied by itself.
	discarded int
}

func (c *Core) lock() {
	c.mu.Lock()
	c.now = c.Now()
}

// unlock serves the consumers of the touched queues, proposes what has been written,
// sets the alarm, releases the lock, and then wakes whoever has news.
func (c *Core) unlock() {
	c.followUp()
	c.journal.Flush(nil)
	if !c.tasks.Stopped() {
		c.alarm.Arm(c.now, c.space.retryAt)
	}

	var few [8]func()
	wakes := append(few[:0], c.effects.wakes...)
	clear(c.effects.wakes)
	c.effects.wakes = c.effects.wakes[:0]
	c.mu.Unlock()
	for _, wake := range wakes {
		wake()
	}
}

func (c *Core) followUp() {
	fx := &c.effects
	steps := dispatchSlice
	c.views.shed()
	for i := 0; i < len(fx.touched); i++ { //nolint:intrange // one queue can touch another
		q := fx.touched[i]
		steps -= q.followUp(max(steps, leastDispatch))
		q.touched = false
		c.views.shed()
	}
	clear(fx.touched)
	fx.touched, fx.discarded = fx.touched[:0], 0
}

// wake has f called once the lock is released.
func (fx *effects) wake(f func()) { fx.wakes = append(fx.wakes, f) }

// touch notes that the queue may have something to deliver, to time or to sweep.
func (q *queue) touch() {
	if !q.touched {
		q.touched = true
		q.core.effects.touched = append(q.core.effects.touched, q)
	}
}

// followUp dispatches for some steps, and returns how many it took. It leaves the rest
// of what the queue needs to the alarm and the background.
func (q *queue) followUp(steps int) (taken int) {
	c := q.core
	taken = q.dropOverflow(steps)
	taken += q.dispatch(steps)
	q.wakeDrained()
	q.backlog.RenewAllowance()
	q.scheduleAlarm()
	if q.backlog.Stalled() {
		c.stalled[q] = struct{}{}
	}
	q.startMaintenance()
	return taken
}

func (q *queue) startMaintenance() {
	if !q.maintaining && q.needsMaintenance() {
		q.maintaining = true
		q.core.tasks.Start(q.maintain)
	}
}

func (q *queue) needsMaintenance() bool {
	_, overflows := q.backlog.NextToDrop()
	return !q.deleted && (overflows || q.backlog.NeedsDispatch() || q.overdue || q.backlog.NeedsSweep())
}

// maintain does what was too much for one hold of the lock. It takes the lock.
func (q *queue) maintain() {
	c := q.core
	_ = c.inTurns(c.tasks.Context(), func() (more bool) { // only the core's end stops it early
		q.maintaining = q.needsMaintenance()
		if !q.maintaining {
			return false
		}
		if q.overdue {
			q.fireOverdueTimers()
		}
		if q.backlog.NeedsSweep() {
			q.backlog.Sweep()
		}
		q.dispatch(dispatchSlice)
		q.touch()
		return true
	})
}
