// Package alarm serves the timers of any number of queues with one timeout on a [Clock].
// Each queue keeps its own timers, and tells the alarm only of its first.
//
// It takes no lock: the core's guards it. Times are in milliseconds since 1970.
package alarm

import (
	"container/heap"
	"math"
	"time"

	"github.com/jpmq/jpmq/broker/internal/backlog"
)

// Never is later than any time.
const Never = math.MaxInt64

// longestSleep bounds how late a timer is after the wall clock jumps.
const longestSleep = 10_000

// An Alarm rings for the first timer of all its owners.
type Alarm[T any] struct {
	clock   Clock
	ring    func()
	entries earliestFirst[T]
	at      int64
	stop    func() bool // nil when it is not armed
}

// An Entry is one owner's place in an alarm. The zero value is not scheduled.
type Entry[T any] struct {
	owner T
	timer backlog.Timer
	index int // 1 + its index in the heap, or 0
}

// New returns an alarm that calls ring on another goroutine. It may ring early.
// ring must call Disarm before the alarm can be armed again.
func New[T any](clock Clock, ring func()) *Alarm[T] { return &Alarm[T]{clock: clock, ring: ring} }

// Schedule notes an owner's first timer, in place of the one before. It takes effect at the next Arm.
func (a *Alarm[T]) Schedule(e *Entry[T], owner T, first backlog.Timer) {
	switch {
	case e.index == 0:
		e.owner, e.timer = owner, first
		heap.Push(&a.entries, e)
	case first != e.timer:
		e.timer = first
		heap.Fix(&a.entries, e.index-1)
	}
}

// Cancel forgets an owner's timer, if it has one.
func (a *Alarm[T]) Cancel(e *Entry[T]) {
	if e.index > 0 {
		heap.Remove(&a.entries, e.index-1)
	}
}

// Len returns how many owners have a timer.
func (a *Alarm[T]) Len() int { return len(a.entries) }

// Due returns the first timer of all, if it has run out. It stays until Schedule or Cancel.
func (a *Alarm[T]) Due(now int64) (owner T, timer backlog.Timer, ok bool) {
	if len(a.entries) == 0 || a.entries[0].timer.At > now {
		return owner, timer, false
	}
	return a.entries[0].owner, a.entries[0].timer, true
}

// Arm makes sure that the alarm rings by its first timer, and by latest, which may be Never.
func (a *Alarm[T]) Arm(now, latest int64) {
	if len(a.entries) > 0 {
		latest = min(latest, a.entries[0].timer.At)
	}
	if latest == Never || a.stop != nil && a.at <= latest {
		return
	}
	a.Disarm()
	a.at = min(latest, now+longestSleep)
	a.stop = a.clock.AfterFunc(time.Duration(max(0, a.at-now))*time.Millisecond, a.ring)
}

// Disarm keeps the alarm from ringing until the next Arm, unless it has begun to.
func (a *Alarm[T]) Disarm() {
	if a.stop != nil {
		a.stop()
		a.stop = nil
	}
}

// earliestFirst is a heap.
type earliestFirst[T any] []*Entry[T]

func (h earliestFirst[T]) Len() int           { return len(h) }
func (h earliestFirst[T]) Less(i, j int) bool { return h[i].timer.Before(h[j].timer) }

func (h earliestFirst[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i+1, j+1
}

func (h *earliestFirst[T]) Push(item any) {
	e := item.(*Entry[T])
	*h = append(*h, e)
	e.index = len(*h)
}

func (h *earliestFirst[T]) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	e.index = 0
	return e
}
