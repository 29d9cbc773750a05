package defs_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	orderType  = "DEFINE MESSAGETYPE Order; NODE o; id: IDENT; total: REAL; END; ROOT o; END;\n"
	refundType = "DEFINE MESSAGETYPE Refund; NODE r; id: IDENT; END; ROOT r; END;\n"

	// everything uses each clause and option, written as carelessly as is allowed.
	everything = "\uFEFF-- all of it\r\n" +
		"define view eu/big-orders; of total asc, id; type Order; sp total>10 and @subject <> ';--'; from orders; end;\r\n" +
		"Define Queue orders;--the queue\r\n" +
		"\taccept Order priority total -- a comment; in an expression\r\n * 2; accept Refund;\r\n" +
		"\tset LAST_VALUE_BY=id; set Group_By = @group_id; set dedup_by = id; set dedup_window='60m';\r\n" +
		"\tset durable=false; set header_priority = False; set max_unsettled=007; set ttl='1.5d'; set max_deliveries=5;\r\n" +
		"\tset retry_delay='250ms'; set retry_delay_max='1h 30m'; set dead_letter='it''s dead';\r\n" +
		"\tset max_messages=5000000000; set max_bytes='64 mib';\r\n" +
		"end;\r\n" +
		`DEFINE TOPIC "all ""events"""; SET dead_letter = ''; SET max_bytes = 1500; SET group_by = @subject; END;` +
		orderType + refundType
)

func apply(c *defs.Catalog, text string) (*defs.Catalog, error) {
	return c.Apply(source.New("", text), defs.Limits{})
}

func mustApply(t testing.TB, c *defs.Catalog, text string) *defs.Catalog {
	t.Helper()
	next, err := apply(c, text)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func wantError(t *testing.T, text string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.300s\n got: %v\nwant: %s", text, err, want)
	}
}

// stored returns what a broker would keep of c.
func stored(c *defs.Catalog) string {
	var texts []string
	for v := range maps.Values(c.Types) {
		texts = append(texts, v.Text)
	}
	for v := range maps.Values(c.Queues) {
		texts = append(texts, v.Text)
	}
	for v := range maps.Values(c.Views) {
		texts = append(texts, v.Text)
	}
	for v := range maps.Values(c.Defaults) {
		texts = append(texts, v.Text)
	}
	slices.Sort(texts)
	return strings.Join(texts, "")
}

func TestEveryOption(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, everything)
	q := c.Queues["orders"]
	want := &defs.Queue{
		Name: "orders", MaxUnsettled: 7, MaxDeliveries: 5, MaxMessages: 5e9, MaxBytes: 64 << 20,
		TTL: 36 * time.Hour, RetryDelay: 250 * time.Millisecond, RetryDelayMax: 90 * time.Minute, DedupWindow: time.Hour,
		DeadLetter: "it's dead", DeadLetterSet: true,
		DedupText: "  SET dedup_by = id;\n",
		KeyText:   "  SET group_by = @group_id;\n  SET dedup_by = id;\n  SET last_value_by = id;\n",
		Text:      "Define Queue orders;--the queue\n" + strings.ReplaceAll(everything[strings.Index(everything, "\taccept"):strings.Index(everything, "DEFINE TOPIC")], "\r", ""),
		Canonical: `DEFINE QUEUE orders;
  ACCEPT Order PRIORITY total * 2;
  ACCEPT Refund;
  SET durable = FALSE;
  SET header_priority = FALSE;
  SET max_unsettled = 7;
  SET ttl = '36h';
  SET max_deliveries = 5;
  SET retry_delay = '250ms';
  SET retry_delay_max = '90m';
  SET dead_letter = 'it''s dead';
  SET max_messages = 5000000000;
  SET max_bytes = '64MiB';
  SET group_by = @group_id;
  SET dedup_by = id;
  SET dedup_window = '1h';
  SET last_value_by = id;
END;
`,
	}
	if diff := cmp.Diff(want, q, cmpopts.IgnoreUnexported(defs.Queue{}), cmpopts.IgnoreFields(defs.Queue{}, "At", "Accepts")); diff != "" {
		t.Error(diff)
	}
	for i, name := range []string{"Order", "Refund"} {
		a := q.Accepts[i]
		if a.Type != c.Types[name].Type || (a.Priority != nil) != (name == "Order") || a.Keys.Group == nil || a.Keys.Dedup == nil || a.Keys.LastValue == nil {
			t.Errorf("ACCEPT %s: %+v", name, a)
		}
	}
	wantError(t, "At", q.At.Errorf("here"), "3:14: here")

	topic := c.Queues[`all "events"`]
	if !topic.Topic || !topic.Durable || topic.DeadLetter != "" || topic.MaxBytes != 1500 || topic.Untyped.Group == nil || topic.Untyped.Dedup != nil {
		t.Errorf("topic: %+v", topic)
	}
	v := c.Views["eu/big-orders"]
	if v.From != "orders" || v.Type != "Order" || v.SP.String() != "total > 10 AND @subject <> ';--'" || v.OF.String() != "total ASC, id" {
		t.Errorf("view: %+v", v)
	}
}

