package console

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jpmq/jpmq/broker"
)

func TestTextStaysText(t *testing.T) {
	const (
		markup = "<img src=x onerror=alert(1)>"
		name   = markup + "/#%41&" // of a queue, a type, a node and a field
		text   = markup + "\u202egnp.exe\x1b[2J\x00\n"
		shown  = markup + `U+202Egnp.exeU+001B[2JU+0000\n`
	)
	s := startShop(t)
	check(t, s.Define(fmt.Sprintf(`DEFINE MESSAGETYPE %[1]q; NODE %[1]q; %[1]q: STRING; END; ROOT %[1]q; END;
		DEFINE QUEUE %[1]q; ACCEPT %[1]q PRIORITY LENGTH('%[2]s'); END;`, name, "\u202e")))
	body, err := json.Marshal(map[string]string{name: text})
	check(t, err)
	m := amqp.NewMessage(body)
	m.ApplicationProperties = map[string]any{text: text}
	check(t, s.trySend(name, m, m))
	s.kill(name, text)
	s.sendRefused(name, `{"`+markup+`\u202e": 1}`)
	s.attach(s.connect(text), "audit?sp=@subject = '"+markup+"\u202e'", amqp.ReceiverOptions{})

	p := s.open("")
	inert := func() {
		t.Helper()
		if eval[bool](p, `!!document.querySelector('main img') || /[\u202e\x1b\0]/.test(document.title + texts('main :not(.editor, .editor *, :has(.editor))'))`) {
			t.Errorf("%s has markup or control characters", eval[string](p, "location.hash"))
		}
	}
	p.click("tbody a", name)
	p.see("h1", name)
	p.click(".message summary", shown)
	p.list(".leaf", name+" "+shown, shown+" "+shown)
	inert()
	for route, want := range map[string]string{
		"queues":       name + ".dead",
		"dead-letters": markup + "U+202E",
		"rejections":   markup,
		"consumers":    shown,
		"types":        markup + "/#%…",
		"definitions/" + url.PathEscape(name) + "?kind=queue": "holds the invisible character U+202E",
		"queues/" + url.PathEscape(text):                      shown,
	} {
		p.visit(route)
		p.see("main", want)
		inert()
	}
}

func TestSignIn(t *testing.T) {
	t.Parallel()
	const user, password = "Zoë", "pässwörd: 🔑"
	dir := t.TempDir()
	rights := broker.Rights{Receive: []string{"orders"}, Send: []string{"payments"}, Define: []string{"hers"}}
	check(t, broker.AddUser(dir, user, password, rights))
	b := startBroker(t, dir)
	p := open(t, b.HTTPURL(), "queues/orders")
	signIn := func(password string) {
		t.Helper()
		p.enter("[name=user]", user)
		p.enter("[name=password]", password)
		p.keys(kb.Enter)
	}
	p.see("[name=user]:focus", "")
	p.run(`void (real => { window.modes = new Set(); window.fetch = (url, init) => (modes.add(init.credentials), real(url, init)); })(fetch)`)
	p.enter("[name=user]", "team:ann")
	p.enter("[name=password]", password)
	p.keys(kb.Enter)
	p.see(".notice", "a user name with a colon")
	signIn("wrong")
	p.see(".notice", "The user name or the password is wrong")
	signIn(password)
	p.see(".matched", "0 messages")
	p.see(".user", user)

	// The browser is given no credentials to keep, nor asked for any.
	p.until("[...modes].join() === 'omit'")
	p.until("document.cookie === '' && localStorage.length + sessionStorage.length === 0")

	p.visit("queues")
	p.list(queueNames, "orders", "payments")
	p.click("tbody a", "payments")
	p.see(".notice", "You lack a right for this")
	p.visit("definitions")
	p.enter(definitionText, "DEFINE QUEUE mine; END;")
	p.see(".notice", "You lack a right for this")

	check(t, broker.ReplaceUser(dir, user, "changed", rights))
	p.see(".sign-in", "The broker no longer accepts your login")
	signIn("changed")
	p.see(".copy", "DEFINE QUEUE mine")
	p.click("button", "Sign out")
	p.see("dialog", "That discards 1 draft")
	p.click("dialog .danger", "Sign out")
	p.see(".sign-in", "")
	p.gone("body", "orders")
}

