package oql

import (
	"encoding/hex"
	"iter"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

var orderType = must(typesys.Parse(source.New("", `
DEFINE MESSAGETYPE Order;
  NODE order;
    id: IDENT; customer: OPTIONAL IDENT; date: OPTIONAL DATE; shipped: OPTIONAL DATE;
    n: OPTIONAL INTEGER; r: OPTIONAL REAL; s: OPTIONAL STRING; rush: OPTIONAL BOOLEAN; blob: OPTIONAL BINARY;
    "ship-to": OPTIONAL STRING; end: OPTIONAL INTEGER; größe: OPTIONAL INTEGER; type: OPTIONAL STRING;
    tags: OPTIONAL LIST OF STRING; sizes: OPTIONAL LIST OF INTEGER;
    lines: REFERENCE TO line; returns: REFERENCE TO line; gift: REFERENCE TO item [0..1]; parent: REFERENCE TO order [0..1];
    total: OPTIONAL DECIMAL; fees: OPTIONAL LIST OF DECIMAL; state: OPTIONAL ENUM ('new', 'paid'); history: OPTIONAL LIST OF ENUM ('new', 'paid');
    labels: OPTIONAL MAP OF STRING; rates: OPTIONAL MAP OF OPTIONAL DECIMAL; route: OPTIONAL LIST OF LIST OF OPTIONAL INTEGER;
    stock: OPTIONAL MAP OF REFERENCE TO line; batches: OPTIONAL LIST OF OPTIONAL REFERENCE TO item;
    extra: OPTIONAL ANY; meta: OPTIONAL MAP OF ANY;
  END;
  NODE line;
    amount: INTEGER; price: REAL; discount: OPTIONAL REAL; notes: OPTIONAL LIST OF STRING; item: REFERENCE TO item [0..1];
  END;
  NODE item OPEN;
    id: IDENT; name: STRING; fragile: OPTIONAL BOOLEAN;
  END;
  ROOT order;
END;`)))

const sampleOrder = `{
	"id": "17", "customer": "ALFKI", "date": "2026-01-31T23:30:00.250-02:00",
	"n": 7, "r": 2.5, "s": "Côte d'Or", "rush": true, "blob": "AAEC", "ship-to": "Köln", "end": 3, "größe": 44, "type": "web",
	"tags": ["new", "bulk", "new"], "sizes": [],
	"total": "409.94", "fees": [0.10, "0.20"], "state": "paid", "history": ["new", "paid"],
	"labels": {"tier": "gold", "web": "shop", "17": "id"}, "rates": {"Tea": 0.07, "Tea pot": 0.19, "Book": null},
	"route": [[1, 2], [], [3, null, 5]],
	"stock": {"tea": {"amount": 3, "price": 2}, "pot": {"amount": 4, "price": 30}},
	"batches": [{"id": 1, "name": "a", "undeclared": [1]}, null],
	"extra": {
		"customer": {"tier": "gold", "vip": true}, "price": "1200.00", "rate": 0.1, "long": 0.12345678901234567890123, "nothing": null,
		"when": "2026-03-01T10:00:00Z", "tags": ["a", "b", 3], "scores": {"x": 1, "y": 2.5}, "serial": 18446744073709551615,
		"lines": [{"price": 0.1}, {"price": 0.2, "sku": "B"}, {"price": "free"}]
	},
	"meta": {"tier": 2, "path": [{"x": 1}]},
	"lines": [
		{"amount": 2, "price": 10.5, "notes": ["a", "b"], "item": {"id": 4711, "name": "Tea pot", "fragile": true}},
		{"amount": 10, "price": 4, "discount": 0.25, "notes": ["c"], "item": {"id": "X-1", "name": "Tea"}},
		{"amount": 1, "price": 200}
	]}`

var enqueued = time.Date(2026, 2, 1, 12, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func expr(text string) *Expr     { return must(Parse(source.New("", text), Limits{})) }
func selector(text string) *Expr { return must(ParseSelector(source.New("", text), Limits{})) }
func order(text string) *Order   { return must(ParseOrder(source.New("", text), Limits{})) }

// envOf encodes a message and reads it back. A body, if it has one, is an Order.
func envOf(b message.Builder) *Env {
	env := &Env{Message: new(message.Message), Priority: 4, Enqueued: enqueued.UnixMilli()}
	err := env.Message.Parse(must(b.Append(nil)))
	if err == nil && (b.Data != nil || b.Value != nil) {
		env.Type, env.Doc = orderType.Name, new(typesys.Doc)
		err = env.Doc.Read(orderType, env.Message, 0)
	}
	return must(env, err)
}

func jsonEnv(body string) *Env { return envOf(message.Builder{Data: []byte(body)}) }

// keyOf returns the value of a scalar expression, as the bytes of a Key.
func keyOf(t testing.TB, e *Expr, env *Env) string {
	t.Helper()
	key, err := CompileKey(e, orderType)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := key.Append(nil, env)
	if err != nil {
		t.Fatalf("%s: %v", e, err)
	}
	return string(encoded)
}

// show evaluates a scalar expression, and writes the result as a literal of its kind.
// A DECIMAL ends in d.
func show(t testing.TB, e *Expr, env *Env) string {
	t.Helper()
	checked, err := e.against(orderType).Key(e.tree.Root)
	if err != nil {
		t.Fatal(err)
	}
	key := eval.CompileKey(checked)
	v, err := key.Value(env.load())
	if err != nil {
		t.Fatal(err)
	}
	switch v.Kind {
	case value.Boolean:
		return strings.ToUpper(strconv.FormatBool(v.Bool()))
	case value.Integer:
		return strconv.FormatInt(v.Int(), 10)
	case value.Real:
		return syntax.Format(&syntax.Literal{Value: v.Float()}, syntax.OQL)
	case value.Decimal:
		return v.Decimal().String() + "d"
	case value.Date:
		return time.UnixMilli(v.Int()).UTC().Format(time.RFC3339Nano)
	case value.String:
		return "'" + string(v.Bytes()) + "'"
	case value.Binary:
		return hex.EncodeToString(v.Bytes())
	}
	return "NULL"
}

// rows yields the two sides of each "left => right" line of a table.
func rows(table string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(table) {
			if line = strings.TrimSpace(line); line == "" {
				continue
			}
			left, right, ok := strings.Cut(line, " => ")
			if !ok {
				panic("a row has no => in it: " + line)
			}
			if !yield(strings.TrimSpace(left), right) {
				return
			}
		}
	}
}

func checkValues(t *testing.T, parse func(string) *Expr, env *Env, table string) {
	t.Helper()
	for text, want := range rows(table) {
		if got := show(t, parse(text), env); got != want {
			t.Errorf("%s = %s, want %s", text, got, want)
		}
	}
}

type filed struct{ partition, order string }

// keysOf returns all that an index yields for a message.
func keysOf(ix *Index, env *Env) (keys []filed, err error) {
	err = ix.Keys(env, func(key []byte, n int) { keys = append(keys, filed{string(key[:n]), string(key[n:])}) })
	return keys, err
}

func indexOf(t testing.TB, of *Order, preds ...*Expr) (*Index, string) {
	t.Helper()
	ix, partition, err := CompileIndex(preds, of, orderType)
	if err != nil {
		t.Fatal(err)
	}
	return ix, string(partition)
}
