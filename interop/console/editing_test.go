package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func limitedAudit(messages string) string {
	return "DEFINE QUEUE audit; SET max_messages = " + messages + "; END;"
}

func TestAColleaguesChangeIsNotErased(t *testing.T) {
	s := startShop(t)
	p := s.open("definitions/audit")
	p.see(".copy", "audit")
	check(t, s.Define(limitedAudit("111")))
	p.see(".copy", "111") // an unedited text follows the broker

	p.enter(definitionText, limitedAudit("222"))
	check(t, s.Define(limitedAudit("333")))
	p.see(".workbench .notice", "Someone else has changed this definition")
	p.click("button", "Apply")
	p.see("dialog .removed", "333")
	p.click("dialog button", "Cancel")
	p.see(".verdict .removed", "333")

	// Another change comes while the question is open.
	p.click("button", "Apply")
	p.see("dialog .removed", "333")
	check(t, s.Define(limitedAudit("444")))
	p.click("dialog .danger", "Replace")
	p.see("dialog .removed", "444")
	p.click("dialog .danger", "Replace")
	p.see(".toasts", "Applied audit")
	p.gone(".workbench .notice", "")

	// The next edit starts from the version that was just applied.
	p.until("!find(%s, '').readOnly", definitionText)
	p.enter(definitionText, limitedAudit("555"))
	p.click("button", "Apply")
	p.visit("queues/audit?tab=Definition")
	p.see(".listing", "555")
}

func TestNewAsksBeforeItReplaces(t *testing.T) {
	p := startShop(t).open("definitions")
	p.enter(definitionText, "DEFINE QUEUE payments; END;")
	p.click("button", "Apply")
	p.see("dialog", "replaces a version of payments that you did not start from")
	p.see("dialog .removed", "ACCEPT Payment")
}

func TestAfterARenameDropIsForTheNewName(t *testing.T) {
	s := startShop(t)
	p := s.open("definitions/audit")
	p.enter(definitionText, "DEFINE QUEUE journal; END;")
	p.click("button", "Apply")
	p.see(".toasts", "Applied journal. The queue audit is still there.")
	p.see(".workbench h2", "journal")
	p.click("button", "Drop…")
	p.click("dialog .danger", "Drop")
	p.see("h2", "New definitions")
	s.holds("journal", -1)
	s.holds("audit", 0)
}

func TestABreakElsewhereIsMarkedOnceAtItsCause(t *testing.T) {
	p := startShop(t).open("definitions/Payment")
	p.enter(definitionText, "DEFINE MESSAGETYPE Payment; NODE p; sum: REAL; END; ROOT p; END;")
	p.see(".mistakes p", `has no field "amount"`)
	p.until("shown('.mistakes p').length === 1 && shown('.workbench .notice').length === 0")
}

func TestATypedMessageIsNotLostByAccident(t *testing.T) {
	s := startShop(t)
	p := s.open("queues/audit")
	p.click("button", "Send a message")
	p.enter("[name=body]", `{"long": "work"}`)
	p.keys(kb.Escape)
	p.see("dialog", "Discard this message?")
	p.click("dialog:last-of-type button", "Cancel")
	p.visit("types")
	p.visit("queues/audit")
	p.click("button", "Send a message")
	p.see("dialog .copy", "long")

	p.enter("[name=priority]", "high")
	p.click("dialog .primary", "Send")
	p.see("[name=priority][aria-invalid=true]:focus", "")
	p.until("shown('dialog .notice').length === 1")

	p.click("dialog button", "Cancel")
	p.click("dialog .danger", "Discard")
	p.click("button", "Send a message")
	p.until("find('[name=body]', '').value === ''")
}

func TestASendThatIsNotStoredSaysSo(t *testing.T) {
	s := startShop(t)
	check(t, s.Define("DEFINE QUEUE once; ACCEPT Payment; SET dedup_by = amount; END;"))
	s.send("once", payment(1))
	p := s.open("")
	for _, c := range [][3]string{{"once", payment(1), "repeats the dedup_by key"}, {"shipments", order(1, 1, 1), "no subscription takes it"}} {
		p.visit("queues/" + c[0])
		p.click("button", "Send a message")
		p.enter("[name=body]", c[1])
		p.click("dialog .primary", "Send")
		p.see(".toasts", c[2])
	}
}
