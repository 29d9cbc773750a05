package family

import (
	"slices"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// A part is an expression, with what it depends on.
type part struct {
	*check.Expr
	args []*part // none if it is opaque

	// opaque says that it needs the message itself: it is a path or an aggregate.
	opaque       bool
	readsMessage bool
	readsClock   bool
	// varies says that it has NOW(), or a constant in which a family's members may differ.
	varies bool
	// local says that it has the subject of a BETWEEN or IN around it, and so cannot
	// stand alone. trapped says that this is inside something opaque.
	local, trapped bool
}

// surroundings are what the analysis of a part must know of those around it.
type surroundings struct {
	subject *part // of the innermost Let
	// required says that the part is a condition of which only TRUE matters.
	required bool
}

func (s *Splitter) analyze(e *check.Expr, around surroundings) *part {
	e = withoutQuantifier(e)
	switch {
	case e.Op == check.Const:
		return &part{Expr: e, varies: e.Value.Kind != value.Null}
	case e.Op == check.Now:
		return &part{Expr: e, readsClock: true, varies: true}
	case e.Op == check.Local:
		x := around.subject
		return &part{Expr: e, readsMessage: x.readsMessage, readsClock: x.readsClock, varies: x.varies, local: true}
	case isOpaque(e):
		return s.analyzeOpaque(e, around)
	}

	p := &part{Expr: e, varies: e.Op == check.InSet}
	for i, arg := range e.Args {
		inner := surroundings{subject: around.subject}
		inner.required = around.required && (e.Op == check.And || e.Op == check.Or || e.Op == check.Let && i == 1)
		if e.Op == check.Let && i == 1 {
			inner.subject = p.args[0]
		}
		p.add(s.analyze(arg, inner))
	}
	obstacle := obstacleIn(e, around.required)
	if e.Op == check.Let {
		p.local, p.trapped = p.args[0].local, p.args[0].trapped
		if p.args[1].trapped {
			obstacle = manyValues
		}
	}
	if obstacle != "" && p.varies && p.readsMessage && !p.readsClock {
		p.varies = false
		s.note(obstacle)
	}
	return p
}

func (p *part) add(arg *part) {
	p.args = append(p.args, arg)
	p.readsMessage = p.readsMessage || arg.readsMessage
	p.readsClock = p.readsClock || arg.readsClock
	p.varies = p.varies || arg.varies
	p.local = p.local || arg.local
	p.trapped = p.trapped || arg.trapped
}

func isOpaque(e *check.Expr) bool {
	return e.Op == check.Read || e.Op == check.Envelope || check.Exists <= e.Op && e.Op <= check.Max
}

func (s *Splitter) analyzeOpaque(e *check.Expr, around surroundings) *part {
	p := &part{Expr: e, opaque: true, readsMessage: true, local: e.HasFreeLocal()}
	p.trapped = p.local
	p.readsClock = e.Contains(check.Now) || p.local && around.subject.readsClock
	p.varies = p.readsClock
	if slices.ContainsFunc(e.Args, hasConstant) {
		s.note(manyValues)
	}
	return p
}

func hasConstant(e *check.Expr) bool {
	return e.Value.Kind != value.Null || len(e.Set) > 0 || slices.ContainsFunc(e.Args, hasConstant)
}

// The reasons why queries that differ in some constant cannot share an index.
const (
	manyValues = "a constant inside an aggregate, a quantifier or a test of many values"
	textTest   = "a text that is not just required to equal a value, or to be IN a list"
	textResult = "a constant in an expression that makes or reads a text"
	castResult = "a constant inside a CAST of anything but a number to a number"
)

// obstacleIn says why a box cannot tell enough about e, if so.
func obstacleIn(e *check.Expr, required bool) string {
	switch e.Op {
	case check.Compare, check.InSet:
		// A box knows texts by their hashes, which can only rule out equality.
		onText := slices.ContainsFunc(e.Args, isText) || len(e.Set) > 0 && e.Set[len(e.Set)-1].Kind >= value.String
		if onText && (!required || e.Op == check.Compare && e.Relation != check.Equal) {
			return textTest
		}
	case check.Like, check.Matches:
		return textTest
	case check.Cast:
		if !e.CastsNumber() {
			return castResult
		}
	case check.Length:
		return textResult
	}
	if isText(e) || e.Type == check.Ident {
		return textResult
	}
	return ""
}

func isText(e *check.Expr) bool {
	return e.Type == check.String || e.Type == check.Binary || e.Value.Kind >= value.String
}

// withoutQuantifier turns "some x is below c" into "the least x is below c", which has
// the constant outside the loop. Any other expression it leaves as it is.
func withoutQuantifier(e *check.Expr) *check.Expr {
	if e.Op != check.Exists || e.Args[0].Op != check.Compare || !e.Args[0].Relation.Orders() {
		return e
	}
	test := *e.Args[0]
	side := 0 // of the many values
	if isFixed(test.Args[0]) {
		side = 1
	}
	x, bound := test.Args[side], test.Args[1-side]
	ordered := x.Type == check.Integer || x.Type == check.Real || x.Type == check.Decimal || x.Type == check.Date
	if !ordered || !isFixed(bound) || x.HasFreeLocal() {
		return e
	}
	extreme := &check.Expr{Op: check.Max, Type: x.Type, Loops: e.Loops, Args: []*check.Expr{x}}
	if wantsLess := test.Relation&check.Less != 0; wantsLess == (side == 0) {
		extreme.Op = check.Min
	}
	test.Args = slices.Clone(test.Args)
	test.Args[side] = extreme
	otherwise := &check.Expr{Op: check.Const, Type: check.Boolean, Value: value.OfBool(false)}
	return &check.Expr{Op: check.Coalesce, Type: check.Boolean, Args: []*check.Expr{&test, otherwise}}
}

// isFixed reports whether e is the same for every message.
func isFixed(e *check.Expr) bool {
	return !isOpaque(e) && e.Op != check.Local && !slices.ContainsFunc(e.Args, func(arg *check.Expr) bool { return !isFixed(arg) })
}
