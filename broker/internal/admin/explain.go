package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Question asks what a consumer would get, and at what cost. All but Name is optional.
type Question struct {
	Name         string // of a queue, topic or view
	Type, SP, OF string
	Params       *oql.Params
	// Expression may have any type. Without an SP and an OF, it is also the consumer's
	// SP if it is a condition, and its OF if it is another single value.
	Expression string
	Sample     []byte // an encoded message
}

// An Explanation answers a Question.
type Explanation struct {
	Type    string // of messages; empty for any
	Terms   []Term
	Sample  *Appraisal
	Plan    *Plan  // nil for an Expression alone that no consumer could use
	Warning string // of a likely mistake in the SP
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
	Index       string // describes the shared index, if the view is one
	NoIndex     string // otherwise why not, if other constants would need another view
	Fair        bool   // deliveries rotate by fair_by
	Partitioned bool   // View has constants lifted out
	ReadsStore  bool   // a scan must read the messages, and not only their entries
	Messages    int    // that a scan would evaluate

	// Of a view that exists.
	Consumers int
	Defined   []string // the defined views that keep it, as far as the client may know
	Idle      bool     // neither a consumer nor a definition keeps it
	Building  bool
}

// Explain answers a question as the core would act on it. It changes nothing.
func Explain(ctx context.Context, c *core.Core, by *access.Client, qn Question) (Explanation, error) {
	from, err := c.OpenAddress(by, qn.Name)
	if err != nil {
		return Explanation{}, err
	}
	if qn.Type != "" && !from.Rules.Catalog.SeesType(by.AsAuthor(), qn.Type) { // any answer would describe it
		return Explanation{}, c.Disclose(by, rules.UnknownType(qn.Type))
	}
	x := &explainer{core: c, by: by, from: from}
	err = x.parse(qn)
	if err == nil {
		err = x.compile(qn)
	}
	if err == nil && qn.Sample != nil {
		if err = x.appraise(ctx, qn.Sample); err != nil {
			err = fault.Errorf(fault.Invalid, "the sample: %w", err)
		}
	}
	return x.Explanation, c.Disclose(by, err)
}

// An explainer is one call of Explain.
type explainer struct {
	Explanation
	core *core.Core
	by   *access.Client
	from *core.Source

	own        rules.Query // the consumer's
	expression *oql.Expr   // may be nil
	program    *rules.Program
	present    *rules.Program // the same, with the present time for NOW()
}

func (x *explainer) parse(qn Question) (err error) {
	limits := x.core.Limits().Expression()
	x.own, err = rules.ParseQuery(qn.Type, qn.SP, "", qn.OF, limits)
	if err == nil && qn.Expression != "" {
		x.expression, err = oql.Parse(source.New("expression", qn.Expression), limits)
	}
	if err != nil {
		return err
	}
	return x.bind(qn.Params)
}

// bind gives the parameters their values, in the defined view, the query and the expression.
// It is enough that one of those uses each.
func (x *explainer) bind(params *oql.Params) error {
	view, all := &x.from.View, x.own
	if x.expression != nil {
		all.Preds = append(slices.Clip(all.Preds), x.expression)
	}
	all, err := x.from.Bind(all, params)
	if err != nil {
		return err
	}
	ofView, ofOwn := len(view.Preds), len(x.own.Preds)
	view.Preds, x.own.Preds = all.Preds[:ofView], slices.Clip(all.Preds[ofView:][:ofOwn])
	if x.expression != nil {
		x.expression = all.Preds[ofView+ofOwn]
	}
	if x.own.Order != nil {
		x.own.Order = all.Order
	} else {
		view.Order = all.Order
	}
	return nil
}

func (x *explainer) compile(qn Question) (err error) {
	usable := true
	if x.expression != nil {
		if usable, err = x.probeExpression(); err != nil {
			return err
		}
	}
	query, err := x.from.Bind(x.own, nil)
	if err != nil {
		return err
	}
	query, program, err := x.from.Compile(query)
	if err != nil {
		return err
	}
	if x.present, err = x.from.CompileNow(query); err != nil {
		return err
	}
	x.program, x.Type = program, cmp.Or(query.Type, x.Type)
	x.Warning = x.from.Rules.Catalog.TypeNameWarning(x.by.AsAuthor(), x.own.Preds...)
	if x.from.Def.Topic && (rules.Query{Preds: x.own.Preds}).ReadsClock() {
		_, _, err := x.from.Rules.CompileFilter(query, x.from.Def) // which says why it cannot have NOW()
		return err
	}
	if usable {
		x.Plan = x.plan()
	}
	return x.probeQuery(qn)
}

