package console

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestPurgeTakesOnlyWhatItCounted(t *testing.T) {
	s := startShop(t)
	s.send("payments", payment(1), payment(2), payment(30))
	consumer := s.attach(s.session, "payments", amqp.ReceiverOptions{})
	s.take(consumer)
	p := s.open("queues/payments")
	p.click("button", "Purge")
	p.see("dialog", "2 messages would be deleted")
	s.send("payments", payment(900), payment(800))
	check(t, consumer.Close(t.Context()))
	p.click("dialog button", "Delete 2 messages")
	p.see("dialog", "2 messages deleted")
	p.list(priorities, "900", "800", "30")
}

func TestAPlanThatIsGoneIsCountedAgain(t *testing.T) {
	s := startShop(t)
	s.send("payments", payment(1))
	p := s.open("queues/payments")
	p.click("button", "Purge")
	p.see("dialog", "1 message would be deleted")
	s.send("payments", payment(2))
	const plansPerUser = 100
	p.run(`(async () => { for (let i = 0; i < %s; i++) await fetch('api/v1/queues/audit/purge', { method: 'POST', body: '{"dry_run": true}' }); })()`, plansPerUser)
	p.click("dialog button", "Delete 1 message")
	p.see("dialog .notice", "no longer holds")
	s.holds("payments", 2)
	p.click("dialog button", "Delete 2 messages")
	p.see(".matched", "0 messages")
}

func TestDropAsksAgain(t *testing.T) {
	s := startShop(t)
	p := s.open("definitions/payments")
	p.click("button", "Drop…")
	p.see("dialog", "This cannot be undone")
	for n, count := range []string{"1 message", "2 messages"} {
		s.send("payments", payment(n))
		p.click("dialog .danger", "Drop")
		p.see("dialog", "This is the new one. "+count+" would be deleted")
		s.holds("payments", n+1)
	}
	p.photograph("drop-again")

	p.click("dialog label", "whatever arrives")
	s.send("payments", payment(3))
	p.click("dialog .danger", "Drop")
	p.see("h2", "New definitions")
	s.holds("payments", -1)
}

func TestReplayTellsWhatItWouldReplace(t *testing.T) {
	s := startShop(t)
	check(t, s.Define("DEFINE QUEUE payments; ACCEPT Payment PRIORITY amount; SET last_value_by = order; END;"))
	s.send("payments", payment(1))
	s.kill("payments", "bank timeout")
	s.send("payments", payment(2))
	p := s.open("dead-letters")
	for _, replay := range [][2]string{{"button", "Replay all"}, {".message > button", "Replay"}} {
		p.click(replay[0], replay[1])
		p.see("dialog .notice", "1 message would be replaced")
		p.photograph("replace")
		p.click("dialog button", "Cancel")
	}
	s.holds("payments.dead", 1)

	p.click(".message > button", "Replay")
	p.click("dialog button", "Replay 1 message and replace 1")
	p.see(".matched", "0 messages")
	p.visit("queues/payments")
	p.list(priorities, "1")
}

func TestADoubleClickReplaysOneLetter(t *testing.T) {
	s := startShop(t)
	for amount := range 3 {
		s.send("payments", payment(amount))
		s.kill("payments", "bank timeout")
	}
	p := s.open("dead-letters")
	at := eval[[2]float64](p, "until(() => aim('.message > button', 'Replay'))")
	p.do(chromedp.MouseClickXY(at[0], at[1]))
	p.list(priorities, "1", "0")
	asked := p.asked("/move")

	// The next letter's button is under the pointer now.
	p.until("document.elementFromPoint(%s, %s).matches('.message > button')", at[0], at[1])
	p.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	p.poll()
	if more := p.asked("/move") - asked; more > 0 {
		t.Errorf("the second click made %d requests", more)
	}
	s.holds("payments.dead", 2)
}

// The move is held on its way to the broker, so that the test does not depend on its speed.
func TestCancelStopsAMove(t *testing.T) {
	s := startShop(t)
	s.send("audit", payment(1), payment(2), payment(3))
	proceed := make(chan struct{})
	var posts atomic.Int32
	p := open(t, s.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/plans/") {
			fmt.Fprint(w, `{"total": 3, "done": 2, "skipped": 0, "refused": 0}`)
			return true
		}
		if r.Method == http.MethodPost && posts.Add(1)%2 == 0 {
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
		}
		return false
	}), "queues/audit")

	for n, cancel := range []func(){func() { p.click("dialog button", "Cancel") }, func() { p.keys(kb.Escape) }} {
		p.click("button", "Move…")
		p.enter("[name=to]", "payments")
		p.click("dialog button", "Check")
		p.click("dialog button", "Move 3 messages")
		p.see("dialog", "2 of 3 messages moved")
		p.until("find('progress', '').value === 2")
		p.photograph("move-progress")
		cancel()
		p.see("dialog", "Stopping…")
		p.until("performance.getEntriesByType('resource').filter(({ responseStatus }) => responseStatus === 204).length > %s", n)
		proceed <- struct{}{}
		p.see("dialog", "0 messages moved. Cancelled, with 3 left in place.")
		p.photograph("move-cancelled")
		p.click("dialog button", "Close")
	}
	s.holds("audit", 3)
}