func TestPlainIsAnEmptyDefinition(t *testing.T) {
	q := mustApply(t, &defs.Catalog{}, "DEFINE QUEUE q; END;").Queues["q"]
	if diff := cmp.Diff(defs.Plain("q", false), q, cmpopts.IgnoreUnexported(defs.Queue{}), cmpopts.IgnoreFields(defs.Queue{}, "At")); diff != "" {
		t.Error(diff)
	}
	if !q.Durable || !q.HeaderPriority || q.DeadLetter != "q.dead" || q.DeadLetterSet || q.DedupWindow != 10*time.Minute {
		t.Errorf("defaults: %+v", q)
	}
}

func TestErrors(t *testing.T) {
	base := mustApply(t, &defs.Catalog{}, orderType+refundType+"DEFINE TOPIC t; END; DEFINE VIEW v; FROM old; END; DEFINE QUEUE old; SET dead_letter = 'bin'; END;")
	before := stored(base)
	queue := func(clauses string) string { return "DEFINE QUEUE q;\n" + clauses + "\nEND;" }
	for _, c := range [][2]string{
		{"", "1:1: the text holds no definitions"},
		{"\uFEFF -- nothing\n", "the text holds no definitions"},
		{`{"id":1}`, `1:1: expected DEFINE, got "{"`},
		{"D\x00E\x00", "UTF-16"},
		{"DEFINE QUEU q; END;", `1:8: expected MESSAGETYPE, QUEUE, TOPIC, VIEW or DEFAULTS after "DEFINE", got "QUEU"; did you mean QUEUE?`},
		{"DEFINE QUEUE q\nEND;", `1:15: expected ";" after "q", got "END"`},
		{"DEFINE QUEUE q;\nDEFINE QUEUE r; END;", "1:16: expected END, FROM, ACCEPT or SET, got the next definition"},
		{"DEFINE QUEUE 'q'; END;", "a name takes double quotes"},
		{queue("ACEPT Order;"), `2:1: expected END, FROM, ACCEPT or SET, got "ACEPT"; did you mean ACCEPT?`},
		{queue("ACCEPT Order PRIORTY total;"), "did you mean PRIORITY?"},
		{queue("ACCEPT Order PRIORITY;"), `2:22: expected a value after "PRIORITY", got ";"`},
		{queue("ACCEPT Order PRIORITY total"), `2:28: the definition has no END of its own; is a ";" missing after "total"?`},
		{queue("ACCEPT Order PRIORITY 1 + totl;"), "2:27: "},
		{queue("ACCEPT Order PRIORITY 1 + * 2;"), "2:27: "},
		{queue("ACCEPT Ordr;"), `2:8: unknown message type "Ordr"; did you mean "Order"?`},
		{queue("ACCEPT Order; ACCEPT Order;"), `2:22: queue "q" already accepts "Order"`},
		{queue("ACCEPT Order; ACCEPT Refund; SET group_by = total;"), `2:45: for type "Refund": `},
		{queue("SET group_by = total;"), "2:16: "},
		{queue("ACCEPT Order; SET group_by = 'id';"), "2:30: group_by takes an expression without quotes, as in SET group_by = customer;"},
		{queue("SET max_delivery = 1;"), `2:5: unknown option "max_delivery"; did you mean "max_deliveries"?`},
		{queue("SET colour = 1;"), "the options are durable, header_priority"},
		{queue("SET ttl = '1s'; SET TTL = '1s';"), "2:21: ttl is set twice"},
		{queue("SET ttl = '1s'\nSET durable = TRUE;"), `2:15: expected ";" after the value of ttl`},
		{queue("SET ttl = ‘1s’;"), "2:11: ‘ is a smart quote"},
		{queue("SET ttl\u00A0= '1s';"), "2:8: this is a non-breaking space"},
		{queue("SET ttl = 90s;"), "2:11: ttl: expected a duration in quotes"},
		{queue("SET ttl = '90';"), "expected a duration"},
		{queue("SET ttl = '1M';"), "expected a duration"},
		{queue("SET ttl = '0s';"), "must be above zero"},
		{queue("SET ttl = '-1s';"), "must be above zero"},
		{queue("SET ttl = '0.5ms';"), "a multiple of '1ms'"},
		{queue("SET ttl = '99999999999999999999d';"), "at most '36500d'"},
		{queue("SET durable = 1;"), "expected TRUE or FALSE"},
		{queue("SET max_messages = 0;"), "must be above zero"},
		{queue("SET max_unsettled = -1;"), "must be above zero"},
		{queue("SET max_deliveries = 1.5;"), "expected a whole number"},
		{queue("SET max_messages = 9223372036854775808;"), "too large"},
		{queue("SET max_bytes = -5;"), "must be above zero"},
		{queue("SET max_bytes = 64MiB;"), "a size in quotes"},
		{queue("SET retry_delay_max = '1s';"), "2:5: retry_delay_max needs retry_delay"},
		{queue("SET retry_delay_max = '1s'; SET retry_delay = '2s';"), "retry_delay_max is '1s', below retry_delay"},
		{queue("SET dedup_window = '1s';"), "dedup_window needs dedup_by"},
		{queue("SET dead_letter = bin;"), "a queue's name in single quotes"},
		{queue("SET dead_letter = 'a' 'b';"), "a queue's name in single quotes"},
		{queue("SET dead_letter = 'q';"), "cannot take its own dead letters"},
		{queue("SET dead_letter = '$define';"), "starts with $"},
		{queue("SET dead_letter = 't';"), `go to "t", which is a topic`},
		{queue("SET dead_letter = 'v';"), `go to "v", which is a view`},
		{queue("") + "DEFINE QUEUE q.dead; SET durable = FALSE; END;", `1:14: the dead letters of queue "q" go to "q.dead", which has durable = FALSE`},
		{"DEFINE TOPIC bin; END;", `1:14: the dead letters of queue "old" go to "bin", which is a topic`},
		{"DEFINE QUEUE bin; SET dead_letter = 'old'; END;", `1:14: dead_letter settings form a cycle: "bin" -> "old" -> "bin"`},
		{queue("") + "DEFINE VIEW q; FROM old; END;", `3:17: "q" is defined twice`},
		{orderType + orderType, `2:20: type "Order" is defined twice`},
		{`DEFINE QUEUE ""; END;`, "1:14: a name cannot be empty"},
		{"DEFINE QUEUE " + strings.Repeat("q", 256) + "; END;", "at most 255"},
		{"DEFINE QUEUE $q; END;", "starts with $"},
		{"DEFINE QUEUE \"a\tb\"; END;", "control character"},
		{`DEFINE QUEUE "a?b"; END;`, "holds a ?"},
		{`DEFINE QUEUE "/"; END;`, "just a slash"},
		{"DEFINE QUEUE /queues/a; END;", "starts with /queues/"},
		{`DEFINE TOPIC "topic://a"; END;`, "starts with topic://"},
		{"DEFINE VIEW w; END;", `1:13: view "w" has no FROM`},
		{"DEFINE VIEW w; FROM old; FROM old; END;", "1:26: the view already has its FROM"},
		{"DEFINE VIEW w; FROM v; END;", `FROM "v", which is a view`},
		{"DEFINE VIEW w; FROM old; TYPE refund; END;", `1:31: unknown message type "refund"; did you mean "Refund"?`},
		{"DEFINE VIEW w; FROM old; OF a,; END;", "1:31: "},
	} {
		next, err := apply(base, c[0])
		wantError(t, c[0], err, c[1])
		if next != nil || !errors.As(err, new(*source.Error)) {
			t.Errorf("%s: got catalog %v and error %#v", c[0], next, err)
		}
	}
	if stored(base) != before {
		t.Error("a failed Apply changed the catalog")
	}
}

