package check

import (
	"maps"
	"math"
	"slices"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys/source"
)

type function struct {
	op       Op
	min, max int
	usage    string // its arguments, for an error about their number
}

var functions = map[string]function{
	"SUM":      {Sum, 1, 1, "many values"},
	"AVG":      {Avg, 1, 1, "many values"},
	"COUNT":    {Count, 1, 1, "many values"},
	"MIN":      {Min, 1, 1, "many values; LEAST chooses among single ones"},
	"MAX":      {Max, 1, 1, "many values; GREATEST chooses among single ones"},
	"ABS":      {Abs, 1, 1, "a number"},
	"ROUND":    {Round, 1, 2, "a number, and optionally how many decimals to keep"},
	"FLOOR":    {Floor, 1, 1, "a number"},
	"CEIL":     {Ceil, 1, 1, "a number"},
	"SQRT":     {Sqrt, 1, 1, "a number"},
	"LN":       {Ln, 1, 1, "a number"},
	"POWER":    {Power, 2, 2, "a base and an exponent"},
	"EXP":      {Exp, 1, 1, "a number"},
	"SIN":      {Sin, 1, 1, "an angle in radians"},
	"COS":      {Cos, 1, 1, "an angle in radians"},
	"DISTANCE": {Distance, 4, 4, "the latitude and longitude of one place, then of another, in degrees"},
	"NOW":      {Now, 0, 0, "none"},
	"LEAST":    {Least, 1, math.MaxInt, "one or more values"},
	"GREATEST": {Greatest, 1, math.MaxInt, "one or more values"},
	"COALESCE": {Coalesce, 1, math.MaxInt, "one or more values"},
	"LENGTH":   {Length, 1, 1, "a string"},
	"LOWER":    {Lower, 1, 1, "a string"},
	"UPPER":    {Upper, 1, 1, "a string"},
	"YEAR":     {Year, 1, 1, "a date"},
	"MONTH":    {Month, 1, 1, "a date"},
	"DAY":      {Day, 1, 1, "a date"},
	"EPOCH":    {Epoch, 1, 1, "a date"},
}

// synonyms maps the names of other languages to ours, for hints.
var synonyms = map[string]string{
	"CEILING": "CEIL", "LOG": "LN", "POW": "POWER", "LEN": "LENGTH", "IFNULL": "COALESCE", "NVL": "COALESCE",
}

var clockNames = map[string]bool{
	"NOW": true, "TODAY": true, "GETDATE": true, "SYSDATE": true, "CURRENT_DATE": true, "CURRENT_TIMESTAMP": true,
}

const clockHint = "; the present time is NOW()"

func (c *checker) call(n *syntax.Call) *Expr {
	f, ok := functions[n.Name]
	switch {
	case !ok:
		return c.unknownFunction(n)
	case len(n.Args) < f.min || len(n.Args) > f.max:
		return c.fail(n.Pos(), "wrong number of arguments, %d: %s takes %s", len(n.Args), n.Name, f.usage)
	case Count <= f.op && f.op <= Max:
		return c.aggregate(f.op, n)
	case f.op == Now:
		return c.now(n)
	}
	args := c.scalars(n.Args)
	x := args[0]
	switch f.op {
	case Coalesce, Least, Greatest:
		t := c.unify("the arguments of "+n.Name, args)
		return c.apply(f.op, t, args...)
	case Sqrt, Ln, Power, Exp, Sin, Cos, Distance:
		for i, arg := range args {
			args[i] = c.convert(c.number(arg, n.Name), Real)
		}
		return c.apply(f.op, Real, args...)
	case Length:
		if x.Type != Binary {
			x = c.text(x, n.Name)
		}
		return c.apply(Length, Integer, x)
	case Lower, Upper:
		return c.apply(f.op, String, c.text(x, n.Name))
	case Year, Month, Day:
		return c.apply(f.op, Integer, c.exactly(x, Date, n.Name))
	case Epoch:
		return c.apply(Epoch, Real, c.exactly(x, Date, n.Name))
	}
	x = c.number(x, n.Name)
	if len(args) == 2 {
		if x.Type != Decimal {
			x = c.convert(x, Real)
		}
		return c.apply(Round, x.Type, x, c.exactly(args[1], Integer, "the number of decimals"))
	}
	return c.apply(f.op, x.Type, x)
}

func (c *checker) unknownFunction(n *syntax.Call) *Expr {
	hint := source.Suggest(n.Name, slices.Collect(maps.Keys(functions)))
	switch {
	case clockNames[n.Name]:
		hint = clockHint
	case synonyms[n.Name] != "":
		hint = source.Suggest(synonyms[n.Name], []string{synonyms[n.Name]})
	case slices.Contains(syntax.CastTypes, n.Name) && n.Name != "DATE":
		hint = "; write CAST(... AS " + n.Name + ")"
	case n.Name == "DATE":
		hint = "; a date is written DATE '2026-01-31'"
	}
	return c.fail(n.Pos(), "there is no function %s%s", source.Quote(n.Name), hint)
}

var quotedOperators = map[string]string{"+": `"+"`, "-": `"-"`, "*": `"*"`, "/": `"/"`, "%": `"%"`}

func (c *checker) sign(n *syntax.Sign) *Expr {
	x := c.number(c.scalar(n.X), quotedOperators[n.Op])
	if n.Op == "+" {
		return x
	}
	return c.apply(Negate, x.Type, x)
}

func (c *checker) chain(n *syntax.Chain) *Expr {
	if n.Links[0].Op == "||" {
		e := c.apply(Concat, String, c.piece(n.First))
		for _, link := range n.Links {
			c.addArg(e, c.piece(link.X))
		}
		return e
	}
	if movesDate(n) {
		return c.moveDate(n)
	}
	// A run of one type stays one node, so a long sum is not a deep tree.
	e := c.number(c.scalar(n.First), quotedOperators[n.Links[0].Op])
	for i, link := range n.Links {
		x := c.number(c.scalar(link.X), quotedOperators[link.Op])
		if link.Op != "/" && (isDecimal(e) || isDecimal(x)) {
			e, x = c.besideDecimal(e), c.besideDecimal(x)
		}
		t := arithmeticType(e.Type, x.Type)
		if link.Op == "/" && !c.isSelector() {
			t = Real
		}
		if i == 0 || t != e.Type || e.Op != Arith {
			e = c.apply(Arith, t, c.convert(e, t))
		}
		c.addArg(e, c.convert(x, t))
		e.Operators = append(e.Operators, link.Op[0])
		e.exact = e.exact && link.Op != "/"
	}
	return e
}

// piece checks an operand of "||". Integers are let in for the sake of
// compound keys, such as customer || '/' || line_no.
func (c *checker) piece(n syntax.Node) *Expr {
	x := c.scalar(n)
	if x.Type == Integer || x.Type == Number || x.Type == Dynamic {
		return c.apply(Spell, String, x)
	}
	return c.text(x, `"||"`)
}
