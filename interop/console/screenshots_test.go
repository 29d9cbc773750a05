package console

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var screenshots = flag.String("screenshots", "", "take pictures of the console, and put them in this `folder`")

func randomOrder(r *rand.Rand, id int) string {
	customers := []string{"Kestrel Café", "Harbour Hotel", "Linden Tea Room", "Mill Street Deli", "Orchard Bakery"}
	items := []string{
		`"price":4.5,"item":{"name":"Green tea"}`, `"price":32,"item":{"name":"Teapot"}`,
		`"price":7.25,"item":{"name":"Cup"}`, `"price":54,"item":{"name":"Kettle"}`,
	}
	var lines []string
	for _, item := range r.Perm(len(items))[:1+r.IntN(3)] {
		lines = append(lines, fmt.Sprintf(`{"amount":%d,%s}`, 1+r.IntN(12), items[item]))
	}
	return fmt.Sprintf(`{"id":%d,"customer":%q,"due":"2026-03-%02d","express":%t,"lines":[%s]}`,
		id, customers[r.IntN(len(customers))], 2+r.IntN(27), r.IntN(5) == 0, strings.Join(lines, ","))
}

// trade runs the shop for a minute, to fill the charts.
func (s *shop) trade() {
	r := rand.New(rand.NewPCG(1, 2))
	picker := s.attach(s.connect("picker-1"), "orders?sp=COUNT(lines) < 3&of=due ASC", amqp.ReceiverOptions{})
	ledger := s.attach(s.connect("ledger"), "payments", amqp.ReceiverOptions{})
	s.attach(s.connect("courier"), "shipments?sp=express", durable)
	s.attach(s.connect("picker-2"), "orders.express", amqp.ReceiverOptions{})
	id := 48_000
	place := func(address string, n int) {
		for range n {
			id++
			m := amqp.NewMessage([]byte(randomOrder(r, id)))
			m.ApplicationProperties = map[string]any{"channel": "web", "region": "north"}
			check(s.t, s.trySend(address, m))
		}
	}
	place("orders", 150)
	s.kill("orders", "Kettle is out of stock")
	s.kill("orders", "the customer's credit limit is reached")
	s.sendRefused("orders", strings.Replace(order(48_017, 9, 9.8), "9.8", `"9,80"`, 1))
	s.sendRefused("payments", `{"order":48002,"amount":120,"currency":"EUR"}`)
	s.sendRefused("orders", strings.Replace(order(48_020, 4, 12), "2026-03-04", "03/04/2026", 1))

	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for start, second := time.Now(), 0; second < 62; second = int((<-tick.C).Sub(start).Seconds()) {
		place("orders", int(20+13*math.Sin(float64(second)/7))+r.IntN(4))
		place("shipments", 3)
		for range 6 + second/5 {
			check(s.t, picker.AcceptMessage(s.t.Context(), s.take(picker)))
		}
		s.send("payments", payment(r.IntN(500)))
		check(s.t, ledger.AcceptMessage(s.t.Context(), s.take(ledger)))
	}
	for range 3 {
		s.take(picker)
	}
}

// photograph saves a picture of the page, if pictures are asked for.
func (p *page) photograph(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	p.until("!find('[aria-busy=true]', '')")
	p.run("Promise.all(document.getAnimations().map(a => a.finished)).then(() => scrollTo(0, 0))")
	p.do(chromedp.MouseEvent("mouseMoved", 0, 0))
	picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	check(p.t, err)
	check(p.t, os.MkdirAll(*screenshots, 0o755))
	check(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -screenshots")
	}
	s := startShop(t)
	check(t, s.Define(tangle()))
	const selection = "queues/orders?sp=lines.item.name = 'Teapot' AND NOT express&of=due ASC"
	p := s.open(selection)
	p.do(chromedp.EmulateViewport(1280, 1040, chromedp.EmulateScale(1.5)))
	s.trade()

	p.click("button", "Refresh")
	p.see(".results[aria-busy=false]", "")
	p.click(".message:nth-child(3) summary", "")
	p.see(".tree", "")
	p.photograph("console")

	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"light", "light", 1280, 900}, {"dark", "dark", 1280, 900}, {"narrow", "light", 360, 1500}} {
		p.prefer(look.scheme)
		p.resize(look.width, look.height)
		shoot := func(name, selector string) {
			p.see(selector, "")
			p.photograph(look.name + "-" + name)
		}
		for route, selector := range map[string]string{"queues": "tbody", "consumers": "tbody", "types": ".diagram", "types/Tangle": ".diagram"} {
			p.visit(route)
			shoot(strings.ReplaceAll(route, "/", "-"), selector)
		}
		for _, route := range []string{"rejections", "dead-letters"} {
			p.visit(route)
			p.click(".messages summary", "")
			shoot(route, ".tree")
		}
		p.visit("definitions/orders")
		p.enter(definitionText, "DEFINE QUEUE orders;\n  -- The most valuable order leaves first.\n  ACCEPT Order PRIORITY SUM(lines.amount * lines.prise);\n  SET ttl = '7d';\nEND;")
		shoot("definitions", ".mistakes p")
		p.visit(selection)
		p.click("button", "Purge")
		shoot("purge", "dialog .danger")
		p.keys(kb.Escape)
		p.click("button", "Send a message")
		p.click("button", "Fill in an outline")
		shoot("send", "dialog .copy .number")
		p.keys(kb.Escape)
		p.click("dialog .danger", "Discard")
		p.enter(spField, "lines.item.nmae = 'Teapot'")
		shoot("mistake", ".mistakes p")
		p.click("button", "Sign in")
		shoot("sign-in", ".sign-in")
		p.click("button", "Go on without")
	}
}
