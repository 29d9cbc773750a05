package defs_test

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/typesys/source"
)

const topology = orderType + refundType + `
	define defaults '#'; set ttl = '1d'; set dead_letter = 'bin'; set when_full = 'DROP_OLDEST'; set dedup_window = '1h'; end;
	DEFINE DEFAULTS 'tenant.#'; SET ttl = '1h'; SET retry_delay = '5s'; SET retry_delay_max = '1m'; SET group_by = @group_id; END;
	DEFINE DEFAULTS 'tenant.*.eu'; SET ttl = null; SET max_messages = 9; SET group_affinity = TRUE; END;
	DEFINE TOPIC orders; ACCEPT Order; END;
	DEFINE QUEUE billing;
		SET fair_by = id; set single_consumer = true; set ack_timeout = '90s';
		ACCEPT Order; ACCEPT Refund;
		from 'orders' where total>100; FROM 'refunds.#'; FROM "a.#"; FROM '#.eu' WHERE @routing_key MATCHES 'x.*';
	END;
	DEFINE QUEUE audit; FROM '#'; FROM orders WHERE total < 0; END;
	DEFINE QUEUE tenant.a; ACCEPT Order; SET retry_delay = '2m'; SET group_affinity = TRUE; END;
	DEFINE QUEUE bin; END;`

func TestFeeds(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, topology)
	q := c.Queues["billing"]
	const canonical = `DEFINE QUEUE billing;
  FROM orders WHERE total > 100;
  FROM 'refunds.#';
  FROM "a.#";
  FROM '#.eu' WHERE @routing_key MATCHES 'x.*';
  ACCEPT Order;
  ACCEPT Refund;
  SET single_consumer = TRUE;
  SET ack_timeout = '90s';
  SET fair_by = id;
END;
`
	if q.Text != canonical || !q.SingleConsumer || q.AckTimeout != 90*time.Second || q.Accepts[1].Keys.Fair == nil || len(c.Warnings) > 0 {
		t.Errorf("got %+v, and the warnings %q", q, c.Warnings)
	}
	for topic, want := range map[string]string{
		"orders":     `audit: # orders; billing: orders`,
		"refunds":    `audit: #; billing: refunds.#`,
		"refunds.eu": `audit: #; billing: refunds.# #.eu`,
		"a.#":        `audit: #; billing: a.#`,
		"a.b":        `audit: #`,
	} {
		var got []string
		for _, fed := range c.FedBy(topic) {
			line := fed.Queue.Name + ":"
			for _, f := range fed.Feeds {
				line += " " + f.Topic
			}
			got = append(got, line)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s feeds %q, want %s", topic, got, want)
		}
	}
	if fed := c.Without("audit").FedBy("a.b"); len(fed) > 0 {
		t.Errorf("a dropped queue is fed: %v", fed)
	}
	wantError(t, "drop", c.CanDrop(user("*", "*"), "orders"), `topic "orders" feeds queue "audit"`)
}

func TestWhereIsCompiledForTheTypesThatItFits(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, topology+"DEFINE MESSAGETYPE Rush EXTENDS Order; END;")
	passes := func(queue string, feed int, typeName string) bool {
		typ := c.Types[typeName]
		if typ == nil {
			typ = &defs.Type{}
		}
		filter, ok := c.Queues[queue].Feeds[feed].FilterFor(typ.Type)
		return ok && filter != nil
	}
	got := []bool{
		passes("billing", 0, "Order"), passes("billing", 0, "Rush"), passes("billing", 0, "Refund"), passes("billing", 0, ""),
		passes("billing", 3, ""), passes("audit", 1, "Order"),
	}
	if want := []bool{true, true, false, false, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	next := mustApply(t, c, "DEFINE TOPIC orders; ACCEPT Order; ACCEPT Refund; SET default_type = Order; END;")
	if len(next.Warnings) != 1 || !strings.Contains(next.Warnings[0], `does not fit the type "Refund"`) {
		t.Errorf("warnings: %q", next.Warnings)
	}
}

