package check

import "github.com/jpmq/jpmq/oql/internal/syntax"

var castTypes = map[string]Type{"INTEGER": Integer, "REAL": Real, "DECIMAL": Decimal, "STRING": String, "DATE": Date}

// CastsNumber reports whether e is a CAST from one sort of number to another.
func (e *Expr) CastsNumber() bool {
	return e.Op == Cast && e.Type.numeric() && e.Args[0].Type.numeric()
}

// cast refuses a CAST that would fail for every value, and so select nothing silently.
func (c *checker) cast(n *syntax.Cast) *Expr {
	x, to := c.scalar(n.X), castTypes[n.Type]
	c.hasDecimal = c.hasDecimal || to == Decimal
	switch {
	case x.Type == Date && to.numeric():
		return c.fail(x.pos, "cannot cast a DATE to %s; EPOCH(...) gives its seconds since 1970", to)
	case x.Type.numeric() && to == Date:
		return c.fail(x.pos, "cannot cast %s to a DATE, not knowing its unit; declare the field DATE IN SECONDS or DATE IN MILLISECONDS", x.Type)
	case x.Type == Boolean && to == Date, x.Type == Binary && to != String:
		return c.fail(x.pos, "cannot cast %s to %s", x.Type, to)
	case x.Type.numeric() && to == Decimal && x.isExact():
		return c.convert(x, Decimal)
	}
	return c.apply(Cast, to, keepDigits(x))
}
