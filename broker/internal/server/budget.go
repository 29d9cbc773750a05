package server

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/spool"
)

// A budget bounds the memory of what the whole broker has received and not yet stored.
//
//  1. Unfinished messages have at most a quarter of the limit. The rest of them is on disk.
//  2. A message of several frames is assembled only once there is a reservation for it.
//  3. While unfinished and unstored messages exceed the limit, session windows stay closed.
//  4. Whoever waits, under 2 or 3, waits only for the store and never for a client: a
//     connection hands its own messages to the core before it waits.
type budget struct {
	limit    int64
	spool    *spool.Spool
	unstored atomic.Int64

	// Each is first come, first served. There are two so that a modest message
	// does not wait behind a line of huge ones.
	modest, huge allowance

	mu     sync.Mutex
	paused map[*account]struct{}
}

// An account is one connection's part in the budget.
type account struct {
	wake     func()
	unstored atomic.Int64
	paused   bool // under the connection's mu
}

const (
	// perMessage stands for the bookkeeping of a message, so that empty ones count too.
	perMessage = 512
	// hugeMessage is the size above which a message draws on budget.huge.
	hugeMessage = 2 << 20
)

func newBudget(cfg *Config) *budget {
	limit := cfg.PendingBytes
	return &budget{
		limit:  limit,
		spool:  spool.New(spool.Config{Dir: cfg.SpoolDir, MaxMemory: limit / 4, MaxDisk: spoolSize(cfg)}),
		modest: newAllowance(limit / 4),
		huge:   newAllowance(limit / 2),
		paused: map[*account]struct{}{},
	}
}

// spoolSize is generous to a crowd of honest senders, and yet keeps clients that never
// finish from filling a disk.
func spoolSize(cfg *Config) int64 {
	const messages = 256
	size := messages * min(cfg.MessageSize, math.MaxInt64/messages)
	if cfg.StoreSize > 0 {
		return min(size, cfg.StoreSize)
	}
	return size
}

func (b *budget) used() int64 { return b.unstored.Load() + b.spool.Memory() }

// charge counts bytes that are on their way to the store.
func (b *budget) charge(a *account, n int64) {
	a.unstored.Add(n)
	b.unstored.Add(n)
}

// refund undoes charge, and has the paused connections look again.
func (b *budget) refund(a *account, n int64) {
	b.charge(a, -n)
	b.mu.Lock()
	defer b.mu.Unlock()
	for waiting := range b.paused {
		waiting.wake()
	}
	clear(b.paused)
}

// pauseIfSpent reports whether the budget is spent. If so, the next refund wakes the connection.
func (b *budget) pauseIfSpent(a *account) (paused bool) {
	if b.used() <= b.limit {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used() <= b.limit { // that refund has just been
		return false
	}
	b.paused[a] = struct{}{}
	return true
}

// overdrawn reports whether the windows that were open when the budget ran out have
// let in so much that a connection should not even be read until its messages are stored.
func (b *budget) overdrawn(a *account) bool {
	const leastSlack = 16 << 20
	return a.unstored.Load() > 0 && b.used() > b.limit+max(b.limit/4, leastSlack)
}

// forget drops a connection that has ended.
func (b *budget) forget(a *account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.paused, a)
}

// An allowance is the part of the budget for assembling messages of some sizes.
type allowance struct {
	free *semaphore.Weighted
	size int64
}

func newAllowance(size int64) allowance {
	size = max(size, 1)
	return allowance{semaphore.NewWeighted(size), size}
}

// A reservation is a claim on an allowance. The zero value claims nothing.
type reservation struct {
	from  *semaphore.Weighted
	bytes int64
}

// reservationFor returns what a message must acquire. One that is larger than its
// allowance takes all of it, and so passes alone.
func (b *budget) reservationFor(size int) reservation {
	a := b.modest
	if size > hugeMessage {
		a = b.huge
	}
	return reservation{a.free, min(int64(size), a.size)}
}

func (r reservation) tryAcquire() bool { return r.from.TryAcquire(r.bytes) }

func (r reservation) acquire(ctx context.Context) error { return r.from.Acquire(ctx, r.bytes) }

func (r reservation) release() {
	if r.from != nil {
		r.from.Release(r.bytes)
	}
}

// applyBackpressure opens or closes the connection's windows as the budget allows.
func (c *conn) applyBackpressure() {
	cfg := &c.server.cfg
	if most := max(cfg.PendingBytes, 4*cfg.MessageSize); int64(c.engine.PartialBytes()) > most {
		c.engine.Close(amqp.Errorf(amqp.ResourceLimitExceeded,
			"the connection has more than %d bytes of unfinished messages (--max-pending-bytes)", most))
		return
	}
	paused := c.server.budget.pauseIfSpent(&c.account)
	if paused && !c.account.paused {
		c.engine.PauseWindows()
	} else if !paused && c.account.paused {
		c.engine.ResumeWindows()
	}
	c.account.paused = paused
}
