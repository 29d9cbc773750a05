package core_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
)

func TestTypeResolution(t *testing.T) {
	r := newRig(t, jobType+strings.ReplaceAll(jobType, "Job", "Task")+strings.ReplaceAll(jobType, "Job", "Chore")+`
		DEFINE QUEUE one; ACCEPT Job; END;
		DEFINE QUEUE two; ACCEPT Job; ACCEPT Task; END;
		DEFINE QUEUE any; END;`)
	for _, c := range []struct {
		name, queue, link string
		property, subject any
		want, refusal     string
	}{
		{name: "link beats subject", queue: "two", link: "Task", subject: "Job", want: "Task"},
		{name: "property agrees with link", queue: "two", link: "Task", property: codec.Symbol("Task"), want: "Task"},
		{name: "property beats subject", queue: "two", property: "Task", subject: "Job", want: "Task"},
		{name: "subject", queue: "two", subject: "Task", want: "Task"},
		{name: "the only type", queue: "one", want: "Job"},
		{name: "subject is no accepted type", queue: "one", subject: "Task", want: "Job"},
		{name: "no type", queue: "two", subject: "hello", refusal: "Job, Task"},
		{name: "property contradicts link", queue: "two", link: "Job", property: "Task", refusal: "Job, Task"},
		{name: "property is not accepted", queue: "two", property: "Chore", refusal: "Job, Task"},
		{name: "property is unknown", queue: "one", property: "Jbo", refusal: "accepts Job"},
		{name: "property is no text", queue: "two", property: 7, refusal: "got long 7"},
		{name: "untyped by link", queue: "any", link: "Chore", want: "Chore"},
		{name: "untyped by property", queue: "any", property: "Chore", want: "Chore"},
		{name: "untyped ignores subject", queue: "any", subject: "Job"},
		{name: "untyped with an unknown type", queue: "any", property: "Jbo", refusal: "unknown message type"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := r.in(t)
			d := job(1).field(message.Subject, c.subject)
			if c.property != nil {
				d.property("jpmq_type", c.property)
			}
			err := r.publish(r.prepare(core.Address{Name: c.queue, Type: c.link}, d))
			if c.refusal != "" {
				r.refused(err, fault.Invalid, c.refusal)
				r.shows(at(c.queue))
				return
			}
			r.must(err)
			if got := r.shows(at(c.queue), 1)[0].typ; got != c.want {
				t.Errorf("type %q, want %q", got, c.want)
			}
			r.consume(at(c.queue), 1)
		})
	}
}

func TestPriorityResolution(t *testing.T) {
	r := newRig(t, jobQueue("")+`
		DEFINE QUEUE deaf; ACCEPT Job PRIORITY n; SET header_priority = FALSE; END;
		DEFINE QUEUE flat; ACCEPT Job; END;
		DEFINE QUEUE void; ACCEPT Job PRIORITY n / 0; END;`)
	const absent = -1
	for _, c := range []struct {
		name, queue string
		header      int
		property    any
		want        string // empty for a refusal
	}{
		{"property beats header", "q", 9, -2.5, "-2.5"},
		{"property of 0", "q", absent, uint8(0), "0"},
		{"property as a float", "deaf", absent, float32(1.5), "1.5"},
		{"property as a huge ulong", "q", absent, uint64(1 << 63), "9.223372036854776e+18"},
		{"header beats PCF", "q", 1, nil, "1"},
		{"header 255", "q", 255, nil, "255"},
		{"header 0 shows no intent", "q", 0, nil, "70"},
		{"header 4 shows no intent", "q", 4, nil, "70"},
		{"PCF", "q", absent, nil, "70"},
		{"header ignored", "deaf", 9, nil, "70"},
		{"header 0 without a PCF", "flat", 0, nil, "0"},
		{"nothing at all", "flat", absent, nil, "4"},
		{"PCF gives NULL", "void", absent, nil, "NULL"},
		{"property as text", "q", absent, "9", ""},
		{"property is NaN", "q", absent, math.NaN(), ""},
		{"property is infinite", "q", absent, math.Inf(1), ""},
		{"property is a boolean", "q", absent, true, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, d := r.in(t), job(70)
			if c.header != absent {
				d.header(message.Header{Priority: uint8(c.header)})
			}
			if c.property != nil {
				d.property("jpmq_priority", c.property)
			}
			if c.want == "" {
				r.refused(r.trySend(c.queue, d), fault.Invalid, "jpmq_priority must be a finite number")
				return
			}
			r.send(c.queue, d)
			if got := r.shows(at(c.queue), 70)[0].priority; got != c.want {
				t.Errorf("priority %s, want %s", got, c.want)
			}
			r.consume(at(c.queue), 70)
		})
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	r := newRig(t, jobQueue("SET durable = FALSE; SET max_messages = 2; SET max_bytes = 200;"))
	r.refused(r.trySend("q", text(1, `{"n":1,"parts":[1,2,"x"]}`)), fault.Invalid, "Job: parts[2]: expected INTEGER")
	r.refused(r.trySend("q", job(1).header(message.Header{Durable: true})), fault.Precondition, "durable = FALSE")
	r.refused(r.trySend("q", job(1).annotation("x-opt-delivery-delay", -1)), fault.Invalid, "x-opt-delivery-delay", "long -1")
	r.refused(r.trySend("q", job(1).annotation("x-opt-delivery-time", "noon")), fault.Invalid, "x-opt-delivery-time", "noon")
	r.refused(r.trySend("q", keyed(1, strings.Repeat("k", 200))), fault.Exhausted, `queue "q" is full`, "max_bytes of 200")
	r.refused(r.trySend("q", job(1), job(2), job(3)), fault.Exhausted, `queue "q" is full`, "max_messages of 2")
	r.consume(at("q"), 2, 1)
	r.checkEmpty()
}

