// Package background runs a core's own goroutines, and shares the CPUs among those that
// evaluate stored messages, so that neither a busy queue nor a slow expression starves the rest.
package background

import (
	"context"
	"sync"
)

// Tasks are goroutines that end together.
type Tasks struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// NewTasks returns an empty set.
func NewTasks() *Tasks {
	ctx, cancel := context.WithCancel(context.Background())
	return &Tasks{ctx: ctx, cancel: cancel}
}

// Start runs a task on its own goroutine, unless Stop has been called. The caller keeps
// the two from running at once.
func (t *Tasks) Start(task func()) {
	if !t.Stopped() {
		t.running.Go(task)
	}
}

// Context returns one that Stop ends.
func (t *Tasks) Context() context.Context { return t.ctx }

// Stop asks the tasks to end, and does not wait for them.
func (t *Tasks) Stop() { t.cancel() }

// Stopped reports whether Stop has been called.
func (t *Tasks) Stopped() bool { return t.ctx.Err() != nil }

// Wait returns when no task runs.
func (t *Tasks) Wait() { t.running.Wait() }
