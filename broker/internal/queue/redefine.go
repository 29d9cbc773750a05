package queue

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// mostErrors is how many reasons for a refusal are worth showing at once.
const mostErrors = 20

// A redefinition takes the core from one catalog to the next. check changes
// nothing and finds every reason why it would strand a message or break a link;
// it leaves behind a plan that apply (install.go) cannot fail to carry out.
type redefinition struct {
	core    *Core
	by      *Client
	src     source.Span
	catalog *defs.Catalog
	schema  *schema
	drop    *drop // instead of src

	adoptions map[*queue][]adoptee
	replaced  []*node // by something of another kind
	rules     map[*node]*defs.Queue
	views     map[string]boundView
	filters   map[*subscription]boundFilter
	programs  map[*Consumer]*program
	misfits   map[*Consumer]error
	errs      []error
	hidden    bool // there are further errors, about what by may not see
}

type boundView struct {
	query   query
	program *program
}

type boundFilter struct {
	typ    *messageType
	filter *oql.Filter
}

// sorted walks a map by key, so that errors and ids do not depend on chance.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func (r *redefinition) refuse(at defs.Place, format string, args ...any) {
	if len(r.errs) < mostErrors { // finding a line is too slow to do for errors that nobody sees
		r.record(at, at.Errorf(format, args...))
	}
}

// record keeps an error that points into the same text as at.
func (r *redefinition) record(at defs.Place, err error) {
	if !at.In(r.src) {
		err = r.by.access().Earlier(err)
	}
	if len(r.errs) < mostErrors {
		r.errs = append(r.errs, err)
	}
}

// about runs the checks of one object. If the author may not see it, only the fact that they failed is kept.
func (r *redefinition) about(visible bool, check func()) {
	before := len(r.errs)
	check()
	if !visible && len(r.errs) > before {
		r.errs, r.hidden = r.errs[:before], true
	}
}

// refuseView points at the fault in a view's expression, or else at its name.
func (r *redefinition) refuseView(v *defs.View, cause error) {
	lead := "view " + quote(v.Name)
	if !v.At.In(r.src) {
		lead = "this would break " + lead
	}
	if located, ok := errors.AsType[*source.Error](cause); ok {
		located.Message = lead + ": " + located.Message
		r.record(v.At, located)
		return
	}
	r.refuse(v.At, "%s: %v", lead, cause)
}

// refuseType points at a changed type, and then at the expression that it breaks.
func (r *redefinition) refuseType(t *messageType, victim string, cause error) {
	at := r.catalog.Types[t.name].At
	r.refuse(at, "this would break %s", victim)
	r.record(at, r.by.access().Earlier(cause))
}

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

func (r *redefinition) check() error {
	if err := r.checkDrop(); err != nil {
		return err
	}
	r.rules = map[*node]*defs.Queue{}
	r.views = map[string]boundView{}
	r.filters = map[*subscription]boundFilter{}
	r.programs = map[*Consumer]*program{}
	r.misfits = map[*Consumer]error{}
	r.checkTypes()
	r.checkDeadLetterNames()
	for _, n := range sorted(r.core.nodes) {
		if r.drop == nil || n != r.drop.node {
			r.about(r.by.sees(n.name), func() { r.checkNode(n) })
		}
	}
	newViews := 0
	for name, v := range sorted(r.catalog.Views) {
		bound, err := r.bind(v)
		if err != nil {
			r.about(r.by.sees(name), func() { r.refuseView(v, r.core.conceal(r.by, err)) })
			continue
		}
		r.views[name] = bound
		if r.core.definedViews[name] == nil {
			newViews++
		}
	}
	if r.hidden {
		r.errs = append(r.errs, errors.New("this would break "+defs.Hidden))
	}
	if len(r.errs) > 0 {
		return errors.Join(r.errs...)
	}
	return r.core.roomForViews(newViews)
}

func (r *redefinition) checkTypes() {
	for name, old := range sorted(r.core.schema.Load().byName) {
		t := r.catalog.Types[name]
		if t == nil || t.Type == old.def {
			continue
		}
		narrowing := t.Widens(old.def)
		if narrowing == nil {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(r.core.queues)) {
			if q := r.core.queues[id]; q.byType[old.id] > 0 {
				holder := defs.Hidden + " holds some"
				if r.by.sees(q.node.name) {
					holder = fmt.Sprintf("%s holds %d", q, q.byType[old.id])
				}
				r.refuse(t.At, "cannot change the type %s while %s of its messages: %v", name, holder, narrowing)
				break
			}
		}
	}
}

// checkDeadLetterNames makes sure that every dead letter will find a queue.
func (r *redefinition) checkDeadLetterNames() {
	const reserved = "names that end in " + deadSuffix + " are for dead-letter queues"
	for name, v := range sorted(r.catalog.Views) {
		if strings.HasSuffix(name, deadSuffix) {
			r.refuse(v.At, reserved)
		}
	}
	for name, def := range sorted(r.catalog.Queues) {
		if def.Topic && strings.HasSuffix(name, deadSuffix) {
			r.refuse(def.At, reserved)
		}
		if target := r.rulesOf(def.DeadLetter); target != nil && target.Topic {
			r.about(r.by.sees(name), func() {
				r.refuse(def.At, "the dead_letter of %s must be a queue, but %s is a topic", quote(name), quote(target.Name))
			})
		}
	}
}