func TestSoundDeadLetters(t *testing.T) {
	for _, text := range []string{
		"DEFINE QUEUE a; END; DEFINE QUEUE a.dead; SET dead_letter = 'a'; END;", // a dead letter stops at a
		"DEFINE QUEUE a; SET durable = FALSE; END; DEFINE QUEUE a.dead; SET durable = FALSE; END;",
		"DEFINE QUEUE a; SET dead_letter = 'c'; END; DEFINE QUEUE b; SET dead_letter = 'c'; END; DEFINE QUEUE c; SET dead_letter = ''; END;",
	} {
		mustApply(t, &defs.Catalog{}, text)
	}
}

func TestEveryErrorIsReportedOnce(t *testing.T) {
	_, err := apply(&defs.Catalog{}, `DEFINE MESSAGETYPE T; NODE n; x: INT; END; ROOT n; END;
		DEFINE QUEUE a; ACCEPT T PRIORITY x; END;
		DEFINE QUEUE b; SET ttl = 1;
		SET nope = 1; END;
		DEFINE VIEW c END;`)
	var lines []string
	for _, match := range regexp.MustCompile(`(?m)^(\d+):\d+: `).FindAllStringSubmatch(fmt.Sprint(err), -1) {
		lines = append(lines, match[1])
	}
	if !slices.Equal(lines, []string{"1", "3", "4", "5"}) {
		t.Errorf("errors on lines %v:\n%v", lines, err)
	}
}

