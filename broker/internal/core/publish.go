package core

import (
	"context"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/journal"
)

// Publish stores sends that are part of no transaction. When done is called each
// one is either visible and on disk, or has its Err set. done's own error means that
// the store has stopped.
//
// It blocks while too much of the connection's is on its way to the disk, while the store
// makes room, and during the last step of a definition that affects the sends.
func (conn *Connection) Publish(sends []*Send, done func(error)) {
	for {
		var batch []*Send
		batch, sends = cutSlice(sends, (*Send).Weight)
		if len(sends) == 0 {
			conn.publishBatch(batch, done)
			return
		}
		conn.publishBatch(batch, func(error) {}) // if this fails, so does the last
	}
}

func (conn *Connection) publishBatch(sends []*Send, done func(error)) {
	c := conn.core
	weight := conn.awaitWindow(sends)
	refusal := c.lockForSends(sends)
	defer c.unlock()
	for _, s := range sends {
		if s.Err == nil && refusal != nil && s.writesAnything() {
			s.Err = refusal
		}
		if s.Err == nil {
			s.Err = s.reserve()
		}
		if s.Err == nil {
			s.write()
		} else {
			c.noteRejection(s)
		}
	}
	c.journal.Flush(func(err error) {
		c.lock()
		for _, s := range sends {
			s.finish(err)
			s.request.Raw = nil // its room is free now, though its connection may keep the send for long
		}
		c.unlock()
		conn.window.Release(weight)
		done(err)
	})
}

// awaitWindow takes a part of the connection's window, and returns how much. It does not need the lock.
func (conn *Connection) awaitWindow(sends []*Send) (weight int64) {
	for _, s := range sends {
		weight += int64(s.Weight())
	}
	weight = min(weight, sendWindow/2)
	_ = conn.window.Acquire(context.Background(), weight) // only a context can fail it
	return weight
}

// finish inserts a written send, unless the store could not sync it.
func (s *Send) finish(storeErr error) {
	switch {
	case s.Err != nil:
		return
	case storeErr != nil:
		s.Err = storeErr
		s.unreserve()
	default:
		s.insert()
	}
}

// lockForSends takes the lock at a moment when the sends may be written, and finds their
// targets. If the store has no room for them, it also returns the refusal.
func (c *Core) lockForSends(sends []*Send) (refusal error) {
	for madeRoom := false; ; madeRoom = true {
		c.lockWithFresh(sends, true)
		var cost int64
		for _, s := range sends {
			if s.Err == nil {
				s.findTargets()
				s.Err = s.checkStoreSize()
			}
			if s.Err == nil {
				cost += s.cost()
			}
		}
		refusal = c.space.admit(cost)
		if madeRoom || !journal.IsFull(refusal) {
			return refusal
		}
		c.unlock()
		c.space.makeRoom(refusal)
	}
}

// lockWithFresh takes the lock at a moment when no send is stale, and if need be when
// none is behind a gate.
func (c *Core) lockWithFresh(sends []*Send, passGates bool) {
	for {
		if passGates {
			c.lockPastGates(sends)
		} else {
			c.lock()
		}
		if !slices.ContainsFunc(sends, (*Send).stale) {
			return
		}
		stale := slices.DeleteFunc(slices.Clone(sends), func(s *Send) bool { return !s.stale() })
		c.unlock()
		for _, s := range stale {
			s.prepareAgain()
		}
	}
}
