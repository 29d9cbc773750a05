package core

import (
	"fmt"
	"sync"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A Send is one message on its way in. It is prepared without the lock. Then room is
// reserved for it in its queues, its records are written, and once they are synced it
// is inserted.
type Send struct {
	// Err says why it was refused. It is final once Publish is done, or Txn.Send returns.
	Err error
	// These say why a send that Publish took was not stored. RepeatOf is when the
	// first message with its dedup_by key was, or 0. Unrouted means that no
	// subscription of its topic wanted it.
	RepeatOf int64
	Unrouted bool

	producer    *Producer
	request     ingest.Request
	prepared    ingest.Prepared
	unconcealed error // Err, before it was worded for the sender's rights

	body      uint64
	targets   []target
	oneTarget [1]target // saves an allocation in the usual case
}

// A target is a send's share in one queue.
type target struct {
	*ingest.Copy
	queue *queue // nil once the send has given up its room there

	seq, record uint64
	storesBody  bool
}

var (
	spareSends   = sync.Pool{New: func() any { return new(Send) }}
	spareReaders = sync.Pool{New: func() any { return new(ingest.Reader) }}
)

// borrowReader returns scratch space, which goes back to spareReaders. It does not need the lock.
func (c *Core) borrowReader() *ingest.Reader {
	r := spareReaders.Get().(*ingest.Reader)
	r.Limits, r.Env.Cancel = c.cfg.Limits.Message(), nil
	return r
}

// Refused returns a send that failed before it could be prepared, so that it can keep
// its place among others. p is nil if it was for no node.
func Refused(p *Producer, raw []byte, err error) *Send {
	return &Send{Err: err, producer: p, request: ingest.Request{Raw: raw}}
}

// Prepare validates a message and evaluates every expression that applies to it.
// It takes no lock. m is the parsed form of raw, which the send keeps.
func (p *Producer) Prepare(raw []byte, m *message.Message) *Send { return p.PrepareMoved(raw, m, nil) }

// PrepareMoved is Prepare for a message that comes from another queue.
func (p *Producer) PrepareMoved(raw []byte, m *message.Message, moved *ingest.Moved) *Send {
	s := spareSends.Get().(*Send)
	s.producer = p
	s.request = ingest.Request{Raw: raw, Sender: p.conn.client, Type: p.typ, RoutingKey: p.routingKey, Moved: moved, Now: p.conn.core.Now()}
	s.request.Exact = moved != nil || p.reportsUnrouted
	s.Err = p.conn.client.CheckUse(auth.Send, p.node.name)
	if s.Err == nil {
		s.prepare(m)
	}
	return s
}

// prepare does not need the lock.
func (s *Send) prepare(m *message.Message) {
	c := s.producer.conn.core
	rs, routes := s.producer.node.rulesAndRoutes()
	r := c.borrowReader()
	defer spareReaders.Put(r)
	if err := r.Prepare(&s.prepared, &s.request, m, rs, routes); err != nil {
		s.prepared.Reset()
		s.unconcealed, s.Err = err, rs.Conceal(s.request.Sender, err)
	}
}

// stale reports whether the definitions have changed since the send was prepared. A change
// of subscriptions or views does not count: the send simply came before it.
func (s *Send) stale() bool {
	if s.Err != nil || s.producer.node.deleted {
		return false
	}
	n := s.producer.node
	if s.prepared.Def != n.def || !n.core.rules.Current(s.prepared.Type) {
		return true
	}
	for i := range s.prepared.Copies {
		if to := &s.prepared.Copies[i]; to.Form != &s.prepared.Form && n.core.outdated(to) {
			return true
		}
	}
	return false
}

// outdated is Send.stale for a copy on a topic's branch.
func (c *Core) outdated(to *ingest.Copy) bool {
	q := c.directory.queues[to.Queue]
	return q != nil && (q.def() != to.Def || !c.rules.Current(to.Type))
}

// prepareAgain does not need the lock.
func (s *Send) prepareAgain() {
	var m message.Message
	s.Err = m.Parse(s.request.Raw)
	if s.Err == nil {
		s.prepare(&m)
	}
}

// Recycle lets a later Prepare reuse a send whose Publish is done.
func (s *Send) Recycle() {
	s.prepared.Reset()
	*s = Send{prepared: s.prepared}
	spareSends.Put(s)
}

// Weight returns about how many entries' worth of work the send is. A caller that gathers
// sends should publish them once they weigh BatchWeight.
func (s *Send) Weight() int {
	const perFurtherQueue = 2 // each must be fetched into the cache, and followed up
	further := max(0, len(s.prepared.Copies)-1)
	const stepsPerEntry = 1000 // so that a slow WHERE does not hold back the outcomes of earlier sends
	return max(1, s.prepared.Size()) + perFurtherQueue*further + weightOfBytes(len(s.request.Raw)) + s.prepared.Steps/stepsPerEntry
}

// BatchWeight is the most that is worth publishing at once.
const BatchWeight = sliceLength

// weightOfBytes makes a slice at most 4 MiB.
func weightOfBytes(n int) int { return n / (4 << 20 / sliceLength) }

// findTargets looks up the queues that the send is for. Some may be gone.
func (s *Send) findTargets() {
	s.targets = s.oneTarget[:0]
	if n := len(s.prepared.Copies); n > 1 {
		s.targets = make([]target, 0, n)
	}
	for i := range s.prepared.Copies {
		prepared := &s.prepared.Copies[i]
		if q := s.producer.conn.core.directory.targetOf(prepared); q != nil {
			s.targets = append(s.targets, target{Copy: prepared, queue: q, storesBody: q.storesBodies()})
		}
	}
}

// targetOf returns the queue that a copy enters, if there is one.
func (d *directory) targetOf(to *ingest.Copy) *queue {
	q := d.queues[to.Queue]
	switch {
	case q == nil || to.Entry.Flags&record.Dead == 0:
		return q
	case to.Def.DeadLetter == "":
		return nil
	}
	return d.deadLetterQueue(to.Def.DeadLetter).queue
}

// repeats returns when the queue took the first message with the same dedup_by key, if lately.
func (t *target) repeats() (first int64, ok bool) {
	if len(t.Dedup) == 0 {
		return 0, false
	}
	return t.queue.backlog.FirstSeen(t.Dedup, t.queue.core.now)
}

// cost returns the most room that the send's records can need.
func (s *Send) cost() (cost int64) {
	stored := false
	for i := range s.targets {
		t := &s.targets[i]
		stored = stored || t.storesBody
		if !t.storesBody || t.queue.transient() {
			continue
		}
		cost += journal.EntryCost(&t.Entry)
		if len(t.Dedup) > 0 {
			cost += journal.Cost(record.Dedup{Key: t.Dedup}.MaxSize())
		}
	}
	if stored {
		cost += journal.Cost(len(s.request.Raw))
	}
	return cost
}

// writesAnything reports whether write would write a record now.
func (s *Send) writesAnything() bool {
	for i := range s.targets {
		t := &s.targets[i]
		if _, repeat := t.repeats(); t.storesBody && !repeat {
			return true
		}
	}
	return false
}

// reserve promises the send room in each of its queues, or in none.
func (s *Send) reserve() error {
	if n := s.producer.node; n.deleted {
		return fault.Errorf(fault.NotFound, "%s was deleted", n)
	}
	if err := s.producer.conn.core.journal.AdmitBody(len(s.request.Raw)); err != nil && s.writesAnything() {
		return err
	}
	for i := range s.targets {
		if err := s.checkRoom(&s.targets[i]); err != nil {
			return err
		}
	}
	for i := range s.targets {
		t := &s.targets[i]
		t.queue.reserve(&t.Entry)
	}
	return nil
}

func (s *Send) checkRoom(t *target) error {
	q, c := t.queue, t.queue.core
	if limit := c.cfg.Limits.StagedBytes; q.temporary && c.temporaryBytes+memoryOf(t.Entry.Size) > limit {
		return fault.NoRoom(fmt.Errorf("temporary queues would hold more than %d bytes together (--max-pending-bytes)", limit))
	}
	if _, repeat := t.repeats(); repeat || t.Entry.Flags&record.Dead != 0 { // dead letters pass every limit
		return nil
	}
	switch err := q.backlog.CheckRoom(&t.Entry); {
	case err == nil:
		return nil
	case q.node != s.producer.node && !s.request.Sender.Sees(q.node.name):
		return fault.NoRoom(fmt.Errorf("a queue that %s feeds is full", s.producer.node))
	default:
		return fault.NoRoom(fmt.Errorf("%s is full: %w", q, err))
	}
}

// checkStoreSize refuses a send that no amount of consuming would make room for.
func (s *Send) checkStoreSize() error {
	size, limit := int64(len(s.request.Raw)), s.producer.conn.core.cfg.Limits.StoreSize
	if limit > 0 && size >= limit && s.writesAnything() {
		return fault.NoRoom(fmt.Errorf("the message has %d bytes, and the whole store may have only %d (--max-store-size)", size, limit))
	}
	return nil
}

// unreserve gives up all the room that the send still has.
func (s *Send) unreserve() {
	for i := range s.targets {
		s.targets[i].giveUp()
	}
}

func (t *target) giveUp() {
	if t.queue != nil {
		t.queue.unreserve(&t.Entry)
		t.queue = nil
	}
}

// write writes the send's records: its body once, and an entry for each queue that has
// not seen its key. A key counts as seen from now on. A repeat is answered only after
// its own batch, and so after the first message is on disk.
func (s *Send) write() {
	s.Unrouted = true
	for i := range s.targets {
		t := &s.targets[i]
		if t.queue.deleted {
			t.giveUp()
			continue
		}
		s.Unrouted = false
		if first, repeat := t.repeats(); repeat {
			s.RepeatOf = first
			t.giveUp()
			continue
		}
		s.writeTarget(t)
	}
}

func (s *Send) writeTarget(t *target) {
	q, c := t.queue, t.queue.core
	switch {
	case t.storesBody && s.body == 0:
		s.body = c.journal.Put(record.KindBody, s.request.Raw)
	case t.storesBody:
		c.journal.ShareBody(s.body)
	}
	recorded := t.storesBody && !q.transient()
	if recorded {
		r := s.entryFor(t)
		t.record = c.journal.PutEntry(&r)
		t.seq = r.Seq
	} else {
		t.seq = c.journal.NextID()
	}
	if len(t.Dedup) == 0 {
		return
	}
	var keyRecord uint64
	if recorded {
		keyRecord = c.journal.Put(record.KindDedup, record.Dedup{Queue: q.id, At: c.now, Key: t.Dedup}.Append(nil))
	}
	q.backlog.Remember(t.Dedup, c.now, keyRecord)
}

func (s *Send) entryFor(t *target) record.Entry {
	r := t.Entry
	r.Queue, r.Seq = t.queue.id, t.seq
	if t.storesBody {
		r.Body = s.body
	}
	if t.Unfiltered {
		r.Flags |= record.Unfiltered
	}
	return r
}

// insert makes a synced send visible.
func (s *Send) insert() {
	for i := range s.prepared.Copies {
		if to := &s.prepared.Copies[i]; to.Entry.Flags&record.Dead != 0 {
			s.producer.conn.core.countDeath(to.Queue)
		}
	}
	for i := range s.targets {
		t := &s.targets[i]
		if t.queue == nil {
			continue
		}
		a := arrival{entry: s.entryFor(t), record: t.record, keys: s.prepared.Keys(t.Copy), newestView: t.NewestView}
		if !t.storesBody {
			a.memory = s.request.Raw
		}
		t.queue.insert(a)
	}
}

// countDeath counts a message that died on its way into a queue.
func (c *Core) countDeath(queue uint64) {
	if q := c.directory.queues[queue]; q != nil {
		q.count(meter.Died)
	}
}
