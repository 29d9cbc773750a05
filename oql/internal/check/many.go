package check

import (
	"slices"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// An expression over a path with many values is checked as if it had one, and
// carries the path's innermost loop upwards. The comparison or aggregate that
// takes it in then runs that loop and those around it.

// scope is the part of the checker's state that nested constructs change.
type scope struct {
	variables *variable
	// loops is how paths with a common prefix come to share its loops. Each
	// construct that runs loops starts without any, and so ranges afresh.
	loops       map[route]*Loop
	inAggregate bool
	perNode     bool // in the condition of a CASE in an aggregate
}

// variable is a name bound by a quantifier or subquery, in a list from the innermost.
type variable struct {
	name  string
	place Place
	declaration
	outer *variable
}

// enter opens a scope that keeps only the variables, until leave is called.
func (c *checker) enter() (leave func()) {
	outer := c.scope
	c.scope = scope{variables: outer.variables}
	return func() { c.scope = outer }
}

// apply returns op over args. It has a value for each node on their deepest path.
func (c *checker) apply(op Op, t Type, args ...*Expr) *Expr {
	e := &Expr{Op: op, Type: t, pos: args[0].pos, exact: keepsExact[op]}
	e.Args = make([]*Expr, 0, len(args))
	for _, arg := range args {
		c.addArg(e, arg)
	}
	return e
}

func (c *checker) addArg(e, arg *Expr) {
	e.Args = append(e.Args, arg)
	e.exact = e.exact && arg.isExact()
	if e.Type == Dynamic && arg.is(typesys.Any) {
		e.declaration = arg.declaration
	}
	c.pairUp(e, arg)
}

// pairUp gives e a value for each of arg's, if arg has the more.
func (c *checker) pairUp(e, arg *Expr) {
	switch {
	case arg.over.within(e.over):
		e.over = arg.over
	case !e.over.within(arg.over):
		c.fail(arg.pos, "%s and %s both have many values, on different branches, so they do not pair up; "+
			"say how they combine with a subquery, as in SELECT ... FROM x IN ..., y IN ...",
			source.Quote(e.over.name()), source.Quote(arg.over.name()))
	}
}

// single requires e to have one value.
func (c *checker) single(e *Expr) *Expr {
	if e.over == nil {
		return e
	}
	advice := "reduce them with an aggregate: SUM, AVG, MIN, MAX or COUNT"
	if e.Type == Boolean {
		advice = "test for any with = TRUE, or use EXISTS, FOR ALL or an aggregate such as COUNT"
	}
	return c.fail(e.over.path.Pos(), "%s gives many values where one is needed; %s", source.Quote(e.over.name()), advice)
}

// anyOf checks a comparison. Over many values, it holds if it does for any one.
func (c *checker) anyOf(negated bool, comparison func() *Expr) *Expr {
	var e *Expr
	if c.perNode {
		e = comparison()
	} else {
		outer := c.loops
		c.loops = nil
		if e = comparison(); e.over != nil {
			e = reduce(Exists, Boolean, e.over.chain(), e)
		}
		c.loops = outer
	}
	if negated {
		return c.apply(Not, Boolean, e)
	}
	return e
}

func reduce(op Op, t Type, loops []*Loop, body *Expr) *Expr {
	e := &Expr{Op: op, Type: t, Loops: loops, Args: []*Expr{body}, pos: body.pos, exact: keepsExact[op] && body.isExact()}
	if op == Min || op == Max {
		e.declaration = body.declaration
	}
	return e
}

// bind declares the variable of r, and returns the loops that give it its values.
func (c *checker) bind(r syntax.Range) []*Loop {
	c.loops = nil
	e := c.path(r.Path, ranged)
	c.loops = nil
	if e.over == nil {
		c.fail(r.Path.Pos(), "a variable ranges over a LIST or a REFERENCE, a MAP or an ANY, but this is %s", e.Type)
	}
	if e.Place.isCostly() {
		// Repeating its subscripts would make nested ranges grow exponentially.
		e.over = newLoop(e, Nothing, *r.Path)
		e.Place = Place{Loop: e.over}
	}
	e.Place.Steps = slices.Clip(e.Place.Steps) // each use appends its own
	c.variables = &variable{r.Var.Text, e.Place, e.declaration, c.variables}
	return e.over.chain()
}

func (c *checker) quantifier(n *syntax.Quantifier) *Expr {
	defer c.enter()()
	loops := c.bind(n.Range)
	body := c.single(c.condition(n.Body))
	if n.All {
		return reduce(ForAll, Boolean, loops, body)
	}
	return reduce(Exists, Boolean, loops, body)
}

// values checks the argument of an aggregate, or the subquery of an IN. It
// returns an expression to evaluate once for each turn of the loops. A path
// that stands alone there is read as given.
func (c *checker) values(n syntax.Node, read reading) ([]*Loop, *Expr) {
	defer c.enter()()
	var loops []*Loop
	var where *Expr
	if query, ok := n.(*syntax.Select); ok {
		for _, r := range query.From {
			loops = append(loops, c.bind(r)...)
		}
		if query.Where != nil {
			where = c.single(c.condition(query.Where))
		}
		n = query.Item
	}
	c.inAggregate = read != eachValue
	var item *Expr
	switch path, isPath := n.(*syntax.Path); {
	case !isPath:
		item = c.expr(n)
	case read == counted && len(loops) > 0 && len(path.Steps) == 1 && c.variable(path.Steps[0].Text) != nil:
		item = c.path(path, wholeField) // COUNT(SELECT p FROM p IN route) counts points, not coordinates
	default:
		item = c.path(path, read)
	}
	loops = append(loops, item.over.chain()...)
	item.over = nil
	if where != nil {
		// Whatever takes these values skips NULL, so a NULL is as good as no row.
		filtered := c.apply(Case, item.Type, where, item, null(item.Type))
		filtered.pos, filtered.declaration = item.pos, item.declaration
		return loops, filtered
	}
	return loops, item
}

// variable returns the innermost variable of that name, or nil.
func (c *checker) variable(name string) *variable {
	v := c.variables
	for v != nil && v.name != name {
		v = v.outer
	}
	return v
}

func (c *checker) aggregate(op Op, n *syntax.Call) *Expr {
	if op == Count {
		loops, item := c.values(n.Args[0], counted)
		return reduce(Count, Integer, loops, item)
	}
	loops, item := c.values(n.Args[0], summed)
	if item = c.notNode(item); len(loops) == 0 {
		advice := "drop it"
		if c.readsAny {
			advice += ", or range over a part of an ANY, as in SUM(SELECT l.price * 2 FROM l IN extra.lines)"
		}
		if op == Min || op == Max {
			advice += "; LEAST and GREATEST choose among single values"
		}
		return c.fail(item.pos, "%s reduces many values, but this is a single one; %s", n.Name, advice)
	}
	switch op {
	case Sum:
		item = c.number(item, n.Name)
	case Avg:
		item = c.convert(c.number(item, n.Name), Real)
	}
	return reduce(op, item.Type, loops, item)
}
