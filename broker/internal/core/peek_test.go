package core_test

import (
	"testing"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/persist"
)

func TestAPageIsFullThoughItsCandidatesAreConsumed(t *testing.T) {
	const messages, consumed, limit = 3000, 2000, 25
	r := newRig(t, jobQueue(""))
	r.fill(messages, job)
	k := r.attach(at("q"))
	taken := k.pull(consumed)

	reading, pages := r.disk.reads.shut(), make(chan admin.Page, 1)
	go func() {
		page, err := admin.Peek(t.Context(), r.Core, r.client, admin.Selection{Name: "q", Limit: limit}, "")
		if err != nil {
			t.Error(err)
		}
		pages <- page
	}()
	await(t, reading, "the page's bodies to be read")
	r.decide(core.Accepted, taken...)
	r.must(r.Sync())
	export, err := r.disk.closingLog.(*persist.Store).Export(t.Context()) // for its checkpoint: until then the log still has the bodies
	r.must(err)
	r.must(export.Close())
	r.disk.reads.open()

	page := await(t, pages, "the page")
	left := messages - len(taken)
	if len(page.Messages) != limit || page.Messages[0].Priority != float64(left) || page.Matched != left || page.Next == "" {
		t.Errorf("%d messages of %d, with the cursor %q; %d are left", len(page.Messages), page.Matched, page.Next, left)
	}
}

func TestAPageUsesAViewThatIsThere(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE VIEW none; FROM q; SP n < 0; END;")
	r.fill(100, job)
	r.shows(at("none")) // so it is complete

	// A scan would have to read the bodies.
	reading, pages := r.disk.reads.shut(), make(chan error, 2)
	defer r.disk.reads.open()
	for _, sel := range []admin.Selection{{Name: "none", Limit: 1}, {Name: "q", SP: "n<0", Limit: 1}} {
		go func() {
			_, err := admin.Peek(t.Context(), r.Core, r.client, sel, "")
			pages <- err
		}()
		select {
		case err := <-pages:
			r.must(err)
		case <-reading:
			t.Fatalf("%+v read the store", sel)
		}
	}
}

func TestUnsettledMessagesAreListedAsOfOneMoment(t *testing.T) {
	const held, limit = 30, 25
	r := newRig(t, jobQueue(""))
	r.fill(100, job)
	taken := r.attach(at("q")).pull(held)

	reading, pages := r.disk.reads.shut(), make(chan admin.Page, 1)
	go func() {
		page, err := admin.Peek(t.Context(), r.Core, r.client, admin.Selection{Name: "q", State: admin.Unsettled, Limit: limit}, "")
		if err != nil {
			t.Error(err)
		}
		pages <- page
	}()
	await(t, reading, "the page's bodies to be read")
	r.decide(core.Accepted, taken...)
	r.must(r.Sync())
	export, err := r.disk.closingLog.(*persist.Store).Export(t.Context()) // for its checkpoint
	r.must(err)
	r.must(export.Close())
	r.disk.reads.open()

	page := await(t, pages, "the page")
	if len(page.Messages) != limit || page.Matched != held || page.Next == "" || page.Messages[0].Priority != 100 || page.Messages[0].Hold == nil {
		t.Errorf("%d messages of %d, with the cursor %q", len(page.Messages), page.Matched, page.Next)
	}
}
