package core

import (
	"context"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/persist"
)

// A Source is an operator's way to the messages behind a name. It builds no view: an
// operator who tries one SP after another must not use up the consumers' allowance, and
// wants to see held and delayed messages too.
type Source struct {
	// As they were when it was opened.
	Rules     *rules.Rules
	Def       *defs.Queue
	View      rules.Query // if the name is that of a defined view
	HeldTypes []uint16    // the ids of the types of its messages

	queue  *queue
	newest uint64 // what arrives later is left out, so that a scan ends
}

// OpenSource finds a queue, a view, or a topic's subscription.
func (c *Core) OpenSource(by *access.Client, name string, subscription uint64) (*Source, error) {
	return c.openSource(by, name, func() (*queue, error) { return c.directory.findQueue(name, subscription) })
}

// OpenAddress is OpenSource for what a new consumer would find at a name. On a topic
// that is an empty subscription.
func (c *Core) OpenAddress(by *access.Client, name string) (*Source, error) {
	return c.openSource(by, name, func() (*queue, error) {
		if n := c.directory.nodes[name]; n != nil && n.queue == nil {
			return &queue{core: c, node: n}, nil
		}
		return c.directory.findQueue(name, 0)
	})
}

func (c *Core) openSource(by *access.Client, name string, find func() (*queue, error)) (*Source, error) {
	if err := by.CheckInspect(name); err != nil {
		return nil, err
	}
	c.lock()
	q, err := find()
	if err != nil {
		c.unlock()
		return nil, c.Disclose(by, err)
	}
	defer c.unlock()
	s := &Source{Rules: c.rules, Def: q.def(), HeldTypes: q.heldTypes(), queue: q, newest: c.journal.LastID()}
	if dv := c.directory.definedViews[name]; dv != nil {
		s.View = dv.query
	}
	return s, nil
}

// Bind returns what a consumer with a query would ask for: that within any defined view,
// and with the values of its parameters.
func (s *Source) Bind(q rules.Query, params *oql.Params) (rules.Query, error) {
	q, err := s.Rules.Within(s.View, q)
	if err != nil {
		return q, err
	}
	return q.Bind(params)
}

// Compile compiles a query from Bind as it would be for a consumer, and returns it with its implied type.
func (s *Source) Compile(q rules.Query) (rules.Query, *rules.Program, error) {
	return s.Rules.CompileFor(q, s.Def, s.HeldTypes)
}

// CompileNow compiles a query from Bind for Scan, with the present time in place of NOW().
func (s *Source) CompileNow(q rules.Query) (*rules.Program, error) {
	q, err := q.At(s.queue.core.Now())
	if err != nil {
		return nil, err
	}
	_, program, err := s.Compile(q)
	return program, err
}

// Scan calls found with every message that wants lets through and the program selects, in
// no particular order. wants is called with the lock. The key is valid during the call.
func (s *Source) Scan(ctx context.Context, program *rules.Program, wants func(*Snapshot) bool, found func(key []byte, m *Snapshot)) error {
	q, c := s.queue, s.queue.core
	c.lock()
	cursor := q.backlog.NewCursor(0, s.newest)
	c.unlock()
	if cursor.Done() {
		return nil
	}
	p := s.selecting(program, found)
	p.cursor = &cursor
	p.wants = func(m *Snapshot) bool { return program.Type.Covers(m.MessageType) && wants(m) }
	return p.run(ctx)
}

// Unsettled returns the messages whose holds wants lets through, all as they stood at one
// moment. If there are too many for one hold of the lock, ok is false.
func (s *Source) Unsettled(wants func(*status.Hold) bool) (held []Snapshot, ok bool) {
	q, c := s.queue, s.queue.core
	c.lock()
	defer c.unlock()
	var hold status.Hold
	for d := q.holds.oldest; d != nil && !q.deleted; d = d.links[ofQueue].newer {
		if hold = d.describeHold(); !wants(&hold) || !q.backlog.Has(d.ref) {
			continue
		}
		if len(held) == sliceLength {
			return nil, false
		}
		held = append(held, q.snapshot(d.ref.Slot))
	}
	return held, true
}

// Select is Scan for snapshots that were taken before.
func (s *Source) Select(ctx context.Context, program *rules.Program, among []Snapshot, found func(key []byte, m *Snapshot)) error {
	among = slices.DeleteFunc(slices.Clone(among), func(m Snapshot) bool { return !program.Type.Covers(m.MessageType) })
	if len(among) == 0 {
		return ctx.Err()
	}
	p := s.selecting(program, found)
	p.snapshots = among
	return p.run(ctx)
}

