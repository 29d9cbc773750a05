package queue

import (
	"errors"
	"sync"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/oql"
)

// A Send is one message on its way in, with all that is computed from its content.
type Send struct {
	// Err says why it was refused. It is final once Publish is done, or Txn.Send returns.
	Err error
	// unconcealed is set if Err was worded for the sender's rights.
	unconcealed error
	// These say why a send that Publish took was not stored. RepeatOf is when the
	// first message with its dedup_by key was, or 0. Unrouted means that no
	// subscription of its topic wanted it.
	RepeatOf int64
	Unrouted bool

	producer *Producer
	raw      []byte
	cargo    *cargo // of a message that is being moved
	// The snapshots that it was prepared against.
	routes *routes
	schema *schema

	entry  record.Entry // what its entries have in common
	dedup  []byte
	places []place
	filings

	onePlace [1]place // saves an allocation in the usual case
}

// A place is a send's share in one queue.
type place struct {
	queue       *queue
	evaluated   uint64 // serial number of the newest view evaluated
	first, last int    // its part of Send.filings

	reserved bool
	seq, rec uint64
	sighting *sighting
}

// Refused returns a send that failed before it could be prepared, so that it can keep
// its place among others. p is nil if it was for no node.
func Refused(p *Producer, raw []byte, err error) *Send { return &Send{Err: err, producer: p, raw: raw} }

// Prepare validates a message and evaluates every expression that applies to it.
// It takes no lock. m is the parsed form of raw, which the send keeps.
func (p *Producer) Prepare(raw []byte, m *message.Message) *Send {
	s := spareSends.Get().(*Send)
	s.producer, s.raw = p, raw
	p.prepare(s, m)
	return s
}

func (p *Producer) prepare(s *Send, m *message.Message) {
	now := p.core.cfg.Clock.Now().UnixMilli()
	s.Err = p.client.checkUse(auth.Send, p.node.name)
	if s.Err == nil && s.cargo != nil && hasLapsed(m, now) {
		s.raw = withoutExpiry(m)
		s.Err = m.Parse(s.raw)
	}
	if s.Err == nil {
		p.core.prepare(s, m, now)
	}
}

// Recycle lets a later Prepare reuse a send whose Publish is done.
func (s *Send) Recycle() {
	clear(s.list)
	*s = Send{filings: s.emptied()}
	spareSends.Put(s)
}

var (
	spareSends = sync.Pool{New: func() any { return new(Send) }}
	readers    = sync.Pool{New: func() any { return new(reader) }}
)

func (c *Core) prepare(s *Send, m *message.Message, now int64) {
	r := readers.Get().(*reader)
	r.limits = &c.cfg.Limits
	s.schema, s.routes = c.schema.Load(), s.producer.node.routes.Load()
	if s.Err = r.prepare(c, s, m, now); s.Err != nil {
		s.places = nil
		if _, ok := errors.AsType[typeError](s.Err); ok {
			s.unconcealed, s.Err = s.Err, c.conceal(s.producer.client, s.Err)
		}
	}
	readers.Put(r)
}

// refresh prepares a send again if the rules changed after it was prepared.
func (c *Core) refresh(s *Send) {
	if s.Err != nil || s.schema == c.schema.Load() && s.routes == s.producer.node.routes.Load() {
		return
	}
	var m message.Message
	if s.Err = m.Parse(s.raw); s.Err == nil {
		c.prepare(s, &m, s.entry.Enqueued)
	}
}

func (r *reader) prepare(c *Core, s *Send, m *message.Message, now int64) error {
	def := s.routes.def
	if m.Header.Durable && !def.Durable {
		return errorf(Precondition, "the message is marked durable, but %s has durable = FALSE", quote(def.Name))
	}
	linkType := s.producer.typ
	if s.cargo != nil {
		linkType = s.cargo.typeIn(def)
	}
	t, accept, err := r.classify(m, s.schema, def, linkType, now)
	if err != nil {
		return err
	}
	s.entry = record.Entry{Size: uint32(len(s.raw)), Type: t.id, Enqueued: now}
	if s.entry.Priority, err = r.rank(def, accept); err != nil {
		return err
	}
	r.env.Priority = s.entry.Priority
	if s.cargo != nil {
		s.entry.Due, s.entry.Annotations = s.cargo.due, s.cargo.annotations
	} else if s.entry.Due, err = scheduledFor(m.Annotations(), now); err != nil {
		return err
	}
	s.entry.Expires = expiresAt(m, def, now, s.entry.Due)

	keys := def.Untyped
	if accept != nil {
		keys = accept.Keys
	}
	var errs [3]error
	s.entry.Group, errs[0] = r.key("group_by", keys.Group)
	s.entry.LastValue, errs[1] = r.key("last_value_by", keys.LastValue)
	if s.cargo == nil { // a dead letter that is replayed would be a repeat of itself
		s.dedup, errs[2] = r.key("dedup_by", keys.Dedup)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}

	s.places, s.filings = s.onePlace[:0], s.emptied()
	for i := range s.routes.to {
		if to := &s.routes.to[i]; r.follows(c, to, t, s.producer.client) {
			s.places = append(s.places, r.place(c, s, to.queue, t))
		}
	}
	return nil
}

// follows reports whether the message takes a route.
func (r *reader) follows(c *Core, to *route, t *messageType, sender *Client) bool {
	if to.typ != untyped && to.typ != t || to.sub != nil && to.sub.excludes(sender) {
		return false
	}
	if to.filter == nil {
		return true
	}
	match, err := to.filter.Match(&r.env)
	if err != nil {
		c.overrun(&to.sub.overran, to.sub.spec.SP+to.sub.spec.Selector, err)
	}
	return match
}

// place evaluates the views of a queue that read the message. A view compiled for
// another version of its type means a redefinition is under way: that view is about
// to be dropped, or this send to be refreshed.
func (r *reader) place(c *Core, s *Send, q *queue, t *messageType) place {
	p := place{queue: q, first: len(s.list)}
	for _, v := range *q.views.Load() {
		p.evaluated = v.serial
		if v.readsMessage() && (v.typ == untyped || v.typ == t) {
			s.evaluate(c, v, &r.env)
		}
	}
	p.last = len(s.list)
	return p
}

func (r *reader) key(option string, k *oql.Key) ([]byte, error) {
	if k == nil {
		return nil, nil
	}
	key, err := k.Append(nil, &r.env)
	if err != nil {
		return nil, errorf(Invalid, "%s: %w", option, err)
	}
	return key, nil
}
