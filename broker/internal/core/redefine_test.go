package core_test

import (
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/typesys/source"
)

func boxType(fields string) string {
	return "DEFINE MESSAGETYPE Box; NODE box; " + fields + " END; NODE part; size: INTEGER; END; ROOT box; END;\n"
}

const (
	boxFields = "n: INTEGER; label: OPTIONAL STRING; note: OPTIONAL STRING; part: REFERENCE TO part [1..1];"
	boxQueue  = "DEFINE QUEUE q; ACCEPT Box; END;\n"
	aBox      = `{"n":1,"label":"409.94","part":{"size":2}}`
)

func changedBox(from, to string) string { return boxType(strings.Replace(boxFields, from, to, 1)) }

func TestTypeChanges(t *testing.T) {
	for _, c := range []struct {
		name, from, to string
		blamed         string // empty if the stored message fits
	}{
		{"a new optional field", "n:", "extra: OPTIONAL DATE; n:", ""},
		{"a field made optional", "n: INTEGER", "n: OPTIONAL INTEGER", ""},
		{"wider bounds", "[1..1]", "[0..*]", ""},
		{"a field made required that it has", "label: OPTIONAL", "label:", ""},
		{"a field dropped that it lacks", "note: OPTIONAL STRING;", "", ""},
		{"INTEGER to REAL", "n: INTEGER", "n: REAL", ""},
		{"STRING to DECIMAL", "label: OPTIONAL STRING", "label: DECIMAL", ""},
		{"a new required field", "n:", "extra: DATE; n:", "extra"},
		{"a field made required", "note: OPTIONAL", "note:", "note"},
		{"a field dropped", "label: OPTIONAL STRING;", "", "label"},
		{"another type", "OPTIONAL STRING", "OPTIONAL DATE", "label"},
		{"narrower bounds", "[1..1]", "[2..3]", "part"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, boxType(boxFields)+boxQueue)
			next := changedBox(c.from, c.to)
			txn := r.Begin()
			r.must(r.stage(txn, "q", text(1, aBox)))
			if c.blamed == "" {
				r.define(next)
				r.must(r.commit(txn))
				r.restart()
				r.consume(at("q").where("n = 1 AND part.size = 2"), 1)
				return
			}
			r.send("q", text(2, aBox))
			r.refused(r.tryDefine(next), fault.Invalid, "Box", "1 stored message", `queue "q"`, c.blamed)
			r.consume(at("q"), 2)
			r.define(next)
			r.refused(r.commit(txn), fault.RolledBack, "Box has changed", c.blamed)
			r.checkEmpty()
		})
	}
}

