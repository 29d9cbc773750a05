package eval

import (
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// OrderKey is one key of an order.
type OrderKey struct {
	X         *check.Expr
	Ascending bool
}

// order writes bytes that sort in dequeue order. Its keys share one allowance
// of steps, or an order would multiply the limit by its length.
type order struct {
	program
	keys []orderKey
}

type orderKey struct {
	// encode appends the value, lowest first, or reports false for NULL.
	encode    func(dst []byte, m *Machine) ([]byte, bool)
	null      string
	ascending bool
}

func compileOrder(keys []OrderKey) order {
	var c compiler
	compiled := make([]orderKey, len(keys))
	for i, key := range keys {
		compiled[i] = c.orderKey(key.X)
		compiled[i].ascending = key.Ascending
	}
	return order{c.program, compiled}
}

func (c *compiler) orderKey(e *check.Expr) orderKey {
	switch e.Type {
	case check.Integer, check.Date:
		return orderKey{encode: encoder(c.integer(e), value.AppendInt), null: value.NullOrder}
	case check.Real:
		return orderKey{encode: encoder(c.real(e), value.AppendReal), null: value.NullRealOrder}
	case check.Decimal:
		appendKey := func(dst []byte, d decimal.Decimal) []byte { return d.AppendKey(dst) }
		return orderKey{encode: encoder(c.decimal(e), appendKey), null: value.NullOrder}
	}
	x := c.tagged(e)
	paid := func(m *Machine) (value.Value, bool) {
		v, ok := x(m)
		return v, ok && m.spend(len(v.Bytes()))
	}
	return orderKey{encode: encoder(paid, value.AppendOrder), null: value.NullOrder}
}

func encoder[T any](x fn[T], encode func([]byte, T) []byte) func([]byte, *Machine) ([]byte, bool) {
	return func(dst []byte, m *Machine) ([]byte, bool) {
		v, ok := x(m)
		if !ok || m.steps < 0 {
			return dst, false
		}
		return encode(dst, v), true
	}
}

// append writes NULL for the key that runs out of steps, and for those after it.
func (o *order) append(dst []byte, m *Machine) ([]byte, error) {
	if len(o.keys) == 0 {
		return dst, nil
	}
	m.startAfter(m.Steps(), &o.program)
	for _, key := range o.keys {
		start, ok := len(dst), m.steps >= 0
		if ok {
			dst, ok = key.encode(dst, m)
		}
		switch {
		case !ok:
			dst = append(dst, key.null...)
		case !key.ascending:
			value.Invert(dst[start:])
		}
	}
	return dst, m.err()
}
