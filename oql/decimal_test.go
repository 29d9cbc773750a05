package oql

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

func TestDecimalsAreExact(t *testing.T) {
	checkValues(t, expr, jsonEnv(sampleOrder), `
		total                                 => 409.94d
		SUM(fees)                             => 0.3d
		SUM(fees) = 0.30                      => TRUE
		SUM(fees) = 0.1 + 0.2                 => TRUE
		0.1 + 0.2 = 0.3                       => FALSE
		total * (1 + 0.19)                    => 487.8286d
		0.1 * n * total                       => 286.958d
		total * CASE WHEN rush THEN 0.9 ELSE 1 END => 368.946d
		total + SUM(lines.amount * 0.1)       => 411.24d
		total + extra.rate * 3                => 410.24d
		total + extra.long                    => 410.06345678901234567890123d
		total + 0.000000000000000000000000001 => 409.940000000000000000000000001d
		total + 10000000000000000000000       => 10000000000000000000409.94d
		9007199254740993 * 1.0 + total        => 9007199254741402.94d
		total + 1e40                          => NULL
		total * 1e999 > 1e999                 => TRUE
		-total % 100                          => -9.94d
		total % 0                             => NULL
		total / 2                             => 204.97
		total / 0                             => NULL
		total * r                             => 1024.85
		total * (1 / 2)                       => 204.97
		AVG(fees) > 0.149                     => TRUE
		MAX(fees) - MIN(fees)                 => 0.1d
		LEAST(total, 0.1, n)                  => 0.1d
		COALESCE(rates['Book'], 0.5)          => 0.5d
		GREATEST(total, r)                    => 409.94
		ABS(-total)                           => 409.94d
		ROUND(total) + FLOOR(total) + CEIL(total) => 1229d
		ROUND(total + 0.005, 2)               => 409.95d
		ROUND(total, -2)                      => 400d
		ROUND(total, 9223372036854775807)     => 409.94d
		total = '409.940'                     => TRUE
		total < '1200.00'                     => TRUE
		total < 409.94000000000000000001      => TRUE
		total IN (1, 409.94, '7')             => TRUE
		total IN (409.9400000000000000001)    => FALSE
		total BETWEEN 409.94 AND 410          => TRUE
		3 * 0.1 BETWEEN SUM(fees) AND SUM(fees) => TRUE
		3 * 0.1 IN (SUM(fees), 1)             => TRUE
		0.1 IN (SELECT f FROM f IN fees)      => TRUE
		fees = extra.rate                     => TRUE
		total > n AND total > r AND total > id => TRUE
		rates['Book'] + 1                     => NULL`)
}

// 409.94 in each size of AMQP decimal.
var (
	price32  = codec.Decimal32{0x31, 0x80, 0xA0, 0x22}
	price64  = codec.Decimal64{0x31, 0x80, 6: 0xA0, 0x22}
	price128 = codec.Decimal128{0x30, 0x3C, 14: 0xA0, 0x22}
)

func TestAPropertyIsADecimalWhereOneIsWanted(t *testing.T) {
	for _, price := range []any{price32, price64, price128, 409.94, float32(409.94)} {
		env := envOf(message.Builder{Value: object{"id": 1, "total": price}, AppProperties: codec.Map{{Key: "price", Value: price}}})
		checkValues(t, expr, env, `
			@props.price = total                 => TRUE
			@props.price BETWEEN total AND total => TRUE
			@props.price * 2 - total             => 409.94d
			COALESCE(@props.price, total * 0)    => 409.94d
			CAST(@props.price AS DECIMAL)        => 409.94d`)
	}
	checkValues(t, expr, propertyEnv(price64, nil), "@props.a => NULL")
}

func TestDecimalPriorities(t *testing.T) {
	pcf := must(CompilePriority(expr("SUM(fees)"), orderType))
	if got := must(pcf.Eval(jsonEnv(sampleOrder))); got != 0.3 {
		t.Errorf("SUM(fees) is the priority %v", got)
	}
	if got := must(pcf.Eval(jsonEnv(`{"id": 1, "fees": ["1e400"]}`))); !math.IsNaN(got) {
		t.Errorf("a decimal beyond every real is the priority %v", got)
	}
	priorityOf := func(v any) (float64, bool) {
		property, _ := propertyEnv(v, nil).Message.AppProperty("a")
		return PriorityOf(property)
	}
	for v, want := range map[any]float64{
		price32: 409.94, price64: 409.94, price128: 409.94, int8(-3): -3, uint64(math.MaxUint64): 0x1p64, float32(0.1): float64(float32(0.1)),
	} {
		if got, ok := priorityOf(v); got != want || !ok {
			t.Errorf("%T %v is the priority %v, %v", v, v, got, ok)
		}
	}
	for _, v := range []any{nil, "1", true, math.Inf(1), math.NaN(), codec.Decimal32{0x7C}, codec.Decimal128{0x5F, 0xFE, 15: 1}} {
		if got, ok := priorityOf(v); ok {
			t.Errorf("%T %v is the priority %v", v, v, got)
		}
	}
}

