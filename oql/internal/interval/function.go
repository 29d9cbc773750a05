package interval

import (
	"math"
	"time"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/scalar"
)

// compileNumeric returns nil for an operation that it does not know.
func compileNumeric(e *check.Expr, args []fn) fn {
	switch e.Op {
	case check.Arith:
		return arithmetic(e, args)
	case check.Convert:
		if kindsOfType[e.Type]&text != 0 {
			return nil
		}
		return strict(args[0], func(x span) span { return convert(x, e.Type) })
	case check.Cast:
		if e.CastsNumber() {
			return strict(args[0], func(x span) span { return castNumber(x, e.Type) })
		}
	case check.Power:
		return strict2(args, power)
	case check.Distance:
		return distance(args)
	case check.Year, check.Month, check.Day:
		return strict(args[0], func(x span) span { return datePart(e.Op, x) })
	case check.Round:
		if len(args) == 2 {
			return strict2(args, roundTo)
		}
	}
	if f := functions[e.Op]; f != nil {
		return strict(args[0], f)
	}
	return nil
}

var functions = map[check.Op]func(span) span{
	check.Negate: func(x span) span { return negate(x).orOverflow() },
	check.Abs:    func(x span) span { return abs(x).orOverflow() },
	check.Round:  rounding(math.Round),
	check.Floor:  rounding(math.Floor),
	check.Ceil:   rounding(math.Ceil),
	check.Epoch:  func(x span) span { return span{x.low / 1000, x.high / 1000, floating} },
	check.Sqrt:   squareRoot,
	check.Ln:     exactAtPoints(math.Log, logarithm),
	check.Exp:    exactAtPoints(math.Exp, exponential),
	check.Sin:    exactAtPoints(math.Sin, sine),
	check.Cos:    exactAtPoints(math.Cos, cosine),
}

// point returns the span of one computed real.
func point(f float64) span {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return onlyNull
	}
	return span{f, f, floating}
}

func exactAtPoints(f func(float64) float64, bound func(span) span) func(span) span {
	return func(x span) span {
		if x.isPoint() {
			return point(f(x.low))
		}
		return bound(x)
	}
}

func negate(x span) span { return span{-x.high, -x.low, x.kinds} }

func abs(x span) span { return span{max(x.low, -x.high, 0), x.size(), x.kinds} }

func rounding(f func(float64) float64) func(span) span {
	return func(x span) span {
		if x.may(exact) {
			x = x.widened().or(null)
		}
		return span{f(x.low), f(x.high), x.kinds}
	}
}

// castNumber allows for a rounding on the way, and for a value that the type cannot hold.
func castNumber(x span, t check.Type) span {
	if t != check.Integer {
		return x.widened().as(kindsOfType[t]).or(null)
	}
	if x.may(exact) {
		x = x.widened()
	}
	return span{math.Trunc(x.low), math.Trunc(x.high), integer}.widenedIfLarge().orOverflow()
}

// roundTo moves a value by less than the unit that it rounds to.
func roundTo(x, decimals span) span {
	const mostDecimals = 15
	if decimals.size() > mostDecimals {
		return anything(x.kinds)
	}
	if scale := math.Pow10(int(decimals.low)); decimals.isPoint() && scale >= 1 && !x.may(exact) && x.size()*scale < wholeLimit {
		return span{math.Round(x.low*scale) / scale, math.Round(x.high*scale) / scale, floating}
	}
	unit := math.Pow10(-int(math.Floor(decimals.low)))
	return between(x.low-unit, x.high+unit, x.kinds|null).loosened()
}

func squareRoot(x span) span {
	switch {
	case x.high < 0:
		return onlyNull
	case x.low < 0:
		return span{0, math.Sqrt(x.high), floating | null}
	}
	return span{math.Sqrt(x.low), math.Sqrt(x.high), floating}
}

func logarithm(x span) span {
	const tiny, belowAny = 1e-300, -746
	if x.high <= 0 {
		return onlyNull
	}
	high := math.Log(max(x.high, tiny))
	if x.low < tiny {
		return span{belowAny, high, floating | null}.loosened()
	}
	return span{math.Log(x.low), high, floating}.loosened()
}

func exponential(x span) span { return between(math.Exp(x.low), math.Exp(x.high), floating).loosened() }

func square(x span) span {
	x = abs(x)
	return between(x.low*x.low, x.high*x.high, floating)
}