func TestErrorsAreBounded(t *testing.T) {
	for _, text := range []string{strings.Repeat("DEFINE x;", 5000), "DEFINE QUEUE q;" + strings.Repeat("SET x = 1;", 5000) + "END;"} {
		_, err := apply(&defs.Catalog{}, text)
		if wantError(t, text, err, "only the first are shown"); len(fmt.Sprint(err)) > 20<<10 {
			t.Errorf("an error of %d bytes", len(err.Error()))
		}
	}
}

func TestLimits(t *testing.T) {
	const text = "DEFINE VIEW v; FROM q; SP ((((@subject = 'abc')))); END;"
	for flag, limits := range map[string]defs.Limits{
		"--max-definition-size": {Text: len(text) - 1},
		"--max-expression-size": {Text: len(text), Expr: oql.Limits{Size: 10}},
		"--max-depth":           {Expr: oql.Limits{Depth: 2}},
	} {
		_, err := new(defs.Catalog).Apply(source.New("", text), limits)
		wantError(t, text, err, flag)
	}
	_, err := new(defs.Catalog).Apply(source.New("", everything), defs.Limits{Text: len(everything)})
	wantError(t, everything, err, "once for each of its 2 types, which makes the text too large (--max-definition-size)")
}

func TestRedefinition(t *testing.T) {
	first := mustApply(t, &defs.Catalog{}, everything)
	for _, text := range []string{everything, stored(first)} {
		if c := mustApply(t, first, text); !maps.Equal(c.Types, first.Types) || !maps.Equal(c.Queues, first.Queues) || !maps.Equal(c.Views, first.Views) {
			t.Errorf("applying this again replaced an object:\n%s", text)
		}
	}

	wider := strings.Replace(orderType, "id:", "note: OPTIONAL STRING; id:", 1)
	for _, text := range []string{wider, wider + first.Queues["orders"].Text + first.Views["eu/big-orders"].Text} {
		c := mustApply(t, first, text)
		if c.Queues["orders"].Accepts[0].Type != c.Types["Order"].Type || c.Types["Order"] == first.Types["Order"] || c.Views["eu/big-orders"] == first.Views["eu/big-orders"] {
			t.Error("a changed type did not renew its dependents")
		}
		if c.Types["Refund"] != first.Types["Refund"] || c.Queues[`all "events"`] != first.Queues[`all "events"`] {
			t.Error("a changed type renewed an object that does not use it")
		}
		if first.Queues["orders"].Accepts[0].Type != first.Types["Order"].Type {
			t.Error("the old catalog changed")
		}
	}

	broken := strings.Replace(orderType, "total", "sum", 1)
	_, err := apply(first, broken)
	wantError(t, broken, err, `1:20: this change to type "Order" breaks queue "orders"`)
	wantError(t, broken, err, "total")
	mustApply(t, first, broken+"DEFINE QUEUE orders; ACCEPT Order PRIORITY sum; END;")

	c := mustApply(t, first, "DEFINE QUEUE eu/big-orders; END; DEFINE VIEW orders; FROM eu/big-orders; END;")
	if c.Queues["orders"] != nil || c.Views["eu/big-orders"] != nil || c.Views["orders"] == nil || c.Queues["eu/big-orders"] == nil {
		t.Errorf("a queue and a view did not swap names:\n%s", stored(c))
	}
}

