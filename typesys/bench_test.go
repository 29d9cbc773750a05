package typesys_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const orderText = `
DEFINE MESSAGETYPE Order;
  NODE order;
    id: IDENT; customer: IDENT; date: DATE; shipped: OPTIONAL DATE; city: STRING;
    lines: REFERENCE TO line [1..*];
  END;
  NODE line;
    line_no: INTEGER; amount: INTEGER; price: REAL; item: REFERENCE TO item [1..1];
  END;
  NODE item;
    id: IDENT; name: STRING; organic: BOOLEAN;
  END;
  ROOT order;
END;`

const orderJSON = `{"id":70412,"customer":"KESTREL","date":"2026-01-31T09:30:00Z","shipped":"2026-02-02","city":"Malmö","lines":[` +
	`{"line_no":1,"amount":12,"price":14.5,"item":{"id":11,"name":"Smoked black tea, loose","organic":false}},` +
	`{"line_no":2,"amount":10,"price":9.8,"item":{"id":42,"name":"Sourdough crispbread with caraway seeds","organic":true}},` +
	`{"line_no":3,"amount":5,"price":34.8,"item":{"id":72,"name":"Cloudberry preserve","organic":false}}]}`

// nativeOrder returns the order of orderJSON with each map's keys arranged.
func nativeOrder(arrange func(codec.Map)) codec.Map {
	node := func(pairs ...any) codec.Map {
		m := object(pairs...)
		arrange(m)
		return m
	}
	line := func(no, amount int64, price float64, id int64, name string, organic bool) any {
		return node("line_no", no, "amount", amount, "price", price, "item", node("id", id, "name", name, "organic", organic))
	}
	return node("id", int64(70412), "customer", "KESTREL", "date", "2026-01-31T09:30:00Z", "shipped", "2026-02-02", "city", "Malmö", "lines", []any{
		line(1, 12, 14.5, 11, "Smoked black tea, loose", false),
		line(2, 10, 9.8, 42, "Sourdough crispbread with caraway seeds", true),
		line(3, 5, 34.8, 72, "Cloudberry preserve", false),
	})
}

func orderForms(tb testing.TB) map[string][]byte {
	return map[string][]byte{
		"native":          encode(tb, message.Builder{Value: nativeOrder(func(codec.Map) {})}),
		"native-reversed": encode(tb, message.Builder{Value: nativeOrder(slices.Reverse)}),
		"json":            encode(tb, message.Builder{Data: []byte(orderJSON)}),
	}
}

func BenchmarkRead(b *testing.B) { benchmarkRead(b, orderText, orderForms(b)) }

func benchmarkRead(b *testing.B, typeText string, forms map[string][]byte) {
	typ := mustParse(b, typeText)
	for name, raw := range forms {
		b.Run(name, func(b *testing.B) {
			m := parseMessage(b, raw)
			var doc typesys.Doc
			b.ReportAllocs()
			for b.Loop() {
				if err := doc.Read(typ, m, 0); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(raw)), "bytes")
		})
	}
}

const eventText = `
DEFINE MESSAGETYPE Event;
  NODE event OPEN; total: DECIMAL; state: ENUM ('new', 'paid'); created: DATE IN SECONDS; END;
  ROOT event;
END;`

// eventJSON returns 10 KB of which eventText declares three fields.
func eventJSON() []byte {
	var members []string
	for i := range 19 {
		members = append(members, fmt.Sprintf(`"order_%d":%s,"url_%[1]d":"https:\/\/shop.example\/orders\/%[1]d?expand=lines","note_%[1]d":null`, i, orderJSON))
	}
	return []byte(`{"total":"409.94",` + strings.Join(members, ",") + `,"state":"paid","created":1769851800}`)
}

func eventForms(tb testing.TB) map[string][]byte {
	event := object("total", "409.94", "state", "paid", "created", int64(1769851800))
	for i := range 25 {
		event = append(event, object(fmt.Sprint("order_", i), nativeOrder(func(codec.Map) {}))...)
	}
	return map[string][]byte{"json": encode(tb, message.Builder{Data: eventJSON()}), "native": encode(tb, message.Builder{Value: event})}
}

func BenchmarkReadOpen(b *testing.B) { benchmarkRead(b, eventText, eventForms(b)) }

// openPayloads returns bodies of about 10 KB for eventText, each mostly of one sort of content.
func openPayloads(tb testing.TB) map[string][]byte {
	filled := func(opening, unit, closing string) []byte {
		return []byte(`{"total":"409.94",` + opening + strings.Repeat(unit, 10_000/len(unit)) + closing + `,"state":"paid","created":1769851800}`)
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, filled(`"orders":[`, orderJSON+",", "0]"), "", "  "); err != nil {
		tb.Fatal(err)
	}
	return map[string][]byte{
		"mixed":    eventJSON(),
		"indented": indented.Bytes(),
		"flat":     filled("", `"flag":true,"count":12,"note":null,`, `"end":0`),
		"numbers":  filled(`"ring":[`, "[13.004512,55.609781],", "[]]"),
		"digits":   filled(`"series":[`, "1,0,7,", "0]"),
		"cyrillic": filled(`"text":"`, "Заказ оплачен и отправлен. ", `"`),
		"chinese":  filled(`"text":"`, "订单已支付并发货。", `"`),
		"escapes":  filled(`"text":"`, `\u0417\u0430\u043a\u0430\u0437 \"17\"\n`, `"`),
	}
}

// Ranking by three fields of an open type is to cost no more than json.Valid, with no allocation.
func BenchmarkRankOpen(b *testing.B) {
	typ := mustParse(b, eventText)
	expression, err := oql.Parse(source.New("", "CASE WHEN state = 'paid' THEN total ELSE 0 END - EPOCH(created) / 3600"), oql.Limits{})
	if err != nil {
		b.Fatal(err)
	}
	pcf, err := oql.CompilePriority(expression, typ)
	if err != nil {
		b.Fatal(err)
	}
	for name, text := range openPayloads(b) {
		b.Run(name+"/rank", func(b *testing.B) {
			raw := encode(b, message.Builder{Data: text})
			env := oql.Env{Message: new(message.Message), Doc: new(typesys.Doc)}
			b.ReportAllocs()
			for b.Loop() {
				parseErr := env.Message.Parse(raw)
				readErr := env.Doc.Read(typ, env.Message, 0)
				_, evalErr := pcf.Eval(&env)
				if err := cmp.Or(parseErr, readErr, evalErr); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/json.Valid", func(b *testing.B) {
			for b.Loop() {
				if !json.Valid(text) {
					b.Fatal("not valid")
				}
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := typesys.Parse(source.New("", orderText)); err != nil {
			b.Fatal(err)
		}
	}
}
