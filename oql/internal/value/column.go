package value

import (
	"hash/maphash"
	"math"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/internal/decimal"
)

// textSeed differs in each process, which is safe because rows are never stored.
var textSeed = maphash.MakeSeed()

// Column returns the kind and the word that stand for v in a row.
func (v Value) Column() (column.Kind, uint64) {
	switch v.Kind {
	case Boolean:
		return column.Boolean, uint64(v.bits)
	case Integer:
		return column.Integer, uint64(v.bits)
	case Real:
		return column.Real, uint64(v.bits)
	case Date:
		return column.Date, uint64(v.bits)
	case String:
		return column.String, maphash.Bytes(textSeed, v.Bytes()) >> 12
	case Binary:
		return column.Binary, maphash.Bytes(textSeed, v.Bytes()) >> 12
	case Decimal:
		d := v.Decimal()
		f := min(max(d.Float64(), -math.MaxFloat64), math.MaxFloat64)
		if shortest, _ := decimal.FromFloat(f, 64); shortest == d && math.Abs(f) < 0x1p53 {
			return column.Decimal, math.Float64bits(f)
		}
		return column.LongDecimal, math.Float64bits(f)
	}
	return column.Null, 0
}
