package oql

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// Keys are stored on disk: a change here breaks every existing store.
func TestKeyBytesNeverChange(t *testing.T) {
	env := jsonEnv(sampleOrder)
	for text, want := range rows(`
		FALSE                => 10
		TRUE                 => 11
		0                    => 8000
		-0.0                 => 8000
		-1                   => 7f00
		17                   => 811100
		17.0                 => 811100
		'17'                 => 811100
		id                   => 811100
		-257                 => 7dfeff00
		9223372036854775807  => 887fffffffffffffff00
		-9223372036854775808 => 77800000000000000000
		2.5                  => 810201c004000000000000
		-0.5                 => 7f01401fffffffffffff
		1e19                 => 90c3e158e460913d00
		-1e19                => 703c1ea71b9f6ec2ff
		DATE '1970-01-02'    => a08405265c00
		''                   => b00000
		'017'                => b03031370000
		'ALFKI'              => b0414c464b490000
		customer             => b0414c464b490000
		blob                 => c0000101020000
		'` + strings.Repeat("a", 129) + `' => b1c12cb024a2e5551cca0e08fce8f1c5e314555cc3fef6329ee994a3db752166ae`) {
		if got := hex.EncodeToString([]byte(keyOf(t, expr(text), env))); got != want {
			t.Errorf("the key of %s is %s, want %s", text, got, want)
		}
	}
	got, err := must(CompileKey(expr("shipped"), orderType)).Append([]byte("kept"), env)
	if string(got) != "kept" || err != nil {
		t.Errorf("a NULL key gives %q, %v", got, err)
	}
}

func TestKeysFromTheEnvelope(t *testing.T) {
	b := message.Builder{AppProperties: codec.Map{{Key: "x", Value: float32(4)}}}
	b.Properties[message.MessageID] = []byte{0xFF, 0}
	env := envOf(b)
	for _, text := range []string{"@props.x", "@priority", "@header_priority"} {
		if keyOf(t, expr(text), env) != keyOf(t, expr("4"), env) {
			t.Errorf("%s is not the key 4", text)
		}
	}
	if keyOf(t, expr("@message_id"), env) == "" {
		t.Error("a binary message id is no key")
	}
}

func TestIndexSharing(t *testing.T) {
	// Predicates on one line must share an index, and no others.
	groups := [][]*Expr{
		{expr("TRUE"), selector("")},
		{expr("customer = 'A'"), expr("17 = customer"), expr(`("customer" = 'B')`)},
		{expr("customer = NULL")},
		{expr("customer <> 'A'")},
		{expr("customer <> 'B'")},
		{expr("NOT customer = 'A'")},
		{expr("customer = 'A' OR rush")},
		{expr("customer = 'A' AND n > 1"), expr("n>1 and customer='B'")},
		{expr("customer = 'A' AND n > 2")},
		{expr("type = 'web' AND customer = 'A'"), expr("customer = 'B' AND type = 'shop'")},
		{expr("lines.item.id = 1"), expr("lines.item.id = 'x'")},
		{expr("date = '2026-01-01'"), expr("date = DATE '2026-01-02'")},
		{expr("n = -1"), expr("n = 2.5")},
		{selector("n = 1"), selector("'a' = n")},
		{expr("@props.n = 1"), expr("@props.n = 'a'")},
		{expr("n / 2 > 1")},
		{selector("n / 2 > 1")},
		{selector("JMSCorrelationID = 'a'"), selector("JMSCorrelationID = 'b'")},
	}
	owners := map[string]int{}
	for i, group := range groups {
		for j, e := range group {
			ix, _ := indexOf(t, nil, e)
			if owner, seen := owners[ix.ID()]; seen != (j > 0) || seen && owner != i {
				t.Errorf("%s has the ID %q, of group %d (%v)", e, ix.ID(), owner, seen)
			}
			owners[ix.ID()] = i
		}
	}
	ids := map[string]bool{}
	for _, of := range []*Order{nil, order("n"), order("n DESC"), order("n ASC")} {
		ix, _ := indexOf(t, of, expr("rush"))
		ids[ix.ID()] = true
	}
	if len(ids) != 3 {
		t.Errorf("three orders gave the IDs %v", ids)
	}
}

