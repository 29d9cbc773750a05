package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

// Whatever is to stay hidden from ann and from reader has "secret" in it, and so has one line with a visible queue.
const guarded = `
DEFINE MESSAGETYPE Order; NODE o; id: INTEGER; cost: INTEGER; size: INTEGER; tag: STRING; END; ROOT o; END;
DEFINE MESSAGETYPE Ordersecret; NODE secretnode; secretfield: INTEGER; END; ROOT secretnode; END;
DEFINE MESSAGETYPE Pay; NODE secretnode; secretfield: INTEGER; END; ROOT secretnode; END;
DEFINE MESSAGETYPE Spare; NODE s; n: INTEGER; END; ROOT s; END;
DEFINE QUEUE orders; ACCEPT Order PRIORITY id; END; DEFINE QUEUE secret1; ACCEPT Order PRIORITY cost * 7777; END;
DEFINE QUEUE secret2; ACCEPT Order PRIORITY cost; ACCEPT Spare; ACCEPT Pay; SET dead_letter = 'ann.morgue'; END;
DEFINE QUEUE ann.inbox; END;
DEFINE QUEUE ann.morgue; END;
DEFINE QUEUE ann.source; END;
DEFINE QUEUE ann.out; SET dead_letter = 'secret3'; END;
DEFINE QUEUE secret3; SET dead_letter = 'ann.back'; END;
DEFINE QUEUE blind; END;
DEFINE VIEW secretview; FROM orders; SP size > 7777; END;
DEFINE VIEW secretview2; FROM ann.source; END;
DEFINE VIEW part; FROM secret1; SP id > 1; END;
DEFINE TOPIC secrettopic; END;`

func startGuarded(t *testing.T) (admin, ann, reader *rig) {
	t.Helper()
	t.Parallel()
	dir, all := t.TempDir(), []string{"*"}
	own := []string{"ann.*", "orders"}
	for name, rights := range map[string]broker.Rights{
		"admin":   {Send: all, Receive: all, Define: all},
		"ann":     {Send: own, Receive: own, Define: []string{"ann.*", "Order", "Spare", "blind"}},
		"reader":  {Receive: []string{"orders"}},
		"auditor": {Receive: all},
		"viewer":  {Receive: []string{"part"}},
	} {
		ok(t, broker.AddUser(dir, name, "secret", rights))
	}
	r := start(t, broker.Config{DataDir: dir})
	ok(t, r.broker.Define(guarded))
	return r.as("admin"), r.as("ann"), r.as("reader")
}

// tells checks that an answer or an error says want, and nothing that is hidden.
func tells(t *testing.T, got any, want string) {
	t.Helper()
	text := fmt.Sprint(got)
	if a, isAnswer := got.(answer); isAnswer {
		text = strings.NewReplacer(`\"`, `"`, `\u003e`, ">").Replace(string(a.body))
	}
	if !strings.Contains(text, want) || strings.Contains(text, "secret") || strings.Contains(text, "7777") {
		t.Errorf("got %s\nwant %q and no secret", text, want)
	}
}

func (r *rig) sendOverAMQP(address string, m *amqp.Message) error {
	sender, err := r.session().NewSender(r.t.Context(), address, nil)
	if err != nil {
		return err
	}
	return sender.Send(r.t.Context(), m, nil)
}

func orderWithout(field string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(guarded), "\n")
	return strings.NewReplacer(" "+field+": INTEGER;", "", " "+field+": STRING;", "").Replace(line)
}

func TestDefinitionErrorsKeepToTheAuthorsRights(t *testing.T) {
	admin, ann, reader := startGuarded(t)
	refused := func(author *rig, text, want string) {
		t.Helper()
		tells(t, author.call("POST /definitions", text), want)
		tells(t, author.sendOverAMQP("$define", amqp.NewMessage([]byte(text))), want)
	}
	const hidden = "something that you have no right to see"

	admin.call("POST /definitions?dry_run=true", orderWithout("cost")).fails(400, "cost * 7777")
	tells(t, reader.call("POST /definitions?dry_run=true", orderWithout("cost")), "lacks the define right")
	refused(reader, orderWithout("cost"), "lacks the define right")
	refused(reader, "DEFINE QUEUE q; ACCEPT Orders; END;", "lacks the define right")

	refused(ann, orderWithout("cost"), "breaks "+hidden)
	ann.call("POST /definitions", orderWithout("cost")).has("error.positions.*.line", "[1]") // for two queues
	refused(ann, orderWithout("id"), `breaks queue "orders"`)
	refused(ann, orderWithout("size"), "would break "+hidden)
	refused(ann, "DEFINE QUEUE ann.q; ACCEPT Ordersecre; END;", `did you mean "Order"?`)
	refused(ann, "DEFINE QUEUE ann.q; ACCEPT Pay PRIORITY x; END;", "reason is left out")
	refused(ann, "DEFINE VIEW ann.v; FROM ann.inbox; TYPE Pay; SP x > 1; END;", "reason is left out")
	refused(ann, "DEFINE TOPIC ann.morgue; END;", "the dead letters of "+hidden)
	refused(ann, "DEFINE QUEUE ann.back; SET dead_letter = 'ann.out'; END;", `"ann.out" -> `+hidden)
	refused(ann, "DEFINE VIEW ann.source; FROM ann.inbox; END;", hidden+" is FROM")
	refused(ann, "DEFINE TOPIC ann.source; END;", "would break "+hidden)
	ok(t, admin.broker.Define("DEFINE QUEUE anx.secret; END;"))
	refused(ann, "DEFINE VIEW ann.v; FROM ann.secre; END;", `no queue "ann.secre"`)

	_, err := admin.session().NewReceiver(t.Context(), "secret1?sp=tag = 'secret'", nil)
	ok(t, err)
	refused(ann, orderWithout("tag"), "would break "+hidden)
	admin.call("POST /queues/secret2/messages", `{"type": "Spare", "body": {"n": 1}}`).ok()
	refused(ann, "DEFINE MESSAGETYPE Spare; NODE s; n: STRING; END; ROOT s; END;", hidden+" holds messages that would not fit")
	admin.call("POST /queues/blind/messages", `{"message_id": "secret", "body": {"n": "secret"}}`).ok()
	refused(ann, "DEFINE QUEUE blind; ACCEPT Spare; END;", "takes the receive right")

	tells(t, ann.call("DELETE /types/Spare"), "in use by "+hidden)
	tells(t, ann.call("DELETE /queues/ann.source"), hidden+" is from")
}

