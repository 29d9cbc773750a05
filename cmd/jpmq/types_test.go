package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

const paymentTypes = `
DEFINE MESSAGETYPE Payment;
  NODE payment OPEN;
    id: IDENT;
    total: DECIMAL;
    state: OPTIONAL ENUM ('new', 'paid');
    created: OPTIONAL DATE IN SECONDS;
    labels: OPTIONAL MAP OF STRING;
    route: OPTIONAL LIST OF LIST OF REAL;
    extra: OPTIONAL ANY;
  END;
  ROOT payment;
  CHECK total >= 0;
END;
DEFINE MESSAGETYPE Refund EXTENDS Payment; NODE payment; reason: STRING; END; END;
DEFINE MESSAGETYPE Chargeback EXTENDS Refund; CHECK reason <> ''; END;
DEFINE MESSAGETYPE Ping; NODE ping; id: IDENT; END; ROOT ping; END;
`

const paymentQueue = `
DEFINE QUEUE payments;
  ACCEPT Ping;
  ACCEPT Payment PRIORITY total;
  ACCEPT Refund PRIORITY -total;
  SET default_type = Payment;
END;`

const fullPayment = `{"id":1,"total":"409.90","state":"paid","created":1769851800,"labels":{"tier":"gold"},` +
	`"route":[[13,55.5]],"extra":{"customer":{"tier":"gold"}},"metadata":{"a":[1.50]}}`

func startPayments(t *testing.T) operator {
	t.Helper()
	o := startWithAPI(t, t.TempDir(), "--http", "127.0.0.1:0")
	o.post("$define", paymentTypes+paymentQueue)
	o.post("payments", fullPayment, `{"id":2,"total":"1200.00"}`, `{"id":3,"total":0.10}`)
	return o
}

func (o operator) session() *amqp.Session {
	conn := must(amqp.Dial(o.Context(), o.url, nil))
	o.Cleanup(func() { conn.Close() })
	return must(conn.NewSession(o.Context(), nil))
}

// kill rejects the first message at an address, which makes it a dead letter.
func (o operator) kill(address string) {
	o.Helper()
	receiver := must(o.session().NewReceiver(o.Context(), address, &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()}))
	defer receiver.Close(o.Context())
	if err := receiver.RejectMessage(o.Context(), must(receiver.Receive(o.Context(), nil)), nil); err != nil {
		o.Fatal(err)
	}
}

func TestOpenTypesAreRankedAndSelected(t *testing.T) {
	t.Parallel()
	o := startPayments(t)
	o.run("", "browse", "payments", "--type", "Payment").printsIDs("2 1 3")
	o.run("", "browse", "payments", "--sp", "total + 0.20 = 0.30").printsIDs("3")
	o.run("", "browse", "payments", "--sp", "labels['tier'] = extra.customer.tier AND route[0][1] > 55 AND YEAR(created) = 2026").prints(fullPayment + "\n")
	o.run("", "browse", "payments", "--sp", "metadata IS NULL").exits(1, "metadata")
	o.run("", "browse", "payments", "--sp", "state = 'payd'").exits(1, "payd")
	o.run(`{"id":4,"total":"-0.01"}`, "send", "payments").exits(1, "CHECK total >= 0")
	o.api("queues", "--json").shows(`"default_type": "Payment"`)

	o.kill("payments?sp=id = 3")
	o.run("", "browse", "payments.dead", "--sp", "@dead_from = 'payments' AND @dead_reason LIKE 'rejected%' AND total < 1").printsIDs("3")
	o.run("", "browse", "payments.dead", "--sp", "@dead_reason = 'expired'").printsIDs("")
}

func TestSubtypesShareOneOrder(t *testing.T) {
	t.Parallel()
	o := startPayments(t)
	o.post("payments?type=Chargeback", `{"id":4,"total":"500","reason":"fraud"}`)
	o.post("payments?type=Ping", `{"id":5}`)
	o.run(`{"id":6,"total":-1,"reason":"fraud"}`, "send", "payments", "--type", "Chargeback").exits(1, "CHECK total >= 0")

	o.run("", "browse", "payments").printsIDs("2 1 5 3 4") // the PCF of Refund ranks the Chargeback
	o.run("", "browse", "payments", "--of", "total").printsIDs("2 4 1 3")
	o.run("", "browse", "payments", "--type", "Payment", "--sp", "@type = 'Payment'").printsIDs("2 1 3")

	receiver := must(o.session().NewReceiver(t.Context(), "payments?type=Refund", nil))
	notes := must(receiver.Receive(t.Context(), nil)).Annotations
	got := fmt.Sprintln(notes["x-opt-jpmq-type"], notes["x-opt-jpmq-extends"], notes["x-opt-jpmq-priority"])
	if want := "Chargeback [Refund Payment] -500\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExplainKnowsTheNewKinds(t *testing.T) {
	t.Parallel()
	o := startPayments(t)
	const keys = "total + 0.10, state, created, labels['tier'], route[0][1], extra.customer.tier, CAST(total AS INTEGER)"
	o.api("explain", "payments", "--of", keys, "--sample", fullPayment).shows(
		"DECIMAL 410\n", `state STRING "paid"`, `created DATE "2026-01-31T09:30:00Z"`, `labels['tier'] STRING "gold"`,
		"route[0][1] REAL 55.5\n", `extra.customer.tier ANY "gold"`, "INTEGER 409\n", "a valid Payment, with priority 409.9.")
	o.api("explain", "payments", "--type", "Chargeback", "--sample", `{"id":1,"total":2,"reason":"fraud"}`).shows("a valid Chargeback, with priority -2.")
	o.api("explain", "payments", "--sample", `{"id":1,"total":-2}`).exits(1, "CHECK total >= 0")
}

