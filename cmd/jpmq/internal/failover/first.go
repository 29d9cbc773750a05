package failover

import (
	"context"
	"errors"
	"time"
)

// headStart is how long a node is tried alone. One that hangs then costs no more than this,
// and one that is only slow can still win.
const headStart = 500 * time.Millisecond

// Attempts says how to try some nodes. An attempt must change nothing, since several may succeed.
type Attempts[T any] struct {
	Nodes int
	// Try must end when its context does. What it returns must outlast that.
	Try func(ctx context.Context, node int) (T, error)
	// Discard gets the successes that came too late. It may be nil.
	Discard func(T)
	// Final reports an error that every node would give. It may be nil.
	Final func(error) bool
}

type result[T any] struct {
	node  int
	value T
	err   error
}

// First tries the nodes in turn, each when the one before has failed or had its head start.
// It returns the first success, or else the error of every node.
func (a Attempts[T]) First(ctx context.Context) (value T, _ error) {
	trying, cancel := context.WithCancel(ctx)
	results := make(chan result[T])
	started, ended := 0, 0
	defer func() {
		cancel()
		for ; ended < started; ended++ {
			if late := <-results; late.err == nil && a.Discard != nil {
				a.Discard(late.value)
			}
		}
	}()

	failures := make([]error, a.Nodes)
	for ended < a.Nodes {
		var next <-chan time.Time
		if started < a.Nodes {
			go func(node int) {
				value, err := a.Try(trying, node)
				results <- result[T]{node, value, err}
			}(started)
			started++
			next = time.After(headStart)
		}
		select {
		case <-next:
		case r := <-results:
			ended++
			if r.err == nil || ctx.Err() != nil || a.Final != nil && a.Final(r.err) {
				return r.value, r.err
			}
			failures[r.node] = r.err
		}
	}
	return value, errors.Join(failures...)
}
