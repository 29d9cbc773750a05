package core_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// This file is the model's vocabulary: messages as Go values, and each expression
// as a Go function beside its text. Nothing here uses oql or typesys.

// modelTypes returns a version of the types. Each widens the one before.
func modelTypes(version int) string {
	fields := "id: INTEGER;"
	if version > 1 {
		fields = "id: OPTIONAL INTEGER;"
	}
	for i := range version {
		fields = fmt.Sprintf("extra%d: OPTIONAL STRING; %s", i, fields)
	}
	return `DEFINE MESSAGETYPE Order;
  NODE order; ` + fields + ` customer: OPTIONAL STRING; weight: OPTIONAL INTEGER; tags: LIST OF STRING; lines: REFERENCE TO line; END;
  NODE line; amount: INTEGER; price: REAL; END;
  ROOT order;
END;
DEFINE MESSAGETYPE Refund;
  NODE refund; id: INTEGER; customer: OPTIONAL STRING; weight: OPTIONAL INTEGER; END;
  ROOT refund;
END;
`
}

// A letter is a message as its sender means it. Fields of type any are nil for NULL.
type letter struct {
	moved    bool
	id       int
	shape    string // the type that its body fits
	customer any
	weight   any
	tags     []string
	lines    []line
	broken   bool // fits no type

	naming        naming
	region, group any
	token         any
	explicit      any // jpmq_priority
	header        uint8
	durable       bool
	ttl, delay    int64 // milliseconds, or 0
	expiresAt     int64
	native        bool
	size          int
	bare          []byte
	afterLapse    *letter // the same without its absolute-expiry-time
	lapsed        int64   // the time that it had
}

type line struct{ amount, price float64 }

// naming is how a sender tells a message's type.
type naming int

const (
	byLink naming = iota
	byProperty
	bySubject
	unnamed
)

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// sometimes picks once in n times, and otherwise gives the zero value.
func sometimes[T any](rng *rand.Rand, n int, from ...T) (zero T) {
	if rng.IntN(n) > 0 {
		return zero
	}
	return pick(rng, from...)
}

var (
	// Some are prefixes of others, and some are longer than a rank.Item holds inline.
	customers = []any{nil, "", "al", "alfreds futterkiste", "alfreds futterkiste 2", "Åsa"}
	regions   = []any{nil, "eu", "us", "apac"}
	tags      = []string{"red", "reddish", "blue"}
)

func randomLetter(rng *rand.Rand, id int, now int64) *letter {
	l := &letter{
		id: id, shape: pick(rng, "Order", "Order", "Refund"), broken: rng.IntN(40) == 0, native: rng.IntN(2) == 0,
		customer: pick(rng, customers...), weight: pick[any](rng, nil, -1.0, 0.0, 1.0, 2.0, 7.0),
		naming: pick(rng, byLink, byProperty, bySubject), region: pick(rng, regions...),
		group: pick[any](rng, nil, "g1", "g2", "g3"), token: sometimes[any](rng, 2, "t1", "t2", "t3", "t4"),
		explicit: sometimes[any](rng, 6, -2.5, 0.0, 4.0, 1e9), header: pick[uint8](rng, 4, 4, 4, 0, 1, 9),
		durable: rng.IntN(8) == 0, ttl: sometimes[int64](rng, 8, 2000, 9000), delay: sometimes[int64](rng, 6, 1000, 3000, 12_000),
		expiresAt: sometimes(rng, 16, now-1000, now+4000, now+4000, -62135596800000),
	}
	if rng.IntN(60) == 0 {
		l.naming = unnamed
	}
	if l.shape == "Order" {
		for range rng.IntN(4) {
			l.tags = append(l.tags, pick(rng, tags...))
		}
		for range rng.IntN(4) {
			l.lines = append(l.lines, line{float64(rng.IntN(4)), pick(rng, 0.5, 2, 10.25)})
		}
	}
	return l
}

func (l *letter) body() map[string]any {
	body := map[string]any{"id": l.id, "customer": l.customer}
	if l.weight != nil {
		body["weight"] = l.weight
	}
	if l.broken {
		body["id"] = "none"
	}
	if l.shape == "Order" {
		lines := []any{}
		for _, ln := range l.lines {
			lines = append(lines, map[string]any{"amount": int(ln.amount), "price": ln.price})
		}
		body["tags"], body["lines"] = append([]string{}, l.tags...), lines
	}
	return body
}

