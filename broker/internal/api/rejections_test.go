package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

func TestEveryKindOfRefusalIsRecorded(t *testing.T) {
	admin, ann, reader := startGuarded(t)
	session := ann.session()
	sender := func(address string) *amqp.Sender {
		s, err := session.NewSender(t.Context(), address, nil)
		ok(t, err)
		return s
	}
	relay := func(to string) func() error {
		return func() error {
			return sender("").Send(t.Context(), &amqp.Message{Properties: &amqp.MessageProperties{To: &to}, Value: "m"}, nil)
		}
	}
	inTxn := func(name string) error {
		return sender("ann.inbox").Send(t.Context(), &amqp.Message{DeliveryAnnotations: amqp.Annotations{"x-opt-jpmq-txn": name}, Value: "m"}, nil)
	}
	control := func(verb string) *amqp.Message {
		return &amqp.Message{Properties: &amqp.MessageProperties{Subject: &verb}, ApplicationProperties: map[string]any{"jpmq_txn": "t"}}
	}
	for _, c := range []struct {
		queue, reason string
		send          func() error
	}{
		{"secret1", "lacks the send right", func() error { _, err := session.NewSender(t.Context(), "secret1", nil); return err }},
		{"secret2", "lacks the send right", relay("secret2")},
		{"ann.typo", "asks not to create it", relay("ann.typo?create=false")},
		{"", "must name a queue", relay("")},
		{"ann.inbox", `no transaction named "none"`, func() error { return inTxn("none") }},
		{"ann.inbox", "jpmq_sends says 0", func() error {
			txn := sender("$txn")
			ok(t, txn.Send(t.Context(), control("begin"), nil))
			ok(t, inTxn("t"))
			return txn.Send(t.Context(), control("commit"), nil)
		}},
	} {
		if c.send() == nil {
			t.Fatalf("%q took the message", c.queue)
		}
		latest := admin.call("GET /rejections").has("0.queue", c.queue, "0.user", "ann")
		if reason := latest.get("0.reason"); !strings.Contains(reason, c.reason) {
			t.Errorf("the reason for %q is %q, want %q", c.queue, reason, c.reason)
		}
	}
	reader.call("POST /queues/orders/messages", `{"body": 1}`).fails(http.StatusForbidden, "send right")
	admin.call("GET /rejections").has("*.queue", "[orders ann.inbox ann.inbox  ann.typo secret2 secret1]", "5.body", "m")
	admin.call("GET /queues/secret2").has("totals.rejected", "1")
	reader.call("GET /rejections").has("*.queue", "[orders]")
}

func TestAnOversizedRequestIsRecorded(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{Limits: broker.Limits{MessageSize: 100}})
	r.call("POST /queues/plain/messages", `{"body": "`, strings.Repeat("x", 100), `"}`).fails(http.StatusRequestEntityTooLarge, "--max-message-size")
	r.call("GET /rejections?queue=plain").has("*.reason", "[the request's body has more than 100 bytes (--max-message-size)]")
}

func TestASendSaysWhenItWasNotStored(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	ok(t, r.broker.Define("DEFINE QUEUE once; ACCEPT Job; SET dedup_by = n; END;"))
	for i, c := range [][2]string{{"once", ""}, {"once", "repeat"}, {"events", "no-subscriber"}} {
		a := r.call("POST /queues/"+c[0]+"/messages", `{"body": {"n": 1}}`).ok()
		if got := a.Header.Get("JPMQ-Unstored"); got != c[1] || a.StatusCode != http.StatusNoContent {
			t.Errorf("send %d: %s with %q, want %q", i, a.Status, got, c[1])
		}
	}
}
