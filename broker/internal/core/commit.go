package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A commit stores sends and changes as one. Once the store has admitted it, it fails
// only if the store stops.
type commit struct {
	core    *Core
	txn     *Txn // nil for a move
	sends   []*Send
	changes []change
	failure error // found by plan
}

// startSmall writes a transaction in one batch. If it returns an error, it has rolled
// back and will not call done. It takes the lock.
func (cm *commit) startSmall(settlements []Settlement, done func(error)) error {
	c := cm.core
	weight := cm.txn.conn.awaitWindow(cm.sends)
	if err := cm.lockAndPlan(settlements); err != nil {
		cm.txn.conn.window.Release(weight)
		cm.txn.Rollback()
		return err
	}
	defer c.unlock()
	writeStaged(cm.sends)
	cm.propose(func(err error) {
		cm.txn.conn.window.Release(weight)
		done(err)
	})
	return nil
}

// lockAndPlan returns with the lock, unless it returns an error.
func (cm *commit) lockAndPlan(settlements []Settlement) error {
	c, t := cm.core, cm.txn
	for madeRoom := false; ; {
		c.lockPastGates(cm.sends)
		if len(cm.sends) > 0 && t.narrowings != c.narrowings {
			c.unlock()
			if err := t.revalidate(); err != nil {
				return err
			}
			continue
		}
		cm.changes = make([]change, 0, len(settlements))
		cost := t.cost + cm.plan(settlements)
		refusal := cmp.Or(cm.failure, c.space.admit(cost))
		if refusal == nil {
			return nil
		}
		abandon(cm.changes)
		c.unlock()
		if madeRoom || !journal.IsFull(refusal) {
			return refusal
		}
		c.space.makeRoom(refusal)
		madeRoom = true
	}
}

// plan adds the changes for some settlements, and returns their cost.
func (cm *commit) plan(settlements []Settlement) (cost int64) {
	for _, s := range settlements {
		if s.Delivery.timedOut {
			cm.failure = errTimedOut
		}
		if s.Delivery.held() {
			ch := s.Delivery.plan(s.Outcome)
			ch.from.backlog.SetCommitting(ch.slot, true)
			cost += ch.cost
			cm.changes = append(cm.changes, ch)
		}
	}
	return cost
}

// abandon undoes plan.
func abandon(changes []change) {
	for i := range changes {
		ch := &changes[i]
		ch.from.backlog.SetCommitting(ch.slot, false)
		if ch.from.deleted {
			ch.from.remove(ch.slot)
		}
	}
}

func writeStaged(sends []*Send) {
	for _, s := range sends {
		s.countStaged(-1)
		s.write()
	}
}

// propose writes the changes behind the sends, and applies it all once it is synced.
func (cm *commit) propose(done func(error)) {
	c := cm.core
	for i := range cm.changes {
		cm.changes[i].writeNew()
		cm.changes[i].retireOld()
	}
	c.journal.Flush(func(err error) {
		c.lock()
		finishSends(cm.sends, err)
		finishChanges(cm.changes, err)
		if cm.txn != nil {
			unpledge(cm.txn.pledged)
		}
		c.unlock()
		done(err)
	})
}

func finishSends(sends []*Send, storeErr error) {
	for _, s := range sends {
		s.finish(storeErr)
	}
}

func finishChanges(changes []change, storeErr error) {
	if storeErr != nil {
		abandon(changes)
		return
	}
	for i := range changes {
		changes[i].apply()
	}
}

// runLarge is startSmall for a transaction that is too much for one hold of the lock, or
// for one batch. It writes slices that recovery would discard, and then commits them all
// by erasing their markers. It takes the lock.
func (cm *commit) runLarge(settlements []Settlement, done func(error)) error {
	c := cm.core
	c.largeCommits.RLock()
	defer c.largeCommits.RUnlock()
	reserved, err := cm.planLarge(settlements)
	if err != nil {
		cm.txn.Rollback()
		return err
	}
	g := cm.closeGate()
	defer c.openGate(g)
	err = cm.writeLarge(reserved)
	cm.finishLarge(err)
	done(err)
	return nil
}

