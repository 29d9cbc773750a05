package core

import (
	"container/heap"
	"math"
	"time"

	"github.com/jpmq/jpmq/broker/internal/backlog"
)

// A Clock tells the time and sets the core's one alarm.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f on another goroutine after d, unless stop is called first.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// SystemClock is the real Clock.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// AfterFunc implements Clock.
func (SystemClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

const (
	never = math.MaxInt64
	// longestSleep bounds how late a timer is after the wall clock jumps, in milliseconds.
	longestSleep = 10_000
)

// The alarm rings for the first timer of all queues.
type alarm struct {
	core   *Core
	queues queuesByTimer
	at     int64
	stop   func() bool // nil when it is not set
}

// schedule brings a queue's place among the others up to date.
func (a *alarm) schedule(q *queue) {
	next, wanted := q.firstTimer()
	wanted = wanted && !q.deleted && !q.overdue
	switch listed := q.timerIndex > 0; {
	case wanted && !listed:
		q.nextTimer = next
		heap.Push(&a.queues, q)
	case wanted && next != q.nextTimer:
		q.nextTimer = next
		heap.Fix(&a.queues, q.timerIndex-1)
	case !wanted && listed:
		heap.Remove(&a.queues, q.timerIndex-1)
	}
}

// set makes sure that the alarm rings no later than it is needed.
func (a *alarm) set() {
	c := a.core
	first := c.space.retryAt
	if len(a.queues) > 0 {
		first = min(first, a.queues[0].nextTimer.At)
	}
	if first == never || a.stop != nil && a.at <= first || c.tasks.ctx.Err() != nil {
		return
	}
	a.disarm()
	a.at = min(first, c.now+longestSleep)
	a.stop = c.cfg.Clock.AfterFunc(time.Duration(max(0, a.at-c.now))*time.Millisecond, a.ring)
}

func (a *alarm) disarm() {
	if a.stop != nil {
		a.stop()
		a.stop = nil
	}
}

// ring takes the lock, and fires the timers that have run out.
func (a *alarm) ring() {
	c := a.core
	c.lock()
	defer c.unlock()
	a.disarm()
	if c.tasks.ctx.Err() != nil {
		return
	}
	if c.space.retryAt <= c.now {
		c.space.startSaver()
	}
	for fired := 0; len(a.queues) > 0 && a.queues[0].nextTimer.At <= c.now; fired++ {
		q := a.queues[0]
		if fired == sliceLength { // its burst goes on in the background, and delays no other queue's timers
			q.overdue = true
			q.touch()
			return
		}
		q.fire(q.nextTimer)
		a.schedule(q)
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

// queuesByTimer is a heap.
type queuesByTimer []*queue

func (h queuesByTimer) Len() int           { return len(h) }
func (h queuesByTimer) Less(i, j int) bool { return h[i].nextTimer.Before(h[j].nextTimer) }

func (h queuesByTimer) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timerIndex, h[j].timerIndex = i+1, j+1
}

func (h *queuesByTimer) Push(item any) {
	q := item.(*queue)
	*h = append(*h, q)
	q.timerIndex = len(*h)
}

func (h *queuesByTimer) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	q.timerIndex = 0
	return q
}
