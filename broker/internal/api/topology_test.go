package api_test

import (
	"testing"

	"github.com/jpmq/jpmq/broker"
)

func TestFeedsAndDefaults(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.call("POST /definitions", `DEFINE DEFAULTS 'eu.#'; SET ttl = '1h'; SET group_affinity = TRUE; END;
		DEFINE QUEUE eu.all; FROM eu.news WHERE @subject = 'a'; FROM '#'; SET max_messages = 5; END;`)
	r.call("GET /queues/eu.all").has("fed_by.*.topic", "[eu.news #]", "fed_by.0.where", "@subject = 'a'", "fed_by.1.pattern", "true",
		"options.*.name", "[ttl max_messages group_affinity]", "options.*.defaults", "[eu.# <nil> eu.#]")
	r.call("GET /queues/eu.news").has("feeds", "[eu.all]", "options.0.value", "'1h'")
	r.call("DELETE /defaults/eu.%23?dry_run=true").has("kind", "defaults")
	r.call("GET /definitions") // whose answer must fit the specification
	r.call("DELETE /defaults/eu.%23").has("name", "eu.#")
	r.call("GET /queues/eu.news").has("options", "<nil>")
	r.call("DELETE /defaults/eu.%23").has("error.code", "not_found")
}
