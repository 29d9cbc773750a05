// Package ingest makes sense of a message's bytes. It finds the type, validates the body,
// and evaluates the PCF, the keys, and the filters and views of every queue that the
// message is bound for.
//
// It runs on the sender's goroutine against immutable snapshots, and takes no lock.
package ingest

import (
	"errors"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// Routes are what a send to one queue or topic must know. They never change.
type Routes struct {
	Def *defs.Queue
	To  []Route
}

// A Route leads to one queue: a node's own, or a subscription's.
type Route struct {
	Queue uint64
	Views *Views

	Type     *rules.Type
	Filter   *oql.Filter // nil lets everything in
	Overruns *Overruns   // of the filter
	Excludes func(sender *access.Client) bool
}

// A Request is a message and where it comes from.
type Request struct {
	Raw    []byte
	Sender *access.Client
	Type   string // of the sender's link, if it names one
	Moved  *Moved // if an operator moves it from another queue
	Now    int64
}

// Moved is what a moved message takes along besides its bytes.
type Moved struct {
	Type        *rules.Type
	Due         int64
	Annotations annotation.Set
}

// A Form is what one queue's or topic's definition makes of a message.
type Form struct {
	// The versions that it was prepared against.
	Def  *defs.Queue
	Type *rules.Type

	Entry record.Entry // what the entries of this form have in common
	Dedup []byte
}

// Prepared is a message with all that is computed from its content.
type Prepared struct {
	Form
	Copies []Copy

	keys    Keys
	oneCopy [1]Copy // saves an allocation in the usual case
}

// A Copy is a message's share in one queue.
type Copy struct {
	*Form
	Queue       uint64
	NewestView  uint64 // the serial number of the last view that the queue had
	first, last int32  // its part of Prepared.keys
}

// Keys returns the places of a copy in those views of its queue that read the message,
// in the order of the views.
func (p *Prepared) Keys(c *Copy) []Key { return p.keys.List[c.first:c.last] }

// Size returns the number of copies and keys, which is what storing the message takes in work and memory.
func (p *Prepared) Size() int { return len(p.Copies) + len(p.keys.List) }

// Reset empties p, and keeps its memory for another message.
func (p *Prepared) Reset() {
	p.keys.Reset()
	*p = Prepared{keys: p.keys}
}

// Prepare fills p for a message, of which m is the parsed form. The rules and the routes
// must be of one version.
func (r *Reader) Prepare(p *Prepared, req *Request, m *message.Message, rs *rules.Rules, routes *Routes) error {
	def := routes.Def
	p.Reset()
	if m.Header.Durable && !def.Durable {
		return fault.Errorf(fault.Precondition, "the message is marked durable, but %s has durable = FALSE", source.Quote(def.Name))
	}
	claimed := req.Type
	if moved := req.Moved; moved != nil && rules.Takes(def, moved.Type) { // if not, it finds its type as any send does
		claimed = moved.Type.Name
	}
	ranked, err := r.Rank(m, rs, def, claimed, req.Now)
	if err != nil {
		return err
	}
	p.Def, p.Type = def, ranked.Type
	p.Entry = record.Entry{Size: uint32(len(req.Raw)), Type: ranked.Type.ID, Priority: ranked.Priority, Enqueued: req.Now}
	if err := p.setTimes(req, m); err != nil {
		return err
	}
	if err := r.setKeys(p, req, ranked.keys); err != nil {
		return err
	}

	p.Copies = p.oneCopy[:0]
	for i := range routes.To {
		if to := &routes.To[i]; r.follows(to, p.Type, req.Sender) {
			p.Copies = append(p.Copies, r.copyFor(p, to))
		}
	}
	return nil
}

func (p *Prepared) setTimes(req *Request, m *message.Message) (err error) {
	if req.Moved != nil {
		p.Entry.Due, p.Entry.Annotations = req.Moved.Due, req.Moved.Annotations
	} else {
		p.Entry.Due, err = annotation.ScheduledFor(m.Annotations(), req.Now)
	}
	p.Entry.Expires = expiresAt(m, p.Def, req.Now, p.Entry.Due)
	return err
}

func (r *Reader) setKeys(p *Prepared, req *Request, keys *defs.Keys) error {
	var errs [3]error
	p.Entry.Group, errs[0] = r.key("group_by", keys.Group)
	p.Entry.LastValue, errs[1] = r.key("last_value_by", keys.LastValue)
	if req.Moved == nil { // a dead letter that is replayed would be a repeat of itself
		p.Dedup, errs[2] = r.key("dedup_by", keys.Dedup)
	}
	return errors.Join(errs[:]...)
}

func (r *Reader) key(option string, k *oql.Key) ([]byte, error) {
	if k == nil {
		return nil, nil
	}
	key, err := k.Append(nil, &r.Env)
	if err != nil {
		return nil, fault.Errorf(fault.Invalid, "%s: %w", option, err)
	}
	return key, nil
}

// follows reports whether the message takes a route.
func (r *Reader) follows(to *Route, t *rules.Type, sender *access.Client) bool {
	if !to.Type.Covers(t) || to.Excludes != nil && to.Excludes(sender) {
		return false
	}
	if to.Filter == nil {
		return true
	}
	match, err := to.Filter.Match(&r.Env)
	if err != nil {
		to.Overruns.note(err)
	}
	return match
}

func (r *Reader) copyFor(p *Prepared, to *Route) Copy {
	c := Copy{Form: &p.Form, Queue: to.Queue, first: int32(len(p.keys.List))}
	r.Env.Budget = allowance(p.Entry.Size)
	for _, v := range to.Views.Load() {
		c.NewestView = v.Serial
		if !v.ReadsMessage() {
			continue
		}
		if v.Type.CanEvaluate(p.Type) && !v.Costly.Load() {
			r.Evaluate(&p.keys, v)
		} else if v.Type.Covers(p.Type) {
			p.keys.postpone(v)
		}
	}
	r.Env.Budget = 0
	c.last = int32(len(p.keys.List))
	return c
}