func TestLongKeysStayApart(t *testing.T) {
	r := newRig(t, jobQueue("SET dedup_by = key;"))
	long := strings.Repeat("k", 100_000)
	r.send("q", keyed(1, long+"a"), keyed(2, long+"b"), keyed(3, long+"a"))
	r.consume(at("q"), 2, 1)
}

func TestFullQueueTakesABurstOfReplacements(t *testing.T) {
	r := newRig(t, "")
	r.define(jobQueue(fmt.Sprintf("SET last_value_by = key; SET max_messages = 2; SET max_bytes = %d;", 2*len(r.encode(keyed(1, "a"))))))
	r.send("q", keyed(1, "a"), keyed(2, "b"))
	r.send("q", keyed(3, "a"), keyed(4, "b"), keyed(5, "a"))
	r.refused(r.trySend("q", keyed(66, "a")), fault.Exhausted, "max_bytes") // one byte longer
	r.consume(at("q"), 5, 4)
}

func TestSendIsInvisibleUntilSynced(t *testing.T) {
	r := newRig(t, jobQueue(""))
	k := r.attach(at("q"))
	stalled := r.disk.replies.shut()
	published := r.startPublish(r.prepare(core.Address{Name: "q"}, job(1)))
	await(t, stalled, "the store")
	k.takeAll()
	if len(published) > 0 {
		t.Error("the send was done before the store said so")
	}
	r.disk.replies.open()
	r.must(await(t, published, "the publish"))
	k.takeAll(1)
}

func TestTransactionSizeLimits(t *testing.T) {
	r := newRig(t, "", func(r *rig) { r.limits.TransactionSize, r.limits.StagedBytes = 2500, 3500 })
	kilobyte := func(id int) *draft { return text(id, strings.Repeat("x", 1000)) }
	large, other := r.Begin(), r.Begin()
	r.must(r.stage(large, "q", kilobyte(1)))
	r.must(r.stage(large, "q", kilobyte(2)))
	r.refused(r.stage(large, "q", kilobyte(3)), fault.Exhausted, "2500", "--max-transaction-size")
	r.must(r.stage(other, "q", kilobyte(4)))
	r.refused(r.stage(other, "q", kilobyte(5)), fault.Exhausted, "3500", "--max-pending-bytes")
	r.refused(r.commit(large), fault.RolledBack, "--max-transaction-size")
	other.Rollback()
	r.shows(at("q"))
	r.checkEmpty()
}

func TestTopicStoresABodyOnce(t *testing.T) {
	r := newRig(t, jobType+"DEFINE TOPIC t; ACCEPT Job; END;")
	for _, name := range []string{"a", "b", "c"} {
		r.attach(at("t").durably(name)).close()
	}
	stored := func(entries, bodies int) {
		t.Helper()
		if r.restart(); r.found[record.KindEntry] != entries || r.found[record.KindBody] != bodies {
			t.Fatalf("records by kind: %v, want %d entries on %d bodies", r.found, entries, bodies)
		}
	}
	r.send("t", job(1))
	stored(3, 1)
	r.decide(core.Rejected, r.attach(at("t").durably("a")).take(1)...)
	stored(3, 1)
	r.consume(at("t").durably("b"), 1)
	r.must(r.attach(at("t").durably("c")).Close(true))
	stored(1, 1)
	r.consume(at("t.dead"), 1)
	r.checkEmpty()
}

func TestNoLocal(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC t; END;")
	req := at("t")
	req.NoLocal = true
	plain, durable := r.attach(req), r.attach(req.durably("s"))
	r.send("t", job(1))
	r.connectAs(&access.Client{Container: r.client.Container})
	r.send("t", job(2))
	r.connectAs(&access.Client{Container: "another"})
	r.send("t", job(3))
	plain.takeAll(2, 3)
	durable.takeAll(3)
}

func TestTemporaryQueuesShareALimit(t *testing.T) {
	r := newRig(t, "", func(r *rig) { r.limits.StagedBytes = 3 * 512 })
	first, second := r.CreateTemporary(core.QueueKind), r.CreateTemporary(core.QueueKind)
	r.send(first, job(1), job(2))
	r.send(second, job(3))
	r.refused(r.trySend(second, job(4)), fault.Exhausted, "temporary queues", "--max-pending-bytes")
	r.DeleteTemporary(first)
	r.send(second, job(4), job(5))
	r.consume(at(second), 3, 4, 5)
}
