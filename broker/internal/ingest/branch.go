package ingest

import (
	"math"
	"slices"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Branch leads from a topic to a node with a definition of its own: a queue that the
// topic feeds, or a pattern with subscriptions.
type Branch struct {
	*Routes
	Feeds    []*defs.Feed // the queue's FROM clauses that name or match the topic; nil for a pattern
	Overruns *Overruns    // of those
}

// A branching takes a message that its topic has accepted along the topic's branches.
// Nothing that a branch makes of the message can fail the publisher.
type branching struct {
	*Reader
	prepared *Prepared
	request  *Request
	message  *message.Message
	rules    *rules.Rules

	route annotation.Set // which every copy needs, since its own node does not imply it

	// What the reader last validated the message as, and how that went.
	readAs  *rules.Type
	invalid error
}

func (b *branching) follow(branch *Branch) {
	t, def := b.prepared.Type, branch.Def
	b.Env.Priority = b.prepared.Entry.Priority
	switch {
	case t != rules.Untyped && !rules.Takes(def, t):
		return
	case t != rules.Untyped || len(def.Accepts) == 0:
		b.enter(branch, t)
		return
	case !slices.ContainsFunc(branch.Feeds, b.mayPass):
		return
	}
	t, err := b.typeFor(def)
	if err != nil {
		b.deadLetter(branch, err)
		return
	}
	b.enter(branch, t)
	b.Env.Type = ""
}

// mayPass reports whether an untyped message could pass a feed once it has a type.
func (b *branching) mayPass(f *defs.Feed) bool {
	if f.Precheck() == nil {
		return true
	}
	match, err := f.Precheck().Match(&b.Env)
	return match || err != nil
}

// typeFor validates an untyped message as the type that a queue would take it for.
func (b *branching) typeFor(def *defs.Queue) (*rules.Type, error) {
	name, err := typeName(b.message, b.rules, def, "")
	if err != nil {
		return nil, err
	}
	t := b.rules.Named(name)
	if t != b.readAs {
		b.readAs, b.invalid = t, b.Validate(b.message, t, b.request.Now)
		b.Env.Priority = b.prepared.Entry.Priority
	}
	if b.invalid != nil {
		b.Env.Type = ""
		return nil, b.invalid
	}
	b.Env.Type = t.Name
	return t, nil
}

// enter adds the copies for a branch, if its feeds let the message in.
func (b *branching) enter(branch *Branch, t *rules.Type) {
	if branch.Feeds != nil && !b.passesAny(branch, t) {
		return
	}
	form, err := b.formFor(branch, t)
	if err != nil {
		b.deadLetter(branch, err)
		return
	}
	b.addCopies(b.prepared, form, branch.Routes, b.request)
}

func (b *branching) passesAny(branch *Branch, t *rules.Type) bool {
	return slices.ContainsFunc(branch.Feeds, func(f *defs.Feed) bool {
		filter, ok := f.FilterFor(t.Def)
		if filter == nil {
			return ok
		}
		match, err := filter.Match(&b.Env)
		b.prepared.Steps += b.Env.Steps()
		if err != nil {
			branch.Overruns.note(err)
		}
		return match
	})
}

// formFor ranks the message by a branch's own definition. A pattern has no PCF, so its
// subscriptions take the priority that the topic gave, and keep to its ttl.
func (b *branching) formFor(branch *Branch, t *rules.Type) (*Form, error) {
	def := branch.Def
	ranked := Ranked{Type: t, Priority: b.prepared.Entry.Priority, keys: &def.Untyped}
	if branch.Feeds != nil {
		accept := def.AcceptFor(t.Def)
		if accept != nil {
			ranked.keys = &accept.Keys
		}
		b.Env.Priority = math.NaN()
		var err error
		if ranked.Priority, err = b.priority(def, accept); err != nil {
			return nil, err
		}
	}
	b.Env.Priority = ranked.Priority
	form := new(Form)
	err := b.fill(form, def, ranked, b.request, b.message)
	form.Entry.Annotations = b.route
	if branch.Feeds == nil {
		form.Entry.Expires = sooner(form.Entry.Expires, b.prepared.Entry.Expires)
	}
	return form, err
}

// InvalidReason starts the reason of a dead letter that died before a WHERE could read it.
const InvalidReason = "invalid: "

// checkFeeds is for the replay of such a dead letter, which the reader has now validated.
func (r *Reader) checkFeeds(p *Prepared) error {
	for i := range p.Def.Feeds {
		f := &p.Def.Feeds[i]
		filter, ok := f.FilterFor(p.Type.Def)
		if !ok || !f.Takes(p.Route.Topic) {
			continue
		}
		if filter == nil {
			return nil
		}
		if match, err := filter.Match(&r.Env); match || err != nil {
			return err
		}
	}
	return fault.Errorf(fault.Invalid, "it is valid now, but passes no FROM of %s; purge it, or name the queue as the target", source.Quote(p.Def.Name))
}

// deadLetter adds a copy for the dead-letter queue of a fed queue that cannot take the message.
func (b *branching) deadLetter(branch *Branch, cause error) {
	p, def := b.prepared, branch.Def
	death := annotation.Death{Reason: InvalidReason + fault.Clip(cause.Error()), From: def.Name}
	if def.Topic {
		death.Reason += " (for the subscribers of " + source.Quote(def.Name) + ")"
	}
	form := &Form{Def: def, Type: p.Type, Entry: record.Entry{
		Size: p.Entry.Size, Type: p.Entry.Type, Flags: record.Dead, Priority: p.Entry.Priority, Enqueued: p.Entry.Enqueued,
		Annotations: b.route.WithDeath(death),
	}}
	if len(branch.To) > 0 {
		p.Copies = append(p.Copies, Copy{Form: form, Queue: branch.To[0].Queue})
	}
}
