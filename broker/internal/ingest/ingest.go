// Package ingest makes sense of a message's bytes. It finds the type, validates the body,
// and evaluates the PCF, the keys, and the filters and views of every queue that the
// message is bound for.
//
// It runs on the sender's goroutine against immutable snapshots, and takes no lock.
package ingest

import (
	"cmp"
	"errors"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// Routes are what a send to one queue or topic must know. They never change.
type Routes struct {
	Def   *defs.Queue
	To    []Route
	Index *RouteIndex // of To; without one, every route is tried

	Branches      []Branch // of a topic
	BranchIndex   *BranchIndex
	BranchVersion uint64
}

// A Route leads to one queue: a node's own, or a subscription's.
type Route struct {
	Queue uint64
	Views *Views

	Type     *rules.Type
	Filter   *oql.Filter // nil lets everything in
	Overruns *Overruns   // of the filter
	Excludes func(sender *access.Client) bool
	// MayPostpone says that the queue can run a costly filter itself, after storing the message.
	MayPostpone bool
}

// A Request is a message and where it comes from.
type Request struct {
	Raw        []byte
	Sender     *access.Client
	Type       string // of the sender's link, if it names one
	RoutingKey string // of the address, if it has one
	Moved      *Moved // if an operator moves it from another queue
	Now        int64
	// Exact has every filter run now, since it matters whether any queue takes the message.
	Exact bool
}

// Moved is what a moved message takes along besides its bytes.
type Moved struct {
	Type        *rules.Type
	Due         int64
	Annotations annotation.Set
	// Subscription, unless it is 0, is the only one of a topic that gets the message.
	Subscription uint64
	// Unfiltered is set for a replay that has yet to pass the queue's FROM clauses.
	Unfiltered bool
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
	Steps  int // of the FROM clauses that it was tried on
	Route  annotation.Route

	keys    Keys
	oneCopy [1]Copy // saves an allocation in the usual case
}

// A Copy is a message's share in one queue.
type Copy struct {
	*Form
	Queue       uint64 // for a dead letter, the one in which it died
	NewestView  uint64 // the serial number of the last view that the queue had
	first, last int32  // its part of Prepared.keys
	Unfiltered  bool   // the route's filter was postponed
}

// Keys returns the places of a copy in those views of its queue that read the message.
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
	if m.Header.Durable && !def.Durable && !req.cameByFeedOf(def) {
		return fault.Errorf(fault.Precondition, "the message is marked durable, but %s has durable = FALSE", source.Quote(def.Name))
	}
	claimed := req.Type
	if moved := req.Moved; moved != nil && rules.Takes(def, moved.Type) { // if not, it finds its type as any send does
		claimed = moved.Type.Name
	}
	p.Route = req.route(def)
	r.SetOrigin(p.Route, len(req.Raw))
	ranked, err := r.Rank(m, rs, def, claimed, req.Now)
	if err != nil {
		return err
	}
	if err := r.fill(&p.Form, def, ranked, req, m); err != nil {
		return err
	}
	if topic := r.originalTopic(rs, def); topic != nil {
		p.Entry.Expires = sooner(p.Entry.Expires, expiresAt(m, topic, req.Now, p.Entry.Due))
	}
	if req.Moved != nil && req.Moved.Unfiltered && !def.Topic {
		if err := r.checkFeeds(p); err != nil {
			return err
		}
	}
	p.Entry.Annotations = req.annotations(p.Route, def.Name)
	p.Copies = p.oneCopy[:0]
	r.addCopies(p, &p.Form, routes, req)
	if len(routes.Branches) == 0 || req.subscription() != 0 {
		return nil
	}
	b := branching{Reader: r, prepared: p, request: req, message: m, rules: rs, route: req.annotations(p.Route, ""), readAs: p.Type}
	r.branches = r.candidateBranches(r.branches[:0], routes, p.Type)
	for _, i := range r.branches {
		b.follow(&routes.Branches[i])
	}
	return nil
}

func (req *Request) subscription() uint64 {
	if req.Moved == nil {
		return 0
	}
	return req.Moved.Subscription
}

// cameByFeedOf reports whether a moved message was published to a topic that feeds the queue.
func (req *Request) cameByFeedOf(queue *defs.Queue) bool {
	if req.Moved == nil {
		return false
	}
	topic := req.Moved.Annotations.Route().Topic
	return topic != "" && queue.IsFedBy(topic)
}

// route returns where the message is published. One that is moved keeps what it had,
// unless a topic publishes it anew.
func (req *Request) route(to *defs.Queue) (route annotation.Route) {
	if req.Moved != nil {
		route = req.Moved.Annotations.Route()
	}
	if to.Topic && req.subscription() == 0 {
		route.Topic = to.Name
	}
	route.Key = cmp.Or(req.RoutingKey, route.Key)
	return route
}

