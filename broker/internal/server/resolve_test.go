package server_test

import (
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp"
)

const topology = `
DEFINE TOPIC "a/b"; END;
DEFINE TOPIC /exchanges/plain; END;
DEFINE QUEUE "e u"; FROM "a/b" WHERE @routing_key MATCHES 'eu/1.#'; FROM /exchanges/plain WHERE @routing_key = 'k'; END;
DEFINE QUEUE news; FROM 'news.#'; END;
DEFINE TOPIC work; END;
DEFINE QUEUE "work::work"; FROM work WHERE @props.hot; END;`

var (
	asQueue = sourceWith(fields{sourceCapabilities: sym("queue")})
	asTopic = sourceWith(fields{sourceCapabilities: sym("topic"), sourceMode: sym("copy")})
)

func TestAddressesOfRabbitMQ(t *testing.T) {
	r := start(t)
	r.define(topology)
	r.put("/exchanges/a%2Fb/eu%2F1.x", text("keyed"))
	r.put("/exchanges/a%2Fb/us", text("other"))
	r.put("/exchanges/a%2Fb", text("unkeyed"))
	r.put("/exchanges/plain/k", text("aliased"))
	r.put("", text("relayed", to("/exchanges/a%2Fb/eu%2F1")), text("direct", to("/amq/queue/e%20u")))
	r.put("/exchange/a%2Fb/eu%2F1.x", text("old"))
	r.put("/queue/e%20u", text("older"))
	r.wantWaiting("/queues/e%20u", "keyed aliased relayed direct old older")

	p := r.dial()
	p.attach(asSender, "/exchanges/missing/k").wantRefused(notFound, "missing")
	p.attach(asSender, "/exchanges/jobs").wantRefused(notFound, "jobs")
	p.attach(asSender, "/exchanges/$define").wantRefused(notFound)
	p.attach(asSender, "/exchanges//jobs").wantRefused(invalidField, "no name")
	p.attach(asSender, "/queues/100%").wantRefused(invalidField, "%25")
	p.attach(asSender, "/queues/work").wantRefused(invalidField, "topic")
	p.attach(asSender, "queue://work").wantRefused(invalidField, "topic")
	p.attach(asReceiver, "/exchanges/work").wantRefused(invalidField, "only senders")
	wantRejected(t, p.sender("").send(text("lost", to("/exchanges/missing"))), notFound)
	for _, address := range []string{"/management", "$management"} {
		p.attach(asSender, address).wantRefused(string(amqp.NotImplemented), "$define")
		p.attach(asReceiver, address).wantRefused(string(amqp.NotImplemented), "$define")
	}
}

func TestANodeKeepsItsLiteralName(t *testing.T) {
	r := start(t)
	for _, name := range []string{"/exchanges/events/k", "/amq/queue/jobs", "events::x", "/management", "a%20b", "100%"} {
		r.define(`DEFINE QUEUE "` + name + `"; END;`)
		r.put(name, text("a"))
		r.put("/queues/"+name, text("b"))
		r.wantWaiting(name, "a b")
	}
}

func TestQualifiedNamesOfQueues(t *testing.T) {
	r := start(t)
	r.define(topology)
	r.put("topic://news.eu", text("a"))
	r.put("news.eu::news", text("b"))
	r.wantWaiting("news.#::news", "a b")
	p := r.dial()
	wantNames(t, p.receiver("news.eu::news", asTopic).drain(9), "a b")
	r.wantWaiting("news", "")
	r.put("plain::plain", text("c"))
	r.wantWaiting("plain", "c")
	p.attach(asSender, "work::news").wantRefused(notFound, "takes no senders")
	p.attach(asReceiver, "work::").wantRefused(invalidField, "each side")

	// To these clients, work is a queue with a filter.
	p.sender("work", targetWith(fields{targetCapabilities: sym("queue")})).put(text("hot", props("hot", true)), text("cold"))
	wantNames(t, p.receiver("work", asQueue).drain(9), "hot")
}

func TestAnAddressNeverChangesOrEndsASubscription(t *testing.T) {
	r := start(t)
	p := r.dial()
	p.attach(asReceiver, "events::big?create=false").wantRefused(notFound, "big")
	p.receiver("events::big?sp=rank > 1", asQueue).detach(closing)
	p.receiver("other::big").detach(closing)
	r.put("events", job("a", 3), job("low", 1), job("b", 2))
	r.put("other", text("c"))
	r.crash()
	p = r.dial()
	p.attach(asReceiver, "events::big?sp=rank > 2").wantRefused(locked, "another type, SP or selector")
	p.attach(asReceiver, "events::big", browse).wantRefused(invalidField, "cannot browse")
	wantNames(t, p.receiver("events::big").take(1), "a")
	wantNames(t, p.receiver("events?sp=rank>1", named("big|global"), global, durable).drain(9), "b")
	wantNames(t, p.receiver("other::big?create=false").drain(9), "c")
}

func TestTerminusDurabilityMakesADurableSubscription(t *testing.T) {
	r := start(t)
	for name, durability := range map[string]uint32{"none": 0, "configuration": 1, "state": 2} {
		p := r.dial(container("my.app"))
		p.receiver("events", named(name), sourceWith(fields{1: durability}))
		p.close()
	}
	r.put("events", job("a", 1))
	r.crash()
	p := r.dial()
	p.attach(asReceiver, "events::my.app.none?create=false").wantRefused(notFound)
	wantNames(t, p.receiver("events::my.app.configuration").drain(9), "a")
	wantNames(t, r.dial(container("my.app")).receiver("events", named("state"), sourceWith(fields{1: uint32(2)})).drain(9), "a")
}

func TestAzuresAnnotationSchedules(t *testing.T) {
	r := start(t)
	const key = "x-opt-scheduled-enqueue-time"
	r.put("plain", text("later", annotations(key, time.Now().Add(time.Hour))), text("due", annotations(key, time.Now())))
	r.wantWaiting("plain", "due")
	wantRejected(t, r.dial().sender("plain").send(text("bad", annotations(key, "soon"))), invalidField, key)
}

func TestOpenNamesTheProductAndWarnsOfAVirtualHost(t *testing.T) {
	r := start(t, func(s *settings) { s.Version = "v1.2.3" })
	const openHostname = 1
	p := r.dial(fields{openHostname: "vhost:shop"})
	want(t, "product", lookUp(at(p.opened, openProperties), "product"), "JPMQ")
	want(t, "version", lookUp(at(p.opened, openProperties), "version"), "v1.2.3")
	r.dial(fields{openHostname: "localhost"})
	want(t, "warnings", r.logs.FilterMessageSnippet("virtual host").Len(), 1)
}
