package oql

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys/source"
)

func TestSubscripts(t *testing.T) {
	checkValues(t, expr, jsonEnv(sampleOrder), `
		labels['tier']                  => 'gold'
		labels.tier                     => 'gold'
		labels['Tier']                  => NULL
		labels[type]                    => 'shop'
		labels[id]                      => 'id'
		labels[NULL]                    => NULL
		rates['Book'] IS NULL           => TRUE
		route[0][1]                     => 2
		route[1][0]                     => NULL
		route[2][1]                     => NULL
		route[3][0]                     => NULL
		route[n - 8][0]                 => NULL
		route[9223372036854775807][0]   => NULL
		route[COUNT(route) - 1][2]      => 5
		route[1] IS NULL                => FALSE
		route[3] IS NULL                => TRUE
		lines[0].price                  => 10.5
		order.lines[1].item.name        => 'Tea'
		lines[2].item.name              => NULL
		lines[3].price                  => NULL
		lines[3] IS NULL                => TRUE
		returns[0].price                => NULL
		lines[0].item[0].id             => 4711
		lines.notes[0] = 'c'            => TRUE
		lines.notes[0] = 'b'            => FALSE
		stock['pot'].price              => 30.0
		stock['cup'].price              => NULL
		batches[0].name                 => 'a'
		batches[1].name                 => NULL
		state                           => 'paid'
		state || '!'                    => 'paid!'
		history[0] IN ('new')           => TRUE
		COALESCE(state, 'none') = 'none' => FALSE`)
	checkValues(t, expr, propertyEnv(1, 2), "@props['b'] => 2")
}

func TestManyValuesOfMapsAndNestedLists(t *testing.T) {
	checkValues(t, expr, jsonEnv(sampleOrder), `
		labels = 'gold'                                   => TRUE
		labels = 'tier'                                   => FALSE
		COUNT(labels)                                     => 3
		COUNT(rates)                                      => 2
		SUM(rates)                                        => 0.26d
		FOR ALL x IN rates: x > 0                         => FALSE
		SUM(stock.amount * stock.price)                   => 126.0
		EXISTS l IN stock: l.amount = 4 AND l.price = 30  => TRUE
		COUNT(batches)                                    => 1
		MAX(batches.name)                                 => 'a'
		SUM(route)                                        => 11
		SUM(route[2])                                     => 8
		route = 5                                         => TRUE
		COUNT(route)                                      => 3
		COUNT(route[2])                                   => 2
		COUNT(SELECT p FROM p IN route WHERE SUM(p) > 0)  => 2
		COUNT(SELECT c FROM p IN route, c IN p)           => 4
		SUM(SELECT p[0] FROM p IN route)                  => 4
		EXISTS p IN route: COUNT(p) = 0                   => TRUE
		EXISTS p IN route: p[0] = 1 AND p[1] = 2          => TRUE
		FOR ALL p IN route: FOR ALL c IN p: c IS NULL OR c > 0 => TRUE
		SUM(lines.amount * rates[lines.item.name])        => 1.08d
		EXISTS x IN rates[lines.item.name]: x IS NULL     => TRUE
		COUNT(SELECT x FROM x IN rates[lines.item.name])  => 2`)
}

func TestPathsIntoAnyAreTypedByUse(t *testing.T) {
	checkValues(t, expr, jsonEnv(sampleOrder), `
		extra.customer.tier = 'gold'          => TRUE
		extra['customer']['tier'] LIKE 'g%'   => TRUE
		extra.customer.vip AND TRUE           => TRUE
		extra.customer.tier = 1               => NULL
		extra.customer.tier.x                 => NULL
		extra.customer[0]                     => NULL
		extra.customer                        => NULL
		extra.customer IS NULL                => FALSE
		extra.nothing IS NULL                 => TRUE
		extra.absent.too IS NULL              => TRUE
		extra.rate * 2                        => 0.2
		extra.price + 1                       => NULL
		extra.tags[2] + 1                     => 4
		extra.tags[3]                         => NULL
		extra.rate[0]                         => NULL
		extra.tags[meta.tier]                 => 3
		extra.lines[1].sku                    => 'B'
		extra.lines.sku                       => NULL
		extra.when > DATE '2026-03-01'        => TRUE
		extra.when BETWEEN date AND date      => FALSE
		MONTH(COALESCE(extra.no, extra.when)) => 3
		extra.serial = 18446744073709551615   => TRUE
		extra.serial = 18446744073709551614   => FALSE
		extra.long = 0.12345678901234567890123 => TRUE
		extra.long > 0.12345678901234567890122 => TRUE
		extra.long + 0                        => 0.12345678901234568
		meta.tier                             => 2
		meta['path'][0].x                     => 1
		meta = 2                              => TRUE
		COUNT(meta)                           => 2
		EXISTS t IN extra.tags: t = 'b'       => TRUE
		EXISTS t IN extra.price: t = '1200.00' => TRUE
		EXISTS t IN extra.absent: TRUE        => FALSE
		COUNT(extra.lines)                    => 3
		COUNT(extra.lines.sku)                => 1
		COUNT(extra.nothing)                  => 0
		SUM(extra.scores)                     => 3.5
		SUM(extra.lines.price)                => 0.30000000000000004
		CAST(SUM(extra.lines.price) AS DECIMAL) => 0.3d
		COUNT(SELECT l FROM l IN extra.lines WHERE l.price > 0.1) => 1`)
	native := object{"at": time.UnixMilli(1000), "key": codec.UUID{15: 1}, "raw": []byte("ab")}
	checkValues(t, expr, envOf(message.Builder{Value: object{"id": 1, "extra": native}}), `
		EPOCH(extra.at) => 1.0
		extra.key       => '00000000-0000-0000-0000-000000000001'
		extra.raw       => 6162`)
}

func TestAnAnyIsPartitionedAsItIsUsed(t *testing.T) {
	envs := newGenerator(14).messages(400)
	indexes := map[string]*Index{}
	for _, constant := range []string{"DATE '2026-01-01'", "'2026-01-01'", "17", "17.0", "'17'", "0.1", "TRUE"} {
		sp := expr("extra = " + constant)
		ix, partition := indexOf(t, nil, sp)
		if indexes[ix.ID()] == nil {
			indexes[ix.ID()] = ix
		}
		if checkAgreement(t, indexes[ix.ID()], partition, must(CompileFilter([]*Expr{sp}, orderType)), envs) == 0 {
			t.Errorf("%s selects nothing", sp)
		}
	}
	if len(indexes) != 2 {
		t.Errorf("got %d indexes, want one for dates and one for the rest", len(indexes))
	}
}

// The manual's other examples are tested with its definitions. These need fields that those lack.
func TestManualOnDecimalsAnyAndCasts(t *testing.T) {
	_, sections, _ := strings.Cut(string(must(os.ReadFile("../docs/language.md"))), "### Decimals")
	sections, _, _ = strings.Cut(sections, "### Many values")
	blocks := regexp.MustCompile("(?s)```text\r?\n(.*?)```").FindAllStringSubmatch(sections, -1)
	if len(blocks) == 0 {
		t.Fatal("the examples are missing")
	}
	for _, block := range blocks {
		for line := range strings.Lines(block[1]) {
			if err := compileSP(source.New("", line)); err != nil {
				t.Error(err)
			}
		}
	}
}