// annotations returns those of an entry. It spares it a topic that its node implies.
func (req *Request) annotations(route annotation.Route, impliedTopic string) annotation.Set {
	if req.Moved != nil {
		return req.Moved.Annotations.WithRoute(route)
	}
	if route.Topic == impliedTopic {
		route.Topic = ""
	}
	return annotation.Set(nil).WithRoute(route)
}

// fill completes the form of the message that the reader has ranked.
func (r *Reader) fill(f *Form, def *defs.Queue, ranked Ranked, req *Request, m *message.Message) (err error) {
	f.Def, f.Type = def, ranked.Type
	f.Entry = record.Entry{Size: uint32(len(req.Raw)), Type: ranked.Type.ID, Priority: ranked.Priority, Enqueued: req.Now}
	if req.Moved != nil {
		f.Entry.Due = req.Moved.Due
	} else if f.Entry.Due, err = annotation.ScheduledFor(m.Annotations(), req.Now); err != nil {
		return err
	}
	f.Entry.Expires = expiresAt(m, def, req.Now, f.Entry.Due)
	return r.setKeys(f, req, ranked.keys)
}

// addCopies adds a copy for each of a node's queues that wants the message.
func (r *Reader) addCopies(p *Prepared, f *Form, routes *Routes, req *Request) {
	only := req.subscription()
	r.typ = f.Type // a branch may take the message for another type than it was last read as
	for _, i := range r.candidateRoutes(routes, only == 0) {
		to := &routes.To[i]
		follows, unfiltered := only == to.Queue && to.Type.Covers(f.Type), false
		if only == 0 {
			follows, unfiltered = r.follows(to, f, req)
		}
		if follows {
			c := r.copyFor(p, f, to)
			c.Unfiltered = unfiltered
			p.Copies = append(p.Copies, c)
		}
	}
}

func (r *Reader) setKeys(p *Form, req *Request, keys *defs.Keys) error {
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

// follows reports whether the message takes a route, and whether that is only because
// the filter was postponed.
func (r *Reader) follows(to *Route, f *Form, req *Request) (follows, unfiltered bool) {
	if !to.Type.Covers(f.Type) || to.Excludes != nil && to.Excludes(req.Sender) {
		return false, false
	}
	if to.Filter == nil {
		return true, false
	}
	if to.MayPostpone && !req.Exact && !f.displacesOthers() {
		r.Env.Budget = allowance(f.Entry.Size)
	}
	match, interrupted := r.match(to)
	r.Env.Budget = 0
	return match || interrupted, interrupted
}

// displacesOthers reports whether storing a message can cost another its place in the queue.
func (f *Form) displacesOthers() bool {
	return len(f.Dedup)+len(f.Entry.LastValue) > 0 || f.Def.MaxMessages > 0 || f.Def.MaxBytes > 0
}

func (r *Reader) match(to *Route) (match, interrupted bool) {
	match, err := to.Filter.Match(&r.Env)
	interrupted = errors.Is(err, oql.ErrInterrupted)
	if err != nil && !interrupted {
		to.Overruns.note(err)
	}
	return match, interrupted
}

// Filter runs a postponed filter on a stored message. The result means nothing once
// Env.Cancel is closed.
func (r *Reader) Filter(raw []byte, e *Envelope, to *Route) (passes bool, err error) {
	r.begin(&r.Message, e.Type, e.Priority, e.Enqueued)
	r.SetOrigin(e.Route(), int(e.Size))
	err = r.Message.Parse(raw)
	if err == nil && e.Type != rules.Untyped {
		err = r.doc.Read(e.Type.Def, &r.Message, typesys.MaxDepth) // it passed the limit of its day
	}
	if err != nil {
		return false, err
	}
	passes, _ = r.match(to)
	return passes, nil
}

func (r *Reader) copyFor(p *Prepared, f *Form, to *Route) Copy {
	c := Copy{Form: f, Queue: to.Queue, first: int32(len(p.keys.List))}
	r.Env.Budget = allowance(p.Entry.Size)
	views := to.Views.load()
	c.NewestView = views.newest
	r.views = views.readers.candidates(r.views[:0], r)
	for _, candidate := range r.views {
		if v := candidate.Value; v.Type.CanEvaluate(f.Type) && !v.Costly.Load() {
			r.Evaluate(&p.keys, v)
		} else {
			p.keys.postpone(v)
		}
	}
	clear(r.views)
	r.Env.Budget = 0
	c.last = int32(len(p.keys.List))
	return c
}