func TestIndexYieldsEachPartitionOnce(t *testing.T) {
	ix, isNew := indexOf(t, order("n"), expr("tags = 'new'"), expr("n = 7"))
	_, isBulk := indexOf(t, order("n"), expr("tags = 'bulk' AND n = 7"))
	keys := must(keysOf(ix, jsonEnv(sampleOrder)))
	if len(keys) != 2 || keys[0].partition != isBulk || keys[1].partition != isNew || keys[0].order != keys[1].order {
		t.Errorf("got %q", keys)
	}
	if keys := must(keysOf(ix, jsonEnv(`{"id": 1, "n": 7}`))); keys != nil {
		t.Errorf("a message with no tags is filed under %q", keys)
	}
}

func TestWhatIsRead(t *testing.T) {
	for _, c := range []struct {
		sp            *Expr
		of            string
		message, body bool
	}{
		{expr("@type = 'Order'"), "@priority - EPOCH(@enqueued)", false, false},
		{expr("@subject = 'a'"), "1", true, false},
		{selector("n > 1"), "1", true, false},
		{expr("TRUE"), "@props.x", true, false},
		{expr("n = 1"), "1", true, true},
		{expr("TRUE"), "COUNT(lines)", true, true},
	} {
		of := order(c.of)
		ix, _ := indexOf(t, of, c.sp)
		if ix.ReadsMessage() != c.message || ix.ReadsBody() != c.body || (c.sp.ReadsBody() || of.ReadsBody()) != c.body {
			t.Errorf("%s: ReadsMessage = %v, ReadsBody = %v", ix.ID(), ix.ReadsMessage(), ix.ReadsBody())
		}
		env := jsonEnv(sampleOrder)
		if !c.body {
			env.Doc = nil
		}
		if !c.message {
			env.Message = nil
		}
		if _, err := keysOf(ix, env); err != nil {
			t.Error(err)
		}
	}
}

func orderKey(t testing.TB, of string, env *Env) string {
	t.Helper()
	ix, _ := indexOf(t, order(of))
	return must(keysOf(ix, env))[0].order
}

func TestOrder(t *testing.T) {
	bodies := []string{
		`{"id": 10, "n": 1, "r": -0.5, "s": "b", "date": "1969-12-31", "rush": true}`,
		`{"id": "9x", "n": 1, "r": 2, "s": "ab", "date": "2026-01-01", "rush": false}`,
		`{"id": 9}`,
		`{"id": "10x", "n": -300, "r": 0, "s": "a", "date": "1970-01-01"}`,
	}
	for of, want := range map[string][]int{
		"r": {1, 3, 0, 2}, "r DESC": {1, 3, 0, 2}, "r ASC": {0, 3, 1, 2},
		"s": {0, 1, 3, 2}, "s asc": {3, 1, 0, 2},
		"date ASC": {0, 3, 1, 2}, "id ASC": {2, 0, 3, 1},
		"n, r": {1, 0, 3, 2}, "n, r ASC": {0, 1, 3, 2}, "n ASC, s ASC": {3, 1, 0, 2},
		"rush, id": {0, 1, 3, 2}, "NULL, r > 1, id": {1, 3, 0, 2},
	} {
		got := []int{0, 1, 2, 3}
		slices.SortFunc(got, func(a, b int) int {
			return strings.Compare(orderKey(t, of, jsonEnv(bodies[a])), orderKey(t, of, jsonEnv(bodies[b])))
		})
		if !slices.Equal(got, want) {
			t.Errorf("OF %s gives %v, want %v", of, got, want)
		}
	}
}

func TestEverydayOrderKeysFitEightBytes(t *testing.T) {
	for _, of := range []string{"r", "r / 0", "n ASC", "-72057594037927936", "date", "shipped", "@priority", "COUNT(lines)", "id"} {
		if key := orderKey(t, of, jsonEnv(sampleOrder)); len(key) > 8 {
			t.Errorf("OF %s takes %d bytes", of, len(key))
		}
	}
}

func TestDeadLettersAreSelectedWithoutTheirBytes(t *testing.T) {
	ix, partition := indexOf(t, nil, expr("@dead_from = 'orders' AND @dead_reason LIKE 'rejected%'"))
	if other, _ := indexOf(t, nil, expr("@type = 'Order'")); ix.ReadsMessage() || !ix.ReadsDeadLetter() || other.ReadsDeadLetter() {
		t.Error("an index is wrong about what it reads")
	}
	env := &Env{DeadReason: "rejected: no stock", DeadFrom: "orders"}
	if keys := must(keysOf(ix, env)); len(keys) != 1 || keys[0].partition != partition {
		t.Errorf("a dead letter has the keys %q, want the partition %q", keys, partition)
	}
	checkValues(t, expr, &Env{}, "COALESCE(@dead_reason, @dead_from) => NULL")
}