func TestNothingOfOneUserIsShownToTheNext(t *testing.T) {
	t.Parallel()
	dir, all := t.TempDir(), []string{"*"}
	root := broker.Rights{Send: all, Receive: all, Define: all}
	check(t, broker.AddUser(dir, "root", "first", root))
	check(t, broker.AddUser(dir, "guest", "guest", broker.Rights{Receive: []string{"orders.express"}, Define: []string{"theirs"}}))
	s := &shop{Broker: startBroker(t, dir), t: t}
	release := make(chan struct{})
	p := open(t, s.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodDelete {
			return false
		}
		select {
		case <-release:
		case <-t.Context().Done():
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	}), "definitions")
	signIn := func(user, password string) {
		t.Helper()
		p.enter("[name=user]", user)
		p.enter("[name=password]", password)
		p.keys(kb.Enter)
		p.see(".user", user)
	}

	signIn("root", "first")
	p.enter(definitionText, "DEFINE QUEUE takeover_bids; END;")
	p.visit("definitions/payments")
	p.click("button", "Drop…") // which fails only once the guest is in
	p.see("dialog", "payments")
	p.keys(kb.Escape) // a closed dialog comes back with bad news
	check(t, broker.ReplaceUser(dir, "root", "second", root))
	p.see(".sign-in", "The broker no longer accepts your login")
	p.until("!location.hash.includes('payments')")

	signIn("guest", "guest")
	p.list(queueNames, "orders.express")
	p.see("tbody", "No figures: they take a right to its queue – –")
	close(release)
	p.until("performance.getEntriesByType('resource').some(({ name }) => name.includes('dry_run=true&detach'))")
	p.poll()
	p.gone("body", "payments")
	p.visit("definitions")
	p.until("find(%s, '')?.value === ''", definitionText)
}

func TestUnreachableBroker(t *testing.T) {
	s := startShop(t)
	var outage atomic.Value
	outage.Store("")
	p := open(t, s.proxy(func(w http.ResponseWriter, _ *http.Request) bool {
		switch outage.Load() {
		case "cut":
			panic(http.ErrAbortHandler)
		case "gateway":
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
			return true
		}
		return false
	}), "")
	p.see(".pulse", "Live")
	for _, c := range []struct{ outage, want string }{{"cut", "No answer came"}, {"gateway", "HTTP 502"}} {
		outage.Store(c.outage)
		p.poll()
		p.see(".banner", "The broker is unreachable")
		p.see(".banner", c.want)
		p.see("tbody", "orders")
	}
	outage.Store("")
	p.see(".pulse", "Live")
	p.gone(".banner", "")
}

func TestForeignPageCannotDriveTheAPI(t *testing.T) {
	s := startShop(t)
	s.send("audit", "keep me")
	foreign := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			_, _ = io.WriteString(w, "<!doctype html><title>Another site</title>")
		}
	}))
	defer foreign.Close()

	// The first four need no preflight, so only the broker can stop them. The last is stopped at its preflight.
	const attempts = `(async (api) => {
		const read = [];
		for (const [method, path, body, mode] of [
			['POST', 'definitions', 'DEFINE QUEUE planted; END;', 'no-cors'],
			['POST', 'queues/audit/purge', new Blob(['{}']), 'no-cors'],
			['GET', 'queues/audit/messages', undefined, 'no-cors'],
			['GET', 'queues/audit/messages', undefined, 'cors'],
			['DELETE', 'queues/audit?discard=true', undefined, 'cors'],
		]) read.push(await fetch(api + path, {method, body, mode}).then(r => r.text(), () => ''));
		return read.join('');
	})(%s)`
	p := window(t)
	p.do(chromedp.Navigate(foreign.URL))
	if read := eval[string](p, attempts, s.HTTPURL()+"/api/v1/"); read != "" {
		t.Errorf("the page read %s", read)
	}
	s.holds("planted", -1)
	s.holds("audit", 1)

	p.run(`new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), {src: %s, onload: () => onload()})))`, s.HTTPURL())
	p.mu.Lock()
	if !slices.Contains(p.statuses, http.StatusForbidden) {
		t.Errorf("no attempt reached the broker: the statuses were %v", p.statuses)
	}
	if !strings.Contains(fmt.Sprint(p.faults), "frame-ancestors") {
		t.Errorf("the console could be framed: the browser logged %q", p.faults)
	}
	p.mu.Unlock()

	// From the console's own origin the same requests work.
	eval[string](s.open(""), attempts, "api/v1/")
	s.holds("planted", 0)
	s.holds("audit", -1)
}
