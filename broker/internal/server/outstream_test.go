package server_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// halfWay returns a receiver whose window has closed in the middle of a large message.
func (r *rig) halfWay(terms ...term) *link {
	r.t.Helper()
	p := r.dial()
	l := p.begin(fields{beginWindow: uint32(2)}).receiver("plain", terms...)
	l.grant(10)
	l.until(func() bool { return l.partial != nil && l.partial.frames == 2 })
	return l
}

func (l *link) openWindow() {
	l.session.window = 1 << 30
	l.session.flow()
}

func TestLargeAndSmallMessagesKeepTheirOrderInEveryMode(t *testing.T) {
	large := bulky(700 << 10)
	for name, terms := range map[string][]term{
		"unsettled": nil, "settled": {settledMode}, "browsing": {browse}, "browsing settled": {browse, settledMode},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			own := message(header(fields{headerPriority: uint8(4)}), annotations("x-own", "kept"))
			r.put("plain", text("a"), append(own, large...), large, text("b"), append(message(header(nil)), large...))
			l := r.dial().receiver("plain", terms...)
			ds := wantNames(t, l.take(5), "a   b ")
			for _, i := range []int{1, 2, 4} {
				want(t, "the body is unchanged", bytes.HasSuffix(ds[i].payload, large), true)
			}
			want(t, "the body after a bare header", codeOf(ds[4].section(codeData)), codeData)
			want(t, "the sender's annotation", ds[1].annotation("x-own"), "kept")
			wantNames(t, l.drain(5), "")
		})
	}
}

func TestLargeMessageOutlastsItsAcceptanceByOthers(t *testing.T) {
	r := start(t)
	large := bulky(2 << 20)
	r.put("plain", large)
	browser := r.halfWay(browse)
	p := r.dial()
	p.receiver("plain").next().settle(accepted)
	p.close()
	r.put("plain", bulky(3<<20)) // it would reuse the pages
	browser.openWindow()
	want(t, "the body is unchanged", bytes.HasSuffix(browser.await(1)[0].payload, large), true)
}

func TestSessionCarriesOneLargeMessageAtATime(t *testing.T) {
	r := start(t)
	r.put("plain", bulky(1<<20), bulky(1<<20), text("a"))
	first := r.halfWay()
	second := first.session.receiver("plain")
	second.grant(1)
	first.session.peer.catchUp()
	want(t, "messages left for others", len(r.waiting("plain")), 2)

	first.openWindow()
	first.until(func() bool {
		if first.partial != nil && second.partial != nil {
			t.Fatal("two messages are interleaved")
		}
		return len(first.arrived) == 2 && len(second.arrived) == 1
	})
}

func TestSettledLargeMessageIsRemovedJustBeforeItsEnd(t *testing.T) {
	r := start(t)
	r.put("plain", bulky(1<<20))
	r.halfWay(settledMode).session.peer.drop()

	l := r.halfWay(settledMode)
	r.store.stall()
	l.openWindow()
	eventually(t, "the removal is proposed", func() bool { return r.store.backlog() > 0 })
	l.wantNothing()
	want(t, "it is still arriving", l.partial != nil, true)
	r.store.resume()
	want(t, "delivery-count", l.await(1)[0].count(), 1)
	r.crash()
	want(t, "messages after a crash", len(r.waiting("plain")), 0)
}

func TestLargeMessageBeyondTheLinksLimitStays(t *testing.T) {
	r := start(t)
	r.put("plain", bulky(1<<20))
	l := r.dial().receiver("plain", attachWith(fields{attachMaxSize: uint64(1000)}))
	l.grant(1)
	wantError(t, l.detachError(), "amqp:link:message-size-exceeded", "stays in its queue")
	want(t, "delivery-count", r.dial().receiver("plain").next().count(), 0)
}

// damage changes the stored copy of some bytes.
func (r *rig) damage(stored []byte) {
	r.t.Helper()
	paths, err := filepath.Glob(filepath.Join(r.dir, "*.db"))
	check(r.t, err)
	content, err := os.ReadFile(paths[0])
	check(r.t, err)
	file, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
	check(r.t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{^stored[0]}, int64(bytes.Index(content, stored)))
	check(r.t, err)
}

func TestDamagedLargeMessageIsNeverCompleted(t *testing.T) {
	r := start(t)
	early, late := []byte("damaged before its delivery"), []byte("damaged on its way out")
	r.put("plain", append(bulky(1<<20), message(data(early))...), append(bulky(1<<20), message(data(late))...), text("a"))
	r.restart() // so that they are read from the store's file
	r.damage(early)
	l := r.halfWay()
	r.damage(late)
	l.openWindow()
	wantNames(t, l.await(1), "a")
	want(t, "aborted deliveries", l.aborted, 1)
	want(t, "complaints in the log", r.logs.FilterMessageSnippet("damaged").Len(), 2)
}
