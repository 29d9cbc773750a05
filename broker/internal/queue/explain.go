package queue

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Question asks what a consumer would get, and at what cost. All but Name is optional.
type Question struct {
	Name         string // of a queue, topic or view
	Type, SP, OF string
	// Expression may have any type. Without an SP and an OF, it is also the consumer's
	// SP if it is a condition, and its OF if it is another single value.
	Expression string
	Sample     []byte // an encoded message
}

// An Explanation answers a Question.
type Explanation struct {
	Type   string // of messages; empty for any
	Terms  []Term
	Sample *Appraisal
	Plan   *Plan // nil for an Expression alone that no consumer could use
}

// A Term is the expression, the SP, or one key of the OF.
type Term struct {
	Role string // "expression", "sp" or "of"
	*oql.Probe
	Value any // on the sample
}

// An Appraisal is what a queue makes of a sample message.
type Appraisal struct {
	Priority float64 // NaN for NULL
	Selected bool
}

// A Strategy is how a new consumer finds its messages.
type Strategy string

// The strategies.
const (
	ByPriority     Strategy = "priority"     // in the queue's own order
	ByView         Strategy = "view"         // in a view that exists
	ByScan         Strategy = "scan"         // in a view that is built for it
	BySubscription Strategy = "subscription" // in a new subscription, which starts empty
	NoRoom         Strategy = "refused"      // it needs a view, and there may be no more
)

// A Plan is what attaching a consumer would do at this moment.
type Plan struct {
	Strategy    Strategy
	SP, OF      bool   // whether the consumer has its own
	View        string // what consumers must have in common to share a view
	Partitioned bool   // View has constants lifted out
	ReadsStore  bool   // a scan must read the messages, and not only their entries
	Messages    int    // that a scan would evaluate

	// Of a view that exists.
	Consumers int
	Defined   []string // the defined views that keep it, as far as the client may know
	Idle      bool     // neither a consumer nor a definition keeps it
	Building  bool
}

// Explain answers a question as Attach and Prepare would act on it. It changes nothing.
func (c *Core) Explain(ctx context.Context, by *Client, qn Question) (Explanation, error) {
	if err := by.checkInspect(qn.Name); err != nil {
		return Explanation{}, err
	}
	if qn.Type != "" && !c.schema.Load().catalog.SeesType(by.access(), qn.Type) { // any answer would describe it
		return Explanation{}, c.conceal(by, unknownType(qn.Type))
	}
	x := &explainer{core: c, by: by}
	err := x.parse(qn)
	if err == nil {
		err = x.consult(qn)
	}
	if err == nil && qn.Sample != nil {
		if err = x.appraise(ctx, qn.Sample); err != nil {
			err = errorf(Invalid, "the sample: %w", err)
		}
	}
	return x.Explanation, c.conceal(by, err)
}

// An explainer is one call of Explain.
type explainer struct {
	Explanation
	core *Core
	by   *Client

	own        query     // the consumer's
	expression *oql.Expr // may be nil

	// What consult found, all of which may be used without the lock.
	def     *defs.Queue
	schema  *schema
	program *program
}

func (x *explainer) parse(qn Question) (err error) {
	limits := x.core.cfg.Limits.expression()
	if x.own, err = parseQuery(qn.Type, qn.SP, "", qn.OF, limits); err == nil && qn.Expression != "" {
		x.expression, err = oql.Parse(source.New("expression", qn.Expression), limits)
	}
	return err
}

// consult does all that needs the lock.
func (x *explainer) consult(qn Question) error {
	c := x.core
	c.mu.Lock()
	defer c.unlock()
	var defined query
	name := qn.Name
	if via := c.definedViews[name]; via != nil {
		name, defined = via.def.From, via.query
	}
	n, err := c.existing(x.by, name)
	if err != nil {
		return err
	}
	q := cmp.Or(n.queue, &queue{node: n}) // on a topic, a stand-in for a new subscription
	x.def, x.schema = q.def(), c.schema.Load()

	usable := true
	if x.expression != nil {
		if usable, err = x.probeExpression(q, defined, qn.Expression); err != nil {
			return err
		}
	}
	qy, err := x.own.within(defined)
	if err == nil {
		qy, x.program, err = c.compileFor(q, qy)
	}
	if err == nil {
		err = x.probeQuery(qn)
	}
	if err != nil {
		return err
	}
	if x.Type = cmp.Or(qy.typ, x.Type); usable {
		x.Plan = x.plan(q)
	}
	return nil
}

