package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/typesys/source"
)

const noteType = "DEFINE MESSAGETYPE Note; NODE note; text: STRING; END; ROOT note; END;\n"

func (r *rig) publishWithKey(key string, drafts ...*draft) {
	r.t.Helper()
	r.must(r.publish(r.prepare(core.Address{Name: "t", RoutingKey: key}, drafts...)))
}

func (r *rig) replay(queue string) admin.Tally {
	r.t.Helper()
	tally, err := admin.Move(r.t.Context(), r.Core, r.client, admin.Selection{Name: queue}, "", false)
	r.must(err)
	return tally
}

func TestFedQueuesRankAndFailOnTheirOwn(t *testing.T) {
	r := newRig(t, jobType+noteType+`
		DEFINE QUEUE big; FROM events WHERE n > 1; FROM 'events.#' WHERE n > 2; ACCEPT Job PRIORITY n; END;
		DEFINE QUEUE small; FROM events; ACCEPT Job PRIORITY -n; END;
		DEFINE QUEUE all; FROM 'events.#'; END;`)
	r.send("events", job(1), job(3), job(2), text(4, `{"text":"x"}`).property("jpmq_type", "Note"), text(5, "junk"))
	r.send("events.later", job(6))
	r.crash()
	if r.found[record.KindBody] != 6 {
		t.Errorf("%d bodies for 6 messages", r.found[record.KindBody])
	}
	r.consume(at("all").where("@topic = 'events.later'"), 6)
	r.consume(at("all"), 1, 3, 2, 4, 5)
	r.consume(at("big"), 6, 3, 2)
	if dead := r.shows(at("small.dead"), 5)[0]; dead.from != "small" || !strings.Contains(dead.reason, "expected a map or a JSON object") {
		t.Errorf("the invalid message died as %+v", dead)
	}
	r.consume(at("small.dead"), 5)
	r.consume(at("big.dead"), 5)

	k := r.attach(at("small"))
	r.decide(core.Rejected, k.takeAll(1, 2, 3)...)
	k.close()
	r.replay("small.dead")
	r.consume(at("small").where("@topic = 'events'"), 1, 2, 3)
	r.checkEmpty()
}

func TestAWhereAlsoGuardsInvalidMessages(t *testing.T) {
	const queue = "DEFINE QUEUE q; FROM t WHERE @routing_key = 'eu' AND n > 100; ACCEPT Job; END;"
	r := newRig(t, jobType+queue)
	r.publishWithKey("us", text(1, `{"n":"500"}`))
	r.publishWithKey("eu", text(2, `{"n":"5"}`), text(3, `{"n":"500"}`))
	r.shows(at("q.dead"), 2, 3)

	r.define(strings.Replace(jobType, "n: INTEGER", "n: DECIMAL", 1))
	r.refused(r.replay("q.dead").Refusals[0].Reason, fault.Invalid, "passes no FROM")
	r.consume(at("q"), 3)
	r.consume(at("q.dead"), 2)
}

func TestPatternKeepsTheTopicsTTL(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC news.flash; SET ttl = '1s'; END; DEFINE TOPIC news.daily; END;")
	k := r.attach(at("news.#").durably("s"))
	r.send("news.flash", job(1))
	r.send("news.daily", job(2))
	r.clock.advance(time.Second)
	k.takeAll(2)

	r.send("news.flash", job(3))
	r.decide(core.Rejected, k.takeAll(3)...)
	r.replay("news.#.dead")
	r.clock.advance(time.Second)
	r.shows(at("news.#.dead"), 1, 3)
}

