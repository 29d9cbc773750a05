package queue

import (
	"sync"

	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A work is one batch on its way through the store: some sends, a transaction, or
// nothing at all for a barrier. Works start and finish in the order of submission.
type work struct {
	sends       []*Send
	txn         *Txn
	settlements []Settlement
	changes     []change
	done        func(error)
}

type pipeline struct {
	inFlight int
	idle     sync.Cond // on Core.mu; inFlight reached 0
	paused   bool      // by Define
	deferred []*work
}

// Publish stores sends that are part of no transaction. When done is called each
// one is either visible and on disk, or has its Err set.
func (c *Core) Publish(sends []*Send, done func(error)) {
	c.mu.Lock()
	defer c.unlock()
	c.submit(&work{sends: sends, done: done})
}

func (c *Core) submit(w *work) {
	c.pipeline.deferred = append(c.pipeline.deferred, w)
	c.advance()
}

// advance starts the deferred works that may start.
func (c *Core) advance() {
	p := &c.pipeline
	started := 0
	for !p.paused && started < len(p.deferred) && !c.mustWait(p.deferred[started]) {
		c.start(p.deferred[started])
		started++
	}
	n := copy(p.deferred, p.deferred[started:])
	clear(p.deferred[n:])
	p.deferred = p.deferred[:n]
}

// mustWait reports whether a send repeats a key that is not yet on disk. Until it
// is, nobody knows if the repeat may be dropped: the store could refuse the first.
func (c *Core) mustWait(w *work) bool {
	for _, s := range w.sends {
		if w.txn == nil {
			c.refresh(s)
		}
		for i := range s.places {
			if first := c.seen(s.places[i].queue, s.dedup); first != nil && !first.synced {
				return true
			}
		}
	}
	return false
}

func (c *Core) start(w *work) {
	for _, s := range w.settlements {
		if c.holds(s.Delivery) {
			w.changes = append(w.changes, c.plan(s.Delivery, s.Outcome))
		}
	}
	c.flush()
	b := &c.batch
	defer b.Reset()
	for _, s := range w.sends {
		if w.txn == nil && s.Err == nil {
			s.Err = c.admit(s)
		}
		if s.Err == nil {
			c.writeSend(b, s)
		}
	}
	b.Refusable = !b.Empty() // outcomes alone must go through, or a full disk could never drain
	for i := range w.changes {
		c.write(b, &w.changes[i])
	}
	c.pipeline.inFlight++
	c.store.Propose(b, func(err error) { c.finish(w, storeError(err)) })
}

func (c *Core) finish(w *work, err error) {
	c.mu.Lock()
	for _, s := range w.sends {
		switch {
		case s.Err != nil:
		case err != nil:
			s.Err = err
			c.withdraw(s)
		default:
			c.deliverSend(s)
		}
		if s.Err != nil && s.cargo == nil {
			c.noteRejection(s)
		}
	}
	for i := range w.changes {
		if err == nil {
			c.apply(&w.changes[i])
		} else {
			c.abandon(&w.changes[i])
		}
	}
	if w.txn != nil {
		w.txn.end()
	}
	if c.pipeline.inFlight--; c.pipeline.inFlight == 0 {
		c.pipeline.idle.Broadcast()
	}
	c.advance()
	c.unlock()
	w.done(err)
}

// admit promises a send room in each of its queues, or in none.
func (c *Core) admit(s *Send) error {
	if n := s.producer.node; n.deleted {
		return errorf(NotFound, "%s was deleted", n)
	}
	for i := range s.places {
		if err := c.checkRoom(s.places[i].queue, s); err != nil {
			return err
		}
	}
	for i := range s.places {
		s.places[i].reserve(s, 1)
	}
	return nil
}

func (c *Core) checkRoom(q *queue, s *Send) error {
	if limit := c.cfg.Limits.StagedBytes; q.pool != nil && *q.pool+weight(s.entry.Size) > limit {
		return errorf(Exhausted, "temporary queues would hold more than %d bytes together (--max-pending-bytes)", limit)
	}
	def := q.def()
	if def.MaxMessages == 0 && def.MaxBytes == 0 || c.seen(q, s.dedup) != nil {
		return nil
	}
	used, own := room{q.count, q.bytes}.minus(q.surplus), q.roomOf(string(s.entry.LastValue))
	if def.MaxMessages > 0 && own.count == 0 && used.count >= def.MaxMessages {
		return errorf(Exhausted, "%s is full: it is at its max_messages of %d", q, def.MaxMessages)
	}
	if growth := int64(s.entry.Size) - own.bytes; def.MaxBytes > 0 && growth > 0 && used.bytes+growth > def.MaxBytes {
		return errorf(Exhausted, "%s is full: it holds %d bytes, and %d more would pass its max_bytes of %d", q, used.bytes, s.entry.Size, def.MaxBytes)
	}
	return nil
}

// reserve makes (1) or takes back (-1) the promise of room.
func (p *place) reserve(s *Send, n int) {
	p.reserved = n > 0
	p.queue.account(n, s.entry.Type, s.entry.Size)
	p.queue.expect(&s.entry, n)
}

// withdraw undoes all that admit and writeSend did in memory.
func (c *Core) withdraw(s *Send) {
	for i := range s.places {
		p := &s.places[i]
		if p.reserved {
			p.reserve(s, -1)
		}
		if p.sighting != nil {
			p.queue.dedup.drop(p.sighting)
		}
	}
}

// writeSend adds a send's records to a batch: its body once, and an entry for
// each queue that has not seen its key.
func (c *Core) writeSend(b *persist.Batch, s *Send) {
	s.Unrouted = true
	for i := range s.places {
		p := &s.places[i]
		q := p.queue
		if q.deleted {
			p.reserve(s, -1)
			continue
		}
		s.Unrouted = false
		if first := c.seen(q, s.dedup); first != nil {
			s.RepeatOf = first.at
			p.reserve(s, -1)
			continue
		}
		if len(s.dedup) > 0 {
			p.sighting = &sighting{key: string(s.dedup), at: c.now()}
			q.dedup.add(p.sighting)
		}
		if !q.onDisk() {
			p.seq = c.nextID()
			continue
		}
		if s.entry.Body == 0 {
			s.entry.Body = c.nextID()
			b.Put(s.entry.Body, record.KindBody, s.raw)
		}
		r := s.entryFor(p)
		p.rec = c.putEntry(b, &r)
		p.seq = r.Seq
		if p.sighting != nil {
			p.sighting.rec = c.nextID()
			b.Put(p.sighting.rec, record.KindDedup, record.Dedup{Queue: q.id, At: p.sighting.at, Key: s.dedup}.Append(nil))
		}
	}
}

func (s *Send) entryFor(p *place) record.Entry {
	r := s.entry
	r.Queue, r.Seq = p.queue.id, p.seq
	if p.queue.transient() {
		r.Flags |= record.Transient
	}
	return r
}

// deliverSend makes a synced send visible.
func (c *Core) deliverSend(s *Send) {
	// All claims are counted first, because inserting one entry may already remove it.
	claims := 0
	for i := range s.places {
		if s.places[i].rec != 0 {
			if claims++; claims > 1 {
				c.shareBody(s.entry.Body)
			}
		}
	}
	for i := range s.places {
		p := &s.places[i]
		if !p.reserved {
			continue
		}
		q, r := p.queue, s.entryFor(p)
		q.expect(&r, -1)
		var memory []byte
		if p.rec == 0 {
			memory, r.Body = s.raw, 0
		}
		if p.sighting != nil {
			c.remember(q, p.sighting)
		}
		c.insertEntry(q, &r, p.rec, memory, p.evaluated, s.list[p.first:p.last])
	}
}

// insertEntry adds an entry for which the queue has accounted already.
func (c *Core) insertEntry(q *queue, r *record.Entry, rec uint64, memory []byte, evaluated uint64, done []filing) {
	if q.deleted {
		q.account(-1, r.Type, r.Size)
		c.erase(rec)
		c.releaseBody(r.Body)
		c.forgetKeys(q, forever)
		return
	}
	c.mark(q, Enqueued)
	slot := q.entries.load(r, rec, memory)
	c.activate(q, slot)
	c.index(q, slot, evaluated, done)
}