// probeExpression also gives the expression to a consumer that has no SP and no OF. It
// reports false if that cannot be.
func (x *explainer) probeExpression(q *queue, defined query, text string) (usable bool, err error) {
	qy, err := query{typ: x.own.typ, preds: []*oql.Expr{x.expression}}.within(query{typ: defined.typ})
	if err == nil {
		qy, err = qy.withImpliedType(x.def)
	}
	if err != nil {
		return false, err
	}
	t, err := x.schema.receivableType(qy.typ, q, x.def)
	if err != nil {
		return false, err
	}
	probe, err := oql.CompileProbe(x.expression, t.def)
	if err != nil {
		return false, err
	}
	x.Type, x.Terms = t.name, append(x.Terms, Term{Role: "expression", Probe: probe})
	switch {
	case len(x.own.preds) > 0 || x.own.order != nil:
	case probe.Many:
		return false, nil
	case probe.Type == "BOOLEAN":
		x.own.preds = qy.preds
	default:
		x.own.order, err = oql.ParseOrder(source.New("expression", text), x.core.cfg.Limits.expression())
	}
	return true, err
}

// probeQuery adds the terms of the SP and the OF that were asked about.
func (x *explainer) probeQuery(qn Question) error {
	t := x.program.typ.def
	if qn.SP != "" {
		probe, err := oql.CompileProbe(x.own.preds[0], t)
		if err != nil {
			return err
		}
		x.Terms = append(x.Terms, Term{Role: "sp", Probe: probe})
	}
	if qn.OF == "" {
		return nil
	}
	keys, err := oql.CompileProbes(x.own.order, t)
	for _, key := range keys {
		x.Terms = append(x.Terms, Term{Role: "of", Probe: key})
	}
	return err
}

func (x *explainer) plan(q *queue) *Plan {
	p, plan := x.program, &Plan{Strategy: ByPriority, SP: len(x.own.preds) > 0, OF: x.own.order != nil}
	switch {
	case x.def.Topic:
		// Its SP needs no view, but a type or an order does.
		if plan.Strategy = BySubscription; (p.typ != untyped || plan.OF) && x.core.viewsExhausted() {
			plan.Strategy = NoRoom
		}
		return plan
	case p.index == nil:
		return plan
	}
	plan.View, plan.Partitioned = p.index.ID(), p.partition != ""
	switch {
	case !q.needsView(p):
		x.describeView(plan, q.viewsByID[p.viewID()])
	case x.core.viewsExhausted():
		plan.Strategy = NoRoom
	default:
		plan.Strategy, plan.ReadsStore, plan.Messages = ByScan, p.index.ReadsMessage(), q.entries.live
		if p.typ != untyped {
			plan.Messages = min(plan.Messages, q.byType[p.typ.id]) // which also counts sends on their way
		}
	}
	return plan
}

func (x *explainer) describeView(plan *Plan, v *view) {
	plan.Strategy, plan.Consumers, plan.Idle = ByView, v.users-v.pins, v.users == 0
	plan.Building = !(&lane{view: v, partition: x.program.partition}).ready()
	for name, defined := range sorted(x.core.definedViews) {
		if defined.view == v && x.by.sees(name) {
			plan.Defined = append(plan.Defined, name)
		}
	}
}

// viewsExhausted reports whether roomForViews would fail for one more, and evicts nothing.
func (c *Core) viewsExhausted() bool {
	used := 0
	for v := range c.views.all {
		if v.users > 0 {
			used++
		}
	}
	return used >= c.cfg.Limits.Views
}

// appraise evaluates everything on a message, as if it arrived now.
func (x *explainer) appraise(ctx context.Context, raw []byte) error {
	if x.Type == "" && len(x.def.Accepts) > 1 {
		return fmt.Errorf("name its type, since %s accepts several: %s", quote(x.def.Name), acceptedNames(x.def))
	}
	var m message.Message
	if err := m.Parse(raw); err != nil {
		return err
	}
	r := x.core.newReader()
	t, accept, err := r.classify(&m, x.schema, x.def, x.Type, x.core.cfg.Clock.Now().UnixMilli())
	if err != nil {
		return err
	}
	if r.env.Priority, err = r.rank(x.def, accept); err != nil {
		return err
	}
	// Each term has the broker's limit on steps, so together they need a limit on what they keep.
	kept := 0
	for i := range x.Terms {
		term := &x.Terms[i]
		if term.Value, err = term.Eval(&r.env); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if kept += textSize(term.Value); kept > r.limits.Steps {
			return fmt.Errorf("its values have more than %d bytes together (--max-steps)", r.limits.Steps)
		}
	}
	p := x.program
	x.Type, x.Sample = t.name, &Appraisal{Priority: r.env.Priority, Selected: p.index == nil}
	if p.index == nil {
		return nil
	}
	return p.index.Keys(&r.env, func(key []byte, partitionLen int) {
		x.Sample.Selected = x.Sample.Selected || string(key[:partitionLen]) == p.partition
	})
}

func textSize(value any) int {
	text, _ := value.(string)
	binary, _ := value.([]byte)
	return len(text) + len(binary)
}
