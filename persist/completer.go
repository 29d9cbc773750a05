package persist

import "sync"

// A completer calls the proposals' callbacks, in order, on a goroutine of its own. So
// the next sync need not wait for them.
type completer struct {
	mu      sync.Mutex
	changed sync.Cond
	queue   []completion
	closing bool
	done    chan struct{}
}

type completion struct {
	done func(error)
	err  error
}

func startCompleter() *completer {
	c := &completer{done: make(chan struct{})}
	c.changed.L = &c.mu
	go c.run()
	return c
}

// add queues the callbacks of proposals that have been decided.
func (c *completer) add(decided []proposal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range decided {
		if p := &decided[i]; p.done != nil {
			c.queue = append(c.queue, completion{p.done, p.err})
		}
	}
	if len(c.queue) > 0 {
		c.changed.Signal()
	}
}

func (c *completer) run() {
	defer close(c.done)
	var due []completion
	for {
		due = c.take(due)
		if len(due) == 0 {
			return
		}
		for _, d := range due {
			d.done(d.err)
		}
		clear(due)
	}
}

// take swaps a spent buffer for the queue. It returns nothing once closed and drained.
func (c *completer) take(spent []completion) []completion {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) == 0 && !c.closing {
		c.changed.Wait()
	}
	due := c.queue
	c.queue = recycle(spent)
	return due
}

// close waits for all the callbacks that were added.
func (c *completer) close() {
	c.mu.Lock()
	c.closing = true
	c.changed.Signal()
	c.mu.Unlock()
	<-c.done
}
