package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const definitionText = "[name=definitions]"

// tangle is a type with long names, a wide node, and references in every direction.
func tangle() string {
	var text strings.Builder
	fmt.Fprintf(&text, "DEFINE MESSAGETYPE Tangle; NODE top; %s: STRING; 数量と価格の一覧表: LIST OF REAL;\n", strings.Repeat("long", 60))
	for i := range 8 {
		fmt.Fprintf(&text, "to%d: REFERENCE TO n%d [%d..100];\n", i%3+10*i, i%3, i)
	}
	for i := range 60 {
		fmt.Fprintf(&text, "field%d: OPTIONAL INTEGER;\n", i)
	}
	text.WriteString("END;\n")
	for i := range 9 {
		fmt.Fprintf(&text, "NODE n%d; next: REFERENCE TO n%d; other: REFERENCE TO n%d [0..1]; up: REFERENCE TO top; END;\n", i, (i+3)%9, i*2%9)
	}
	return text.String() + "ROOT top; END;"
}

func TestDiagram(t *testing.T) {
	s := startShop(t)
	check(t, s.Define(tangle()))
	p := s.open("types")
	p.list(".node .head text:first-of-type", "order", "line", "address", "item")
	p.see(".node .scalar", "OPTIONAL LIST OF STRING")
	p.list(".edge text", "1..*", "0..1", "0..1", "0..1", "0..*")
	p.see(".edge", "order.replaces: REFERENCE TO order")
	p.see(".edge", "item.parts: REFERENCE TO line")
	sound := func() {
		t.Helper()
		if faults := eval[[]string](p, "diagramFaults()"); len(faults) > 0 {
			t.Errorf("%q", faults)
		}
	}
	sound()

	p.click(".picker a", "Tangle")
	p.until("shown('.node').length === 10 && shown('.edge').length === 35")
	sound()
}

func TestDefinitionEditor(t *testing.T) {
	s := startShop(t)
	p := s.open("definitions")
	p.enter(definitionText, "DEFINE QUEUE refunds;\n  ACCEPT Payment PRIORITY -amont;\nEND;")
	p.see(".mistakes", "Line 2, column 28")
	p.list(".copy > :nth-child(2) mark", "amont")

	p.enter(definitionText, "DEFINE QUEUE refunds;\n  ACCEPT Payment PRIORITY -amount;\nEND;")
	p.see(".verdict", "This defines refunds")
	s.holds("refunds", -1)

	// The draft outlives a visit to another page.
	p.choose("Types")
	p.choose("Definitions")
	p.click(definitionText, "")
	p.keys(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl))
	p.see(".toasts", "Applied refunds")
	s.holds("refunds", 0)

	// What passed the dry run may yet be refused.
	p.click(".picker a", "Payment")
	p.see(".copy", "NODE payment")
	p.enter(definitionText, "DEFINE MESSAGETYPE Payment; NODE p; amount: INTEGER; END; ROOT p; END;")
	p.see(".verdict", "No mistakes. This defines Payment, and replaces Payment.")
	p.see(".difference .removed", "NODE payment")
	s.send("refunds", payment(5))
	p.click("button", "Apply")
	p.see(".mistakes", "cannot change the type Payment")
	p.click("button", "Revert")
	p.click("dialog .danger", "Discard")
	p.see(".copy", "NODE payment")
}

func TestExport(t *testing.T) {
	s := startShop(t)
	p := s.open("definitions")
	p.run(`void (HTMLAnchorElement.prototype.click = function () { window.saved = this.download; })`)
	p.run(`void (URL.createObjectURL = (blob) => void blob.text().then(text => window.exported = text))`)
	p.click("button", "Export all")
	p.until("window.saved === 'definitions.jpmq' && window.exported?.includes('DEFINE VIEW orders.express')")
}

func TestDrop(t *testing.T) {
	s := startShop(t)
	s.send("payments", payment(1), payment(2))
	s.attach(s.session, "payments", amqp.ReceiverOptions{})
	s.attach(s.session, "shipments", durable)
	p := s.open("definitions/Payment?kind=type")
	p.click("button", "Drop…")
	p.see("dialog .notice", "payments")
	p.gone("dialog .danger", "")
	p.keys(kb.Escape)

	p.click(".picker a", "payments")
	p.see(".workbench h2", "payments")
	p.click("button", "Drop…")
	p.see("dialog", "2 messages would be deleted with it. 1 link would be detached.")
	s.holds("payments", 2)
	p.click("dialog .danger", "Drop")
	p.see("h2", "New definitions")
	s.holds("payments", -1)

	p.click(".picker a", "Payment")
	p.click("button", "Drop…")
	p.click("dialog .danger", "Drop")
	p.list(".picker a bdi", "Order", "audit", "orders", "shipments", "orders.express")

	p.visit("queues/shipments")
	p.click("tbody a", "tracking")
	p.see("h1", "tracking")
	p.click("[role=tab]", "Definition")
	p.click("button", "Drop the subscription")
	p.click("dialog .danger", "Drop")
	p.see(".empty", "Nobody subscribes")

	p.visit("queues/payments")
	p.see(".notice", "Not found")
}
