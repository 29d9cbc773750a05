package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys/source"
)

// A literal such as 0.19 is a REAL, until it turns out to stand beside a DECIMAL.
// By then it may be deep in an expression, as in total * (1 + 0.19). So each
// expression knows whether it is a REAL only for want of a reason to be a DECIMAL,
// and can be given that type afterwards.

// keepsExact holds the operations that give an exact DECIMAL of DECIMALs.
var keepsExact = [Epoch + 1]bool{
	Convert: true, Arith: true, Negate: true, Abs: true, Round: true, Floor: true, Ceil: true,
	Case: true, Coalesce: true, Least: true, Greatest: true, Sum: true, Min: true, Max: true,
}

// isExact reports whether e owes nothing to a REAL field, a quotient or the like.
func (e *Expr) isExact() bool { return e.Type != Real || e.Op == Const || e.exact }

func isDecimal(e *Expr) bool { return e.Type == Decimal }

// besideDecimal returns e as a DECIMAL if it can be one and lose nothing.
func (c *checker) besideDecimal(e *Expr) *Expr {
	if e.Type.numeric() && e.isExact() || isStringLiteral(e) {
		return c.convert(e, Decimal)
	}
	return keepDigits(e)
}

// keepDigits makes the properties that give e its value keep all their digits.
func keepDigits(e *Expr) *Expr {
	if e.Type != Dynamic {
		return e
	}
	if e.Op == Envelope {
		e.Part = DecimalProperty
	}
	for _, arg := range e.Args {
		keepDigits(arg)
	}
	return e
}

// toDecimal returns a number or a Dynamic as a DECIMAL, computed as one throughout.
func (c *checker) toDecimal(e *Expr) *Expr {
	switch {
	case e.digits != nil:
		return c.decimal(e.digits, e.pos)
	case e.Op == Const:
		return decimalConstant(e.Value.Decimal(), e.pos)
	case !e.exact || e.Type != Real && e.Type != Number:
		return c.apply(Convert, Decimal, keepDigits(e))
	case e.Op == Convert:
		return c.convert(e.Args[0], Decimal)
	}
	retyped := *e
	retyped.Type, retyped.Args = Decimal, slices.Clone(e.Args)
	for i, arg := range e.Args {
		if arg.Type == e.Type { // and not a condition of CASE, or the places of ROUND
			retyped.Args[i] = c.convert(arg, Decimal)
		}
	}
	return &retyped
}

// digits is the text of a literal, and what that is as a DECIMAL.
type digits struct {
	text    string
	decimal decimal.Decimal
	err     error
}

func digitsOf(text string) *digits {
	d, err := decimal.Parse(text)
	return &digits{text, d, err}
}

func (c *checker) decimal(d *digits, pos int) *Expr {
	if d.err != nil {
		return c.fail(pos, "%s is not a DECIMAL: %v", source.Quote(d.text), d.err)
	}
	return decimalConstant(d.decimal, pos)
}

func decimalConstant(d decimal.Decimal, pos int) *Expr {
	return constant(Decimal, value.OfDecimal(d.AppendKey(nil)), pos)
}

// longNumber checks a literal with more digits than a 64-bit number keeps.
func (c *checker) longNumber(n *syntax.Literal, text string) *Expr {
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".e") {
		e := constant(Real, value.OfReal(f), n.Pos())
		e.digits = digitsOf(text)
		return e
	}
	if c.oversized == nil {
		c.oversized = n
	}
	return c.decimal(digitsOf(text), n.Pos())
}

// realOf returns an INTEGER constant as a REAL one.
func realOf(e *Expr) *Expr {
	const everyIntegerFits = 1 << 53
	rounded := constant(Real, value.OfReal(e.Value.Float()), e.pos)
	if n := e.Value.Int(); n > everyIntegerFits || n < -everyIntegerFits {
		rounded.digits = digitsOf(strconv.FormatInt(n, 10))
	}
	return rounded
}