func (l *letter) compose(r *rig) *draft {
	d := text(l.id, "").field(message.GroupID, l.group)
	if l.native {
		d.Data, d.Value = nil, l.body()
	} else {
		var err error
		d.Data, err = json.Marshal(l.body())
		r.must(err)
	}
	for _, p := range (codec.Map{{Key: "region", Value: l.region}, {Key: "token", Value: l.token}, {Key: "jpmq_priority", Value: l.explicit}}) {
		if p.Value != nil {
			d.AppProperties = append(d.AppProperties, p)
		}
	}
	switch l.naming {
	case byProperty:
		d.property("jpmq_type", l.shape)
	case bySubject:
		d.field(message.Subject, l.shape)
	}
	if l.expiresAt != 0 {
		d.field(message.AbsoluteExpiryTime, time.UnixMilli(l.expiresAt))
	}
	if l.expiresAt > 0 {
		after := *l
		after.expiresAt, after.lapsed = 0, l.expiresAt
		after.compose(r)
		l.afterLapse = &after
	}
	l.bare = r.encode(d)
	if l.lapsed != 0 {
		d.annotation("x-opt-jpmq-absolute-expiry-time", time.UnixMilli(l.lapsed))
	}

	d.header(message.Header{Durable: l.durable, Priority: l.header, TTL: uint32(l.ttl), HasTTL: l.ttl > 0})
	switch {
	case l.delay > 0 && l.native:
		d.annotation("x-opt-delivery-delay", l.delay)
	case l.delay > 0:
		d.annotation("x-opt-delivery-time", r.clock.Now().Add(time.Duration(l.delay)*time.Millisecond))
	}
	l.size = len(r.encode(d))
	return d
}

func (l *letter) total() (sum float64) {
	for _, ln := range l.lines {
		sum += ln.amount * ln.price
	}
	return sum
}

// A formula is an expression's text and its meaning. The zero value is none.
type formula[F any] struct {
	text string
	eval F
}

type (
	value     = formula[func(*item) any]
	predicate = formula[func(*item) bool]
	ordering  = formula[func(a, b *item) int]
)

func customerOf(m *item) any { return m.customer }
func weightOf(m *item) any   { return m.weight }
func regionOf(m *item) any   { return m.region }
func totalOf(m *item) any    { return m.total() }

func priorityOf(m *item) any {
	if math.IsNaN(m.priority) {
		return nil
	}
	return m.priority
}

func randomPCF(rng *rand.Rand, typ string) value {
	choices := []value{{}, {"weight", weightOf}, {"id % 3", func(m *item) any { return float64(m.id % 3) }}}
	if typ == "Order" {
		choices = append(choices, value{"SUM(lines.amount * lines.price)", totalOf})
	}
	return pick(rng, choices...)
}

func randomKey(rng *rand.Rand, typed bool) value {
	choices := []value{
		{"@group_id", func(m *item) any { return m.group }},
		{"@props.token", func(m *item) any { return m.token }},
	}
	if typed {
		choices = append(choices, value{"customer", customerOf}, value{"weight", weightOf})
	}
	return sometimes(rng, 3, choices...)
}

func above(v any, bound float64) bool { return v != nil && v.(float64) > bound }

// randomSP reads the body only if there is a type.
func randomSP(rng *rand.Rand, typ string) predicate {
	region, customer, tag := pick(rng, regions[1:]...), pick(rng, customers[1:]...), pick(rng, tags...)
	n := float64(rng.IntN(3))
	choices := []predicate{
		{}, {},
		{fmt.Sprintf("@props.region = '%s'", region), func(m *item) bool { return m.region == region }},
		{fmt.Sprintf("@priority > %v", n), func(m *item) bool { return m.priority > n }},
		{"@type = 'Refund'", func(m *item) bool { return m.typ == "Refund" }},
	}
	if typ != "" {
		choices = append(choices, []predicate{
			{fmt.Sprintf("customer = '%s'", customer), func(m *item) bool { return m.customer == customer }},
			{fmt.Sprintf("id %% 2 = 0 AND %v = weight", n), func(m *item) bool { return m.id%2 == 0 && m.weight == n }},
			{fmt.Sprintf("NOT weight > %v", n), func(m *item) bool { return m.weight != nil && !above(m.weight, n) }},
			{fmt.Sprintf("weight BETWEEN %v AND %v", n-1, 2*n), func(m *item) bool { return above(m.weight, n-1.5) && !above(m.weight, 2*n) }},
			{fmt.Sprintf("customer IN ('%s', 'al') AND id > %v", customer, n), func(m *item) bool {
				return (m.customer == customer || m.customer == "al") && m.id > int(n)
			}},
			{fmt.Sprintf("@props.region = '%s' AND weight <> %v", region, n), func(m *item) bool {
				return m.region == region && m.weight != nil && m.weight != n
			}},
			{"customer LIKE 'al%' OR weight IS NULL", func(m *item) bool {
				name, _ := m.customer.(string)
				return strings.HasPrefix(name, "al") || m.weight == nil
			}},
		}...)
	}
	if typ == "Order" {
		anyLine := func(test func(line) bool) func(*item) bool {
			return func(m *item) bool { return slices.ContainsFunc(m.lines, test) }
		}
		choices = append(choices, []predicate{
			{fmt.Sprintf("tags = '%s'", tag), func(m *item) bool { return slices.Contains(m.tags, tag) }},
			{fmt.Sprintf("lines.amount = %v", n), anyLine(func(l line) bool { return l.amount == n })},
			{"EXISTS l IN lines: l.amount > 1 AND l.price < 5", anyLine(func(l line) bool { return l.amount > 1 && l.price < 5 })},
			{fmt.Sprintf("COUNT(lines) > %v", n), func(m *item) bool { return len(m.lines) > int(n) }},
		}...)
	}
	return pick(rng, choices...)
}