func TestWarningsOfTopology(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC t; END;")
	req := at("t").durably("s")
	req.Subscription.Global = true
	r.attach(req).close()
	r.fill(3, job)
	for text, want := range map[string]string{
		"DEFINE QUEUE s; FROM t; END;": `"t::s" now means the queue`,
		"DEFINE DEFAULTS '#'; SET max_messages = 1; SET when_full = 'drop_oldest'; SET dead_letter = ''; END;": "when_full discards",
		jobType + "DEFINE QUEUE wait; SET dead_letter = 'work'; END; DEFINE QUEUE work; ACCEPT Job; END;":      `may enter queue "work" untyped`,
	} {
		report, err := r.Rehearse(t.Context(), r.client, source.New("", text))
		r.must(err)
		if got := strings.Join(report.Warnings, "\n"); !strings.Contains(got, want) {
			t.Errorf("%s warns %q, want %q", text, got, want)
		}
	}
	r.refused(r.tryDefine("DEFINE DEFAULTS '#'; SET group_by = 1; END;"), fault.Invalid, "while a queue is empty", "DEFINE DEFAULTS '#'")
}

func TestPublishIsAllOrNothing(t *testing.T) {
	r := newRig(t, "DEFINE QUEUE a; FROM t; END; DEFINE QUEUE b; FROM t; SET max_messages = 1; END;")
	r.send("t", job(1))
	r.refused(r.trySend("t", job(2)), fault.Exhausted, `queue "b" is full`)
	r.consume(at("a"), 1)
}

func TestADurableMessageIsReplayedToAFedQueueInMemory(t *testing.T) {
	r := newRig(t, "DEFINE QUEUE q; FROM t; SET durable = FALSE; END;")
	r.send("t", job(1).header(message.Header{Durable: true, Priority: 4}))
	k := r.attach(at("q"))
	r.decide(core.Rejected, k.takeAll(1)...)
	r.replay("q.dead")
	k.takeAll(1)
}

func TestChangingAFeedKeepsTheBacklog(t *testing.T) {
	r := newRig(t, "DEFINE QUEUE q; FROM t WHERE @routing_key MATCHES 'eu.*'; END;")
	r.publishWithKey("eu.new", job(1))
	r.publishWithKey("us.new", job(2))
	r.send("t", job(3).field(message.Subject, "eu.old"))
	stale := r.prepare(core.Address{Name: "t", RoutingKey: "eu.late"}, job(4))

	r.define("DEFINE QUEUE q; FROM t WHERE @routing_key MATCHES 'us.*'; END;")
	r.must(r.publish(stale))
	r.publishWithKey("us.new", job(5))
	_, err := r.Drop(t.Context(), r.client, "t", core.DropOptions{})
	r.refused(err, fault.Locked, `feeds queue "q"`)
	r.restart()
	r.consume(at("q").where("@routing_key = 'us.new'"), 5)
	r.consume(at("q"), 1, 3)
}

func TestFromRefusesAnAutomaticQueue(t *testing.T) {
	r := newRig(t, "")
	r.send("t", job(1))
	r.refused(r.tryDefine("DEFINE QUEUE q; FROM t; END;"), fault.Invalid, `"t" is a queue`)
}

func TestPatternSubscriptions(t *testing.T) {
	r := newRig(t, jobType+"DEFINE TOPIC news.sport; ACCEPT Job PRIORITY n; END;")
	plain := r.attach(at("news.*"))
	r.attach(at("news.#").durably("s")).close()
	r.send("news.sport", job(7), job(9))
	r.send("news", job(1)) // made as a topic, since a durable subscription awaits it
	r.refused(second(r.OpenProducer(core.Address{Name: "news.#"}, func() {})), fault.Invalid, "is a pattern")
	r.decide(core.Accepted, plain.takeAll(9, 7)...)
	plain.close()
	if _, exists := r.Lookup("news.*"); exists {
		t.Error("the pattern outlived its last subscription")
	}

	r.crash()
	r.send("news.eu.rain", job(2))
	k := r.attach(at("news.#").durably("s").by("@topic ASC"))
	held := k.takeAll(1, 2, 9, 7)
	r.decide(core.Rejected, held[1])
	r.replay("news.#.dead")
	r.decide(core.Released, held...)
	r.decide(core.Accepted, k.takeAll(1, 2, 9, 7)...)
	r.must(k.Close(true))
	r.checkEmpty()
}

