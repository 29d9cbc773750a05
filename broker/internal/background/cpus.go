package background

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// CPUs give out turns, first come first served, and as many at once as there are CPUs.
type CPUs struct {
	count     int64
	all, slow *semaphore.Weighted
}

// NewCPUs returns count of them.
func NewCPUs(count int) *CPUs {
	n := int64(count)
	return &CPUs{count: n, all: semaphore.NewWeighted(n), slow: semaphore.NewWeighted(max(1, n-1))}
}

// Count returns how many there are.
func (c *CPUs) Count() int { return int(c.count) }

// A Share is one queue's way to the CPUs. However many jobs the queue has, no more of them
// stand in line than there are CPUs, so another queue's job is never far back.
type Share struct {
	cpus *CPUs
	own  *semaphore.Weighted
}

// NewShare returns the share of a new queue.
func (c *CPUs) NewShare() Share { return Share{c, semaphore.NewWeighted(c.count)} }

// AwaitTurn returns when the caller may use a CPU, until it calls release. Slow turns
// leave one CPU to the others, if there are several.
func (s Share) AwaitTurn(ctx context.Context, slow bool) (release func(), err error) {
	turns := []*semaphore.Weighted{s.cpus.slow, s.own, s.cpus.all}
	if !slow {
		turns = turns[1:]
	}
	for i, turn := range turns {
		if err := turn.Acquire(ctx, 1); err != nil {
			releaseAll(turns[:i])
			return nil, err
		}
	}
	return func() { releaseAll(turns) }, nil
}

func releaseAll(turns []*semaphore.Weighted) {
	for _, turn := range turns {
		turn.Release(1)
	}
}
