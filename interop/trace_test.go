package interop

import (
	"context"
	"testing"

	"github.com/Azure/go-amqp"
)

// TestTraceContextPassesThrough follows one message through a topic, a retry, its death and its replay.
func TestTraceContextPassesThrough(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	term := newTerminal(t)
	term.expect("echo 'DEFINE QUEUE work; FROM events; SET max_deliveries = 2; END;' | jpmq define -", "applied stdin\n")
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	defer cancel()
	conn, err := amqp.Dial(ctx, term.url, nil)
	check(err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	check(err)

	trace := map[string]any{
		"traceparent": "00-5e1f0c9a7b3d4e2f8a6c1d0b9e7f3a24-1c7d9e0f2a4b6c8d-01", "tracestate": "shop=7", "baggage": "tier=gold",
	}
	sent := &amqp.Message{Value: "job", ApplicationProperties: trace, Annotations: amqp.Annotations{}}
	for key, value := range trace {
		sent.Annotations[key] = value
	}
	sender, err := session.NewSender(ctx, "events", nil)
	check(err)
	check(sender.Send(ctx, sent, nil))

	fail := func(stage, address string) {
		t.Helper()
		receiver, err := session.NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: -1})
		check(err)
		check(receiver.IssueCredit(1))
		got, err := receiver.Receive(ctx, nil)
		check(err)
		for key, want := range trace {
			if property, annotation := got.ApplicationProperties[key], got.Annotations[key]; property != want || annotation != want {
				t.Errorf("%s has the property %s = %v and the annotation %v, want %v", stage, key, property, annotation, want)
			}
		}
		check(receiver.ModifyMessage(ctx, got, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
		check(receiver.Close(ctx))
	}
	fail("the first delivery", "work")
	fail("the retry", "work")
	fail("the dead letter", "work.dead")
	term.expect("jpmq move work.dead --yes", "moved 1 message …\n")
	fail("the replay", "work")
}
