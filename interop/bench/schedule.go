//go:build linux

package main

import (
	"context"
	"log"
	"slices"
	"syscall"
	"time"
)

// compete runs each case on each broker in turn. A machine's speed drifts from one
// minute to the next, so the figures that are compared must be taken close together.
func compete(ctx context.Context, s *settings, turns []*turn) {
	defer func() {
		for _, t := range turns {
			t.stop()
		}
	}()
	for repeat := range s.repeats {
		for _, round := range rounds(s.cases) {
			if s.outOfTime() {
				log.Printf("the time limit has passed, before repeat %d of %s", repeat+1, round[0].name)
				return
			}
			for _, t := range turns {
				t.repeat = repeat
				for _, c := range round {
					if slices.Contains(c.on, t.contender) && ctx.Err() == nil {
						awaitQuiet(turns, t)
						t.play(ctx, c)
					}
				}
			}
		}
		for _, t := range turns {
			if !t.staysUp {
				t.stop()
			}
		}
	}
}

func (s *settings) outOfTime() bool { return !s.deadline.IsZero() && time.Now().After(s.deadline) }

// rounds groups the cases that one broker runs before the next has its turn. Only
// drain stays with the case before it, whose backlog it takes.
func rounds(cases []benchCase) (all [][]benchCase) {
	for i, c := range cases {
		if i > 0 && c.name == "drain" && cases[i-1].name == "restart" {
			all[len(all)-1] = cases[i-1 : i+1]
		} else {
			all = append(all, cases[i:i+1])
		}
	}
	return all
}

// awaitQuiet waits until the disk and the other brokers have finished what earlier
// cases left them to do, so that the next case does not pay for it.
func awaitQuiet(turns []*turn, next *turn) {
	const window, patience = 250 * time.Millisecond, 30 * time.Second
	defer syscall.Sync()
	used := func() (cpu time.Duration) {
		for _, t := range turns {
			if t != next && t.broker != nil {
				s, _ := sampleOf(t.broker) // one that has died fails its own next case
				cpu += s.cpu
			}
		}
		return cpu
	}
	for start := time.Now(); time.Since(start) < patience; {
		before := used()
		if time.Sleep(window); used()-before <= clockTick {
			return
		}
	}
	log.Printf("another broker is still busy after %v, and may slow %s", patience, next.name)
}
