package core

import (
	"context"
	"runtime"
)

// sliceLength is how many entries one hold of the lock deals with: about a millisecond's worth.
const sliceLength = 2048

// takeTurn takes the lock for one slice of a long job. If the slice writes, takeTurn waits
// for the disk, so that the job never has more than that in front of a client's send.
func (c *Core) takeTurn(slice func()) {
	_ = c.lockTurn.Acquire(context.Background(), 1) // only a context can fail it
	c.lock()
	slice()
	var synced chan struct{}
	if c.journal.Dirty() {
		synced = make(chan struct{})
		c.journal.Flush(func(error) { close(synced) }) // a stopped store fails whatever comes next
	}
	c.unlock()
	c.lockTurn.Release(1)
	if synced != nil {
		<-synced
	} else {
		runtime.Gosched()
	}
}

// inTurns takes turns for slice until it has no more to do, or ctx ends.
func (c *Core) inTurns(ctx context.Context, slice func() (more bool)) error {
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.takeTurn(func() { more = slice() })
	}
	return nil
}

// inSlices takes the lock for each slice of a client's request. A short one waits for no turn.
func inSlices[T any](c *Core, items []T, weight func(T) int, do func(slice []T)) {
	for len(items) > 0 {
		var slice []T
		slice, items = cutSlice(items, weight)
		if len(items) > 0 {
			c.takeTurn(func() { do(slice) })
			continue
		}
		c.lock()
		do(slice)
		c.unlock()
	}
}

// cutSlice returns as many of the first items as make a slice, and at least one.
func cutSlice[T any](items []T, weight func(T) int) (slice, rest []T) {
	total := 0
	for i, item := range items {
		total += weight(item)
		if total > sliceLength && i > 0 {
			return items[:i], items[i:]
		}
	}
	return items, nil
}

// unitWeight is the weight of items that are all alike.
func unitWeight[T any](T) int { return 1 }
