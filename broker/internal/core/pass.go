package core

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/persist"
)

// A pass reads some of a queue's messages without the lock. It works in short turns, which
// it takes with the other passes of its queue, as the queue does with other queues.
type pass struct {
	queue *queue
	// It visits the entries in refs, and then those of the cursor, if it has one. Several
	// passes may share a cursor.
	refs   []backlog.Ref
	cursor *backlog.Cursor
	// Or it visits snapshots that were taken before, whatever has become of their entries.
	snapshots []Snapshot

	readsBodies bool
	wants       func(m *Snapshot) bool // called with the lock
	// visit is called without the lock. raw is valid during the call, unless readErr is set.
	visit func(r *ingest.Reader, m *Snapshot, raw []byte, readErr error)
	// check and apply, if set, are called with the lock before and after each turn.
	check func() error
	apply func()

	slow          bool // its last evaluation took about a whole turn
	unsyncedTurns int  // that have written
}

const (
	turnEntries  = 512
	turnBytes    = 4 << 20
	turnDuration = 2 * time.Millisecond
)

var spareBatches = sync.Pool{New: func() any { return new([]Snapshot) }}

// run takes the lock.
func (p *pass) run(ctx context.Context) error {
	for more := true; more; {
		release, err := p.awaitTurn(ctx)
		if err != nil {
			return err
		}
		more, err = p.turn(ctx)
		release()
		if err != nil {
			return err
		}
		if err := p.pause(); err != nil {
			return err
		}
	}
	return nil
}

// pause lets links come first, and keeps a pass that writes from running ahead of the disk.
// It takes the lock.
func (p *pass) pause() error {
	if p.unsyncedTurns < sliceLength/turnEntries {
		runtime.Gosched()
		return nil
	}
	p.unsyncedTurns = 0
	return p.queue.core.Sync()
}

func (p *pass) awaitTurn(ctx context.Context) (release func(), err error) {
	return p.queue.cpuShare.AwaitTurn(ctx, p.slow)
}

// turn takes the lock.
func (p *pass) turn(ctx context.Context) (more bool, err error) {
	if len(p.snapshots) > 0 {
		p.snapshots, err = p.visitSome(ctx, p.snapshots)
	} else {
		err = p.visitEntries(ctx)
	}
	if err != nil {
		return false, err
	}

	c := p.queue.core
	c.lock()
	defer c.unlock()
	if err := p.stillWanted(ctx); err != nil { // an evaluation may have been cut short
		return false, err
	}
	if p.apply != nil {
		p.apply()
	}
	if c.journal.Dirty() {
		p.unsyncedTurns++
	}
	return len(p.snapshots)+len(p.refs) > 0 || p.cursor != nil && !p.cursor.Done(), nil
}

// visitEntries visits a turn's worth of refs or of the cursor. It takes the lock.
func (p *pass) visitEntries(ctx context.Context) (err error) {
	spare := spareBatches.Get().(*[]Snapshot)
	defer func() {
		clear(*spare)
		spareBatches.Put(spare)
	}()
	if *spare, err = p.gather(ctx, (*spare)[:0]); err != nil {
		return err
	}
	unvisited, err := p.visitSome(ctx, *spare)
	if err != nil || len(unvisited) == 0 {
		return err
	}
	refs := make([]backlog.Ref, len(unvisited))
	for i := range unvisited {
		refs[i] = unvisited[i].Ref()
	}
	p.refs = slices.Concat(refs, p.refs)
	return nil
}

func (p *pass) stillWanted(ctx context.Context) error {
	if err := ctx.Err(); err != nil || p.check == nil {
		return err
	}
	return p.check()
}

// gather takes the lock, and appends the snapshots for one turn.
func (p *pass) gather(ctx context.Context, batch []Snapshot) ([]Snapshot, error) {
	q, c := p.queue, p.queue.core
	c.lock()
	defer c.unlock()
	if err := p.stillWanted(ctx); err != nil {
		return batch, err
	}
	if q.deleted {
		p.refs, p.cursor = nil, nil
	}
	bytes := 0
	offer := func(slot uint32, _ backlog.Entry) (more bool) {
		batch = append(batch, q.snapshot(slot))
		if m := &batch[len(batch)-1]; !p.wants(m) {
			batch = batch[:len(batch)-1]
		} else if p.readsBodies {
			bytes += int(m.Size)
		}
		return len(batch) < turnEntries && bytes < turnBytes
	}
	if len(p.refs) == 0 && p.cursor != nil {
		q.backlog.Scan(p.cursor, offer)
	}
	for looked, more := 0, true; more && len(p.refs) > 0 && looked < sliceLength; looked++ {
		if ref := p.refs[0]; q.backlog.Has(ref) {
			more = offer(ref.Slot, backlog.Entry{})
		}
		p.refs = p.refs[1:]
	}
	return batch, nil
}

// visitSome visits snapshots until the turn is over, and returns the rest. It does not need the lock.
func (p *pass) visitSome(ctx context.Context, batch []Snapshot) (rest []Snapshot, err error) {
	if len(batch) == 0 {
		return nil, nil
	}
	c := p.queue.core
	r := c.borrowReader()
	defer spareReaders.Put(r)
	r.Env.Cancel = ctx.Done()

	start := time.Now()
	visitAll := func(store *persist.Reader) {
		const manySteps = 1000 // a cheap evaluation takes less time than reading the clock
		for visited := 1; len(batch) > 0; visited++ {
			m := &batch[0]
			batch = batch[1:]
			var raw []byte
			var readErr error
			if p.readsBodies {
				raw, readErr = readBody(store, m.Memory, m.Body)
			}
			p.visit(r, m, raw, readErr)
			if (visited%32 == 0 || r.Env.Steps() > manySteps) && time.Since(start) > turnDuration {
				return
			}
		}
	}
	if p.readsBodies {
		err = c.journal.Read(visitAll)
	} else {
		visitAll(nil)
	}
	p.slow = r.Env.Steps() > slowSteps
	return batch, err
}

// slowSteps is an evaluation of about a turn's length.
const slowSteps = 500_000
