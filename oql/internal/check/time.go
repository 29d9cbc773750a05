package check

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys/source"
)

const noClock = "only a consumer's or a view's SP or OF can read NOW(); this is evaluated once, when a message arrives, which is at @enqueued. " +
	"Ageing needs no clock: @priority - 0.1 * EPOCH(@enqueued) lifts a message by 0.1 for each second that it has waited"

func (c *checker) now(n *syntax.Call) *Expr {
	switch {
	case c.isConstraint:
		return c.fail(n.Pos(), "a CHECK cannot read NOW(), so that a message is valid or not whenever it is read")
	case !c.Clock:
		return c.fail(n.Pos(), "%s", noClock)
	}
	return &Expr{Op: Now, Type: Date}
}

func isInterval(n syntax.Node) bool {
	_, ok := n.(*syntax.Interval)
	return ok
}

// movesDate reports whether n is a sum that has an INTERVAL.
func movesDate(n *syntax.Chain) bool {
	isSum := n.Links[0].Op == "+" || n.Links[0].Op == "-"
	return isSum && (isInterval(n.First) || slices.ContainsFunc(n.Links, func(l syntax.Link) bool { return isInterval(l.X) }))
}

// moveDate checks a sum of one date and some intervals.
func (c *checker) moveDate(n *syntax.Chain) *Expr {
	links := slices.Insert(slices.Clone(n.Links), 0, syntax.Link{Op: "+", X: n.First})
	at := slices.IndexFunc(links, func(l syntax.Link) bool { return !isInterval(l.X) })
	if at < 0 || links[at].Op == "-" {
		return c.expr(n.First) // an INTERVAL, which says where it belongs
	}
	e := c.apply(Arith, Date, c.exactly(c.scalar(links[at].X), Date, "INTERVAL"))
	for _, link := range slices.Delete(links, at, at+1) {
		interval, ok := link.X.(*syntax.Interval)
		if !ok {
			return c.fail(link.X.Pos(), "only an INTERVAL is added to a date or subtracted from one, as in INTERVAL '5m'")
		}
		c.addArg(e, c.interval(interval))
		e.Operators = append(e.Operators, link.Op[0])
	}
	return e
}

// interval returns the milliseconds of n.
func (c *checker) interval(n *syntax.Interval) *Expr {
	const wanted = "a duration in quotes, such as '90s' or '1h30m' (the units are ms, s, m, h and d), in whole ms and at most '36500d'"
	x := c.scalar(n.X)
	if x.Type == Null {
		return null(Integer)
	}
	if !isStringLiteral(x) {
		return c.fail(x.pos, "INTERVAL needs %s, but this is %s", wanted, x.describe())
	}
	text := string(x.Value.Bytes())
	ms, ok := parseDuration(text)
	if !ok {
		return c.fail(x.pos, "INTERVAL needs %s, but this is %s", wanted, source.Quote(text))
	}
	return constant(Integer, value.OfInt(ms), x.pos)
}

const msPerDay = 24 * 3600_000

var (
	durationTerm  = regexp.MustCompile(`^ *(\d{1,20}(?:\.\d{1,20})?) *(ms|s|m|h|d) *`)
	durationUnits = map[string]int64{"ms": 1, "s": 1000, "m": 60_000, "h": 3600_000, "d": msPerDay}
)

// parseDuration reads what a queue's options take, and zero and negative durations too.
func parseDuration(text string) (ms int64, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	total := new(big.Rat)
	for more := true; more; more = text != "" {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, false
		}
		amount, _ := new(big.Rat).SetString(term[1]) // the pattern has checked it
		total.Add(total, amount.Mul(amount, big.NewRat(durationUnits[term[2]], 1)))
		text = text[len(term[0]):]
	}
	if !total.IsInt() || total.Cmp(big.NewRat(36_500*msPerDay, 1)) > 0 {
		return 0, false
	}
	if negative {
		total.Neg(total)
	}
	return total.Num().Int64(), true
}