func TestInheritance(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, topology)
	describe := func(q *defs.Queue) (lines []string) {
		for _, s := range q.Settings() {
			reason, _, _ := strings.Cut(s.Unused, ",")
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(s.Option, " ", s.Value, " ", s.Pattern, " ", reason)), " "))
		}
		return lines
	}
	q := c.Queues["tenant.a"]
	if diff := cmp.Diff([]string{
		"ttl '1h' tenant.#", "retry_delay '2m'", "retry_delay_max '1m' tenant.# is '1m'", "dead_letter 'bin' #",
		"when_full 'drop_oldest' # needs max_messages or max_bytes", "group_by @group_id tenant.#", "group_affinity TRUE",
		"dedup_window '1h' # needs dedup_by",
	}, describe(q)); diff != "" {
		t.Error(diff)
	}
	if q.TTL != time.Hour || q.RetryDelayMax != 0 || q.WhenFull != defs.Reject || q.DeadLetter != "bin" || q.DeadLetterSet || q.Accepts[0].Keys.Group == nil {
		t.Errorf("defined: %+v", q)
	}
	q = c.Undefined("tenant.b.eu", true)
	if q.TTL != 0 || q.RetryDelayMax != time.Minute || q.WhenFull != defs.DropOldest || !q.GroupAffinity || q.Untyped.Group == nil || q.KeyText == "" {
		t.Errorf("undefined: %+v", q)
	}
	if q := c.Queues["bin"]; q.DeadLetter != "bin.dead" || !c.DefaultsSendTo("bin") {
		t.Errorf("the dead letters of bin go to %s", q.DeadLetter)
	}
	for _, name := range []string{"bin", "tenant.a.dead"} {
		if got := describe(c.Without("bin").Undefined(name, false)); got != nil {
			t.Errorf("the dead-letter queue %s inherits %q", name, got)
		}
	}
}

func TestChangingDefaultsRenewsOnlyTheirHeirs(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, topology)
	if same := mustApply(t, c, topology); same.Queues["tenant.a"] != c.Queues["tenant.a"] || same.Defaults["#"] != c.Defaults["#"] {
		t.Error("applying the same text renewed something")
	}
	next := mustApply(t, c, "DEFINE DEFAULTS 'tenant.*'; SET max_bytes = 5; END;")
	if q := next.Queues["tenant.a"]; q.WhenFull != defs.DropOldest || next.Queues["billing"] != c.Queues["billing"] || c.Queues["tenant.a"].MaxBytes != 0 {
		t.Errorf("got %+v", q)
	}
	next, err := next.WithoutDefaults(user("*", "*"), "tenant.*")
	if err != nil || next.Queues["tenant.a"].MaxBytes != 0 || stored(next) != stored(c) {
		t.Errorf("after a drop: %v", err)
	}
	_, err = c.WithoutDefaults(user("*", "*"), "tenant.#")
	wantError(t, "drop", err, `this change breaks queue "tenant.a"`)
	wantError(t, "drop", err, "group_affinity needs group_by")
}

