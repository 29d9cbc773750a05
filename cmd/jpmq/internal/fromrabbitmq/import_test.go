package fromrabbitmq_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromrabbitmq"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology/topologytest"
	"github.com/jpmq/jpmq/typesys/source"
)

// bindings takes lines of a source, a destination, a key in quotes, and any arguments.
// An exchange's name starts with x or amq.
func bindings(lines string) string {
	var items []string
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		parts := append(strings.SplitN(strings.TrimSpace(line), " ", 4), "[]")
		kind := "queue"
		if parts[1][0] == 'x' {
			kind = "exchange"
		}
		items = append(items, fmt.Sprintf(`{"source": %q, "destination": %q, "destination_type": %q, "routing_key": %s, "arguments": %s}`,
			parts[0], parts[1], kind, parts[2], parts[3]))
	}
	return `"bindings": [` + strings.Join(items, ",") + "]"
}

var cases = []struct {
	name, file, want string
	notes            []string
}{
	{
		name: "the four kinds",
		file: `{"queues": [{"name": "a", "type": "quorum"}, {"name": "b", "type": "quorum"}],
			"exchanges": [{"name": "xd", "type": "direct"}, {"name": "xf", "type": "fanout"}, {"name": "xh", "type": "headers"}],` + bindings(`
			xd a "it's.*"
			xd a ""
			xf a "ignored"
			amq.topic a "eu.*.#"
			amq.topic b "#.#"
			xh b "" {"n": 9007199254740993, "a b": true, "x-skipped": 1}
			xh b "" {"x-match": "any-with-x", "x-a": "1", "there": null}
			xh b "" {"x-match": "any"}
			xh b "l" {"list": [1]}
			xd b "\n"
			xd gone "k"`) + `}`,
		want: `DEFINE TOPIC amq.topic; END;
			DEFINE QUEUE a; FROM amq.topic WHERE @routing_key MATCHES 'eu.*.#'; FROM xd WHERE @routing_key = 'it''s.*'; FROM xd WHERE @routing_key IS NULL; FROM xf; END;
			DEFINE QUEUE b; FROM amq.topic; FROM xh WHERE @props."a b" = TRUE AND @props.n = 9007199254740993; FROM xh WHERE @props.there IS NOT NULL OR @props."x-a" = '1'; END;`,
		notes: []string{"matches nothing", "with a list or a table", "control character", "its destination is not imported"},
	},
	{
		name: "chains, cycles and alternates",
		file: `{"queues": [{"name": "a", "type": "quorum"}, {"name": "rest", "type": "quorum"}],
			"exchanges": [{"name": "x1", "type": "topic"}, {"name": "x2", "type": "headers", "internal": true}, {"name": "xh", "type": "x-consistent-hash"}],
			"policies": [{"name": "ae", "pattern": "^x1$", "apply-to": "exchanges", "definition": {"alternate-exchange": "amq.fanout"}}],` + bindings(`
			x1 x2 "eu.#"
			x2 x1 ""
			x2 a "" {"k": "v"}
			amq.fanout rest ""
			xh a "1"`) + `}`,
		want: `DEFINE TOPIC x1; END; DEFINE QUEUE a; FROM x1 WHERE @routing_key MATCHES 'eu.#' AND @props.k = 'v'; END;
			DEFINE QUEUE rest; FROM amq.fanout; FROM x1 WHERE NOT COALESCE(@routing_key MATCHES 'eu.#', FALSE); END;`,
		notes: []string{`its type "x-consistent-hash" has no counterpart`, "its source is not imported"},
	},
	{
		name: "internal exchanges, which an export does not list",
		file: `{"queues": [{"name": "a", "type": "quorum"}], "exchanges": [{"name": "x", "type": "fanout"}],` + bindings(`
			x xh ""
			xh xt "" {"k": 1}
			xt xd "*.b"
			xd xf "a.b"
			xf a ""`) + `}`,
		want:  `DEFINE TOPIC x; END; DEFINE QUEUE a; FROM x WHERE @props.k = 1 AND @routing_key MATCHES '*.b' AND @routing_key = 'a.b'; END;`,
		notes: []string{"type headers", "type topic", "type direct", "type fanout"},
	},
	{
		name: "names that an exchange cannot have",
		file: `{"queues": [{"name": "celery"}, {"name": "a?b"}], "exchanges": [{"name": "celery", "type": "fanout"}, {"name": "x.dead", "type": "fanout"}],` +
			bindings(`celery celery ""`) + `}`,
		want: `DEFINE TOPIC "/exchanges/x%2Edead"; END;
			DEFINE QUEUE celery; FROM "/exchanges/celery"; SET header_priority = FALSE; END;`,
		notes: []string{"a queue has that name already", "are for queues", `the queue "a?b" is left out`},
	},
	{
		name: "arguments and policies",
		file: `{"rabbit_version": "4.1.0", "vhosts": [{"name": "/", "metadata": {"default_queue_type": "quorum"}}], "queues": [
				{"name": "t.a", "vhost": "/", "arguments": {"x-max-length": 5, "x-message-ttl": 90000, "x-single-active-consumer": true}},
				{"name": "t.eu.b", "auto_delete": true, "arguments": {"x-expires": 10}},
				{"name": "c", "arguments": {"x-queue-type": "classic", "x-max-priority": 5, "x-max-length-bytes": 99, "x-overflow": "reject-publish", "x-message-ttl": "5"}}],
			"policies": [
				{"name": "wide", "pattern": "^t\\.", "definition": {"message-ttl": 60000.0, "max-length": 10, "ha-mode": "all"}},
				{"name": "narrow", "pattern": "^t\\.eu\\..*", "priority": 1, "definition": {"delivery-limit": -1, "consumer-timeout": 1500}},
				{"name": "odd", "pattern": "c|d", "apply-to": "classic_queues", "definition": {"max-length": 7}},
				{"name": "pcre", "pattern": "^(?!amq)", "definition": {}}],
			"parameters": [{"component": "operator_policy", "name": "cap", "value": {"pattern": "^c$", "definition": {"max-length": 3}}}]}`,
		want: `DEFINE DEFAULTS 't.*.#'; SET ttl = '1m'; SET max_deliveries = 21; SET dead_letter = ''; SET max_messages = 10; SET when_full = 'drop_oldest'; END;
			DEFINE DEFAULTS 't.eu.*.#'; SET ack_timeout = '1500ms'; SET ttl = NULL; SET max_deliveries = NULL; SET max_messages = NULL; SET when_full = 'reject'; END;
			DEFINE QUEUE c; SET max_messages = 3; SET max_bytes = 99; END;
			DEFINE QUEUE t.a; SET single_consumer = TRUE; SET max_messages = 5; END;
			DEFINE QUEUE t.eu.b; SET dead_letter = 't.eu.b.dead'; END;`,
		notes: []string{"ha-mode", `"pcre" is left out`, `"odd" is written into`, "not a whole number", "x-expires = 10", "auto-deleted"},
	},
	{
		name: "dead letters",
		file: `{"exchanges": [{"name": "xin", "type": "direct"}, {"name": "xdead", "type": "direct"}], "queues": [
				{"name": "a", "type": "quorum", "arguments": {"x-dead-letter-exchange": "xdead"}},
				{"name": "b", "type": "quorum", "arguments": {"x-dead-letter-exchange": "xdead", "x-dead-letter-routing-key": "both"}},
				{"name": "bin", "type": "quorum"},
				{"name": "work", "type": "quorum", "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "wait"}},
				{"name": "wait", "type": "quorum", "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work", "x-message-ttl": 5000}}],` + bindings(`
			xin a "k"
			xdead bin "k"
			xdead bin "both"
			xdead work "both"`) + `}`,
		want: `DEFINE QUEUE a; FROM xin WHERE @routing_key = 'k'; SET dead_letter = 'bin'; END; DEFINE QUEUE b; END;
			DEFINE QUEUE wait; SET ttl = '5s'; END;
			SET dead_letter = 'wait';`,
		notes: []string{"it leads to 2 queues", "SET retry_delay", "they never expire"},
	},
	{
		name: "the rest",
		file: `{"users": [{"name": "u", "password": "secret"}], "global_parameters": [{"name": "n"}], "topic_permissions": [],
			"parameters": [{"component": "shovel", "name": "s\u001b[2J\nDEFINE", "value": {"src-uri": "amqp://u:secret@h"}}],
			"queues": [{"name": "log", "argument": {}, "arguments": {"x-queue-type": "stream", "x-max-length-bytes": 9}}]}`,
		want:  `DEFINE QUEUE log; END;`,
		notes: []string{"users are left out", `"global_parameters"`, "the shovel", `"argument"`, "it was a stream"},
	},
}

