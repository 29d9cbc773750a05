package interop

import (
	"slices"
	"testing"
)

// A scope says which brokers can run a case.
type scope int

const (
	standard      scope = iota // any AMQP 1.0 broker, if it has a like of the queue options in options_test.go
	extension                  // only JPMQ
	transactional              // standard for a client with a coordinator, an extension for one that uses $txn
)

type testCase struct {
	name  string // its row in the feature table
	scope scope
	run   func(trial)
}

// cases are what every client does.
var cases = []testCase{
	{"Typed send", extension, typedSend},
	{"Rejection text", extension, rejectionText},
	{"Refused link's text", extension, refusedLink},
	{"PCF", extension, computedPriority},
	{"Explicit priority", extension, explicitPriority},
	{"Header priority", standard, headerPriority},
	{"Priority and type annotations", extension, annotations},
	{"OF", extension, orderingFunction},
	{"SP", extension, selectionPredicate},
	{"Link properties", extension, linkPropertiesApply},
	{"View", extension, view},
	{"Selector", standard, selector},
	{"Browse", standard, browse},
	{"Browse with SP and OF", extension, selectiveBrowse},
	{"Prefetch", standard, prefetch},
	{"Prefetch under `max_unsettled`", extension, maxUnsettled},
	{"Drain", standard, drain},
	{"Accepted", standard, outcomeAccepted},
	{"Released", standard, outcomeReleased},
	{"Modified: failed", standard, outcomeFailed},
	{"Modified: undeliverable here", standard, outcomeUndeliverable},
	{"Rejected", standard, outcomeRejected},
	{"No outcome", standard, outcomeNone},
	{"`max_deliveries`", standard, maxDeliveries},
	{"`retry_delay`", standard, delayedRetry},
	{"Close with prefetched messages", standard, closeWithPrefetch},
	{"`ttl`", standard, expiry},
	{"`last_value_by`", standard, lastValueBy},
	{"`dedup_by`", standard, dedupBy},
	{"`max_messages`", standard, maxMessages},
	{"Commit", transactional, commit},
	{"Rollback", transactional, rollback},
	{"Close in a transaction", transactional, closeInTransaction},
	{"Accept after a detach", extension, acceptAfterDetach},
	{"Rejected send fails the commit", extension, rejectedSendInTransaction},
	{"Large message", standard, largeMessage},
	{"Scheduled delivery", standard, scheduledDelivery},
	{"Topic", standard, topic},
	{"Request and reply", standard, requestAndReply},
	{"TLS", standard, transport("amqps")},
	{"WebSocket", standard, transport("ws")},
	{"WebSocket over TLS", standard, transport("wss")},
	{"SASL PLAIN", standard, passwordLogin("PLAIN")},
	{"SASL SCRAM-SHA-256", standard, passwordLogin("SCRAM-SHA-256")},
	{"SASL EXTERNAL", standard, certificateLogin},
}

func TestClients(t *testing.T) {
	passed := make([][]bool, len(clients))
	t.Cleanup(func() { checkFeatureTable(t, passed) })
	for i, c := range clients {
		passed[i] = make([]bool, len(cases))
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			c.need(t)
			for j, tc := range cases {
				if c.can(tc.name) {
					t.Run(tc.name, func(t *testing.T) {
						if tc.scope == extension || tc.scope == transactional && !c.hasCoordinator() {
							needJPMQ(t)
						}
						tc.run(trial{t, c, shared})
						passed[i][j] = !t.Failed()
					})
				}
			}
		})
	}
}

// checkFeatureTable holds the documentation to the results, if every case ran and passed.
func checkFeatureTable(t *testing.T, passed [][]bool) {
	rows := [][]string{{""}, {"---"}}
	for _, c := range clients {
		rows[0], rows[1] = append(rows[0], c.title), append(rows[1], "---")
	}
	for j, tc := range cases {
		row := []string{tc.name}
		for i, c := range clients {
			switch note := c.notes[tc.name]; {
			case !c.can(tc.name):
				row = append(row, "n/a")
			case !passed[i][j]:
				return
			case note != "":
				row = append(row, note)
			default:
				row = append(row, "yes")
			}
		}
		rows = append(rows, row)
	}
	checkPage(t, "../docs/clients.md", "features", table(rows))
}

// A misspelt name would leave a client's entry without effect.
func TestClientsNameKnownCases(t *testing.T) {
	for _, c := range clients {
		named := slices.Clone(c.lacks)
		for name := range c.notes {
			named = append(named, name)
		}
		for _, name := range named {
			if !slices.ContainsFunc(cases, func(tc testCase) bool { return tc.name == name }) {
				t.Errorf("%s names the unknown case %q", c.title, name)
			}
		}
	}
}
