package broker_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

var everything = broker.Rights{Send: []string{"*"}, Receive: []string{"*"}, Define: []string{"*"}}

func as(user string) *amqp.ConnOptions {
	return &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, "secret")}
}

func wantDenied(t *testing.T, err error, text string) {
	t.Helper()
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess, text)
}

// withAnn starts a broker with the user ann, and root, who may do everything.
func withAnn(t *testing.T, rights broker.Rights) (dir string, b *broker.Broker, ann, root *client) {
	t.Helper()
	t.Parallel()
	dir = t.TempDir()
	ok(t, broker.AddUser(dir, "ann", "secret", rights))
	ok(t, broker.AddUser(dir, "root", "secret", everything))
	b = startDefined(t, broker.Config{DataDir: dir})
	return dir, b, dial(t, b.URL(), as("ann")), dial(t, b.URL(), as("root"))
}

func TestLoopbackAdmitsAnyoneUntilThereIsAUser(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log, logs := observe()
	b := start(t, broker.Config{DataDir: dir, Logger: log, TraceFrames: true})
	anonymous := &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}
	var early *client
	for _, o := range []*amqp.ConnOptions{nil, anonymous, as("guest")} {
		early = dial(t, b.URL(), o)
		early.roundTrip("q", "m")
	}

	ok(t, broker.AddUser(dir, "ann", "secret", everything))
	dial(t, b.URL(), as("ann")).roundTrip("q", "m")
	wantDenied(t, early.send("q", text("m")), "anonymous")
	_, err := tryDial(t, b.URL(), nil)
	wantDenied(t, err, "login required")
	began := time.Now()
	for _, o := range []*amqp.ConnOptions{anonymous, as("guest"), {SASLType: amqp.SASLTypePlain("ann", "secret!")}} {
		_, err := tryDial(t, b.URL(), o)
		wantText(t, err, "auth")
	}
	if took := time.Since(began); took < 300*time.Millisecond {
		t.Errorf("two wrong logins took only %v", took)
	}
	if n := logs.FilterMessage("login failed").Len(); n != 3 {
		t.Errorf("%d failed logins were logged", n)
	}
	if all := fmt.Sprint(logs.All()); !strings.Contains(all, "sasl-init") || strings.Contains(all, "secret") {
		t.Errorf("the log should trace SASL, and hold no password: %s", all)
	}
}

func TestAnonymousUserLimitsGuests(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	guest := broker.User{Name: "anonymous", Rights: broker.Rights{Send: []string{"plain"}}}
	ok(t, broker.AddUser(dir, guest.Name, "", guest.Rights))
	wantText(t, broker.AddUser(dir, guest.Name, "", everything), "exists")
	if users, err := broker.Users(dir); err != nil || !reflect.DeepEqual(users, []broker.User{guest}) {
		t.Errorf("got %v and %v", users, err)
	}
	b := startDefined(t, broker.Config{DataDir: dir, AllowAnonymous: true})
	c := dial(t, b.URL(), nil)
	ok(t, c.send("plain", text("m")))
	wantDenied(t, c.attach("plain", nil), "receive")
	_, err := tryDial(t, b.URL(), as("nobody"))
	wantText(t, err, "auth")
}

func TestSendRightIsCheckedOnEveryPath(t *testing.T) {
	_, _, ann, root := withAnn(t, broker.Rights{Send: []string{"jobs", "ann.*"}})
	ok(t, ann.send("jobs", text(`{"name": "n"}`)))
	for _, address := range []string{"plain", "/queues/plain", "topic://events", "jobs.dead", "unknown"} {
		wantDenied(t, ann.send(address, text("m")), "send")
		wantDenied(t, ann.send("", relayed(address, "m")), "send")
	}
	wantDenied(t, ann.send("ann.new", text("m")), "define")
	wantDenied(t, ann.send("", relayed("ann.new", "m")), "define")
	wantCondition(t, root.attach("ann.new?create=false", nil), amqp.ErrCondNotFound, "")

	txn := ann.sender("$txn")
	ok(t, txn.Send(ann.ctx, control("begin", 0), nil))
	wantDenied(t, ann.send("", staged(relayed("plain", "m"))), "send")
	wantText(t, txn.Send(ann.ctx, control("commit", 1), nil), "lacks the send right")
	root.roundTrip("plain", "nothing came before")
}

func durably() *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{
		Name: "sub", SourceExpiryPolicy: amqp.ExpiryPolicyNever, SourceDurability: amqp.DurabilityUnsettledState,
		SourceCapabilities: []string{"shared", "global"},
	}
}

func TestReceiveRightIsCheckedOnEveryPath(t *testing.T) {
	_, b, ann, root := withAnn(t, broker.Rights{Receive: []string{"jobs.simple", "ann.*"}})
	const simple = `{"name": "n"}`
	ok(t, root.send("jobs", text(simple)))
	for _, address := range []string{"jobs", "queue://jobs?sp=name = 'n'", "jobs.dead", "events", "unknown"} {
		wantDenied(t, ann.attach(address, nil), "receive")
	}
	wantDenied(t, ann.attach("events", durably()), "receive")
	wantDenied(t, ann.attach("ann.new", nil), "define")
	if err := ann.attach("ann.job?create=false", nil); err == nil || strings.Contains(err.Error(), `"jobs"`) {
		t.Errorf("the suggestion gives away a name: %v", err)
	}
	ann.take("jobs.simple", simple)

	// Asking for a subscription with another topic would replace it.
	ok(t, b.Define("DEFINE TOPIC ann.events; END;"))
	owner := dial(t, b.URL(), as("root"))
	owner.receiver("events", durably())
	ok(t, owner.conn.Close())
	ok(t, root.send("events", text("kept")))
	wantDenied(t, ann.attach("ann.events", durably()), `the topic of the subscription "sub"`)
	root.expect(root.receiver("events", durably()), "kept")
}

