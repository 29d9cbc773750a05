package core_test

import (
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/typesys/source"
)

func (r *rig) wantWarning(text, want string) {
	r.t.Helper()
	report, err := r.Define(r.t.Context(), r.client, source.New("", text))
	r.must(err)
	if got := strings.Join(report.Warnings, "\n"); !strings.Contains(got, want) {
		r.t.Errorf("%s warns %q, want %q", text, got, want)
	}
}

func TestATypeChangeKeepsKeysComparable(t *testing.T) {
	r := newRig(t, jobQueue("SET dedup_by = key;"))
	r.send("q", keyed(1, "1.50"))
	decimalKey := strings.Replace(jobType, "STRING", "DECIMAL", 1)
	r.refused(r.tryDefine(decimalKey), fault.Invalid, `the field "key"`, "holds 1 message")
	r.define(strings.Replace(jobType, "n: INTEGER", "n: DECIMAL", 1))
	r.consume(at("q"), 1)
	r.wantWarning(decimalKey, "a repeat of an earlier message")
}

func TestANewDefaultTypeKeepsASubscription(t *testing.T) {
	const other = "DEFINE MESSAGETYPE Task; NODE task; n: INTEGER; END; ROOT task; END;"
	r := newRig(t, jobQueue("")+other+"DEFINE TOPIC t; ACCEPT Job; END; DEFINE VIEW v; FROM q; SP n > 0; END;")
	req := at("t").durably("s").where("n > 0")
	r.attach(req).close()
	r.send("t", job(1))
	r.define("DEFINE TOPIC t; ACCEPT Job; ACCEPT Task; SET default_type = Task; END;")
	r.consume(req, 1)
	r.wantWarning("DEFINE QUEUE q; ACCEPT Job; ACCEPT Task; SET default_type = Task; END;", "selects Task in place of Job")
}

const (
	openJob = "DEFINE MESSAGETYPE Job; NODE job OPEN; n: INTEGER; END; ROOT job; END; DEFINE QUEUE q; ACCEPT Job; END;"
	chore   = "DEFINE MESSAGETYPE Chore EXTENDS Job; NODE job; key: OPTIONAL STRING; END; "
)

func TestAnUntypedDeadLetterReplaysAsItsOldType(t *testing.T) {
	r := newRig(t, openJob+chore+"END;")
	r.must(r.publish(r.prepare(core.Address{Name: "q", Type: "Chore"}, job(900))))
	r.reject(at("q"), 900)
	r.wantWarning(chore+"CHECK n <= 500; END;", "1 dead letter")
	r.crash()
	if tally := r.replay("q.dead"); tally.Refused != 1 || !strings.Contains(tally.Refusals[0].Reason.Error(), "n <= 500") {
		t.Errorf("the replay gave %+v", tally)
	}
	r.define(chore + "END;")
	r.replay("q.dead")
	r.consume(at("q").typed("Chore"), 900)
}

func TestAShovelledMessageKeepsItsSubtype(t *testing.T) {
	r := newRig(t, openJob+chore+"END;")
	r.send("q", job(1).annotation("x-opt-jpmq-subtype", "Chore"), job(2).annotation("x-opt-jpmq-subtype", "Unknown"))
	r.consume(at("q").typed("Chore"), 1)
	r.consume(at("q"), 2)
}
