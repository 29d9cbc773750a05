package api_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

func TestFindingAndFreeingAStuckConsumer(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 1, 2, 3)
	stuck, _ := r.hold("big")
	r.hold("jobs")

	page := r.call("GET /queues/jobs/messages").has("messages.*.holder.container", "[app app <nil>]")
	holder := "messages.0.holder."
	r.call("GET /consumers?queue=big").has("0.holding", "1", "0.id", page.get(holder+"consumer"),
		"0.held.0.id", page.get("messages.0.id"), "0.held.0.since", page.get(holder+"since"))
	r.call("GET /queues/jobs/messages?consumer="+page.get("messages.1.holder.consumer")).has("messages.*.body.n", "[2]", "matched", "1")

	connection := "DELETE /connections/" + page.get(holder+"connection")
	r.call(connection+query("reason", strings.Repeat("x", 201))).fails(http.StatusBadRequest, "the limit is 200")
	r.call(connection + query("reason", "stuck")).ok()
	r.call("GET /queues/jobs/messages").has("messages.*.state", "[waiting unsettled waiting]", "messages.0.delivery_count", "0", "messages.0.holder", "<nil>")
	_, err := stuck.Receive(t.Context(), nil)
	if closed, is := errors.AsType[*amqp.Error](err); !is || closed.Description != "an operator closed the connection: stuck" {
		t.Errorf("the client was told %v", err)
	}
	r.call(connection).fails(http.StatusNotFound, "no open connection")
	r.call("DELETE /connections/first").fails(http.StatusBadRequest, "not the id of a connection")
}

func TestListingTransactions(t *testing.T) {
	admin, ann, reader := startGuarded(t)
	session := ann.session()
	begin := &amqp.Message{Properties: &amqp.MessageProperties{Subject: new("begin")}, ApplicationProperties: map[string]any{"jpmq_txn": "t1"}}
	staged := &amqp.Message{DeliveryAnnotations: amqp.Annotations{"x-opt-jpmq-txn": "t1"}, Value: "m"}
	for i, address := range []string{"$txn", "ann.inbox"} {
		sender, err := session.NewSender(t.Context(), address, nil)
		ok(t, err)
		ok(t, sender.Send(t.Context(), []*amqp.Message{begin, staged}[i], nil))
	}
	admin.call("GET /transactions").has("*.name", "[t1]", "0.user", "ann", "0.queues.*.queue", "[ann.inbox]", "0.queues.0.sends", "1")
	reader.call("GET /transactions").has("*.name", "[]")
}

func TestWhoMayCloseAConnection(t *testing.T) {
	admin, ann, reader := startGuarded(t)
	admin.call("POST /queues/orders/messages", `{"body": {"id": 1, "cost": 1, "size": 1, "tag": ""}}`).ok()
	ann.hold("orders")
	reader.session()
	admin.call("GET /connections").has("*.user", "[ann reader]", "*.may_close", "[true true]")
	reader.call("GET /consumers").has("*.may_close", "[false]")

	reader.call("DELETE /connections/1").fails(http.StatusNotFound, "no open connection")
	admin.as("auditor").call("DELETE /connections/1").fails(http.StatusForbidden, "all three rights on *")
	reader.call("DELETE /connections/2").ok()
	admin.call("DELETE /connections/1").ok()
}

func TestAViewDoesNotShowTheConsumersOfItsQueue(t *testing.T) {
	admin, _, _ := startGuarded(t)
	admin.call("POST /queues/secret1/messages", `{"body": {"id": 2, "cost": 1, "size": 1, "tag": ""}}`).ok()
	admin.hold("secret1")
	admin.call("GET /queues/part/messages").has("messages.0.holder.user", "admin")
	admin.as("viewer").call("GET /queues/part/messages").has("messages.0.state", "unsettled", "messages.0.holder", "<nil>")
}
