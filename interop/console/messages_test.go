package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
)

const (
	priorities = ".message .priority data"
	spField    = "[name=sp]"
	ofField    = "[name=of]"
)

func TestSelectAndOrder(t *testing.T) {
	s := startShop(t)
	s.send("orders", order(1, 2, 10), order(2, 3, 30), order(3, 1, 20))
	p := s.open("queues/orders")
	p.list(priorities, "30", "20", "10")
	p.enter(ofField, "due ASC")
	p.list(priorities, "20", "10", "30")

	// The broker counts columns in code points, and a browser in UTF-16 units.
	p.enter(spField, "customer <> '🍵' AND lines.prise > 15")
	p.list(".editor mark", "prise")
	p.see(".mistakes", "price")
	p.see("button[aria-disabled=true]", "Purge")
	p.click(".mistakes button", "Column 27")
	p.until("document.activeElement.selectionStart === 27")

	p.enter(spField, "lines.price > 15")
	p.list(priorities, "20", "30")
	p.gone(".mistakes p", "")
	p.enter(ofField, "due ASC,")
	p.see("[name=of][aria-invalid=true]", "")
	p.see(".mistakes", "Column 9")

	p.enter(ofField, "due")
	p.list(priorities, "30", "20")
	p.do(chromedp.Reload())
	p.list(priorities, "30", "20")
	s.holds("orders", 3)
}

func TestTypeOfAnUntypedQueue(t *testing.T) {
	s := startShop(t)
	s.send("audit?type=Payment", payment(1), payment(2))
	s.send("audit", "untyped")
	p := s.open("queues/audit?sp=amount > 1")
	p.see(".notice", "name a type")
	p.until("document.querySelector('[name=type] [value=Payment]')")
	p.tabTo("[name=type]", "")
	p.keys("P")
	p.list(".message .preview", "{order: 1, amount: 2}")
}

func TestPages(t *testing.T) {
	s := startShop(t)
	for amount := range 27 {
		s.send("payments", payment(amount))
	}
	p := s.open("queues/payments")
	p.see(".pager", "1–25 of 27")
	p.click("button", "Next")
	p.list(priorities, "1", "0")
	p.list(".message .place", "26", "27")
	p.click("button", "Previous")
	p.see(".pager", "1–25 of 27")
}

// This also shows that the console works under a path prefix.
func TestTypingMakesOneScanAndAbortsTheLast(t *testing.T) {
	s := startShop(t)
	s.send("payments", payment(1), payment(2))
	arrived, aborted := make(chan bool), make(chan bool)
	p := open(t, s.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("sp") != "amount = 1" {
			return false
		}
		close(arrived)
		<-r.Context().Done()
		close(aborted)
		return true
	}), "queues/payments")
	await := func(event chan bool) {
		t.Helper()
		select {
		case <-event:
		case <-p.ctx.Done():
			t.Fatal(p.ctx.Err())
		}
	}
	p.list(priorities, "2", "1")

	p.enter(spField, "amount = 1")
	await(arrived)
	// All in one task, so that a slow machine puts no pause between the keys.
	p.run("[...' + 1 + 0'].forEach(key => document.execCommand('insertText', false, key))")
	await(aborted)
	p.list(priorities, "2")
	if n := p.asked("sp=amount"); n != 2 {
		t.Errorf("the page asked for %d scans, want 2", n)
	}
}

