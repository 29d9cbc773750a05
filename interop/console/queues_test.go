package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
)

const (
	queueNames = "tbody .named a"
	depth      = ".legend.depth b"
)

var durable = amqp.ReceiverOptions{Name: "tracking", SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever}

func TestQueuesAreLive(t *testing.T) {
	s := startShop(t)
	s.attach(s.session, "shipments", durable)
	s.send("orders", order(1, 1, 10))
	p := s.open("")
	p.list(queueNames, "audit", "orders", "orders.express", "payments", "shipments", "tracking")
	p.see("tr", "orders.express view The figures of orders")
	p.list(depth, "1") // the view does not count twice

	p.click("th button", "Messages")
	p.run("void find('tbody a', 'audit').focus()")
	s.send("audit", "a", "b", "c")
	s.send("shipments", order(2, 1, 10), order(3, 1, 10))
	p.list(depth, "6")
	p.list(queueNames, "audit", "shipments", "tracking", "orders", "orders.express", "payments")
	p.list(":focus", "audit")
	p.until("document.querySelector('.plot .depth .line').getBBox().height > 50")
	p.until("parseFloat(texts('.legend.incoming b')[0]) > 0")

	p.click("tbody a", "shipments")
	p.click("tbody a", "tracking")
	p.see(".matched", "2 messages")
}

func TestRerank(t *testing.T) {
	s := startShop(t)
	s.send("orders", order(1, 1, 10), order(2, 1, 20))
	check(t, s.Define("DEFINE QUEUE orders; ACCEPT Order PRIORITY -SUM(lines.price); END;"))
	p := s.open("")
	p.click("tbody a", "orders")
	p.click("button", "Rerank…")
	p.see("dialog", "2 messages would get a new priority")
	p.click("dialog button", "Rerank")
	p.see(".messages > :first-child", "10")
}

func TestThousandsOfQueues(t *testing.T) {
	s := startShop(t)
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, "DEFINE QUEUE tenant-%04d; END;\n", i)
	}
	check(t, s.Define(text.String()))
	s.send("tenant-1234", "hello")
	p := s.open("")
	p.see(".pager", "1–50 of 2,005")
	p.click("button", "Next")
	p.see("tbody", "tenant-0094")
	p.until("shown('tbody tr').length === 50")
	p.click("th button", "Messages")
	p.see("tbody tr:first-child", "tenant-1234")
	p.enter(".filter", "T-1999")
	p.list(queueNames, "tenant-1999")
}

func TestPollingPausesWhileHidden(t *testing.T) {
	s := startShop(t)
	p := s.open("")
	p.list(depth, "0")
	setState := func(state browser.WindowState) {
		window, err := chromedp.Call(p.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
		check(t, err)
		_, err = chromedp.Call(p.ctx, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state}})
		check(t, err)
	}

	setState(browser.WindowStateMinimized)
	p.until("document.hidden")
	before := p.asked("/overview")
	s.send("audit", "unseen")
	// The page's timers fire in order, so a poll would come before this one.
	p.run("new Promise(wake => setTimeout(wake, 2500))")
	if n := p.asked("/overview") - before; n != 0 {
		t.Errorf("the hidden page polled %d times", n)
	}

	setState(browser.WindowStateNormal)
	p.list(depth, "1")
	// The chart leaves a gap for the time that it knows nothing of.
	p.until("document.querySelector('.plot .depth .line').getAttribute('d').match(/M/g).length === 2")
}

func TestConsumersAndConnections(t *testing.T) {
	s := startShop(t)
	s.send("orders", order(1, 9, 10), order(2, 5, 20), order(3, 1, 30))
	s.take(s.attach(s.connect("picker-1"), "orders?sp=id < 3&of=due ASC", amqp.ReceiverOptions{}))
	s.attach(s.connect("ledger"), "payments", amqp.ReceiverOptions{})

	p := s.open("consumers")
	p.see("[aria-label=Consumers] tr", "orders Type Order SP id < 3 OF due ASC")
	p.list("[aria-label=Connections] td:first-child", "web-shop", "picker-1", "ledger")
	p.click("a", "Browse this selection")
	p.list(priorities, "20", "10")
	p.list(".message .state", "unsettled", "waiting")
	p.click("[role=tab]", "Consumers")
	p.list("[aria-label=Consumers] td[data-title=Client] > bdi", "picker-1")
	p.click("[role=tab]", "Definition")
	p.see(".listing", "ACCEPT Order PRIORITY SUM(lines.amount * lines.price);")
}

func TestRejections(t *testing.T) {
	s := startShop(t)
	p := s.open("rejections")
	p.see(".empty", "No send has been refused")
	s.sendRefused("payments", `{"order": 7, "amount": "9,80"}`)
	p.poll()
	p.click(".rejection summary", `amount: expected REAL, got string "9,80"`)
	p.see(".tree .string", "9,80")

	s.sendRefused("orders", `{"id": 1}`)
	p.poll()
	p.list(".rejection .queue", "orders", "payments")
	p.see(".tree .string", "9,80")
	p.see(":focus", "expected REAL")

	p.visit("queues/orders")
	p.click("[role=tab]", "Rejections")
	p.list(".rejection .queue", "orders")
}
