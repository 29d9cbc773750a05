package persist

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jpmq/jpmq/internal/replica"
)

// A following is a [replica.Follower] and how far it has got. The store's applyMu guards it.
type following struct {
	follower replica.Follower
	caughtUp bool
	missed   []replica.Change // while it is not
	change   replica.Change   // reused once it is
}

func (r *replicaStore) Follow(ctx context.Context, follower replica.Follower) error {
	f := &following{follower: follower}
	err := r.replayTo(ctx, f)
	for err == nil && !f.caughtUp {
		err = r.catchUp(f)
	}
	if err == nil {
		return nil
	}
	r.endFollowing()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return r.fail(err)
}

// replayTo holds up entries only until it has a snapshot. From then on f is told of them.
func (r *replicaStore) replayTo(ctx context.Context, f *following) error {
	r.Checkpoint() // most of the work
	r.applyMu.Lock()
	unlock := sync.OnceFunc(r.applyMu.Unlock)
	defer unlock()
	return r.readCheckpointed(func(reader *Reader) error {
		r.following = f
		unlock()
		found, err := reader.scan()
		if err != nil {
			return err
		}
		found.lazyKind = r.options.LazyKind
		one := replica.Change{Puts: make([]replica.Record, 1)}
		put := func(id uint64, kind byte, data []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			one.Puts[0] = r.recordFor(id, kind, data)
			return f.follower.Apply(one)
		}
		return found.replayWith(new(overlay), put, func(id uint64) error {
			return damaged(r.dir, fmt.Errorf("record %d fails its checksum", id))
		})
	})
}

func (r *replicaStore) recordFor(id uint64, kind byte, data []byte) replica.Record {
	if kind == r.options.LazyKind {
		data = nil
	}
	return replica.Record{ID: id, Kind: kind, Data: data}
}

// catchUp gives f what it has missed so far, without holding up entries.
func (r *replicaStore) catchUp(f *following) error {
	r.applyMu.Lock()
	missed := f.missed
	f.missed = nil
	if len(missed) == 0 {
		defer r.applyMu.Unlock()
		f.caughtUp = true
		return f.follower.CaughtUp()
	}
	r.applyMu.Unlock()
	for _, c := range missed {
		if err := f.follower.Apply(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *replicaStore) endFollowing() {
	r.applyMu.Lock()
	defer r.applyMu.Unlock()
	r.following = nil
}

// tellFollower needs applyMu, and an entry that the overlay has not seen yet.
func (r *replicaStore) tellFollower(e *entry, deletes []uint64) error {
	f := r.following
	if f == nil {
		return nil
	}
	c := replica.Change{Deletes: f.change.Deletes[:0], Puts: f.change.Puts[:0]}
	for _, id := range deletes {
		if s := e.find(id); s != nil {
			s.dead = true
		} else {
			c.Deletes = append(c.Deletes, id)
		}
	}
	for i := range e.slots {
		s := &e.slots[i]
		if !s.dead {
			c.Puts = append(c.Puts, r.recordFor(s.id, s.kind, e.record(s).data))
		}
		s.dead = false // the overlay counts them itself
	}
	if f.caughtUp {
		f.change = c
		return f.follower.Apply(c)
	}
	for i := range c.Puts {
		c.Puts[i].Data = slices.Clone(c.Puts[i].Data)
	}
	f.missed = append(f.missed, c)
	return nil
}
