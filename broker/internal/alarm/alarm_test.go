package alarm

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/backlog"
)

// A recordingClock notes the timeouts that are set, and never rings.
type recordingClock struct {
	SystemClock
	timeouts []time.Duration
	running  int
}

func (c *recordingClock) AfterFunc(d time.Duration, _ func()) func() bool {
	c.timeouts = append(c.timeouts, d)
	c.running++
	return func() bool {
		c.running--
		return true
	}
}

func TestDueAgreesWithASearchOfAllTimers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	a := New[int](&recordingClock{}, nil)
	var entries [20]Entry[int]
	times := map[int]int64{} // by owner
	for step := range 2000 {
		owner := random.IntN(len(entries))
		if random.IntN(3) == 0 {
			a.Cancel(&entries[owner])
			delete(times, owner)
		} else {
			times[owner] = random.Int64N(1000)
			a.Schedule(&entries[owner], owner, backlog.Timer{At: times[owner]})
		}

		now, first := random.Int64N(200), int64(Never)
		for _, at := range times {
			first = min(first, at)
		}
		owner, timer, due := a.Due(now)
		if a.Len() != len(times) || due != (first <= now) || due && (timer.At != first || times[owner] != first) {
			t.Fatalf("step %d: at %d, Due gives %d, %d and %t for %v", step, now, owner, timer.At, due, times)
		}
	}
}

func TestATimeoutIsReplacedOnlyByAnEarlierOne(t *testing.T) {
	clock := &recordingClock{}
	a := New[string](clock, nil)
	var e Entry[string]
	a.Arm(0, Never)
	for _, at := range []int64{60_000, 500, 900} {
		a.Schedule(&e, "q", backlog.Timer{At: at})
		a.Arm(0, Never)
	}
	a.Arm(200, 100)

	want := []time.Duration{longestSleep * time.Millisecond, 500 * time.Millisecond, 0}
	if !slices.Equal(clock.timeouts, want) || clock.running != 1 {
		t.Errorf("the timeouts were %v, want %v; %d still run", clock.timeouts, want, clock.running)
	}
}