func TestAWatcherOfAPatternTurnsNoQueueIntoATopic(t *testing.T) {
	r := newRig(t, "")
	watcher := r.attach(at("#"))
	r.send("work", job(1))
	watcher.close()
	r.send("work", job(2))
	r.consume(at("work"), 1, 2)
}

func TestAPatternRanksByEachMessagesOwnTopic(t *testing.T) {
	r := newRig(t, jobType+"DEFINE TOPIC r.a; ACCEPT Job PRIORITY n; END;")
	k := r.attach(at("r.*").durably("s"))
	r.send("r.a", job(10), job(20), job(30))
	held := k.takeAll(30, 20, 10)
	r.decide(core.Rejected, held[0])
	r.decide(core.Released, held[1:]...)
	r.replay("r.*.dead")
	r.decide(core.Released, k.takeAll(30, 20, 10)...)

	r.define(jobType + "DEFINE TOPIC r.a; ACCEPT Job PRIORITY ABS(n - 21); END;")
	r.must(second(r.Rerank(t.Context(), r.client, "r.*", false)))
	k.takeAll(10, 30, 20)
}

func TestRerankReadsTheRoutingKey(t *testing.T) {
	r := newRig(t, jobType+"DEFINE TOPIC t; END; DEFINE QUEUE q; FROM t; ACCEPT Job; END;")
	r.publishWithKey("slow", job(1))
	r.publishWithKey("urgent", job(2))
	r.publishWithKey("late", job(3))
	r.define(jobType + "DEFINE QUEUE q; FROM t; ACCEPT Job PRIORITY CASE WHEN @routing_key = 'urgent' THEN 9 ELSE 1 END; END;")
	r.must(second(r.Rerank(t.Context(), r.client, "q", false)))
	r.consume(at("q"), 2, 1, 3)
}

func second[T any](_ T, err error) error { return err }

func TestDeadLetterReplaysToItsSubscriptionAlone(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC t; END; DEFINE QUEUE fed; FROM t; END;")
	a, b := r.attach(at("t").durably("a")), r.attach(at("t").durably("b"))
	r.send("t", job(1))
	r.consume(at("fed"), 1)
	r.decide(core.Accepted, b.takeAll(1)...)
	r.decide(core.Rejected, a.takeAll(1)...)
	r.shows(at("t.dead").where("@topic = 't'"), 1)

	r.replay("t.dead")
	b.takeAll()
	r.consume(at("fed"))
	r.decide(core.Rejected, a.takeAll(1)...)
	r.must(a.Close(true))
	if tally := r.replay("t.dead"); tally.Refused != 1 || !strings.Contains(tally.Refusals[0].Reason.Error(), "is gone") {
		t.Errorf("a replay to an ended subscription gave %+v", tally)
	}
}

func TestDefaultsReachAutomaticQueues(t *testing.T) {
	r := newRig(t, "")
	r.send("tenant.a", job(1))
	r.define("DEFINE DEFAULTS 'tenant.#'; SET max_messages = 1; SET dead_letter = 'morgue'; END;")
	r.refused(r.trySend("tenant.a", job(2)), fault.Exhausted, "max_messages of 1")
	r.refused(r.tryDefine("DEFINE DEFAULTS 'tenant.*'; SET group_by = @group_id; END;"), fault.Invalid, "only while a queue is empty")
	r.crash()
	r.send("tenant.b", job(3))
	r.refused(r.trySend("tenant.b", job(4)), fault.Exhausted, "max_messages of 1")
	r.decide(core.Rejected, r.attach(at("tenant.a")).takeAll(1)...)
	r.consume(at("morgue"), 1)

	r.must(r.DropDefaults(t.Context(), r.client, "tenant.#", false))
	r.send("tenant.b", job(4))
	r.restart()
	r.consume(at("tenant.b"), 3, 4)
	r.checkEmpty()
}

