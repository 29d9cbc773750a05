package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jpmq/jpmq/broker"
)

// reload loads the page afresh from its address.
func (p *page) reload() {
	p.t.Helper()
	p.do(chromedp.Reload())
}

func (s *shop) drop(queue string) {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodDelete, s.HTTPURL()+"/api/v1/queues/"+queue+"?discard=true&detach=true", nil)
	check(s.t, err)
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	response.Body.Close()
	s.holds(queue, -1)
}

func TestFreeingAStuckConsumer(t *testing.T) {
	s := startShop(t)
	s.send("payments", payment(1), payment(2), payment(3))
	session := s.connect("frozen")
	stuck := s.attach(session, "payments", amqp.ReceiverOptions{})
	s.take(stuck)
	s.take(s.attach(s.connect("healthy"), "payments", amqp.ReceiverOptions{}))
	begin := &amqp.Message{Properties: &amqp.MessageProperties{Subject: new("begin")}, ApplicationProperties: map[string]any{"jpmq_txn": "billing"}}
	staged := &amqp.Message{DeliveryAnnotations: amqp.Annotations{"x-opt-jpmq-txn": "billing"}, Value: "m"}
	for i, address := range []string{"$txn", "audit"} {
		sender, err := session.NewSender(t.Context(), address, nil)
		check(t, err)
		check(t, sender.Send(t.Context(), []*amqp.Message{begin, staged}[i], nil))
	}

	p := s.open("consumers")
	p.see("[aria-label=Transactions] tr", "audit: sends 1 message")
	p.click("[data-title=Holds] a", "1 message")
	p.list(priorities, "3")
	p.see(".message", "Held by frozen since")
	p.see("button[aria-disabled=true]", "Purge")
	p.click("button", "Show all")
	p.list(".message .state", "unsettled", "unsettled", "waiting")

	p.click("[role=tab]", "Consumers")
	p.click("button", "Disconnect")
	p.see("dialog", "frozen")
	p.enter("[name=reason]", "stuck since nine")
	p.click("dialog .danger", "Disconnect")
	p.list("[aria-label=Consumers] td[data-title=Client] > bdi", "healthy")
	if _, err := stuck.Receive(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "stuck since nine") {
		t.Errorf("the client was told %v", err)
	}
	p.visit("queues/payments")
	p.list(".message .state", "waiting", "unsettled", "waiting")
}

func TestDeadLettersStayListed(t *testing.T) {
	s := startShop(t)
	check(t, s.Define("DEFINE QUEUE a; SET dead_letter = 'morgue'; END; DEFINE QUEUE b; SET dead_letter = 'morgue'; END;"))
	for _, death := range [][2]string{{"a", "Bank timeout"}, {"a", "card expired"}, {"b", "gateway timeout"}} {
		s.send(death[0], "m")
		s.kill(death[0], death[1])
	}
	s.drop("a")
	check(t, s.Define("DEFINE QUEUE b; END;"))

	p := s.open("dead-letters")
	p.see("header nav a", "Dead letters 3")
	p.see(".message", "Died in a at ")
	p.list(".message > button", "Replay") // the others have nowhere to go back to
	p.enter("[name=dead_reason]", "TIMEOUT")
	p.see(".matched", "2 messages")
	p.enter("[name=dead_from]", "a")
	p.see(".matched", "1 message at")
	p.reload()
	p.list(".reason", "rejected: shop:refused: Bank timeout")
	p.click("button", "Purge")
	p.click("dialog button", "Delete 1 message")
	p.see(".matched", "0 messages")
	s.holds("morgue", 2)
}

func TestFindingALaggingSubscription(t *testing.T) {
	s := startShop(t)
	for i := range 7 {
		s.attach(s.connect(fmt.Sprint("app-", i)), fmt.Sprintf("shipments?sp=id = %d", i), durable)
	}
	s.send("shipments", order(6, 1, 10))
	p := s.open("")
	p.see("tbody", "2 more subscriptions on its page")
	p.until("texts('tr.child')[0].includes('Of app-6')")
	p.enter(".filter", "app-5")
	p.list("tr.child .about bdi", "app-5")
	p.click("tr.child a", "tracking")
	p.click("[role=tab]", "Definition")
	p.click("button", "Drop the subscription")
	p.see("dialog h2", "Drop the subscription tracking of app-5 to shipments")
}

func TestAViewsPageIsAboutTheView(t *testing.T) {
	s := startShop(t)
	s.send("orders", order(1, 1, 10), order(2, 1, 10), `{"express":true,`+order(3, 1, 10)[1:])
	p := s.open("queues/orders.express")
	p.see(".page-head", "A view of orders, where express, ordered by due ASC")
	p.see(".stat", "Selected 1")
	p.see(".stat", "In its queue 3")
	p.until("find(%s, '').placeholder === 'As the view orders them: due ASC'", "[name=of]")
}

func TestTheAddressKeepsFilterSortAndPage(t *testing.T) {
	s := startShop(t)
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, "DEFINE QUEUE tenant-%02d; END;", i)
	}
	check(t, s.Define(text.String()))
	for i := range 27 {
		s.send("payments", payment(i))
	}
	p := s.open("")
	p.enter(".filter", "tenant")
	p.click("th button", "Name")
	p.click("th button", "Name")
	p.click("button", "Next")
	p.reload()
	p.see(".pager", "51–60 of 60")
	p.see("tbody tr:first-child", "tenant-09")

	p.visit("queues/payments")
	p.click("button", "Next")
	p.list(priorities, "1", "0")
	p.click("[role=tab]", "Definition")
	p.reload()
	p.see(".listing", "DEFINE QUEUE payments")
	p.click("[role=tab]", "Messages")
	p.see(".pager", "26–27 of 27")
}

func TestOnlyWhatTheUserMayDoIsOffered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, broker.AddUser(dir, "ann", "secret", broker.Rights{Receive: []string{"orders"}, Define: []string{"audit"}}))
	p := open(t, startBroker(t, dir).HTTPURL(), "queues/orders")
	p.enter("[name=user]", "ann")
	p.enter("[name=password]", "secret")
	p.keys(kb.Enter)
	p.see(".matched", "0 messages")
	p.list("main .tools button", "Refresh", "Purge…")
	p.click("[role=tab]", "Definition")
	p.see(".listing", "orders")
	p.list("main .tools :is(a, button)")

	p.visit("definitions/orders")
	p.see(".workbench", "You may read this, but not change it")
	p.list(".workbench button")
	p.visit("definitions/audit")
	p.list(".workbench button", "Drop…", "Revert", "Apply")

	p.visit("queues/audit?tab=Rejections")
	p.see(".notice", "takes the right to receive")
	for route, things := range map[string]string{"rejections": "refused sends", "consumers": "consumers", "dead-letters": "dead letters"} {
		p.visit(route)
		p.see(".empty", "You can see no "+things)
	}
}