func TestWideningMayBreakNothing(t *testing.T) {
	for _, c := range []struct {
		name, definitions string
		link              link
		blamed            string
	}{
		{"PCF", "DEFINE QUEUE q; ACCEPT Box PRIORITY part.size; END;", at("q"), `queue "q"`},
		{"key", "DEFINE QUEUE q; ACCEPT Box; SET group_by = part.size; END;", at("q"), `queue "q"`},
		{"view", boxQueue + "DEFINE VIEW v; FROM q; OF part.size; END;", at("q"), `view "v"`},
		{"link", boxQueue, at("q").by("part.size"), `a link attached to queue "q"`},
		{"subscription", "DEFINE TOPIC q; ACCEPT Box; END;", at("q").durably("s").where("part.size + other.size > 0"), `subscription "s"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			fields := boxFields + "other: REFERENCE TO part [1..*];"
			r := newRig(t, boxType(fields)+c.definitions)
			k := r.attach(c.link)
			r.refused(r.tryDefine(boxType(strings.Replace(fields, "[1..1]", "[1..*]", 1))), fault.Invalid, c.blamed)
			r.send("q", text(1, `{"n":1,"part":{"size":2},"other":{"size":3}}`))
			k.takeAll(1)
		})
	}
}

func TestRefusalsPointAtTheFault(t *testing.T) {
	const view = "DEFINE VIEW v; FROM q;\nSP label = 'a'; END;"
	renamed := changedBox("label", "title")
	for _, c := range []struct {
		name, before, text string
		link               link
		want               string
	}{
		{"a new view", boxQueue, "DEFINE VIEW v; FROM q;\nSP lable = 'a'; END;", at("q"),
			"2:4: view \"v\": node \"box\" of Box has no field \"lable\"; did you mean \"label\"?\nSP lable = 'a'; END;\n   ^"},
		{"an earlier view", boxQueue + view, renamed, at("q"),
			"earlier definition:3:4: this would break view \"v\": node \"box\" of Box has no field \"label\"\nSP label = 'a'; END;\n   ^"},
		{"an earlier view's queue", boxQueue + view, "DEFINE TOPIC q; END;", at("q"),
			`earlier definition:2:13: this would break view "v": "q" is a topic`},
		{"an earlier key", "DEFINE QUEUE q; ACCEPT Box;\nSET group_by = label; END;", renamed, at("q"),
			"^\nearlier definition:2:16: "},
		{"a link", boxQueue, renamed, at("q").by("label"),
			"^\nOF:1:1: node \"box\" of Box has no field \"label\"\nlabel\n^"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, boxType(boxFields))
			r.must(r.tryNamed("", c.before)) // a text sent over AMQP has no name
			r.attach(c.link)
			r.refused(r.tryNamed("", c.text), fault.Invalid, c.want)
		})
	}
}

func TestDroppingAnAccept(t *testing.T) {
	r := newRig(t, boxType(boxFields)+jobQueue("ACCEPT Box;"))
	r.send("q", job(1).field(message.Subject, "Job"))
	jobs, boxes := r.attach(at("q").typed("Job")), r.attach(at("q").typed("Box"))
	sender, err := r.OpenProducer(core.Address{Name: "q", Type: "Job"}, func() {})
	r.must(err)

	for _, next := range []string{boxQueue, "DEFINE QUEUE q; END;"} {
		r.refused(r.tryDefine(next), fault.Invalid, `cannot drop ACCEPT Job while queue "q" holds 1 message of`)
	}
	r.decide(core.Rejected, jobs.takeAll(1)...)
	r.define("DEFINE QUEUE q.dead; SET max_unsettled = 1; END;") // it never had an ACCEPT of its own to drop
	r.define(boxQueue)
	r.refused(jobs.ended(), fault.Deleted, "redefined", "Job")
	r.refused(sender.Err(), fault.Deleted, "redefined", "Job")
	r.must(boxes.ended())
	r.consume(at("q.dead").typed("Job").where("n = 1"), 1)
}

func TestNewPCFLeavesStoredPriorities(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(1), job(2))
	early := r.prepare(core.Address{Name: "q"}, job(4))
	r.define("DEFINE QUEUE q; ACCEPT Job PRIORITY -n; END;")
	r.must(r.publish(early))
	r.send("q", job(3))
	r.restart()
	r.consume(at("q"), 2, 1, 3, 4)
}

func TestOptionsThatNeedAnEmptyQueue(t *testing.T) {
	for option, value := range map[string]string{"group_by": "key", "dedup_by": "key", "last_value_by": "key", "durable": "FALSE"} {
		t.Run(option, func(t *testing.T) {
			r := newRig(t, jobQueue(""))
			next := jobQueue("SET " + option + " = " + value + ";")
			r.send("q", job(1))
			held := r.attach(at("q")).take(1)
			r.refused(r.tryDefine(next), fault.Invalid, option, "only while a queue is empty", `queue "q" holds 1`)
			r.decide(core.Accepted, held...)
			r.define(next)
		})
	}
}

func TestChangingAViewDetachesItsLinks(t *testing.T) {
	const view = "DEFINE VIEW v; FROM q; SP n > 1; END;"
	r := newRig(t, jobQueue("")+view)
	r.send("q", job(1), job(2), job(3))
	k, direct := r.attach(at("v")), r.attach(at("q"))
	r.define(strings.ToLower(view))
	held := k.take(3)

	r.define("DEFINE VIEW v; FROM q; OF n ASC; END;")
	r.refused(k.ended(), fault.Deleted, `the view "v" was redefined`)
	r.must(direct.ended())
	r.decide(core.Released, held...)
	r.consume(at("v"), 1, 2, 3)
}

func TestAdoption(t *testing.T) {
	r := newRig(t, "")
	r.send("q", job(1), job(3), job(2).property("jpmq_priority", 9), text(7, `{"n":"seven"}`), text(8, "junk"))
	r.refused(r.tryDefine(jobQueue("")), fault.Invalid, `queue "q" cannot adopt`, "2 stored messages", "message-id ulong 7", "n: expected INTEGER")
	_, err := r.tryAttach(at("q").typed("Job"))
	r.refused(err, fault.NotFound, "Job") // so no part of the text applied

	k, browser := r.attach(at("q")), r.attach(at("q").browsing())
	held := k.takeAll(2, 1, 3, 7, 8)
	r.decide(core.Accepted, held[3:]...)
	r.decide(core.Released, held[:2]...)
	txn := r.Begin()
	r.must(r.stage(txn, "q", job(5)))
	r.refused(r.tryDefine(jobQueue("")), fault.Invalid, "open transaction")
	txn.Rollback()

	r.define(jobQueue(""))
	r.refused(browser.ended(), fault.Deleted, "ranked anew")
	r.decide(core.Released, held[2])
	k.takeAll(2, 3, 1)
	r.crash()
	if got := r.shows(at("q").where("n > 0"), 2, 3, 1)[1]; got.typ != "Job" || got.priority != "3" {
		t.Errorf("adopted as %+v", got)
	}
	r.consume(at("q"), 2, 3, 1)
	r.checkEmpty()
}

func TestReplacingAnAutomaticNode(t *testing.T) {
	for _, next := range []string{"DEFINE TOPIC auto; END;", "DEFINE VIEW auto; FROM q; END;"} {
		r := newRig(t, jobQueue(""))
		k := r.attach(at("auto"))
		r.send("auto", job(1))
		r.refused(r.tryDefine(next), fault.Invalid, `cannot replace queue "auto"`, "holds 1")
		r.decide(core.Accepted, k.takeAll(1)...)
		r.define(next)
		r.refused(k.ended(), fault.Deleted, "replaced")
		r.checkEmpty()
	}

	r := newRig(t, "")
	topic := link{core.Request{Address: core.Address{Name: "q", Kind: core.TopicKind}}}
	plain, durable := r.attach(topic), r.attach(topic.durably("s"))
	r.refused(r.tryDefine(jobQueue("")), fault.Invalid, `durable subscription "s"`)
	r.must(durable.Close(true))
	r.define(jobQueue(""))
	r.refused(plain.ended(), fault.Deleted, "replaced")
	r.send("q", job(1), job(2))
	r.consume(at("q"), 2, 1)
	r.checkEmpty()
}

func TestDefinitionFileNeverRevertsALaterChange(t *testing.T) {
	r := newRig(t, "")
	apply := func(path, text string, want bool) {
		t.Helper()
		if _, applied, err := r.DefineFile(t.Context(), path, source.New(path, text)); applied != want || err != nil {
			t.Fatalf("%s: applied %v, error %v; want applied %v", path, applied, err, want)
		}
	}
	apply("a.jpmq", jobQueue(""), true)
	r.define("DEFINE QUEUE q; ACCEPT Job PRIORITY -n; END;")
	r.restart()
	apply("a.jpmq", jobQueue(""), false)
	apply("moved.jpmq", jobQueue(""), false)
	r.send("q", job(2), job(1))
	r.consume(at("q"), 1, 2)
	apply("a.jpmq", jobQueue("SET ttl = '1h';"), true)
	r.checkEmpty()
}
