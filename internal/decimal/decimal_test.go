package decimal_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/internal/decimal"
)

func parse(t *testing.T, text string) decimal.Decimal {
	t.Helper()
	d, err := decimal.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return d
}

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func TestText(t *testing.T) {
	long := "1234567890123456789012345678901234"
	for text, want := range map[string]any{
		"409.94": "409.94", "1200.00": "1200", "+007": "7", ".5": "0.5", "5.": "5", "-0.0": "0", "0e99999999999999999999": "0",
		"1.5E3": "1500", "-1e-9": "-0.000000001", "12e-11": "1.2e-10", "1e34": "1e34", "1e-6176": "1e-6176", "9.9e6144": "9.9e6144",
		long: long, "0.000" + long + "000": "0.000" + long, "1" + strings.Repeat("0", 100): "1e100",
		long + "5": decimal.ErrDigits, "1" + strings.Repeat("0", 100) + "1": decimal.ErrDigits,
		"1e6145": decimal.ErrRange, "0.9e-6176": decimal.ErrRange, "1e99999999999999999999": decimal.ErrRange,
		"": decimal.ErrSyntax, ".": decimal.ErrSyntax, "-": decimal.ErrSyntax, "1,5": decimal.ErrSyntax, "1.2.3": decimal.ErrSyntax,
		" 1": decimal.ErrSyntax, "1e": decimal.ErrSyntax, "e1": decimal.ErrSyntax, "1e1.5": decimal.ErrSyntax, "NaN": decimal.ErrSyntax,
	} {
		d, err := decimal.Parse(text)
		if wantErr, isErr := want.(error); isErr && !errors.Is(err, wantErr) || !isErr && (err != nil || d.String() != want) {
			t.Errorf("%q: got %s, %v; want %v", text, d, err, want)
		}
	}
}

func TestFromAMQP(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string // empty if it is refused
	}{
		{int8(-5), "-5"}, {int64(math.MinInt64), "-9223372036854775808"}, {uint64(math.MaxUint64), "18446744073709551615"},
		{0.1, "0.1"}, {float32(0.1), "0.1"}, {math.Copysign(0, -1), "0"}, {5e-324, "5e-324"},
		{codec.Decimal32{0xB1, 0x80, 0x03, 0xD4}, "-9.8"}, {codec.Decimal128{0x30, 0x40, 15: 2}, "2"},
		{math.NaN(), ""}, {math.Inf(1), ""}, {codec.Decimal32{0x78}, ""}, {"1", ""}, {true, ""}, {nil, ""},
	} {
		encoded, _ := codec.Append(nil, c.value)
		v, _, _ := codec.Read(encoded)
		if d, ok := decimal.FromAMQP(v); ok != (c.want != "") || ok && d.String() != c.want {
			t.Errorf("%T %v: got %s, %v; want %q", c.value, c.value, d, ok, c.want)
		}
	}
}

// randomText favours what carries, cancels, overflows or ends in many zeros.
func randomText(r *rand.Rand) string {
	var digits string
	switch n := 1 + r.IntN(decimal.MaxDigits); r.IntN(6) {
	case 0:
		digits = strings.Repeat("9", n)
	case 1:
		digits = new(big.Int).Exp(big.NewInt(2), big.NewInt(int64(3*n)), nil).String()
	case 2:
		digits = new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(n+14)), nil).String()
	case 3:
		digits = fmt.Sprint(r.IntN(12))
	default:
		for range n {
			digits += fmt.Sprint(r.IntN(10))
		}
	}
	spread := []int{1, 4, 45}[r.IntN(3)]
	return fmt.Sprintf("%s%se%d", []string{"", "-"}[r.IntN(2)], digits, r.IntN(2*spread)-spread)
}

func truncate(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom())) }

func TestAgreesWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		textA, textB := randomText(r), randomText(r)
		a, b, x, y := parse(t, textA), parse(t, textB), rat(textA), rat(textB)
		expect := func(operation string, got decimal.Decimal, ok bool, want *big.Rat) {
			t.Helper()
			text := want.FloatString(100)
			fits := len(strings.Trim(strings.Replace(text, ".", "", 1), "-0")) <= decimal.MaxDigits
			if ok != fits || ok && (got != parse(t, text) || rat(got.String()).Cmp(want) != 0) {
				t.Fatalf("%s %s %s: got %s, %v; want %s", a, operation, b, got, ok, text)
			}
		}
		got, ok := a.Add(b)
		expect("+", got, ok, new(big.Rat).Add(x, y))
		got, ok = a.Sub(b)
		expect("-", got, ok, new(big.Rat).Sub(x, y))
		got, ok = a.Mul(b)
		expect("*", got, ok, new(big.Rat).Mul(x, y))
		if got, ok = a.Rem(b); y.Sign() != 0 {
			times := truncate(new(big.Rat).Quo(x, y))
			expect("%", got, ok, new(big.Rat).Sub(x, times.Mul(times, y)))
		} else if ok {
			t.Fatalf("%s %% 0 gave %s", a, got)
		}
		floor := new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom()))
		expect("floor", a.Floor(), true, floor)
		if !x.IsInt() {
			floor.Add(floor, rat("1"))
		}
		expect("ceil", a.Ceil(), true, floor)

		places := r.IntN(60) - 20
		unit := rat(fmt.Sprint("1e", -places))
		units := rat(new(big.Rat).Quo(x, unit).FloatString(0)) // which takes a half away from zero
		got, ok = a.Round(places)
		expect(fmt.Sprint("round ", places), got, ok, units.Mul(units, unit))

		keyA, keyB := a.AppendKey(nil), b.AppendKey(nil)
		if want := x.Cmp(y); a.Cmp(b) != want || bytes.Compare(keyA, keyB) != want || bytes.HasPrefix(keyA, keyB) != (want == 0) {
			t.Fatalf("%s and %s compare as %d, with the keys %x and %x", a, b, a.Cmp(b), keyA, keyB)
		}
		if want, _ := x.Float64(); a.Float64() != want {
			t.Fatalf("%s is the double %v, want %v", a, a.Float64(), want)
		}
		if n, ok := a.Int64(); ok != (x.IsInt() && x.Num().IsInt64()) || ok && decimal.FromInt(n) != a {
			t.Fatalf("%s is the integer %d, %v", a, n, ok)
		}
	}
}

func TestResultsOutOfRange(t *testing.T) {
	huge, tiny := parse(t, "9e6144"), parse(t, "1e-6176")
	_, sum := huge.Add(huge)
	_, apart := huge.Add(tiny)
	_, product := tiny.Mul(tiny)
	_, rounded := huge.Round(-6145)
	if sum || apart || product || rounded || huge.Cmp(tiny) != 1 || !math.IsInf(huge.Float64(), 1) {
		t.Errorf("sum %v, apart %v, product %v, rounded %v", sum, apart, product, rounded)
	}
}

func TestAllocatesNothing(t *testing.T) {
	key, text := make([]byte, 0, decimal.MaxKeySize), []byte("409.94")
	if n := testing.AllocsPerRun(10, func() {
		a, _ := decimal.Parse(text)
		b, _ := decimal.FromFloat(0.30000000000000004, 64)
		a, _ = a.Mul(b)
		a, _ = a.Add(b)
		key = a.AppendKey(key[:0])
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"409.94", "-.5e-3", "1e6144", "1e-6176", "00120.0", "-9999999999999999999999999999999999"} {
		f.Add(seed)
	}
	syntax := regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?(\d+))?$`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := decimal.Parse(text)
		match := syntax.FindStringSubmatch(text)
		if errors.Is(err, decimal.ErrSyntax) != (match == nil) {
			t.Fatalf("got %v", err)
		}
		if err != nil || len(match[3]) > 4 {
			return
		}
		key := d.AppendKey(nil)
		back, size := decimal.FromKey(append(key, 0xFF))
		if rat(d.String()).Cmp(rat(text)) != 0 || !json.Valid([]byte(d.String())) || back != d || size != len(key) || size > decimal.MaxKeySize {
			t.Fatalf("read as %s, with the key %x, which reads back as %s", d, key, back)
		}
	})
}