// rulesOf returns the definition that a queue or topic will have, or nil if there will be none.
func (r *redefinition) rulesOf(name string) *defs.Queue {
	if def := r.catalog.Queues[name]; def != nil || r.catalog.Views[name] != nil {
		return def
	}
	switch n := r.core.nodes[name]; {
	case n != nil && n.origin != record.Generated:
		return n.def
	case n != nil || r.core.isDeadLetterName(r.catalog, name):
		return deadLetterRules(r.catalog, name)
	}
	return nil
}

func (r *redefinition) checkNode(n *node) {
	def := r.rulesOf(n.name)
	if def == nil || def.Topic != n.def.Topic {
		r.checkReplacement(n, def)
		return
	}
	if def != n.def {
		r.rules[n] = def
	}
	for _, q := range n.queues() {
		if def != n.def && r.catalog.Queues[n.name] != nil {
			r.checkBacklog(q, def)
		}
		if q.sub != nil {
			r.checkSubscription(q.sub, def)
		}
		for k := range q.consumers {
			r.checkConsumer(k, def)
		}
	}
}

func (r *redefinition) checkReplacement(n *node, by *defs.Queue) {
	var at defs.Place
	if by != nil {
		at = by.At
	} else {
		at = r.catalog.Views[n.name].At
	}
	for _, q := range n.queues() {
		switch {
		case q.count > 0:
			r.refuse(at, "cannot replace %s by something of another kind while it holds %s", q, plural(q.count, "message"))
		case q.sub != nil && q.sub.durable:
			r.refuse(at, "cannot replace %s by something of another kind while it has the durable subscription %s", n, quote(q.sub.spec.Name))
		}
	}
	r.replaced = append(r.replaced, n)
}

func (r *redefinition) checkBacklog(q *queue, def *defs.Queue) {
	old := q.def()
	switch {
	case q.count == 0:
	case def.KeyText != old.KeyText:
		r.refuse(def.At, "group_by, dedup_by and last_value_by change only while a queue is empty, and %s holds %s", q, plural(q.count, "message"))
	case def.Durable != old.Durable:
		r.refuse(def.At, "durable changes only while a queue is empty, and %s holds %s", q, plural(q.count, "message"))
	case len(def.Accepts) == 0 && (len(old.Accepts) == 0 || q.node.origin == record.Generated):
		// It has no ACCEPT of its own to drop.
	case len(old.Accepts) == 0:
		if q.count > int64(q.entries.live) {
			r.refuse(def.At, "%s cannot gain an ACCEPT while an open transaction has sent to it", q)
		}
	default:
		for _, a := range old.Accepts {
			name := a.Type.Name
			if n := q.byType[r.schema.byName[name].id]; n > 0 && accepts(def, name) == nil {
				r.refuse(def.At, "cannot drop ACCEPT %s while %s holds %s of that type", name, q, plural(n, "message"))
			}
		}
	}
}

func (r *redefinition) checkSubscription(s *subscription, def *defs.Queue) {
	t, err := r.schema.typeFor(s.query.typ, def)
	if err != nil {
		if s.durable {
			r.refuse(def.At, "this would break %s: %v", s.queue, err)
		}
		return // a plain one ends with its consumers, who are misfits too
	}
	if t == s.typ {
		return
	}
	filter, err := s.query.compileFilter(t)
	if err != nil {
		r.refuseType(t, s.queue.String(), err)
	}
	r.filters[s] = boundFilter{t, filter}
}

func (r *redefinition) checkConsumer(k *Consumer, def *defs.Queue) {
	if k.via != nil {
		if v := r.catalog.Views[k.address]; v == nil || v.Text != k.via.def.Text {
			r.misfits[k] = errorf(Deleted, "the view %s was redefined or dropped", quote(k.address))
			return
		}
	}
	_, adopting := r.adoptions[k.queue]
	if k.lane.browsing && adopting {
		r.misfits[k] = errorf(Deleted, "%s was ranked anew, so this browser's place in it is gone", k.queue)
		return
	}
	t := r.schema.byID[k.lane.view.typ.id]
	if def != k.queue.def() {
		if _, err := r.schema.receivableType(k.query.typ, k.queue, def); err != nil {
			r.misfits[k] = errorf(Deleted, "%s was redefined: %w", k.queue, err)
			return
		}
	}
	if t == k.lane.view.typ && !adopting {
		return
	}
	p, err := k.query.compile(t)
	if err != nil {
		r.about(r.by.mayInspect(k.address), func() { r.refuseType(t, "a link attached to "+k.queue.String(), err) })
	}
	r.programs[k] = p
}

// bind checks a defined view against its queue.
func (r *redefinition) bind(v *defs.View) (bound boundView, err error) {
	def := r.rulesOf(v.From)
	switch {
	case def == nil || strings.HasPrefix(v.From, temporaryPrefix):
		known := slices.DeleteFunc(slices.Collect(maps.Keys(r.catalog.Queues)), func(name string) bool { return !r.by.sees(name) })
		return bound, errorf(NotFound, "no queue %s%s", quote(v.From), source.Suggest(v.From, known))
	case def.Topic:
		return bound, errorf(Invalid, "%s is a topic, and a view needs a queue", quote(v.From))
	}
	if bound.query, err = viewQuery(v).withImpliedType(def); err != nil {
		return bound, err
	}
	t, err := r.schema.typeFor(bound.query.typ, def)
	if err != nil {
		return bound, err
	}
	bound.program, err = bound.query.compile(t)
	return bound, err
}