func power(x, y span) span {
	// The error of math.Pow grows with the exponent.
	const mostExponent = 1e5
	switch {
	case y.isPoint() && y.low == 2:
		return square(x)
	case x.isPoint() && y.isPoint():
		return point(scalar.Power(x.low, y.low))
	case y.size() > mostExponent:
		return anything(floating)
	}
	base := abs(x)
	size := corners(math.Pow(base.low, y.low), math.Pow(base.low, y.high), math.Pow(base.high, y.low), math.Pow(base.high, y.high)).loosened()
	switch {
	case x.low >= 0:
		return size
	case y.isPoint() && math.Abs(math.Mod(y.low, 2)) != 1: // even, or with no result for a negative base
		return size.or(null)
	case y.isPoint() && x.high <= 0:
		return negate(size)
	}
	return size.union(negate(size)).or(null)
}

func sine(x span) span   { return wave(x, math.Sin, math.Pi/2) }
func cosine(x span) span { return wave(x, math.Cos, 0) }

// wave bounds f, which is 1 at peak and has a period of 2π.
func wave(x span, f func(float64) float64, peak float64) span {
	const mostAngle, slack = 1e6, 1e-14
	if x.size() > mostAngle {
		return span{-1 - slack, 1 + slack, floating}
	}
	a, b := f(x.low), f(x.high)
	low, high := min(a, b), max(a, b)
	if passes(x, peak) {
		high = 1
	}
	if passes(x, peak+math.Pi) {
		low = -1
	}
	return span{low - slack, high + slack, floating}
}

// passes reports whether x comes near an angle, in any turn.
func passes(x span, angle float64) bool {
	const turn, slack = 2 * math.Pi, 1e-9
	return math.Ceil((x.low-angle)/turn-slack) <= (x.high-angle)/turn+slack
}

func distance(args []fn) fn {
	return func(s *Scope) span {
		var x [4]span
		var nulls kinds
		allPoints := true
		for i, arg := range args {
			x[i] = arg(s)
			if x[i].isNull() {
				return onlyNull
			}
			nulls |= x[i].kinds & null
			allPoints = allPoints && x[i].isPoint()
		}
		if allPoints {
			return point(scalar.Distance(x[0].low, x[1].low, x[2].low, x[3].low)).or(nulls)
		}
		return haversine(x[0], x[1], x[2], x[3]).or(nulls)
	}
}

// haversine follows scalar.Distance. The sine of the longitudes' difference is what
// carries it across the date line, and the cosines of the latitudes across the poles.
func haversine(lat1, lon1, lat2, lon2 span) span {
	var nulls kinds
	for _, lat := range [...]*span{&lat1, &lat2} {
		if lat.low > 90 || lat.high < -90 {
			return onlyNull
		}
		if lat.size() > 90 {
			lat.low, lat.high, nulls = max(lat.low, -90), min(lat.high, 90), null
		}
	}
	north := square(sine(scaled(onReals('-', lat1, lat2), scalar.Degree/2)))
	east := span{0, 1, floating}
	if lon1.size() <= 360 && lon2.size() <= 360 {
		east = square(sine(scaled(onReals('-', lon1, lon2), scalar.Degree/2)))
	}
	narrowing := onReals('*', cosine(scaled(lat1, scalar.Degree)), cosine(scaled(lat2, scalar.Degree)))
	sum := onReals('+', north, onReals('*', narrowing, east)).loosened()
	return span{scalar.Arc(sum.low), scalar.Arc(sum.high), floating | nulls}.loosened()
}

func scaled(x span, positive float64) span {
	return span{x.low * positive, x.high * positive, floating}
}

// datePart bounds the year, month or day, each of which grows until the next larger one does.
func datePart(op check.Op, x span) span {
	if x.size() >= wholeLimit {
		return anything(integer)
	}
	year1, month1, day1 := time.UnixMilli(int64(x.low)).UTC().Date()
	year2, month2, day2 := time.UnixMilli(int64(x.high)).UTC().Date()
	switch {
	case op == check.Year:
		return span{float64(year1), float64(year2), integer}
	case op == check.Month && year1 == year2:
		return span{float64(month1), float64(month2), integer}
	case op == check.Month:
		return span{1, 12, integer}
	case year1 == year2 && month1 == month2:
		return span{float64(day1), float64(day2), integer}
	}
	return span{1, 31, integer}
}
