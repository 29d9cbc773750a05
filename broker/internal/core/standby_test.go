package core_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
)

// copies are two of a store. The core leads on one, and a standby follows the other.
type copies struct {
	leading, following replica.Store
	standby            *core.Standby
}

// failingOver makes every restart of a rig a takeover by a standby.
func failingOver(r *rig) {
	open := func() replica.Store {
		folder, err := replica.Lock(r.t.TempDir(), replica.Options{LazyKind: record.KindBody})
		r.must(err)
		store, err := folder.Open()
		r.must(err)
		r.t.Cleanup(func() { r.must(errors.Join(store.Close(), folder.Close())) })
		return store
	}
	r.copies = &copies{leading: open(), following: open()}
}

// follower adds to a standby what its broker would.
type follower struct{ *core.Standby }

func (follower) CaughtUp() error { return nil }

// census counts a store's records by kind.
type census map[byte]int

func (census) CaughtUp() error { return nil }

func (c census) Apply(change replica.Change) error {
	for _, r := range change.Puts {
		c[r.Kind]++
	}
	return nil
}

func (r *rig) takeOver(cfg core.Config) (*core.Core, error) {
	p, ctx := r.copies, r.t.Context()
	if p.standby == nil {
		p.standby = core.NewStandby(cfg)
	}
	next := p.standby
	p.leading, p.following = p.following, p.leading
	p.standby = core.NewStandby(cfg)
	r.must(p.following.Follow(ctx, follower{p.standby}))
	r.must(p.leading.Follow(ctx, census(r.found)))

	leader := p.leading.Lead(func(payload []byte) error {
		for _, s := range []replica.Store{p.following, p.leading} {
			index := s.Applied() + 1
			if err := errors.Join(s.Append(wal.Entry{Index: index, Term: 1, Data: payload}), s.Apply(index, payload)); err != nil {
				return err
			}
		}
		return nil
	})
	r.disk = &testStore{closingLog: spell{leader.(journal.Log), leader}, full: r.disk != nil && r.disk.full}
	return next.Promote(r.disk)
}

// A spell ends as a store closes: after what was proposed.
type spell struct {
	journal.Log
	leader replica.Leader
}

func (s spell) Close() error {
	done := make(chan error)
	s.Reclaim(0, func(err error) { done <- err })
	defer s.leader.End(journal.ErrNotLeader)
	return <-done
}

func TestTakeoverAfterEachBatchOfALargeCommit(t *testing.T) {
	for batches := 1; ; batches++ {
		lc := newLargeCommit(t, failingOver)
		lc.disk.cutAfter(batches)
		err := lc.commit(lc.txn, lc.outcomes...)
		lc.crash()
		if err == nil {
			lc.wantAll()
			return
		}
		lc.wantNone()
	}
}

func TestAStandbyServesADeepQueueAtOnce(t *testing.T) {
	r := newRig(t, jobType+"DEFINE QUEUE q; ACCEPT Job PRIORITY n; END;", failingOver)
	r.fill(large, job)
	r.crash() // to a standby that has followed the sends
	r.expect(r.attach(at("q")).pull(2), large, large-1)
	r.crash() // to one that has replayed them
	ids := upTo(large)
	slices.Reverse(ids)
	r.consume(at("q"), ids...)
	r.checkEmpty()
}
