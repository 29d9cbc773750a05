package console

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

//go:embed testdata/probes.js
var probeModule string

var probes = strings.ReplaceAll(probeModule, "export ", "")

// A page is a browser window, used as a person would: by what is visible, with real clicks and keys.
type page struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu       sync.Mutex
	requests []string
	statuses []int64
	faults   []string
}

// window opens an empty window. Each broker is an origin of its own, so windows share no storage.
func window(t *testing.T) *page {
	t.Helper()
	ctx, cancel := chromedp.NewContext(needChromium(t), chromedp.WithNewWindow(true))
	t.Cleanup(cancel)
	p := &page{t: t, ctx: ctx}
	check(t, chromedp.Listen(ctx, p.note))
	p.ctx, cancel = context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)
	p.resize(1280, 900)
	return p
}

// open shows a route of the console at base.
func open(t *testing.T, base, route string) *page {
	t.Helper()
	p := window(t)
	p.base = base + "/"
	t.Cleanup(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, fault := range p.faults {
			t.Errorf("the page logged: %s", fault)
		}
		for _, request := range p.requests {
			if !strings.HasPrefix(request, p.base) && !strings.HasPrefix(request, "data:") {
				t.Errorf("the page asked for %s, which is outside %s", request, p.base)
			}
		}
	})
	p.do(chromedp.Navigate(p.base + "#/" + route))
	return p
}

func (p *page) note(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		p.requests = append(p.requests, e.Request.URL)
	case *network.EventResponseReceivedExtraInfo:
		p.statuses = append(p.statuses, e.StatusCode)
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled:
		p.faults = append(p.faults, fmt.Sprint("a call of console.", e.Type))
	case *log.EventEntryAdded:
		// Chromium logs each refusal by the API, such as that of a half-typed SP.
		refusal := e.Entry.Source == "network" && strings.Contains(e.Entry.URL, "/api/v1/")
		if !refusal && (e.Entry.Level == "error" || e.Entry.Level == "warning") {
			p.faults = append(p.faults, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

// asked counts the requests whose decoded URL holds part.
func (p *page) asked(part string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		if decoded, _ := url.QueryUnescape(request); strings.Contains(decoded, part) {
			n++
		}
	}
	return n
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

// eval returns the value of a JavaScript expression, which may use the probes. Each %s stands for an argument.
func eval[T any](p *page, expression string, args ...any) T {
	p.t.Helper()
	for i, arg := range args {
		literal, err := json.Marshal(arg)
		check(p.t, err)
		args[i] = literal
	}
	expression = fmt.Sprintf(expression, args...)
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T]("(async () => {"+probes+"\nreturn "+expression+"\n})()", chromedp.EvalAwaitPromise))
	if err != nil {
		shown, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText.slice(-1500)"))
		p.t.Fatalf("%s: %v\nThe page ends with:\n%s", expression, err, shown)
	}
	return value
}

func (p *page) run(expression string, args ...any) {
	p.t.Helper()
	eval[chromedp.Void](p, expression, args...)
}

func (p *page) until(condition string, args ...any) {
	p.t.Helper()
	p.run("void await until(() => "+condition+")", args...)
}

// see waits for a visible element that holds text.
func (p *page) see(selector, text string) {
	p.t.Helper()
	p.until("find(%s, %s)", selector, text)
}

func (p *page) gone(selector, text string) {
	p.t.Helper()
	p.until("!find(%s, %s)", selector, text)
}

// list waits until the visible elements have just these texts.
func (p *page) list(selector string, want ...string) {
	p.t.Helper()
	got := eval[[]string](p, "until(() => texts(%[1]s).join() === %[2]s.join()).catch(() => {}).then(() => texts(%[1]s))", selector, append([]string{}, want...))
	if !slices.Equal(got, want) {
		p.t.Fatalf("%s:\n got %q\nwant %q", selector, got, want)
	}
}

func (p *page) click(selector, text string) {
	p.t.Helper()
	at := eval[[2]float64](p, "until(() => aim(%s, %s))", selector, text)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

// choose goes to a section by the menu. The old page stays for a moment after the click.
func (p *page) choose(section string) {
	p.t.Helper()
	p.click("header a", section)
	p.see("header a[aria-current=page]", section)
}

// enter replaces the text of a field, as by pasting.
func (p *page) enter(selector, text string) {
	p.t.Helper()
	p.run("until(() => find(%s, '')).then(field => { field.focus(); field.select(); })", selector)
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.t, err)
}

func (p *page) keys(keys string, options ...chromedp.KeyOption) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys, options...))
}

func (p *page) visit(route string) {
	p.t.Helper()
	p.run("visit(%s)", "#/"+route)
}

// poll brings the next poll forward, and waits for it.
func (p *page) poll() {
	p.t.Helper()
	p.run("import('./js/broker/monitor.js').then(monitor => monitor.refresh())")
}

func (p *page) resize(width, height int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}
