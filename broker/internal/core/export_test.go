package core

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/record"
)

const (
	SliceLength   = sliceLength
	TurnEntries   = turnEntries
	MostIdleViews = mostIdleViews
	LeastIdleWork = leastIdleWork
)

// Stop ends the core as a crash would.
func (c *Core) Stop() { c.stop() }

// AwaitIdle returns when the background has nothing to do.
func (c *Core) AwaitIdle() { c.tasks.Wait() }

// Check verifies the invariants of every backlog, and the accounts that span them.
func (c *Core) Check() error {
	c.lock()
	defer c.unlock()
	var errs []error
	var viewBytes int64
	idle := 0
	for _, q := range c.directory.queues {
		if err := q.backlog.Check(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", q, err))
		}
		for _, v := range q.views {
			viewBytes += v.Size()
		}
		idle += len(q.idleViews)
	}
	if viewBytes != c.views.bytes || idle != c.views.idle.Len() {
		errs = append(errs, fmt.Errorf("views take %d bytes and %d are idle, but the cache says %d and %d", viewBytes, idle, c.views.bytes, c.views.idle.Len()))
	}
	return errors.Join(errs...)
}

func (c *Core) ParkedItems(name string) int {
	c.lock()
	defer c.unlock()
	return c.directory.nodes[name].queue.backlog.ParkedItems()
}

// Leftovers counts what a core without messages, consumers and transactions must not
// have, and the records that it must have.
func (c *Core) Leftovers() (left map[string]int, records map[byte]int) {
	c.lock()
	defer c.unlock()
	left = map[string]int{
		"staged bytes": int(c.stagedBytes), "bytes in temporary queues": int(c.temporaryBytes), "shared bodies": c.journal.SharedBodies(),
		"queues with timers": c.alarm.Len(), "view bytes": int(c.views.bytes), "gates": len(c.gates),
		"unsaved": len(c.space.unsavedQueues) + len(c.space.unsavedNodes),
	}
	d := &c.directory
	for _, q := range d.queues {
		for what, n := range map[string]int{
			"messages": q.size(), "staged sends": q.staged, "consumers": len(q.consumers) + len(q.draining),
			"dedup keys": q.backlog.DedupKeys(), "unsaved dead letters": q.unsavedDeadLetters,
		} {
			left[what+" of "+q.String()] = n
		}
		for _, v := range q.views {
			left["users of views"] += len(v.consumers)
		}
	}
	nodes := 0
	for _, n := range d.nodes {
		if n.origin != record.Pattern {
			nodes++
		}
	}
	return left, map[byte]int{
		record.KindRun: 1, record.KindType: len(c.rules.Catalog.Types), record.KindNode: nodes, record.KindDefaults: len(c.defaultsRecords),
		record.KindView: len(d.definedViews), record.KindSubscription: len(d.subscriptions), record.KindFile: len(c.files),
	}
}