func TestCast(t *testing.T) {
	checkValues(t, expr, jsonEnv(sampleOrder), `
		CAST(extra.price AS DECIMAL)         => 1200d
		CAST(extra.price AS INTEGER)         => 1200
		CAST(extra.price AS REAL)            => 1200.0
		CAST(' 42 ' AS INTEGER)              => 42
		CAST('2.5' AS INTEGER)               => NULL
		CAST('9223372036854775808' AS INTEGER) => NULL
		CAST(s AS INTEGER)                   => NULL
		CAST('' AS DECIMAL)                  => NULL
		CAST('NaN' AS REAL)                  => NULL
		CAST('1e999' AS REAL)                => NULL
		CAST('0.10000000000000000000000000000000001' AS REAL) => 0.1
		CAST('0.10000000000000000000000000000000001' AS DECIMAL) => NULL
		CAST(-r AS INTEGER)                  => -2
		CAST(-total AS INTEGER)              => -409
		CAST(total AS INTEGER)               => 409
		CAST(1e19 AS INTEGER)                => NULL
		CAST(rush AS INTEGER)                => 1
		CAST(id AS DECIMAL)                  => 17d
		CAST(customer AS REAL)               => NULL
		CAST(r / 25 AS DECIMAL)              => 0.1d
		CAST(0.1 + 0.2 AS DECIMAL)           => 0.3d
		CAST(total AS REAL)                  => 409.94
		CAST(1 AS REAL) + total              => 410.94
		CAST(total AS STRING)                => '409.94'
		CAST(r * 2 AS STRING)                => '5'
		CAST(-n AS STRING)                   => '-7'
		CAST(rush AS STRING)                 => 'true'
		CAST(date AS STRING)                 => '2026-02-01T01:30:00.250Z'
		CAST(state AS STRING) = 'old'        => FALSE
		CAST(extra.serial AS STRING)         => '18446744073709551615'
		CAST(extra.tags AS STRING)           => NULL
		CAST(extra.when AS DATE)             => 2026-03-01T10:00:00Z
		CAST(extra.rate AS DATE)             => NULL
		CAST('2026-02-30' AS DATE)           => NULL
		CAST(date AS DATE) = date            => TRUE
		CAST(NULL AS DECIMAL)                => NULL
		CAST(shipped AS STRING)              => NULL
		SUM(CAST(lines.price AS DECIMAL))    => 214.5d`)
	checkValues(t, expr, propertyEnv([]byte("é"), []byte{0xFF}), `
		CAST(@props.a AS STRING) => 'é'
		CAST(@props.b AS STRING) => NULL`)
}

// nearbyNumbers returns the texts of numbers that lie closer together than reals do.
func nearbyNumbers(g generator) (texts []string) {
	for range 12 {
		whole := strconv.FormatInt(pick(g, 0, 17, g.edgyInteger(), math.MaxInt64, math.MinInt64), 10)
		for _, tail := range []string{"", ".5", ".1", ".10000000000001", ".09999999999999", ".00000000000001", "e1", "e-20", "1e-400", "1e400"} {
			texts = append(texts, whole+tail)
		}
	}
	return append(texts, "-0.1", "0.10000000000000000001", "0.09999999999999999999", "0.99999999999999999999")
}

func TestDecimalKeysFollowTheirValues(t *testing.T) {
	type keyed struct {
		number          *big.Rat
		order, identity string
	}
	for _, field := range []string{"total", "extra"} {
		ix, _ := indexOf(t, order(field))
		null := must(keysOf(ix, jsonEnv(`{"id": 1}`)))[0].order
		var all []keyed
		for _, text := range nearbyNumbers(newGenerator(15)) {
			if number, _ := new(big.Rat).SetString(text); json.Valid([]byte(text)) {
				env := jsonEnv(`{"id": 1, "` + field + `": ` + text + `}`)
				all = append(all, keyed{number, must(keysOf(ix, env))[0].order, keyOf(t, expr(field), env)})
			}
		}
		for _, a := range all {
			for _, b := range all {
				want := b.number.Cmp(a.number)
				if strings.Compare(a.order, b.order) != want || strings.HasPrefix(a.order, b.order) != (want == 0) ||
					(a.identity == b.identity) != (want == 0) || a.order >= null {
					t.Fatalf("%s: the keys of %v are %x and %x, but those of %v are %x and %x",
						field, a.number, a.order, a.identity, b.number, b.order, b.identity)
				}
			}
		}
	}
}

// A stored key outlives a change of its field to DECIMAL.
func TestADecimalHasTheKeyOfTheNumberThatItEquals(t *testing.T) {
	env := jsonEnv(`{"id": 1}`)
	for _, number := range []string{"17", "-9223372036854775808", "0.1", "-2.5", "1e19", "0.0"} {
		if got, want := keyOf(t, expr("CAST("+number+" AS DECIMAL)"), env), keyOf(t, expr(number), env); got != want {
			t.Errorf("%s has the key %x, but %x as a DECIMAL", number, want, got)
		}
	}
}
