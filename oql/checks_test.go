package oql

import (
	"errors"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

var paymentType = must(typesys.Parse(source.New("", `
DEFINE MESSAGETYPE Payment;
  NODE payment OPEN; total: OPTIONAL DECIMAL; rate: OPTIONAL REAL; parts: REFERENCE TO part; END;
  NODE part; share: DECIMAL; END;
  ROOT payment;
  CHECK payment.total >= 0;
  CHECK FOR ALL p IN parts: p.share <= total;
END;`)))

var refundType = must(typesys.ParseSubtype(source.New("", `
DEFINE MESSAGETYPE Refund EXTENDS Payment;
  NODE payment; reason: STRING; payment: OPTIONAL INTEGER; END;
  NODE part; note: OPTIONAL STRING; END;
  CHECK LENGTH(reason) > 0;
END;`), paymentType))

func typedEnv(t *typesys.Type, body string) *Env {
	env := &Env{Message: new(message.Message), Doc: new(typesys.Doc), Type: t.Name}
	must(0, env.Message.Parse(must((&message.Builder{Data: []byte(body)}).Append(nil))))
	return must(env, env.Doc.Read(t, env.Message, 0))
}

func TestOnlyAFalseCheckRejects(t *testing.T) {
	checks := must(CompileChecks(refundType, Limits{}))
	for body, want := range rows(`
		{"reason": "late", "total": "0.00"}                      => valid
		{"reason": "late"}                                       => valid
		{"reason": "late", "total": "-0.01"}                     => Refund: the body fails CHECK payment.total >= 0
		{"reason": "late", "total": 1, "parts": [{"share": 2}]}  => Refund: the body fails CHECK FOR ALL p IN parts: p.share <= total
		{"reason": "", "total": 1}                               => Refund: the body fails CHECK LENGTH(reason) > 0`) {
		got := "valid"
		if err := checks.Verify(typedEnv(refundType, body)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
	if none := must(CompileChecks(orderType, Limits{})); none != nil || none.Verify(jsonEnv(sampleOrder)) != nil {
		t.Error("a type without checks has some")
	}
}

func TestACheckThatRunsOutOfStepsRejects(t *testing.T) {
	env := typedEnv(paymentType, `{"total": 1, "parts": [`+strings.Repeat(`{"share": 1}, `, 100)+`{"share": 2}]}`)
	env.MaxSteps = 200
	err := must(CompileChecks(paymentType, Limits{})).Verify(env)
	if !errors.Is(err, eval.ErrSteps) || !strings.Contains(err.Error(), "CHECK FOR ALL") {
		t.Errorf("got %v", err)
	}
}

func TestCheckErrors(t *testing.T) {
	checkErrors(t, func(src source.Span) error {
		_, err := CompileChecks(must(typesys.Parse(src)), Limits{})
		return err
	}, `
		DEFINE MESSAGETYPE T; NODE t; n: REAL; END; ROOT t; CHECK ^m > 0; END;            => has no field "m"
		DEFINE MESSAGETYPE T; NODE t; n: REAL; END; ROOT t; CHECK ^n; END;                => expected a condition
		DEFINE MESSAGETYPE T; NODE t; n: REAL; END; ROOT t; CHECK n >^; END;              => expected a value
		DEFINE MESSAGETYPE T; NODE t; n: REAL; END; ROOT t; CHECK n < ^@props.limit; END; => a CHECK reads only the body`)
}

func TestAnIndexRanksSubtypesInOneOrder(t *testing.T) {
	ix, _, err := CompileIndex([]*Expr{expr("@type <> 'Other' AND total > 0")}, order("SUM(parts.share), @type"), paymentType)
	must(0, err)
	keyFor := func(typ *typesys.Type, share string) string {
		env := typedEnv(typ, `{"reason": "late", "total": 9, "parts": [{"share": `+share+`}]}`)
		must(0, env.Doc.Reread(typ, env.Message, ix.Fields()))
		return must(keysOf(ix, env))[0].order
	}
	keys := []string{keyFor(paymentType, "3"), keyFor(refundType, "2"), keyFor(paymentType, "2"), keyFor(refundType, "1")}
	for i := 1; i < len(keys); i++ {
		if keys[i-1] >= keys[i] {
			t.Errorf("message %d does not come before the next: %x", i-1, keys)
		}
	}
}

func TestRankingALargeOpenPayloadDoesNotAllocate(t *testing.T) {
	undeclared := strings.Repeat(`{"name": "caf\u00e9", "amounts": [1, 2.5, null]}, `, 200)
	env := typedEnv(paymentType, `{"log": [`+undeclared+`{}], "total": "409.94", "rate": 0.5, "parts": [{"share": 1.1}]}`)
	pcf, checks := must(CompilePriority(expr("(total + SUM(parts.share)) * rate"), paymentType)), must(CompileChecks(paymentType, Limits{}))
	var priority float64
	allocations := testing.AllocsPerRun(10, func() {
		must(0, env.Doc.Read(paymentType, env.Message, 0))
		must(0, checks.Verify(env))
		priority = must(pcf.Eval(env))
	})
	if allocations != 0 || priority != 205.52 {
		t.Errorf("got the priority %v with %v allocations", priority, allocations)
	}
}