// probeExpression also gives the expression to a consumer that has no SP and no OF. It
// reports false if that cannot be.
func (x *explainer) probeExpression() (usable bool, err error) {
	from := x.from
	query, err := from.Rules.Within(rules.Query{Type: from.View.Type}, rules.Query{Type: x.own.Type, Preds: []*oql.Expr{x.expression}})
	if err == nil {
		query, err = query.WithImpliedType(from.Def)
	}
	if err != nil {
		return false, err
	}
	t, err := from.Rules.ReceivableType(query.Type, from.Def, from.HeldTypes)
	if err != nil {
		return false, err
	}
	probe, err := oql.CompileProbe(x.expression, t.Def)
	if err != nil {
		return false, err
	}
	x.Type, x.Terms = t.Name, append(x.Terms, Term{Role: "expression", Probe: probe})
	if len(x.own.Preds) > 0 || x.own.Order != nil {
		return true, nil
	}
	switch {
	case probe.Many:
		return false, nil
	case probe.Type == "BOOLEAN":
		x.own.Preds = query.Preds
	default:
		x.own.Order, err = oql.ParseOrder(source.New("expression", x.expression.String()), x.core.Limits().Expression())
	}
	return true, err
}

// probeQuery adds the terms of the SP and the OF that were asked about.
func (x *explainer) probeQuery(qn Question) error {
	t := x.program.Type.Def
	if qn.SP != "" {
		probe, err := oql.CompileProbe(x.own.Preds[0], t)
		if err != nil {
			return err
		}
		x.Terms = append(x.Terms, Term{Role: "sp", Probe: probe})
	}
	if qn.OF == "" {
		return nil
	}
	keys, err := oql.CompileProbes(x.own.Order, t)
	for _, key := range keys {
		x.Terms = append(x.Terms, Term{Role: "of", Probe: key})
	}
	return err
}

func (x *explainer) plan() *Plan {
	view := x.from.ViewFor(x.program)
	p := view.Program
	plan := &Plan{Strategy: ByPriority, SP: len(x.own.Preds) > 0, OF: x.own.Order != nil}
	if x.from.Def.Topic {
		plan.Strategy = BySubscription
		// Its SP needs no view, but a type or an order does.
		if (p.Type != rules.Untyped || plan.OF) && view.NoRoom {
			plan.Strategy = NoRoom
		}
		return plan
	}
	if p.Index == nil {
		return plan
	}
	plan.View, plan.Partitioned = p.Index.ID(), p.Partition != ""
	plan.Fair = p.Fair != nil
	switch {
	case p.Family != nil:
		plan.Index = p.Family.String()
		plan.View = plan.Index
	case p.NotShared != nil && !errors.Is(p.NotShared, oql.ErrNoConstants):
		plan.NoIndex = p.NotShared.Error()
	}
	switch {
	case view.Exists:
		plan.Strategy, plan.Consumers, plan.Building = ByView, view.Consumers, view.Building
		plan.Idle = view.Consumers+len(view.Defined) == 0
		plan.Defined = slices.DeleteFunc(view.Defined, func(name string) bool { return !x.by.Sees(name) })
	case view.NoRoom:
		plan.Strategy = NoRoom
	default:
		plan.Strategy, plan.ReadsStore, plan.Messages = ByScan, plan.Fair || p.Index.ReadsMessage(), view.Messages
	}
	return plan
}

// appraise evaluates everything on a message, as if it arrived now.
func (x *explainer) appraise(ctx context.Context, raw []byte) error {
	def := x.from.Def
	if x.Type == "" && len(def.Accepts) > 0 && def.ImpliedType() == nil {
		return fmt.Errorf("name its type, since %s accepts several: %s", source.Quote(def.Name), rules.ListAccepted(def))
	}
	r := &ingest.Reader{Limits: x.core.Limits().Message()}
	r.Env.Cancel, r.Env.Now = ctx.Done(), x.core.Now()
	if err := r.Message.Parse(raw); err != nil {
		return err
	}
	ranked, err := r.Rank(&r.Message, x.from.Rules, def, x.Type, x.core.Now())
	if err != nil {
		return err
	}
	// Each term has the broker's limit on steps, so together they need a limit on what they keep.
	kept := 0
	for i := range x.Terms {
		term := &x.Terms[i]
		term.Value, err = term.Eval(&r.Env)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		kept += textSize(term.Value)
		if kept > r.Limits.Steps {
			return fmt.Errorf("its values have more than %d bytes together (--max-steps)", r.Limits.Steps)
		}
	}
	p := x.present
	x.Type, x.Sample = ranked.Type.Name, &Appraisal{Priority: ranked.Priority, Selected: p.Index == nil}
	if p.Index == nil {
		return nil
	}
	return p.Index.Keys(&r.Env, func(key []byte, partitionLen int) {
		x.Sample.Selected = x.Sample.Selected || string(key[:partitionLen]) == p.Partition
	})
}

func textSize(value any) int {
	text, _ := value.(string)
	binary, _ := value.([]byte)
	return len(text) + len(binary)
}
