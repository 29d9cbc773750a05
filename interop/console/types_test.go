package console

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

const chargeType = `
DEFINE MESSAGETYPE Charge;
  NODE charge OPEN;
    total: DECIMAL; -- with tax
    state: ENUM ('new', '<b>paid</b>', 'waiting for the bank to answer', 'disputed by the customer');
    created: DATE IN MILLISECONDS;
    labels: MAP OF STRING;
    route: OPTIONAL LIST OF LIST OF OPTIONAL REAL;
    extra: ANY;
    payer: REFERENCE TO party [1..1];
    witnesses: REFERENCE TO party [2..3];
    earlier: MAP OF LIST OF REFERENCE TO charge;
  END;
  NODE party; name: STRING; END;
  ROOT charge;
  CHECK total >= 0;
END;`

const chargeDefinitions = chargeType + `
DEFINE MESSAGETYPE Refund EXTENDS Charge; NODE charge; reason: STRING; END; CHECK total < 500; END;
DEFINE QUEUE charges; ACCEPT Charge PRIORITY total; END;`

func TestDiagramOfOpenTypesAndSubtypes(t *testing.T) {
	s := startShop(t)
	check(t, s.Define(chargeDefinitions))
	p := s.open("types/Charge")
	p.list(".root .kind", "OPEN ROOT", "DECIMAL", "ENUM ('new', '<b>paid</b>', 'waiting for the ba…", "DATE IN MILLISECONDS", "MAP OF STRING",
		"OPTIONAL LIST OF LIST OF OPTIONAL REAL", "ANY", "party", "party", "MAP OF LIST OF charge")
	p.list(".edge text", "1..1", "2..3", "0..*")
	p.see(".root .scalar", "'disputed by the customer')") // in its tooltip
	p.see(".listing .comment", "-- with tax")
	if faults := eval[[]string](p, "diagramFaults()"); len(faults) > 0 {
		t.Errorf("%q", faults)
	}

	p.click(".subhead a", "Refund")
	p.see(".subhead", "Extends Charge")
	p.see(".subhead", "Held by charges")
	p.list(".root g:not(.head, .inherited) text:first-of-type", "reason")
	p.list(".checks", "CHECK total >= 0; -- inherited CHECK total < 500;")

	check(t, s.Define(strings.Replace(chargeType, "extra: ANY;", "extra: ANY; note: OPTIONAL STRING;", 1)))
	p.poll()
	p.see(".inherited", "note")
}

func TestTheOutlineOfAnOpenTypeIsValid(t *testing.T) {
	s := startShop(t)
	check(t, s.Define(chargeDefinitions))
	p := s.open("queues/charges")
	p.until(`shown('.query [name=type]')[0]?.options.length === 3`) // any, and the two types
	p.click("button", "Send a message")
	p.list("dialog .checks", "CHECK total >= 0;")
	p.until(`[...document.querySelectorAll('dialog [name=type] option')].map((option) => option.value).join() === 'Charge,Refund'`)
	p.click("button", "Fill in an outline")
	p.see("dialog .copy", `"total": "0.00"`)
	p.click("dialog .primary", "Send")
	p.list(priorities, "0")

	body := string(s.take(s.attach(s.session, "charges", amqp.ReceiverOptions{})).GetData())
	for _, want := range []string{`"state":"new"`, `"labels":{"key":""}`, `"route":[[0]]`, `"earlier":{"key":[]}`} {
		if !strings.Contains(strings.Join(strings.Fields(body), ""), want) {
			t.Errorf("no %s in %s", want, body)
		}
	}
}

func TestTheDefaultType(t *testing.T) {
	const twoTypes = "DEFINE QUEUE charges; ACCEPT Payment; ACCEPT Charge; "
	s := startShop(t)
	check(t, s.Define(chargeDefinitions))
	p := s.open("definitions")
	p.enter(definitionText, twoTypes+"END;")
	p.see(".verdict .notice", "running clients that name no type will break")
	p.see(".difference .added", "ACCEPT Payment")

	p.enter(definitionText, twoTypes+"SET default_type = Charge; END;")
	p.see(".difference", "default_type = Charge")
	p.list(".verdict .notice")
	p.click("button", "Apply")
	p.click("dialog .danger", "Replace")
	p.see(".toasts", "Applied charges")

	p.choose("Queues")
	p.click("main a", "charges")
	p.see("main", "The default type is Charge")
	p.click("button", "Send a message")
	p.list("dialog .checks", "CHECK total >= 0;")
}