func randomSelector(rng *rand.Rand) predicate {
	region := pick(rng, regions[1:]...)
	return sometimes(rng, 5, []predicate{
		{fmt.Sprintf("region = '%s'", region), func(m *item) bool { return m.region == region }},
		{fmt.Sprintf("region <> '%s' OR token IS NULL", region), func(m *item) bool {
			return m.region != nil && m.region != region || m.token == nil
		}},
	}...)
}

const ascending, descending = 1, -1

// byKey orders by one key, with NULL last.
func byKey(key func(*item) any, direction int) func(a, b *item) int {
	return func(a, b *item) int {
		x, y := key(a), key(b)
		switch {
		case x == y:
			return 0
		case x == nil:
			return 1
		case y == nil:
			return -1
		}
		if s, ok := x.(string); ok {
			return direction * strings.Compare(s, y.(string))
		}
		return direction * cmp.Compare(x.(float64), y.(float64))
	}
}

func randomOF(rng *rand.Rand, typ string) ordering {
	choices := []ordering{
		{}, {},
		{"@priority ASC", byKey(priorityOf, ascending)},
		{"@props.region", byKey(regionOf, descending)},
		{"EPOCH(@enqueued)", byKey(func(m *item) any { return float64(m.enqueued) }, descending)},
	}
	if typ != "" {
		near := float64(rng.IntN(5))
		distance := func(m *item) any {
			if m.weight == nil {
				return nil
			}
			return math.Abs(m.weight.(float64) - near)
		}
		choices = append(choices, []ordering{
			{fmt.Sprintf("ABS(weight - %v) ASC", near), byKey(distance, ascending)},
			{fmt.Sprintf("POWER(weight - %v, 2), customer", near), func(a, b *item) int {
				return cmp.Or(byKey(distance, descending)(a, b), byKey(customerOf, descending)(a, b))
			}},
			{"customer", byKey(customerOf, descending)},
			{"id ASC", byKey(func(m *item) any { return float64(m.id) }, ascending)},
			{"customer ASC, weight DESC", func(a, b *item) int {
				return cmp.Or(byKey(customerOf, ascending)(a, b), byKey(weightOf, descending)(a, b))
			}},
		}...)
	}
	if typ == "Order" {
		choices = append(choices, ordering{"SUM(lines.amount * lines.price) ASC", byKey(totalOf, ascending)})
	}
	return pick(rng, choices...)
}

// timedSP selects messages by how long ago they were enqueued.
func timedSP(rng *rand.Rand, now *int64) predicate {
	age := pick[int64](rng, 1000, 2500)
	return pick(rng, []predicate{
		{fmt.Sprintf("@enqueued <= NOW() - INTERVAL '%dms'", age), func(m *item) bool { return *now-m.enqueued >= age }},
		{fmt.Sprintf("NOW() BETWEEN @enqueued + INTERVAL '%dms' AND @enqueued + INTERVAL '5s'", age), func(m *item) bool {
			return age <= *now-m.enqueued && *now-m.enqueued <= 5000
		}},
	}...)
}

// timedOF puts first the messages whose age is nearest to two seconds.
func timedOF(now *int64) ordering {
	offBy := func(m *item) any { return math.Abs(float64(*now-m.enqueued) - 2000) }
	return ordering{"ABS(ROUND(1000 * (EPOCH(NOW()) - EPOCH(@enqueued))) - 2000) ASC", byKey(offBy, ascending)}
}

// constant matches a number, a text or a duration.
var constant = regexp.MustCompile(`(INTERVAL )?'[^']*'|\b\d+(\.\d+)?\b`)

