package api_test

import (
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker"
)

const payments = `
DEFINE MESSAGETYPE Payment;
  NODE payment OPEN;
    total: DECIMAL; -- with tax
    state: ENUM ('new', 'paid');
    created: DATE IN SECONDS;
    parts: OPTIONAL MAP OF LIST OF OPTIONAL REFERENCE TO part;
    extra: OPTIONAL ANY;
  END;
  NODE part; share: DECIMAL; END;
  ROOT payment;
  CHECK total >= 0;
END;
DEFINE MESSAGETYPE Refund EXTENDS Payment; NODE part; reason: STRING; END; CHECK total < 500; END;
DEFINE QUEUE payments; ACCEPT Payment PRIORITY total; END;`

func startPayments(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := start(t, broker.Config{})
	r.call("POST /definitions", payments).ok()
	return r
}

func TestTypesAreDescribedInFull(t *testing.T) {
	types := startPayments(t).call("GET /types")
	types.has("*.extends", "[<nil> Payment]", "0.nodes.*.open", "[true false]",
		"0.nodes.0.fields.*.kind", "[DECIMAL ENUM DATE REFERENCE ANY]",
		"0.nodes.0.fields.1.values", "[new paid]", "0.nodes.0.fields.2.unit", "SECONDS",
		"1.nodes.1.fields.*.inherited", "[true false]",
		"1.checks.*.text", "[total >= 0 total < 500]", "1.checks.*.inherited", "[true false]")
	const parts = "0.nodes.0.fields.3."
	types.has(parts+"declaration", "OPTIONAL MAP OF LIST OF OPTIONAL REFERENCE TO part", parts+"target", "part", parts+"min", "0", parts+"max", "1",
		parts+"layers.*.kind", "[MAP LIST]", parts+"layers.*.optional_items", "[false true]")
	if text := types.get("0.text"); !strings.Contains(text, "-- with tax") {
		t.Errorf("the comment is gone from %s", text)
	}
}

func TestExplainKnowsDecimalsMapsAndAny(t *testing.T) {
	r := startPayments(t)
	r.call("POST /explain", `{"queue": "payments", "sp": "extra.tier = 'gold'", "of": "total + parts['a'][1].share, state, created",
		"sample": {"body": {"total": "0.10", "state": "new", "created": 86400, "parts": {"a": [null, {"share": 0.2}]}, "extra": {"tier": "gold"}, "more": 1}}}`).
		has("terms.*.type", "[BOOLEAN DECIMAL STRING DATE]", "terms.*.value", "[true 0.3 new 1970-01-02T00:00:00Z]", "sample.priority", "0.1", "sample.selected", "true")
	r.call("POST /explain", `{"queue": "payments", "sp": "state = 'payed'"}`).fails(400, "paid")
	r.call("POST /explain", `{"queue": "payments", "sp": "more = 1"}`).fails(400, "more")
}