// The manual's definitions build on each other, and its expressions are
// written for the type Order.
func TestManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/language.md")
	if err != nil {
		t.Fatal(err)
	}
	c := &defs.Catalog{}
	counts := map[string]int{}
	for _, block := range regexp.MustCompile("(?s)```sql\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.HasPrefix(block[1], "DEFINE") {
			c = mustApply(t, c, block[1])
			continue
		}
		heading, examples, _ := strings.Cut(block[1], "\n")
		kind := strings.TrimSpace(strings.TrimPrefix(heading, "--"))
		for line := range strings.Lines(examples) {
			counts[kind]++
			if err := compileExample(kind, source.New("", line), c); err != nil {
				t.Error(err)
			}
		}
	}
	if len(c.Types) == 0 || len(c.Queues) == 0 || len(c.Views) == 0 || len(counts) != 3 {
		t.Errorf("examples are missing: expressions %v, definitions\n%s", counts, stored(c))
	}
}

func compileExample(kind string, src source.Span, c *defs.Catalog) error {
	order := c.Types["Order"].Type
	parse := oql.Parse
	switch kind {
	case "OF":
		of, err := oql.ParseOrder(src, oql.Limits{})
		if err == nil {
			_, _, err = oql.CompileIndex(nil, of, order)
		}
		return err
	case "selector":
		parse = oql.ParseSelector
	}
	sp, err := parse(src, oql.Limits{})
	if err == nil {
		_, err = oql.CompileFilter([]*oql.Expr{sp}, order)
	}
	return err
}

// Whatever applies must load again from its stored text, as the same text.
func FuzzApply(f *testing.F) {
	f.Add(everything)
	f.Add(topology)
	f.Add(`DEFINE QUEUE "--a..b"; SET dedup_by = @props."a;b" || 'x'; END; DEFINE VIEW 7; FROM "//"; SP 1 - -1 = 2; END;`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := apply(&defs.Catalog{}, text)
		if err != nil {
			if !errors.As(err, new(*source.Error)) {
				t.Fatalf("an error with no position: %v", err)
			}
			return
		}
		if again := stored(mustApply(t, &defs.Catalog{}, stored(c))); again != stored(c) {
			t.Fatalf("%s\nloads as\n%s", stored(c), again)
		}
	})
}

func BenchmarkApply(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		mustApply(b, &defs.Catalog{}, everything)
	}
}