func TestHiddenTypesAreNeitherSuggestedNorDescribed(t *testing.T) {
	admin, ann, reader := startGuarded(t)
	attach := func(r *rig, address string) error {
		_, err := r.session().NewReceiver(t.Context(), address, nil)
		return err
	}
	const near = `unknown message type "Ordersecre"; did you mean "Order"?`
	admin.call("GET /queues/orders/messages?type=Ordersecre").fails(404, `did you mean "Ordersecret"`)
	tells(t, reader.call("GET /queues/orders/messages?type=Ordersecre"), near)
	tells(t, reader.call("POST /queues/orders/purge", `{"type": "Ordersecre"}`), near)
	tells(t, reader.call("POST /explain", `{"queue": "orders", "type": "Ordersecre"}`), near)
	tells(t, attach(reader, "orders?type=Ordersecre"), near)
	tells(t, ann.call("POST /queues/ann.inbox/messages", `{"type": "Ordersecre", "body": 1}`), near)
	tells(t, ann.sendOverAMQP("ann.inbox?type=Ordersecre", amqp.NewMessage(nil)), near)
	typed := func(name, body string) *amqp.Message {
		return &amqp.Message{Data: [][]byte{[]byte(body)}, ApplicationProperties: map[string]any{"jpmq_type": name}}
	}
	tells(t, ann.sendOverAMQP("ann.inbox", typed("Ordersecre", "{}")), near)

	// A typed queue does not tell a hidden type from none.
	tells(t, reader.call("GET /queues/orders/messages?type=Pay"), `unknown message type "Pay"`)
	tells(t, attach(reader, "orders?type=Pay"), `unknown message type "Pay"`)

	// An untyped queue takes any type by its name, but describes only those that the user sees.
	ok(t, ann.sendOverAMQP("ann.inbox", typed("Pay", `{"secretfield": 1}`)))
	tells(t, ann.sendOverAMQP("ann.inbox", typed("Pay", "{}")), "reason is left out")
	tells(t, ann.sendOverAMQP("ann.inbox", typed("Order", "{}")), "id")
	tells(t, attach(ann, "ann.inbox?type=Pay&sp=x > 1"), "reason is left out")
	tells(t, ann.call("GET /queues/ann.inbox/messages?type=Pay&of=x"), "reason is left out")
	tells(t, ann.call("POST /explain", `{"queue": "ann.inbox", "type": "Pay", "expression": "x"}`), "unknown message type")
	ok(t, admin.broker.Define("DEFINE TOPIC ann.news; END;"))
	tells(t, attach(ann, "ann.news?type=Pay&sp=x > 1"), "reason is left out")

	// The list of rejections is worded for its reader, not for the sender.
	for _, name := range []string{"Ordersecre", "Pay"} {
		if err := admin.sendOverAMQP("ann.inbox", typed(name, "{}")); !strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("an administrator is told only %v", err)
		}
	}
	tells(t, ann.call("GET /rejections"), near)
	if reasons := admin.call("GET /rejections").get("*.reason"); strings.Contains(reasons, "left out") {
		t.Errorf("an administrator reads %s", reasons)
	}
}

func TestASubscriptionsNameDoesNotRevealItsTopic(t *testing.T) {
	admin, ann, _ := startGuarded(t)
	ok(t, admin.broker.Define("DEFINE TOPIC ann.news; END;"))
	durably := &amqp.ReceiverOptions{
		Name: "sub", SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
		SourceCapabilities: []string{"shared", "global"},
	}
	_, err := admin.session().NewReceiver(t.Context(), "secrettopic", durably)
	ok(t, err)
	_, err = ann.session().NewReceiver(t.Context(), "ann.news", durably)
	tells(t, err, "lacks the receive right")
}

func TestAViewDoesNotCountTheRestOfAHiddenQueue(t *testing.T) {
	admin, _, _ := startGuarded(t)
	for id := range 3 {
		admin.call("POST /queues/secret1/messages", fmt.Sprintf(`{"body": {"id": %d, "cost": 1, "size": 1, "tag": ""}}`, id)).ok()
	}
	const question = `{"queue": "part", "sp": "size > 0"}`
	admin.call("GET /queues/part").has("messages", "3", "counts_hidden", "<nil>")
	admin.call("POST /explain", question).has("plan.messages", "3")

	viewer := admin.as("viewer")
	viewer.call("GET /queues").has("*.messages", "[0]", "*.totals.enqueued", "[0]", "*.counts_hidden", "[true]")
	viewer.call("POST /explain", question).has("plan.messages", "0", "plan.strategy", "scan")
	viewer.call("GET /queues/part/messages").has("matched", "1")
	viewer.call("GET /queues/part/messages?sp=sise>0").fails(400, `did you mean "size"`)
}
