package load

import (
	"testing"
	"time"
)

func TestAPacedRunKeepsToItsTimetable(t *testing.T) {
	o := start(t)
	o.Rate, o.Duration = 100, 250*time.Millisecond
	result, err := Run(t.Context(), Paced, o)
	must(t, err)
	if took := result.End.Sub(result.Start); result.Messages != 25 || took < 240*time.Millisecond || result.Median <= 0 {
		t.Errorf("got %+v in %v, want 25 messages, the last of them due after 240 ms", result, took)
	}
}

// All 300 are due at once, but leave one at a time. Timed from its own send, each would seem prompt.
func TestAPacedRunCountsTheWaitToSend(t *testing.T) {
	o := start(t)
	o.Rate, o.Window = 100_000_000, 1
	result, err := Run(t.Context(), Paced, o)
	must(t, err)
	if took := result.End.Sub(result.Start); result.P999 < took/2 {
		t.Errorf("the last message waited %v in a run of %v", result.P999, took)
	}
}
