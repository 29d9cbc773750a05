package eval

import (
	encoding "encoding/binary"
	"math"
	"unsafe"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// Columns computes a message's row.
type Columns []Key

// CompileColumns compiles scalars.
func CompileColumns(exprs []*check.Expr) Columns {
	columns := make(Columns, len(exprs))
	for i, e := range exprs {
		columns[i] = CompileKey(e)
	}
	return columns
}

// Needs returns what Fill reads.
func (cs Columns) Needs() (needs Needs) {
	for i := range cs {
		needs = needs.With(cs[i].Needs)
	}
	return needs
}

// Fill continues an evaluation. Each column has an allowance of steps, past which it is
// NULL, so that a costly key of the order cannot hide a message from the predicates.
func (cs Columns) Fill(m *Machine, row *column.Row) (err error) {
	*row = column.Row{}
	m.order = recycle(m.order)
	for i := range cs {
		var v value.Value
		if m.startAfter(m.Steps(), &cs[i].program) {
			v, _ = cs[i].x(m)
		}
		if !m.spend(len(v.Bytes())) {
			err = m.err()
			if m.interrupted {
				return err
			}
			continue
		}
		kind, word := v.Column()
		row.Set(i, kind, word)
		if kind.HasText() {
			m.order = append(encoding.AppendUvarint(m.order, uint64(len(v.Bytes()))), v.Bytes()...)
		}
	}
	row.Texts = string(m.order)
	return err
}

// column returns a value of m.Row.
func (m *Machine) column(i int) value.Value {
	word := m.Row.Words[i]
	switch m.Row.Kinds.At(i) {
	case column.Boolean:
		return value.OfBool(word != 0)
	case column.Integer:
		return value.OfInt(int64(word))
	case column.Date:
		return value.OfDate(int64(word))
	case column.Real:
		return value.OfReal(math.Float64frombits(word))
	case column.Decimal:
		d, _ := decimal.FromFloat(math.Float64frombits(word), 64)
		return m.tagDecimal(d)
	case column.LongDecimal:
		return value.OfDecimal(textOf(m.Row, i))
	case column.String:
		return value.OfString(textOf(m.Row, i))
	case column.Binary:
		return value.OfBinary(textOf(m.Row, i))
	}
	return value.Value{}
}

// textOf returns bytes that must not be changed.
func textOf(row *column.Row, i int) (text []byte) {
	rest := unsafe.Slice(unsafe.StringData(row.Texts), len(row.Texts))
	for j := range i + 1 {
		if row.Kinds.At(j).HasText() {
			size, n := encoding.Uvarint(rest)
			text, rest = rest[n:][:size], rest[n:][size:]
		}
	}
	return text
}

// Ranker selects and orders rows.
type Ranker struct {
	filter Filter
	order  order
}

// CompileRanker compiles expressions that read nothing but columns and the time.
func CompileRanker(conditions []*check.Expr, keys []OrderKey) Ranker {
	return Ranker{CompileFilter(conditions), compileOrder(keys)}
}

// Cost returns about how many steps a row takes.
func (r *Ranker) Cost() int { return r.filter.cost + r.order.cost }

// Selects reports whether the conditions are TRUE of m.Row.
func (r *Ranker) Selects(m *Machine) bool { return r.filter.holds(m) }

// AppendKey appends the bytes that an Index gives the message of m.Row, after its partition.
func (r *Ranker) AppendKey(dst []byte, m *Machine) []byte {
	dst, _ = r.order.append(dst, m) // a key that is out of steps is NULL
	return dst
}

// Rows yields the message's partitions, once it has filled row. The Index has no order.
func (ix *Index) Rows(m *Machine, cs Columns, row *column.Row, yield func(partition []byte)) error {
	if !ix.filter.holds(m) || !ix.partition(m) {
		return m.err()
	}
	fixed := len(m.key)
	if ix.varied != nil && !m.spend(len(m.spans)*(fixed+int(unsafe.Sizeof(*row)))) {
		return m.err()
	}
	err := cs.Fill(m, row)
	switch {
	case m.interrupted:
	case ix.varied == nil:
		yield(m.key)
	default:
		for _, s := range m.spans {
			m.key = append(m.key[:fixed], m.encoded[s.start:s.end]...)
			yield(m.key)
		}
	}
	return err
}
