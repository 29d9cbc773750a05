package main

import (
	"fmt"
	"os"
	"time"
)

// A progress shows on standard error how far a long job has come: on a terminal in one
// line that is redrawn, and elsewhere in a new line now and then.
type progress struct {
	verb     string
	due      *time.Ticker
	terminal bool
	started  time.Time
	count    int  // at the last showing
	drawn    bool // the cursor is on our line
}

func newProgress() *progress {
	p := &progress{verb: "sent", terminal: isTerminal(os.Stderr), started: time.Now()}
	interval := 2 * time.Second
	if p.terminal {
		interval = 250 * time.Millisecond
	}
	p.due = time.NewTicker(interval)
	return p
}

// show says nothing if the count has not moved, as when a pipe is quiet for hours.
func (p *progress) show(count int) {
	if count == p.count {
		return
	}
	p.clear()
	p.count, p.drawn = count, p.terminal
	fmt.Fprintf(os.Stderr, "%d %s so far, %.0f a second", count, p.verb, float64(count)/time.Since(p.started).Seconds())
	if !p.terminal {
		fmt.Fprintln(os.Stderr)
	}
}

// clear makes way for other output.
func (p *progress) clear() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		p.drawn = false
	}
}
