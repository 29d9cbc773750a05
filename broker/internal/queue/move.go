package queue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// mostLeftovers is how many refusals a tally gives the reasons for.
const mostLeftovers = 100

// A Leftover is a message that stayed because its target refused it.
type Leftover struct {
	ID     uint64
	Reason error
}

// A cargo is what a moved message takes along besides its bytes.
type cargo struct {
	from        ref
	typ         string
	due         int64
	annotations []byte
}

// typeIn returns the type to claim in the target. If that takes only others, the
// message finds its type there as any send does.
func (g *cargo) typeIn(target *defs.Queue) string {
	if len(target.Accepts) == 0 || accepts(target, g.typ) != nil {
		return g.typ
	}
	return ""
}

// A mover moves one selection. Each round is a transaction that sends copies and
// removes the originals. It holds an original only once its copy is admitted, so
// the messages that stay are never kept from consumers.
type mover struct {
	core    *Core
	by      *Client
	from    *queue
	to      string
	dryRun  bool
	targets map[string]target
	values  replacements
	Tally
}

type target struct {
	producer *Producer
	err      error
}

// Move sends a selection to a queue or topic and removes it from its own, atomically for
// each message. With no target, dead letters go back to where they died. After an error,
// the tally says how far it got.
func (c *Core) Move(ctx context.Context, by *Client, sel Selection, to string, dryRun bool) (Tally, error) {
	m := &mover{core: c, by: by, to: to, dryRun: dryRun, targets: map[string]target{}, values: newReplacements(sel.Confirmed)}
	defer m.close()
	var (
		refs []ref
		err  error
	)
	if m.from, refs, err = c.choose(ctx, by, sel); err == nil && to != "" {
		err = m.target(to).err
	}
	for len(refs) > 0 && err == nil {
		if err = ctx.Err(); err == nil {
			refs, err = m.round(refs)
			sel.report(m.Tally)
		}
	}
	if dryRun {
		m.Replaced, m.Counted.Replaced = m.values.count, slices.Sorted(slices.Values(m.values.ids))
	}
	return m.Tally, err
}

func (m *mover) close() {
	for _, t := range m.targets {
		if t.producer != nil {
			t.producer.Close()
		}
	}
}

func (m *mover) target(name string) target {
	t, known := m.targets[name]
	switch {
	case known:
	case name == "":
		t.err = errorf(Invalid, "it is not a dead letter, so it has nowhere to go back to: name a target")
	case name == m.from.node.name:
		t.err = errorf(Invalid, "the source and the target are both %s", quote(name))
	case strings.HasPrefix(name, temporaryPrefix):
		t.err = errorf(Invalid, "%s is temporary, so what is moved there could be lost", quote(name))
	default:
		t.producer, t.err = m.core.openExisting(m.by, Address{Name: name})
		if t.err == nil && m.to == "" && t.producer.node.queue == nil {
			t.err = errorf(Invalid, "it died in one subscription of the topic %s; to publish it again to all of them, name the topic as the target", quote(name))
		}
	}
	m.targets[name] = t
	return t
}

// round moves some of refs, and returns the rest.
func (m *mover) round(refs []ref) ([]ref, error) {
	parcels, rest := m.pack(refs)
	if err := m.core.store.Read(func(store *persist.Reader) error {
		for i := range parcels {
			parcels[i].read(store)
		}
		return nil
	}); err != nil {
		return nil, storeError(err)
	}
	sends := make([]*Send, len(parcels))
	for i := range parcels {
		sends[i] = m.prepare(&parcels[i])
	}
	return rest, m.commit(sends)
}

// A parcel is a message between its two queues.
type parcel struct {
	snapshot
	cargo
	to  string
	err error
}

