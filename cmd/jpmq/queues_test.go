package main

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

// holdOrder attaches a consumer that takes one order and keeps it unsettled.
func (o operator) holdOrder(properties map[string]any) (*amqp.Receiver, *amqp.Message) {
	receiver := must(o.goAMQP().NewReceiver(o.Context(), "orders", &amqp.ReceiverOptions{Credit: -1, Properties: properties}))
	if err := receiver.IssueCredit(1); err != nil {
		o.Fatal(err)
	}
	return receiver, must(receiver.Receive(o.Context(), nil))
}

// subscribe attaches to a topic for good, and returns the subscription's id.
func (o operator) subscribe(topic, name string) string {
	must(o.goAMQP().NewReceiver(o.Context(), topic, &amqp.ReceiverOptions{
		Name: name, Credit: -1, SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
	}))
	return o.status(topic).Subscriptions[0].ID
}

func TestHiddenCountsDoNotShowAsZero(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	if err := broker.AddUser(data, "viewer", "secret", broker.Rights{Receive: []string{"late"}}); err != nil {
		t.Fatal(err)
	}
	o := startWithAPI(t, data, "--http", "127.0.0.1:0", "--allow-anonymous")
	o.post("$define", "DEFINE VIEW late; FROM orders; OF date; END;")
	o.http = "viewer:secret@" + o.http
	o.api("queues").shows("\nlate view - - - - 0 - -\n")
	o.api("queues", "late").shows("Messages: not shown", "DEFINE VIEW late;")
}

func TestQueuesAndConsumers(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE TOPIC news; END; DEFINE VIEW late; FROM orders; OF date; END;")
	o.api("consumers").exits(0, "no consumers").prints("")
	o.api("consumers", "--json").prints("[]\n")
	o.run("{}", "send", "orders").exits(1)
	o.holdOrder(map[string]any{"jpmq:sp": "id <> '\x1b[2J'", "jpmq:of": "date ASC"})
	id := o.subscribe("news", "mine\x1b[2J\nforged")

	o.api("queues").shows("NAME KIND WAITING UNSETTLED SIZE OLDEST CONSUMERS IN/S ACKED/S REJECTED\n", "\nlate view 5 1 ", "\nnews topic 0 0 0B - 1 0 0 -\n")
	o.api("queues", "orders").shows("Messages: 6 (5 waiting, 1 unsettled, 0 scheduled)", "Dead letters to: orders.dead", "\nenqueued 6 ", "\nrejected 1 ", "DEFINE QUEUE orders;")
	o.api("queues", "news").shows("\n" + id + ` mine\u001b[2J\nforged `)
	o.api("queues", "ordres").exits(1, `did you mean "orders"`)

	o.api("consumers").shows(" CREDIT UNSETTLED ", " take 0 1 ", "\nnews "+id+" ", ` OrderMessage id <> '\u001b[2J' date ASC`+"\n")
	if only := decoded[[]admin.Consumer](o.api("consumers", "orders", "--json")); len(only) != 1 || only[0].SP != "id <> '\x1b[2J'" {
		t.Errorf("the consumers of orders: %+v", only)
	}
	o.api("consumers", "ordres").exits(1, "ordres")
	o.api("consumers", "--connections").shows("CONSUMERS PRODUCERS CONTAINER\n", " 1 0 ")
	o.api("consumers", "orders", "--connections").exits(2, "takes no queue")
}

func TestDefinitionsApplyAgain(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE VIEW odd; FROM orders; SP id = '\u202e'; END;")
	o.post("jobs", "{}")
	text := o.api("definitions").exits(0).stdout
	if !strings.Contains(text, "'\u202e'") {
		t.Errorf("a file must get the text as it is:\n%s", text)
	}
	o.run(text, "validate", "-").exits(0)
	other := startWithAPI(t, t.TempDir(), "--http", "127.0.0.1:0")
	other.post("$define", text)
	other.api("definitions").prints(text)

	o.api("definitions", "jobs").prints("DEFINE QUEUE jobs;\nEND;\n")
	o.api("definitions", "job").exits(1, `did you mean "jobs"`)
	if all := decoded[[]admin.Definition](o.api("definitions", "--json")); len(all) != 4 || all[0].Kind != "type" {
		t.Errorf("as JSON: %+v", all)
	}
}

func TestRoughFigures(t *testing.T) {
	age := func(seconds float64) string { return oldestAge(admin.Counts{Messages: 1, OldestAgeSeconds: seconds}) }
	got := strings.Join([]string{
		age(0.2), age(61), age(3600*5 + 130), age(86400*40 + 3600),
		roughSize(1023), roughSize(1536), roughSize(3 << 30), roughRate(0.2), roughRate(9.96), roughRate(1234567.4),
	}, " ")
	if want := "0s 1m01s 5h02m 40d01h 1023B 1.5KiB 3.0GiB 0.2 10 1234567"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestQueuesShowsFeedsAndWhereOptionsComeFrom(t *testing.T) {
	t.Parallel()
	o := startOperated(t, `DEFINE DEFAULTS 'eu.#'; SET ttl = '1h'; SET dedup_window = '1m'; END;
		DEFINE QUEUE eu.all; FROM news WHERE @subject = 'a'; FROM 'news.*'; SET max_messages = 5; END;`)
	o.api("queues", "eu.all").shows("Fed by: news WHERE @subject = 'a'\nFed by: 'news.*'\n",
		"ttl '1h' DEFAULTS 'eu.#'", "max_messages 5 its own SET", "needs dedup_by")
	o.api("queues", "news").shows("Feeds: eu.all")
	o.api("drop", "--defaults", "eu.#", "--yes").shows(`dropped defaults "eu.#"`)
	o.api("drop", "--defaults", "eu.#", "--yes").exits(1, "no DEFAULTS")
}