func TestDefineRightCannotBeUsedToGainOthers(t *testing.T) {
	own := []string{"ann.*"}
	_, _, ann, root := withAnn(t, broker.Rights{Send: own, Receive: own, Define: own})
	ok(t, ann.send("$define", text("DEFINE QUEUE ann.q; ACCEPT Job; END;")))
	ann.roundTrip("ann.auto", "m")
	for definition, right := range map[string]string{
		"DEFINE QUEUE ann.r; END; DEFINE QUEUE plain; END;":        `define right on "plain"`,
		"DEFINE MESSAGETYPE T; NODE t; n: REAL; END; ROOT t; END;": `define right on "T"`,
		"DEFINE VIEW ann.peek; FROM plain; END;":                   `receive right on "plain"`,
		"DEFINE QUEUE ann.r; SET dead_letter = 'plain'; END;":      `send right on "plain"`,
	} {
		wantDenied(t, ann.send("$define", text(definition)), right)
		wantDenied(t, ann.send("", relayed("$define", definition)), right)
	}
	wantCondition(t, root.attach("ann.r?create=false", nil), amqp.ErrCondNotFound, "")
}

func TestAPublisherIsNotToldWhichHiddenQueueIsFull(t *testing.T) {
	_, _, ann, root := withAnn(t, broker.Rights{Send: []string{"events"}})
	ok(t, root.send("$define", text("DEFINE QUEUE secret; FROM events; SET max_messages = 1; END;")))
	ok(t, ann.send("events", text("first")))
	wantText(t, ann.send("events", text("second")), `a queue that topic "events" feeds is full`)
	wantText(t, root.send("events", text("second")), `queue "secret" is full`)
}

func TestRepliesNeedNoRights(t *testing.T) {
	_, _, ann, root := withAnn(t, broker.Rights{})
	replies := ann.receiver("", &amqp.ReceiverOptions{DynamicAddress: true})
	wantCondition(t, root.attach(replies.Address(), nil), amqp.ErrCondResourceLocked, "another connection")
	ok(t, ann.send(replies.Address(), text("reply")))
	ann.expect(replies, "reply")
}

func TestRevokedRightsEndOnLiveLinks(t *testing.T) {
	dir, _, ann, root := withAnn(t, everything)
	direct, relay, txn := ann.sender("q"), ann.sender(""), ann.sender("$txn")
	ok(t, relay.Send(ann.ctx, relayed("q", "m"), nil))
	queue, topic := ann.receiver("plain", &amqp.ReceiverOptions{Credit: 9}), ann.receiver("events", nil)
	ok(t, root.send("plain", text("held")))
	ann.expect(queue, "held")
	ok(t, txn.Send(ann.ctx, control("begin", 0), nil))
	ok(t, ann.send("staging", staged(text("staged"))))

	ok(t, broker.ReplaceUser(dir, "ann", "secret", broker.Rights{}))
	eventually(t, "the sender is refused", func() bool { return direct.Send(ann.ctx, text("m"), nil) != nil })
	wantDenied(t, direct.Send(ann.ctx, text("m"), nil), "send")
	wantDenied(t, relay.Send(ann.ctx, relayed("q", "m"), nil), "send")
	wantText(t, txn.Send(ann.ctx, control("commit", 1), nil), "lacks the send right")
	root.roundTrip("staging", "nothing came before")

	for address, r := range map[string]*amqp.Receiver{"plain": queue, "events": topic} {
		ok(t, root.send(address, text("secret")))
		_, err := r.Receive(ann.ctx, nil)
		wantDenied(t, err, "receive")
	}
	ok(t, ann.conn.Close())
	if m := root.expect(root.receiver("plain", nil), "held"); m.Header.DeliveryCount != 0 {
		t.Errorf("the delivery-count is %d", m.Header.DeliveryCount)
	}
}

func TestRemovingAUserClosesTheirConnections(t *testing.T) {
	dir, _, ann, root := withAnn(t, everything)
	queue := ann.receiver("plain", nil)
	ok(t, root.send("plain", text("held")))
	ann.expect(queue, "held")

	ok(t, broker.RemoveUser(dir, "ann"))
	ok(t, broker.AddUser(dir, "ann", "secret", everything)) // somebody else
	if m := root.expect(root.receiver("plain", nil), "held"); m.Header.DeliveryCount != 0 {
		t.Errorf("the delivery-count is %d", m.Header.DeliveryCount)
	}
	<-ann.conn.Done()
	wantCondition(t, ann.conn.Err(), amqp.ErrCondUnauthorizedAccess, `the user "ann" was removed`)
}