func TestTopologyErrors(t *testing.T) {
	base := mustApply(t, &defs.Catalog{}, topology+"DEFINE VIEW v; FROM bin; END;")
	queue := func(clauses string) string { return "DEFINE QUEUE q;\n" + clauses + "\nEND;" }
	defaults := func(clauses string) string { return "DEFINE DEFAULTS 'b.#';\n" + clauses + "\nEND;" }
	for _, c := range [][2]string{
		{queue("FROM refunds.#;"), "2:14: expected \";\" or WHERE after \"refunds.\", got \"#\"; a pattern takes single quotes"},
		{queue("FROM '';"), "2:6: a pattern cannot be empty"},
		{queue("FROM '$x.#';"), "this pattern can match nothing"},
		{queue("FROM a; FROM 'a';"), `2:14: queue "q" already has this FROM`},
		{queue("FROM bin;"), `2:6: queue "q" is FROM "bin", which must be a topic`},
		{queue("FROM v;"), "must be a topic"},
		{queue("FROM q;"), "must be a topic"},
		{queue("FROM 'orders.#' WHERE total > 1;"), "this WHERE reads the body, which takes a type"},
		{queue("FROM orders WHERE totl > 1;"), "2:19: "},
		{queue("FROM orders WHERE @subject;"), "2:19: "},
		{queue("SET ttl = '1s'\nFROM orders;"), `expected ";" after the value of ttl`},
		{"DEFINE TOPIC t; FROM orders; END;", "a topic cannot have FROM"},
		{"DEFINE TOPIC orders; END;", `1:14: this change breaks queue "audit"`},
		{`DEFINE QUEUE "a.#"; END;`, `1:14: queue "billing" is FROM "a.#", which must be a topic`},
		{queue("SET group_affinity = TRUE;"), "2:5: group_affinity needs group_by"},
		{queue("SET when_full = 'drop_lowest';"), "when_full needs max_messages or max_bytes"},
		{queue("SET when_full = 'drop';"), "expected 'reject', 'drop_oldest' or 'drop_lowest'"},
		{queue("SET ack_timeout = 30;"), "expected a duration"},
		{queue("SET durable = NULL;"), "expected TRUE or FALSE"},
		{queue("SET fair_by = 'tenant';"), "without quotes"},
		{"DEFINE QUEUE tenant.b; SET retry_delay_max = '1s'; END;", "retry_delay_max is '1s', below retry_delay, which is '5s'"},
		{"DEFINE DEFAULTS tenant; END;", "expected a text in single quotes"},
		{defaults("") + defaults(""), "DEFAULTS 'b.#' is defined twice"},
		{defaults("ACCEPT Order;"), "expected END or SET"},
		{defaults("SET default_type = Order;"), "only a queue or topic can set it"},
		{defaults("SET fair_by = tenant;"), "can read only the envelope"},
		{defaults("SET retry_delay = '2s'; SET retry_delay_max = '1s';"), "below retry_delay"},
		{defaults("SET dead_letter = 'orders';"), `1:17: the dead letters of DEFAULTS 'b.#' go to "orders", which is a topic`},
		{"DEFINE DEFAULTS 'bin'; SET durable = FALSE; END;", `1:17: the dead letters of DEFAULTS '#' go to "bin", which has durable = FALSE`},
		{"DEFINE DEFAULTS 'tenant.a'; SET group_by = NULL; END;", `1:17: this change breaks queue "tenant.a"`},
	} {
		_, err := apply(base, c[0])
		wantError(t, c[0], err, c[1])
		if !errors.As(err, new(*source.Error)) {
			t.Errorf("%s: the error has no place: %v", c[0], err)
		}
	}
	warnings := mustApply(t, base, queue("FROM 'orders*';")).Warnings
	if len(warnings) != 1 || !strings.Contains(warnings[0], "matches only itself") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestAWindowMayGoWithANullKey(t *testing.T) {
	mustApply(t, &defs.Catalog{}, "DEFINE QUEUE q; SET dedup_by = NULL; SET dedup_window = '1h'; END;")
}

// user may define the names of one glob, and receive from those of the others.
func user(define string, receive ...string) defs.Access {
	check := func(right auth.Right, name string) error {
		globs := map[auth.Right][]string{auth.Define: {define}, auth.Receive: receive}[right]
		if slices.ContainsFunc(globs, func(glob string) bool { matched, _ := path.Match(glob, name); return matched }) {
			return nil
		}
		return fmt.Errorf("no %s right on %q", right, name)
	}
	return defs.Access{Check: check, Sees: func(name string) bool { return check(auth.Define, name) == nil }}
}

func TestAPatternNeedsTheRightToAllThatItMatches(t *testing.T) {
	base := mustApply(t, &defs.Catalog{}, "DEFINE QUEUE my.old; FROM secret; END;")
	author := user("my.*", "a.*", "b", "b.*", "*.eu", "c.x")
	for text, want := range map[string]string{
		"QUEUE my.q; FROM a.x; FROM 'a.*.#'; FROM 'b.#'; FROM '*.#.eu';": "",
		"QUEUE my.old; FROM secret; SET ttl = '1s';":                     "",
		"QUEUE my.old; FROM secret WHERE TRUE;":                          `no receive right on "secret"`,
		"QUEUE my.q; FROM 'a.#';":                                        `no receive right on "a", which the pattern "a.#" matches`,
		"QUEUE my.q; FROM 'c.*';":                                        `no receive right on "c.*"`,
		"QUEUE my.q; FROM '#';":                                          `no receive right on "*"`,
		"QUEUE my.q; FROM 'b.#.#.#.#.#';":                                `no receive right on "*"`,
		"DEFAULTS 'my.*.#'; SET ttl = '1s';":                             "",
		"DEFAULTS '*.q'; SET ttl = '1s';":                                `no define right on "*.q"`,
		"DEFAULTS 'my.*'; SET dead_letter = 'b';":                        `no receive right on "my.*"`,
	} {
		_, err := base.ApplyAs(author, source.New("", "DEFINE "+text+" END;"), defs.Limits{})
		if want != "" {
			wantError(t, text, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTopologiesPage(t *testing.T) {
	page, err := os.ReadFile("../../../docs/topologies.md")
	if err != nil {
		t.Fatal(err)
	}
	c := &defs.Catalog{}
	for _, block := range regexp.MustCompile("(?s)```sql\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		c = mustApply(t, c, block[1])
	}
	settings := c.Undefined("tenant.a.audit", false).Settings()
	for _, s := range settings {
		if row := fmt.Sprintf("%-16s%-7sDEFAULTS '%s'", s.Option, s.Value, s.Pattern); !strings.Contains(string(page), row) {
			t.Errorf("the page has no row %s", row)
		}
	}
	if len(settings) != 3 {
		t.Errorf("got %v", settings)
	}
}

func BenchmarkFedBy(b *testing.B) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "DEFINE QUEUE q%d; FROM 'tenant.%[1]d.#'; FROM '#.%[1]d'; END;", i)
	}
	c := mustApply(b, &defs.Catalog{}, text.String())
	for b.Loop() {
		c.FedBy("tenant.17.orders.18")
	}
}