// planLarge reserves room in the store for the whole commit, and returns how much. It takes the lock.
func (cm *commit) planLarge(settlements []Settlement) (cost int64, err error) {
	c := cm.core
	if err := cm.txn.revalidate(); err != nil {
		return 0, err
	}
	c.space.saveAll() // which would pass over the entries of the commit
	cost = cm.txn.cost
	cm.changes = make([]change, 0, len(settlements))
	inSlices(c, settlements, unitWeight, func(slice []Settlement) { cost += cm.plan(slice) })
	if cost > 0 {
		mostSlices := int64(cm.txn.weight+len(settlements))/(sliceLength/2) + 2
		cost += mostSlices * journal.Cost(record.UncommittedSize)
	}
	err = c.space.withRoom(func() error {
		if err := cmp.Or(cm.failure, c.space.admit(cost)); err != nil {
			return err
		}
		c.journal.Reserve(cost)
		return nil
	})
	if err != nil {
		inSlices(c, cm.changes, unitWeight, abandon)
	}
	return cost, err
}

// closeGate keeps other sends out of the commit's queues that have keys. Those would
// be inserted first though they are newer, or be dropped as repeats of what is not
// committed. It takes the lock.
func (cm *commit) closeGate() *gate {
	keyed := map[uint64]bool{}
	for _, s := range cm.sends {
		for _, t := range s.targets {
			if t.Def.KeyText != "" {
				keyed[t.Queue] = true
			}
		}
	}
	c := cm.core
	c.lockPastGates(cm.sends)
	defer c.unlock()
	return c.closeGate(func(s *Send) bool {
		return slices.ContainsFunc(s.prepared.Copies, func(to ingest.Copy) bool { return keyed[to.Queue] })
	})
}

// writeLarge returns when the commit is synced. It takes the lock.
func (cm *commit) writeLarge(reserved int64) error {
	c := cm.core
	var markers []uint64
	writeSlice := func(cost int64, write func()) {
		if cost == 0 {
			write()
			return
		}
		reserved -= cost
		c.journal.Unreserve(cost)
		markers = append(markers, c.journal.WriteUncommitted(write))
	}
	inSlices(c, cm.sends, (*Send).Weight, func(sends []*Send) {
		var cost int64
		for _, s := range sends {
			cost += s.cost()
		}
		writeSlice(cost, func() { writeStaged(sends) })
	})
	var last persist.Batch // it commits, so it is as long as the transaction, and is built a slice at a time
	inSlices(c, cm.changes, unitWeight, func(changes []change) {
		var cost int64
		for i := range changes {
			cost += changes[i].cost
			if old := changes[i].oldRecord(); old != 0 {
				last.Delete(old)
			}
		}
		writeSlice(cost, func() {
			for i := range changes {
				changes[i].writeNew()
			}
		})
	})
	for _, id := range markers {
		last.Delete(id)
	}
	return await(func(done func(error)) {
		c.lock()
		defer c.unlock()
		c.journal.Unreserve(reserved)
		c.journal.FlushErasures(&last, done)
	})
}

// finishLarge applies the commit, while its queues deliver nothing. It takes the lock.
func (cm *commit) finishLarge(storeErr error) {
	c := cm.core
	queues := cm.queues()
	inSlices(c, queues, unitWeight, suspend)
	inSlices(c, cm.sends, (*Send).Weight, func(sends []*Send) { finishSends(sends, storeErr) })
	inSlices(c, cm.changes, unitWeight, func(changes []change) {
		if storeErr == nil {
			retireCommitted(changes)
		}
		finishChanges(changes, storeErr)
	})
	inSlices(c, cm.txn.pledged, unitWeight, unpledge)
	inSlices(c, queues, unitWeight, resume)
}

// retireCommitted is retireOld for changes whose old records the commit has erased. That
// leaves the bodies, which the next start erases if this run ends first.
func retireCommitted(changes []change) {
	for i := range changes {
		ch := &changes[i]
		if ch.oldRecord() != 0 {
			ch.from.backlog.SetStored(ch.slot, 0, ch.from.backlog.Entry(ch.slot).Body)
		}
		ch.retireOld()
	}
}

// queues returns those that the commit changes. It does not need the lock.
func (cm *commit) queues() []*queue {
	set := map[*queue]bool{}
	for _, s := range cm.sends {
		for _, t := range s.targets {
			set[t.queue] = true
		}
	}
	for i := range cm.changes {
		set[cm.changes[i].from], set[cm.changes[i].to] = true, true
	}
	delete(set, nil)
	return slices.Collect(maps.Keys(set))
}

func suspend(queues []*queue) {
	for _, q := range queues {
		q.backlog.Suspend()
	}
}

func resume(queues []*queue) {
	for _, q := range queues {
		q.backlog.Resume()
		q.touch()
	}
}
