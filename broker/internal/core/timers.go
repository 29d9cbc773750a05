package core

import (
	"github.com/jpmq/jpmq/broker/internal/backlog"
)

// scheduleAlarm tells the alarm of the queue's first timer.
func (q *queue) scheduleAlarm() {
	if first, ok := q.firstTimer(); ok && !q.deleted && !q.overdue {
		q.core.alarm.Schedule(&q.alarmEntry, q, first)
	} else {
		q.core.alarm.Cancel(&q.alarmEntry)
	}
}

// fireTimers is what the alarm calls. It takes the lock.
func (c *Core) fireTimers() {
	c.lock()
	defer c.unlock()
	c.alarm.Disarm()
	if c.tasks.Stopped() {
		return
	}
	if c.space.retryAt <= c.now {
		c.space.startSaver()
	}
	for fired := 0; ; fired++ {
		q, timer, due := c.alarm.Due(c.now)
		if !due {
			return
		}
		if fired == sliceLength { // its burst goes on in the background, and delays no other queue's timers
			q.overdue = true
			q.touch()
			return
		}
		q.fire(timer)
		q.scheduleAlarm()
	}
}

func (q *queue) firstTimer() (first backlog.Timer, ok bool) {
	first, ok = q.backlog.NextTimer()
	if deadline, set := q.ackDeadline(); set && (!ok || deadline.Before(first)) {
		return deadline, true
	}
	return first, ok
}

// fireOverdueTimers does a slice of a burst of timers.
func (q *queue) fireOverdueTimers() {
	for range sliceLength {
		t, ok := q.firstTimer()
		if !ok || t.At > q.core.now {
			q.overdue = false
			return
		}
		q.fire(t)
	}
}

func (q *queue) fire(t backlog.Timer) {
	q.touch()
	switch t.Kind {
	case backlog.Expiry:
		q.backlog.StopTimer(t)
		// A held message is its consumer's, and expires if it comes back.
		if state := q.backlog.Entry(t.Slot).State; state == backlog.Waiting || state == backlog.Delayed {
			q.expire(t.Slot)
		}
	case backlog.Due:
		q.release(t.Slot)
	case backlog.AckDeadline:
		q.timeOutOldest()
	case backlog.Wakeup:
		q.backlog.Wake(t)
	case backlog.DedupLapse:
		const keysAtOnce = 16
		q.backlog.ForgetLapsedKeys(q.core.now, keysAtOnce, q.core.journal.Erase)
	}
}
