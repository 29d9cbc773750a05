package persist

import (
	"sync/atomic"
	"time"
)

const (
	// throttleFrom is how full the log is when checkpoints count as behind.
	throttleFrom = 0.7
	minPause     = time.Millisecond // a shorter sleep overshoots by more than it lasts
	maxPause     = 20 * time.Millisecond
)

// The throttle slows the committer to the pace of checkpoints, with many short pauses
// in place of one long stop at a full log.
//
// An entry is charged a share of the time that checkpoints take for its weight. That share
// rises from none at throttleFrom to twice that time at a full log, so the two paces meet between.
type throttle struct {
	perMiB atomic.Int64  // the nanoseconds that the last checkpoint took for each MiB of weight
	debt   time.Duration // belongs to the committer
}

func (t *throttle) observe(weight int64, took time.Duration) {
	if weight > 0 {
		t.perMiB.Store(int64(float64(took) * (1 << 20) / float64(weight)))
	}
}

// charge returns the pause to make before an entry, when that fraction of the log is full.
func (t *throttle) charge(weight int64, full float64) time.Duration {
	if full <= throttleFrom {
		t.debt = 0
		return 0
	}
	share := 2 * (full - throttleFrom) / (1 - throttleFrom)
	t.debt += time.Duration(share * float64(t.perMiB.Load()) * float64(weight) / (1 << 20))
	if t.debt < minPause {
		return 0
	}
	pause := min(t.debt, maxPause)
	t.debt = 0
	return pause
}
