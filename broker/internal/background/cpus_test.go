package background

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// begin starts n jobs that keep their turns until ctx ends, and returns how many got one.
func begin(ctx context.Context, s Share, n int, slow bool) *atomic.Int32 {
	served := new(atomic.Int32)
	for range n {
		go func() {
			if release, err := s.AwaitTurn(ctx, slow); err == nil {
				served.Add(1)
				<-ctx.Done()
				release()
			}
		}()
	}
	synctest.Wait()
	return served
}

func TestSlowJobsLeaveACPU(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cpus := NewCPUs(4)
		slow := begin(t.Context(), cpus.NewShare(), 10, true)
		quick := begin(t.Context(), cpus.NewShare(), 10, false)
		if slow.Load() != 3 || quick.Load() != 1 {
			t.Errorf("%d slow and %d quick jobs run on 4 CPUs", slow.Load(), quick.Load())
		}
	})
}

func TestABusyQueueDoesNotFillTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cpus := NewCPUs(1)
		busy := cpus.NewShare()
		first, endFirst := context.WithCancel(t.Context())
		begin(first, busy, 1, false)
		earlier := begin(t.Context(), busy, 10, false)
		later := begin(t.Context(), cpus.NewShare(), 1, false)

		endFirst()
		synctest.Wait()
		if earlier.Load() != 0 || later.Load() != 1 {
			t.Errorf("the CPU went to %d jobs of the busy queue, and %d of the other", earlier.Load(), later.Load())
		}
	})
}