func (m *mover) pack(refs []ref) (parcels []parcel, rest []ref) {
	c, q := m.core, m.from
	c.mu.Lock()
	defer c.unlock()
	for size := 0; len(refs) > 0 && len(parcels) < roundEntries && size < roundBytes; refs = refs[1:] {
		e := q.available(refs[0])
		if e == nil {
			m.Skipped++
			continue
		}
		a := q.entries.peek(e)
		p := parcel{snapshot: c.snapshot(q, refs[0].slot), to: m.to}
		p.cargo = cargo{from: refs[0], typ: p.snapshot.typ.name, due: a.due, annotations: a.annotations}
		if e.flags&record.Dead != 0 {
			var origin string
			if _, origin, p.annotations = epitaph(a.annotations); p.to == "" {
				p.to = origin
			}
		}
		parcels, size = append(parcels, p), size+int(e.size)
	}
	return parcels, refs
}

func (p *parcel) read(store *persist.Reader) {
	if p.memory == nil {
		p.memory, p.err = store.Get(p.body)
		p.memory = bytes.Clone(p.memory)
	}
}

func (m *mover) prepare(p *parcel) *Send {
	t := m.target(p.to)
	s := &Send{producer: t.producer, raw: p.memory, cargo: &p.cargo}
	var parsed message.Message
	if s.Err = cmp.Or(p.err, t.err); s.Err == nil {
		s.Err = parsed.Parse(s.raw)
	}
	if s.Err == nil {
		s.producer.prepare(s, &parsed)
	}
	return s
}

// commit moves the messages that can still go, and waits for the disk.
func (m *mover) commit(sends []*Send) error {
	c := m.core
	done := make(chan error, 1)
	w := &work{txn: c.Begin(), done: func(err error) { done <- err }}
	holder := &Consumer{core: c, queue: m.from}
	c.mu.Lock()
	for _, s := range sends {
		if m.admit(s) {
			w.sends = append(w.sends, s)
			w.settlements = append(w.settlements, Settlement{c.seize(holder, s.cargo.from), Outcome{Verdict: moved}})
		}
	}
	c.submit(w)
	c.unlock()

	err := <-done
	if err == nil {
		m.Done += len(w.sends)
		if !m.dryRun {
			m.Replaced += m.values.committed(w.sends)
		}
		return nil
	}
	for i := range w.settlements {
		w.settlements[i].Verdict = Unsent
	}
	c.Settle(w.settlements, nil)
	return err
}

// admit reports whether a send now has room in its target. If not, it is in the tally.
func (m *mover) admit(s *Send) bool {
	c := m.core
	if m.from.available(s.cargo.from) == nil {
		m.Skipped++
		return false
	}
	c.refresh(s)
	switch {
	case s.Err != nil:
	case len(s.places) == 0:
		s.Err = errors.New("no subscription of " + s.producer.node.String() + " would take it")
	case s.entry.Expires != 0 && s.entry.Expires <= c.now():
		s.Err = errors.New("its absolute-expiry-time has passed, so it would expire at once")
	case m.values.exceeds(s):
		s.Err = errors.New("under last_value_by it would replace a message that the dry run did not count")
	case m.dryRun:
		m.Done++
		m.Counted.Taken = append(m.Counted.Taken, s.cargo.from.seq)
		m.values.add(s)
		return false
	default:
		s.Err = c.admit(s)
	}
	if s.Err == nil {
		m.values.add(s)
		return true
	}
	if m.Refused++; len(m.Refusals) < mostLeftovers {
		m.Refusals = append(m.Refusals, Leftover{s.cargo.from.seq, s.Err})
	}
	return false
}

// seize holds an available entry, wherever it stands in the order.
func (c *Core) seize(holder *Consumer, r ref) *Delivery {
	q := holder.queue
	e := q.entries.at(r.slot)
	if e.state == delayed {
		c.timers.cancel(q.timer(ripening, q.entries.peek(e).due, r.slot))
	}
	q.entries.setState(e, held)
	return &Delivery{snapshot: c.snapshot(q, r.slot), consumer: holder}
}