func TestTreeIsExact(t *testing.T) {
	s := startShop(t)
	m := amqp.NewMessage([]byte(`{"b":9223372036854775807,"2":-9007199254740993,"1":1.50,"b":1e400,"__proto__":null,"q":"\"}\\"}`))
	m.ApplicationProperties = map[string]any{"count": uint64(18446744073709551615)}
	check(t, s.trySend("audit", m))
	p := s.open("queues/audit")
	p.click(".message summary", "9223372036854775807")
	p.list(".leaf", "b 9223372036854775807", "2 -9007199254740993", "1 1.50", "b 1e400", "__proto__ null", `q "}\`, "count 18446744073709551615")
}

func TestLargeBodiesUnfoldByParts(t *testing.T) {
	s := startShop(t)
	s.send("audit", fmt.Sprintf(`{"wide":[%s7],"deep":%s%s,"long":"%s"}`,
		strings.Repeat("0,", 149), strings.Repeat("[", 100), strings.Repeat("]", 100), strings.Repeat("x", 50_000)))
	s.send("audit", strings.Repeat("y", 2<<20))
	p := s.open("queues/audit")
	p.click(".message summary", "wide")
	p.click(".tree summary", "150 items")
	p.click(".tree button", "Show more (50 left)")
	p.see(".leaf", "149 7")
	p.see(".tree button", "Show more (48,000 left)")

	// Neither a poll nor a new scan closes what is open.
	s.send("audit", "one more")
	p.poll()
	p.click("button", "Refresh")
	p.see(".matched", "3 messages")
	p.see(".leaf", "149 7")
	p.click(".message summary", "Content left out")
	p.see(".notice", "The content is left out")
}

func TestSend(t *testing.T) {
	s := startShop(t)
	p := s.open("queues/orders")
	p.click("button", "Send a message")
	p.enter("[name=body]", `{}, "priority": 9`)
	p.click("dialog .primary", "Send")
	p.see("dialog .notice", "The body is not JSON")
	p.enter("[name=body]", `{"id": 1}`)
	p.click("dialog .primary", "Send")
	p.see("dialog .notice", "customer")
	s.holds("orders", 0)

	const body = `{"id": 9223372036854775807, "customer": "Ærø", "due": "2026-03-01", "lines": [{"amount": 2, "price": 4.50}]}`
	p.enter("[name=body]", body)
	p.enter("[name=subject]", `a "rush"`)
	p.enter("[name=properties]", `{"batch": 9007199254740993}`)
	p.click("dialog .primary", "Send")
	p.list(priorities, "9")
	m := s.take(s.attach(s.session, "orders", amqp.ReceiverOptions{}))
	if string(m.GetData()) != body || *m.Properties.Subject != `a "rush"` || m.ApplicationProperties["batch"] != int64(9007199254740993) {
		t.Errorf("a consumer got %s with %+v and %v", m.GetData(), m.Properties, m.ApplicationProperties)
	}

	p.click("button", "Send a message")
	p.click("button", "Fill in an outline")
	p.see("dialog .copy", `"customer": ""`)
	p.enter("[name=priority]", "12.5")
	p.click("dialog .primary", "Send")
	p.list(priorities, "12.5", "9")
}

func TestPurge(t *testing.T) {
	s := startShop(t)
	s.send("payments", payment(1), payment(2), payment(30), payment(40))
	s.take(s.attach(s.session, "payments", amqp.ReceiverOptions{}))
	p := s.open("queues/payments?state=waiting")
	p.list(priorities, "30", "2", "1")
	p.see("button[aria-disabled=true]", "Purge") // it would not keep to the state

	p.visit("queues/payments?sp=amount > 1")
	p.click("button", "Purge")
	p.see("dialog", "2 messages would be deleted. 1 skipped")
	p.click("dialog button", "Cancel")
	s.holds("payments", 4)

	p.click("button", "Purge")
	p.click("dialog button", "Delete 2 messages")
	p.see("dialog", "2 messages deleted. 1 skipped")
	p.click("dialog button", "Close")
	p.list(priorities, "40")
	s.holds("payments", 2)
}

func TestPurgeKeepsToAView(t *testing.T) {
	s := startShop(t)
	express := func(order string) string { return `{"express":true,` + order[1:] }
	s.send("orders", order(1, 1, 10), express(order(2, 9, 30)), express(order(3, 2, 20)))
	p := s.open("queues/orders.express")
	p.list(priorities, "20", "30")
	p.click("button", "Purge")
	p.click("dialog button", "Delete 2 messages")
	p.see(".matched", "0 messages")
	s.holds("orders", 1)
}

func TestMove(t *testing.T) {
	s := startShop(t)
	s.send("audit", payment(5), `{"order":1}`, payment(7))
	p := s.open("queues/audit")
	p.click("button", "Move…")
	p.enter("[name=to]", "nowhere")
	p.click("dialog button", "Check")
	p.see("dialog .notice", "nowhere")
	p.enter("[name=to]", "payments")
	p.click("dialog button", "Check")
	p.see("dialog", "2 messages would be moved. 1 refused")
	p.see("dialog li", "amount")
	s.holds("payments", 0)
	p.click("dialog button", "Move 2 messages")
	p.click("dialog button", "Close")
	p.list(".message .preview", "{order: 1}")
	s.holds("payments", 2)

	p.visit("queues/payments")
	p.click(".message summary", "amount: 5")
	p.click("button", "Delete this")
	p.click("dialog button", "Delete 1 message")
	p.list(priorities, "7")
}

func TestReplay(t *testing.T) {
	s := startShop(t)
	p := s.open("dead-letters")
	p.see(".empty", "There are no dead letters")
	for amount, reason := range []string{"card expired", "bank timeout", "no such order"} {
		s.send("payments", payment(amount))
		s.kill("payments", reason)
	}
	check(t, s.Define("DEFINE QUEUE payments; ACCEPT Payment PRIORITY amount; SET max_messages = 1; END;"))
	p.poll()
	p.see("header nav a", "Dead letters 3")
	p.see(".reason", "bank timeout")

	p.click(".message > button", "Replay")
	p.list(priorities, "1", "0")
	s.holds("payments", 1)
	p.click(".message > button", "Replay")
	p.see(".message .notice", "full")
	s.holds("payments.dead", 2)

	check(t, s.Define("DEFINE QUEUE payments; ACCEPT Payment PRIORITY amount; SET max_messages = 2; END;"))
	p.click("button", "Replay all")
	p.click("dialog button", "Replay 2 messages")
	p.see("dialog", "1 message replayed. 1 refused")
	p.see("dialog li", "full")
	p.click("dialog button", "Close")
	p.see(".matched", "1 message at")
	s.holds("payments", 2)
}

func TestParameters(t *testing.T) {
	s := startShop(t)
	s.send("orders", order(1, 2, 10), order(2, 3, 30), order(3, 1, 20))
	const least, day = `[name="$least"]`, `[name="$day"]`
	p := s.open("queues/orders")
	p.list(priorities, "30", "20", "10")
	p.enter(spField, "lines.price > $least AND customer <> '$text' AND due <> $day -- $comment")
	p.list(".parameters label", "$least", "$day")
	p.see(".matched", "Give a value for $least, $day")
	p.see("button[aria-disabled=true]", "Purge")

	p.enter(least, "15")
	p.enter(day, "1 OR TRUE")
	p.see(day+"[aria-invalid=true]", "")
	p.see(".notice", "not one literal")
	p.enter(day, "DATE '2026-03-03'")
	p.list(priorities, "20")
	p.do(chromedp.Reload())
	p.list(priorities, "20")
	p.photograph("parameters")

	p.enter(spField, "lines.price > $least") // the broker would refuse a value for $day
	p.list(priorities, "30", "20")
	p.until("!location.hash.includes('day')")
	p.click("button", "Purge")
	p.see("dialog", "$least = 15")
	p.click("dialog .danger", "Delete 2 messages")
	p.see(".empty", "No message matches")
	s.holds("orders", 1)
}

func TestAViewWithParameters(t *testing.T) {
	s := startShop(t)
	check(t, s.Define("DEFINE VIEW near; FROM payments; SP amount <> $not; OF ABS(amount - $x) ASC; END;"))
	s.send("payments", payment(1), payment(2), payment(3), payment(4))
	p := s.open("queues/near")
	p.see(".matched", "Give a value for $not, $x")
	p.see(".stats", "depends on the parameters")

	s.attach(s.connect("courier"), "near?$x=2.9&$not=3", amqp.ReceiverOptions{})
	p.visit("consumers")
	p.see("tbody", "$not = 3, $x = 2.9")
	p.photograph("consumer-parameters")
	p.click("a", "Browse this selection")
	p.list(priorities, "2", "4", "1")
	p.see(".stat:nth-child(2) .value", "1")
	p.photograph("view-parameters")

	p.enter(ofField, "amount ASC") // in place of the view's, and so of $x
	p.list(".parameters label", "$not")
	p.list(priorities, "1", "2", "4")
	p.click(".message summary", "")
	p.click("button", "Delete this")
	p.click("dialog .danger", "Delete 1 message")
	p.list(priorities, "2", "4")
}