// selecting returns a pass that calls found with what the program selects.
func (s *Source) selecting(program *rules.Program, found func(key []byte, m *Snapshot)) *pass {
	q, c := s.queue, s.queue.core
	spec := &ingest.View{Type: program.Type, Index: program.Index}
	if program.Index != nil {
		spec.Overruns = c.overruns.For(program.Index.ID())
	}
	var keys ingest.Keys
	p := &pass{queue: q, readsBodies: spec.ReadsMessage()}
	p.check = func() error {
		if q.deleted || !c.rules.Current(program.Type) {
			return fault.Errorf(fault.Deleted, "%s or its type was redefined meanwhile; try again", q)
		}
		return nil
	}
	p.visit = func(r *ingest.Reader, m *Snapshot, raw []byte, readErr error) {
		if readErr != nil || r.Load(raw, m.envelope(), spec) != nil {
			return // consumed meanwhile, or damaged: no expression can be true of it
		}
		keys.Reset()
		r.Evaluate(&keys, spec)
		inPartition := func(key ingest.Key) bool { return !key.Postponed && string(key.Partition()) == program.Partition }
		if i := slices.IndexFunc(keys.List, inPartition); i >= 0 {
			found(keys.List[i].Bytes, m)
		}
	}
	return p
}

// Fetch returns the first of some entries that are still there, and how many refs that
// has used. It stops once the sizes, as size gives them, add up to mostBytes.
func (s *Source) Fetch(refs []backlog.Ref, mostBytes int, size func(*Snapshot) int) (found []Snapshot, used int) {
	q, c := s.queue, s.queue.core
	c.lock()
	defer c.unlock()
	for bytes := 0; used < min(len(refs), sliceLength) && bytes < mostBytes; used++ {
		if ref := refs[used]; !q.deleted && q.backlog.Has(ref) {
			found = append(found, q.snapshot(ref.Slot))
			bytes += size(&found[len(found)-1])
		}
	}
	return found, used
}

// Read calls fn with a function that returns a message's bytes, which are valid during
// the call. It gives persist.ErrNotFound for one that was consumed meanwhile.
func (s *Source) Read(fn func(body func(*Snapshot) ([]byte, error))) error {
	return s.queue.core.journal.Read(func(store *persist.Reader) {
		fn(func(m *Snapshot) ([]byte, error) { return readBody(store, m.Memory, m.Body) })
	})
}

// available reports whether an entry is there and not held.
func (q *queue) available(ref backlog.Ref) bool {
	return !q.deleted && q.backlog.Has(ref) && q.backlog.Entry(ref.Slot).State != backlog.Held
}

// Discard deletes those of the first entries that are there and not held. It appends
// their ids to taken, and returns how many refs it has used.
func (s *Source) Discard(taken []uint64, refs []backlog.Ref, dryRun bool) (_ []uint64, used int) {
	q := s.queue
	used = min(len(refs), sliceLength)
	q.core.takeTurn(func() {
		for _, ref := range refs[:used] {
			if !q.available(ref) {
				continue
			}
			taken = append(taken, ref.Seq)
			if !dryRun {
				q.remove(ref.Slot)
			}
		}
	})
	return taken, used
}

// A ViewInfo says what a new consumer would find of the view that it needs.
type ViewInfo struct {
	Program  *rules.Program // of the view: a sorted one, or a family's
	Exists   bool
	NoRoom   bool // for another view
	Messages int  // that a scan would evaluate

	// Of a view that exists.
	Consumers int
	Defined   []string // the defined views that keep it, by name
	Building  bool
}

// ViewFor describes the view for a program.
func (s *Source) ViewFor(program *rules.Program) ViewInfo {
	q, c := s.queue, s.queue.core
	c.lock()
	defer c.unlock()
	program = q.serving(program, q.wouldShare(program, false), false)
	info := ViewInfo{Program: program, NoRoom: c.views.checkRoom(1) != nil}
	for id, n := range q.backlog.Types() {
		if program.Type.Covers(c.rules.Type(id)) {
			info.Messages += n
		}
	}
	info.Messages = min(info.Messages, q.backlog.Len()) // the types also count sends on their way
	v := q.findView(program)
	if v == nil {
		return info
	}
	info.Exists, info.Consumers, info.Building = true, len(v.consumers), !v.Serves(program.PartitionRead())
	for _, dv := range v.pins {
		info.Defined = append(info.Defined, dv.def.Name)
	}
	slices.Sort(info.Defined)
	return info
}