// parameterize puts parameters in place of the constants of some texts, and returns their values.
func parameterize(texts ...*string) (literals map[string]string) {
	literals = map[string]string{}
	for _, text := range texts {
		*text = constant.ReplaceAllStringFunc(*text, func(literal string) string {
			if strings.HasPrefix(literal, "INTERVAL") {
				return literal
			}
			name := fmt.Sprint("$p", len(literals))
			literals[name] = literal
			return name
		})
	}
	return literals
}

// A selection is which messages someone wants, and in what order.
type selection struct {
	typ   string
	preds []predicate
	order ordering
}

func (s selection) matches(m *item) bool {
	fails := func(p predicate) bool { return p.eval != nil && !p.eval(m) }
	return (s.typ == "" || s.typ == m.typ) && !slices.ContainsFunc(s.preds, fails)
}

func (s selection) compare(a, b *item) (c int) {
	if s.order.eval != nil {
		c = s.order.eval(a, b)
	}
	return cmp.Or(c, byKey(priorityOf, descending)(a, b), cmp.Compare(a.arrival, b.arrival))
}

// rules are the definition of a queue or topic. Times are in milliseconds, and 0 is none.
type rules struct {
	typed                          bool // accepts both types
	pcf                            map[string]value
	inMemory, ignoreHeader         bool
	maxUnsettled, maxDeliveries    int
	maxMessages, maxBytes          int
	ttl, retryDelay, retryDelayMax int64
	groupBy, dedupBy, lastValueBy  value
	fairBy                         value
	deadLetter                     string // "" for the default
	topologyRules
}

const (
	discard     = "(discard)"
	modelWindow = 8000
)

func randomRules(rng *rand.Rand, typed bool, deadLetters ...string) rules {
	r := rules{
		typed: typed, inMemory: rng.IntN(6) == 0, ignoreHeader: rng.IntN(3) == 0,
		maxUnsettled: sometimes(rng, 3, 1, 3), maxDeliveries: sometimes(rng, 2, 1, 2, 4),
		maxMessages: sometimes(rng, 4, 3, 12), maxBytes: sometimes(rng, 5, 700, 3000),
		ttl: sometimes[int64](rng, 3, 3000, 20_000), retryDelay: sometimes[int64](rng, 2, 1000, 2000),
		groupBy: randomKey(rng, typed), dedupBy: randomKey(rng, typed), lastValueBy: randomKey(rng, typed),
		deadLetter: pick(rng, deadLetters...), fairBy: randomKey(rng, typed),
	}
	if r.retryDelay > 0 {
		r.retryDelayMax = sometimes[int64](rng, 2, 3000, 7000)
	}
	if typed {
		r.pcf = map[string]value{"Order": randomPCF(rng, "Order"), "Refund": randomPCF(rng, "Refund")}
	}
	return r
}

// fixedWhileFull is the part of the rules that changes only while a queue is empty.
func (r rules) fixedWhileFull() [4]any {
	return [4]any{r.groupBy.text, r.dedupBy.text, r.lastValueBy.text, r.inMemory}
}

func (r rules) String() string {
	var b strings.Builder
	clause := func(given bool, format string, args ...any) {
		if given {
			fmt.Fprintf(&b, format+"; ", args...)
		}
	}
	for _, typ := range []string{"Order", "Refund"} {
		clause(r.typed && r.pcf[typ].text == "", "ACCEPT %s", typ)
		clause(r.pcf[typ].text != "", "ACCEPT %s PRIORITY %s", typ, r.pcf[typ].text)
	}
	clause(r.inMemory, "SET durable = FALSE")
	clause(r.ignoreHeader, "SET header_priority = FALSE")
	clause(r.maxUnsettled > 0, "SET max_unsettled = %d", r.maxUnsettled)
	clause(r.maxDeliveries > 0, "SET max_deliveries = %d", r.maxDeliveries)
	clause(r.maxMessages > 0, "SET max_messages = %d", r.maxMessages)
	clause(r.maxBytes > 0, "SET max_bytes = %d", r.maxBytes)
	clause(r.ttl > 0, "SET ttl = '%dms'", r.ttl)
	clause(r.retryDelay > 0, "SET retry_delay = '%dms'", r.retryDelay)
	clause(r.retryDelayMax > 0, "SET retry_delay_max = '%dms'", r.retryDelayMax)
	clause(r.groupBy.text != "", "SET group_by = %s", r.groupBy.text)
	clause(r.dedupBy.text != "", "SET dedup_by = %s; SET dedup_window = '%dms'", r.dedupBy.text, modelWindow)
	clause(r.lastValueBy.text != "", "SET last_value_by = %s", r.lastValueBy.text)
	clause(r.fairBy.text != "", "SET fair_by = %s", r.fairBy.text)
	clause(r.deadLetter != "", "SET dead_letter = '%s'", strings.TrimPrefix(r.deadLetter, discard))
	return b.String() + r.clauses()
}