func TestSingleConsumerHandsOverInOrder(t *testing.T) {
	r := newRig(t, "DEFINE QUEUE q; SET single_consumer = TRUE; END;")
	first, next, last := r.attach(at("q")), r.attach(at("q")), r.attach(at("q"))
	r.fill(3, job)
	r.shows(at("q"), 1, 2, 3)
	r.expect(last.pull(9))
	r.expect(next.pull(9))
	if all := r.Consumers(r.client); all[0].StandsBy || !all[1].StandsBy || !all[2].StandsBy {
		t.Errorf("the consumers are %+v", all)
	}
	held := first.take(1, 2)
	first.close()
	r.decide(core.Accepted, held[0])
	r.expect(next.pull(9))
	r.decide(core.Released, held[1])
	r.expect(next.pull(9), 2, 3)
}

func TestGroupStaysWithItsConsumer(t *testing.T) {
	r := newRig(t, jobQueue("SET group_by = key; SET group_affinity = TRUE;"))
	a, b := r.attach(at("q")), r.attach(at("q"))
	r.send("q", keyed(5, "x"), keyed(9, "x"), keyed(4, "y"), keyed(8, "x"), keyed(1, "y"))
	held := a.take(5)
	r.decide(core.Accepted, b.takeAll(4, 1)...)
	held = append(held, a.take(9)...)
	if all := r.Consumers(r.client); all[0].Groups != 1 || all[1].Groups != 1 {
		t.Errorf("the consumers are %+v", all)
	}
	r.decide(core.Released, held[0])
	b.takeAll()
	held = append(held, a.takeAll(5, 8)...)

	r.send("q", keyed(2, "y"), keyed(3, "x")) // y is b's, though it ran empty
	a.close()
	r.decide(core.Accepted, b.takeAll(2)...)
	r.decide(core.Released, held...)
	r.decide(core.Accepted, b.takeAll(5, 9, 8, 3)...)
	b.close()
	r.checkEmpty()
}

func TestAckTimeout(t *testing.T) {
	r := newRig(t, jobQueue("SET ack_timeout = '30s';"))
	r.fill(2, job)
	slow, other := r.attach(at("q")), r.attach(at("q"))
	late := slow.take(2)
	txn := r.Begin()
	txn.Pledge(late[0])
	r.clock.advance(29 * time.Second)
	punctual := other.takeAll(1)
	r.clock.advance(time.Second)
	r.refused(slow.ended(), fault.Exhausted, "ack_timeout", "30s")

	again := other.takeAll(2)
	if count := r.read(again)[0].count; count != 1 {
		t.Errorf("its delivery count is %d", count)
	}
	r.decide(core.Accepted, late...)
	r.refused(r.commit(txn, settlements(core.Accepted, late...)...), fault.RolledBack, "ack_timeout")
	r.decide(core.Released, again[0], punctual[0])
	r.consume(at("q"), 2, 1)
}

func TestWhenFull(t *testing.T) {
	for policy, want := range map[string][2][]int{"drop_oldest": {{4, 3, 1}, {5, 2}}, "drop_lowest": {{5, 4, 3}, {2, 1}}} {
		t.Run(policy, func(t *testing.T) {
			r := newRig(t, jobQueue("SET max_messages = 3; SET when_full = '"+policy+"';"))
			r.send("q", job(5), job(2), job(3))
			r.restart()
			r.AwaitIdle()
			txn := r.Begin()
			r.must(r.stage(txn, "q", job(9)))
			txn.Rollback()
			r.send("q", job(1))
			r.send("q", job(4))
			r.shows(at("q.dead").where("@dead_reason LIKE 'when_full%'"), want[1]...)
			r.attach(at("q")).takeAll(want[0]...)
			r.refused(r.trySend("q", job(6)), fault.Exhausted, "unsettled")
			r.must(r.Check())
		})
	}
}