func TestImport(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r, err := fromrabbitmq.Import(source.New("", c.file), "")
			if err != nil {
				t.Fatal(err)
			}
			topologytest.Expect(t, r, c.want, c.notes...)
			if strings.Contains(r.Definitions, "secret") {
				t.Error("a password is shown")
			}
		})
	}
}

func TestVirtualHosts(t *testing.T) {
	const file = `{"queues": [{"name": "a", "vhost": "/", "type": "quorum"}, {"name": "b", "vhost": "shop", "type": "quorum"}]}`
	r, err := fromrabbitmq.Import(source.New("", file), "shop")
	if err != nil || r.Queues != 1 {
		t.Fatal(r, err)
	}
	topologytest.Expect(t, r, "DEFINE QUEUE b; END;", `other virtual hosts are left out: "/"`)
	for vhost, want := range map[string]string{"": `with --vhost: "/", "shop"`, "shp": `nothing in the virtual host "shp"`} {
		if _, err := fromrabbitmq.Import(source.New("", file), vhost); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for file, want := range map[string]string{
		"":                                     "expected a JSON object",
		"<broker/>":                            "expected a JSON object",
		`{"name": "x"}`:                        "there are no queues",
		"{\"queues\": [\n{\"name\": \"a\",}]}": "2:13: not valid JSON",
		`{"queues": []} {}`:                    "not valid JSON",
		`{"queues": [{"name": 7}]}`:            `1:22: "/queues/0/name" has the wrong kind of value`,
		`{"queues": [{"arguments": [1]}]}`:     `"/queues/0/arguments" has the wrong kind of value`,
	} {
		if _, err := fromrabbitmq.Import(source.New("", file), ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func TestPathsThatMultiplyAreRefused(t *testing.T) {
	var exchanges []string
	var lines strings.Builder
	for i := range 40 {
		exchanges = append(exchanges, fmt.Sprintf(`{"name": "x%d", "type": "fanout"}`, i))
		fmt.Fprintf(&lines, "x%d x%d \"a\"\nx%[1]d x%d \"b\"\n", i, i+1)
	}
	file := `{"exchanges": [` + strings.Join(exchanges, ",") + "]," + bindings(lines.String()) + "}"
	if _, err := fromrabbitmq.Import(source.New("", file), ""); !errors.Is(err, topology.ErrTooManyRoutes) {
		t.Error(err)
	}
}

func FuzzImport(f *testing.F) {
	for _, c := range cases {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if r, err := fromrabbitmq.Import(source.New("", file), ""); err == nil {
			topologytest.Sound(t, r)
		}
	})
}