func TestValidateKnowsTheNewKinds(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	file := s.file("payments.jpmq", paymentTypes+paymentQueue)
	s.run(fullPayment+"\n"+`{"id":2,"total":-1}`+"\n"+`{"id":3,"total":1,"state":"lost"}`, "validate", file, "-").
		exits(1, "stdin:2: rejected: Payment: the body fails CHECK total >= 0", "stdin:3: rejected: Payment: state", "3 messages for payments: 2 faults")
	s.run(`{"id":1,"total":2,"reason":"fraud"}`, "validate", file, "-", "--type", "Chargeback").exits(0, "1 message for payments")
}

func TestDryRunGivesTheVerdictOfApplying(t *testing.T) {
	t.Parallel()
	const prices = "DEFINE MESSAGETYPE Price; NODE price; id: INTEGER; total: STRING; END; ROOT price; END; DEFINE QUEUE prices; ACCEPT Price; END;"
	o := startWithAPI(t, t.TempDir(), "--http", "127.0.0.1:0")
	o.run(prices, "define", "--dry-run", "-").exits(0, "nothing was changed").prints("add type Price\nadd queue prices\n")
	o.run("", "browse", "prices").exits(1, `no queue "prices"`)
	o.post("$define", prices)
	o.run(prices, "define", "--dry-run", "-").exits(0, "and change nothing").prints("")
	o.post("prices", `{"id":1,"total":"409.94"}`, `{"id":2,"total":"1200.00"}`, `{"id":3,"total":"n/a"}`)

	decimal := strings.Replace(prices, "STRING", "DECIMAL", 1)
	refusal := o.run(decimal, "define", "--dry-run", "-").exits(1, "1 stored message would not fit", `"n/a"`).stderr
	o.run(decimal, "define", "-").exits(1, refusal)

	o.kill("prices?sp=id = 3")
	const warning = "warning: the new text leaves 1 dead letter untyped"
	o.run(decimal, "define", "--dry-run", "-").exits(0, warning).shows("replace type Price\n", "- total: STRING;\n+ total: DECIMAL;\n")
	o.run("", "browse", "prices", "--of", "total").printsIDs("1 2")
	o.run(decimal, "define", "-").exits(0, warning, "applied stdin").prints("")
	o.run("", "browse", "prices", "--of", "total").printsIDs("2 1")
	o.run("", "browse", "prices.dead").printsIDs("3")

	o.run("", "define", "--dry-run", exampleDefinitions, "-").exits(2, "one file")
}

func TestDefineWarnsOfAnAmbiguousType(t *testing.T) {
	t.Parallel()
	o := startPayments(t)
	ambiguous := strings.Replace(paymentQueue, "SET default_type = Payment;", "", 1)
	o.run(ambiguous, "define", "-").exits(0, "warning: ", "running clients", "SET default_type = Payment;")
	o.run(fullPayment, "send", "payments").exits(1, "Payment")
}

func TestALongReportIsCutToAFrame(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	var queues strings.Builder
	for i := range 700 {
		fmt.Fprintf(&queues, "DEFINE QUEUE q%0200d; END;\n", i)
	}
	s.run(queues.String(), "define", "--dry-run", "-").shows("add queue q000", "\n(the rest does not fit in an AMQP frame)\n")
}

func TestAnUnknownTypeNameIsWarnedOf(t *testing.T) {
	t.Parallel()
	o := startPayments(t)
	const warning = `@type is compared with "Refnud", which is not a known type; did you mean "Refund"?`
	for _, sp := range []string{"@type = 'Refnud'", "NOT ('Refnud' <> @TYPE)", "@type IN ('Ping', 'Refnud')"} {
		o.run("", "browse", "payments", "--sp", sp).exits(0, warning).prints("")
	}
	o.run("", "receive", "payments", "--sp", "@type = $t", "--param", "t='Refnud'").exits(0, warning).prints("")
	o.run("", "receive", "topic://news", "--create", "--sp", "@type = 'Refnud'").exits(0, warning)
	if said := o.run("", "browse", "payments", "--sp", "@type = 'Payment' AND @type < 'Q'").exits(0).stderr; said != "" {
		t.Errorf("a needless warning: %s", said)
	}
	if said := o.run("", "explain", "payments", "@type = 'Refnud'", "--http", o.http).exits(0).stdout; !strings.Contains(said, warning) {
		t.Errorf("explain said:\n%s", said)
	}
	o.run("DEFINE VIEW v; FROM payments; SP @type = 'Refnud'; END; DEFINE QUEUE q; FROM events WHERE @type = 'Refnud'; END;", "define", "-").
		exits(0, `in view "v", `+warning, `in queue "q", `+warning)
}
