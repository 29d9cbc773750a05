package eval

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

const (
	// castCost is the steps for a cast, besides one for each byte of text.
	castCost = 16
	// dateLayout has a fixed width, so that the texts of dates sort as the dates do.
	dateLayout = "2006-01-02T15:04:05.000Z"
)

// cast returns v as type t, or NULL if it cannot be that.
func (m *Machine) cast(v value.Value, t check.Type) value.Value {
	if !m.spend(castCost + len(v.Bytes())) {
		return value.Value{}
	}
	switch {
	case t == check.String:
		return m.castToString(v)
	case v.Kind == value.String:
		return m.parse(bytes.TrimSpace(v.Bytes()), t)
	case v.Kind == value.Boolean && t != check.Date:
		return m.castNumber(value.OfInt(v.Int()), t)
	case v.IsNumber() && t != check.Date:
		return m.castNumber(v, t)
	}
	return m.convert(v, t)
}

// castNumber drops the fraction on the way to an Integer.
func (m *Machine) castNumber(v value.Value, t check.Type) value.Value {
	switch {
	case t == check.Decimal:
		return m.tagDecimal(v.Decimal())
	case t == check.Integer && v.Kind == value.Real:
		v = value.OfReal(math.Trunc(v.Float()))
	case t == check.Integer && v.Kind == value.Decimal:
		d := v.Decimal()
		whole := d.Floor()
		if d.Sign() < 0 {
			whole = d.Ceil()
		}
		v, _ = tagInteger(whole.Int64())
	}
	return m.convert(v, t)
}

func (m *Machine) castToString(v value.Value) value.Value {
	switch v.Kind {
	case value.Boolean:
		return m.made(strconv.AppendBool(m.text, v.Bool()))
	case value.Integer, value.Real, value.Decimal:
		return m.made(v.Decimal().Append(m.text))
	case value.Date:
		return m.made(time.UnixMilli(v.Int()).UTC().AppendFormat(m.text, dateLayout))
	case value.Binary:
		if !utf8.Valid(v.Bytes()) {
			return value.Value{}
		}
		return value.OfString(v.Bytes())
	}
	return v
}

// parse reads text as a date or a number.
func (m *Machine) parse(text []byte, t check.Type) (v value.Value) {
	if t == check.Date {
		if ms, ok := typesys.ParseDate(text); ok {
			v = value.OfDate(ms)
		}
		return v
	}
	d, err := decimal.Parse(text)
	switch {
	case t == check.Real && err == nil:
		v = value.OfReal(d.Float64())
	case t == check.Real && !errors.Is(err, decimal.ErrSyntax):
		f, _ := strconv.ParseFloat(string(text), 64) // it is too long for a decimal; an overflow is infinite
		v = value.OfReal(f)
	case t == check.Integer && err == nil:
		v, _ = tagInteger(d.Int64())
	case t == check.Decimal && err == nil:
		v = m.tagDecimal(d)
	}
	return v
}
