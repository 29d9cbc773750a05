package load

import (
	"cmp"
	"fmt"
)

const (
	// typeName is not one that a user's own type is likely to have.
	typeName = "BenchOrderMessage"

	typeDefinition = `DEFINE MESSAGETYPE ` + typeName + `;
  NODE order;
    id: IDENT; customer: INTEGER; date: DATE; note: OPTIONAL STRING;
    lines: REFERENCE TO line [1..*];
  END;
  NODE line;
    line_no: INTEGER; amount: INTEGER; price: REAL; item: REFERENCE TO item [1..1];
  END;
  NODE item;
    id: IDENT; name: STRING; ean: INTEGER;
  END;
  ROOT order;
END;
`
	// everyOrder is an SP that has to read every line, and that every order passes.
	everyOrder  = "FOR ALL l IN lines: l.amount > 0 AND l.item.ean > 0"
	oldestFirst = "date ASC"

	// Customers is how many customers place orders. They take turns.
	Customers = 1000
	// RareItems is how many items occur only on first lines, each in 1% of the orders.
	RareItems = 100

	firstItem = 100
	firstEAN  = 4_000_000_000_000
	firstDate = 1_767_225_600 // 2026-01-01, in seconds
	year      = 365 * 24 * 60 * 60

	// sideOrders is the first number of the orders that keep other links busy
	// beside a backlog. They hold no rare item.
	sideOrders = 1 << 32
	// maxSideOrders is how many of them one run may send.
	maxSideOrders = 1 << 30
)

func queueDefinition(name string) string {
	return fmt.Sprintf("DEFINE QUEUE %s;\n  ACCEPT %s PRIORITY SUM(lines.amount * lines.price);\nEND;\n", name, typeName)
}

// An order is what varies from one message to the next. Each number but id has
// a fixed count of digits, so that it fits its place in a JSON template.
type order struct {
	id       uint64
	customer uint64
	date     uint64 // in seconds
	lines    [3]line
}

// A price is in quarters, so that totals are exact in floating point and the
// broker must rank them just as we do.
type line struct{ amount, quarters, item uint64 }

// newOrder returns order number id, which is one of this many customers'.
func newOrder(id uint64, customers int) order {
	o := order{id: id, customer: customerNumber(id % uint64(customers)), date: firstDate + mix(4*id)%year}
	for i := range o.lines {
		bits := mix(4*id + 1 + uint64(i))
		item := RareItems + (bits>>40)%800
		if i == 0 && id < sideOrders {
			item %= RareItems
		}
		o.lines[i] = line{amount: 10 + bits%90, quarters: 40 + (bits>>20)%360, item: firstItem + item}
	}
	return o
}

func customerNumber(index uint64) uint64 { return 1000 + index }

func customerSP(index int) string {
	return fmt.Sprintf("customer = %d", customerNumber(uint64(index)))
}

// mix scatters consecutive numbers. It is the last step of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (o *order) total() (quarters uint64) {
	for _, l := range o.lines {
		quarters += l.amount * l.quarters
	}
	return quarters
}

// A ranking says which of two orders must leave a backlog first.
type ranking func(a, b order) int

func byArrival(a, b order) int  { return cmp.Compare(a.id, b.id) }
func byPriority(a, b order) int { return cmp.Or(cmp.Compare(b.total(), a.total()), byArrival(a, b)) }
func byDate(a, b order) int     { return cmp.Or(cmp.Compare(a.date, b.date), byPriority(a, b)) }
