package admin

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

// A State says why a message is or is not to be had.
type State string

// The states.
const (
	Waiting   State = "waiting"
	Blocked   State = "blocked" // behind an older message of its group
	Unsettled State = "unsettled"
	Scheduled State = "scheduled"
	Damaged   State = "damaged"
)

func stateOf(m *core.Snapshot) State {
	if m.Blocked {
		return Blocked
	}
	return [...]State{backlog.Waiting: Waiting, backlog.Held: Unsettled, backlog.Delayed: Scheduled, backlog.Damaged: Damaged}[m.State]
}

const (
	largestShown = 1 << 20 // message
	pageBytes    = 8 << 20
)

// A Page is some messages in dequeue order.
type Page struct {
	Messages []Message
	Matched  int    // on all pages
	Next     string // the cursor of the next page, if there is one
}

// A Message is one as it stood for a moment. Times are in milliseconds, with 0 for none.
type Message struct {
	ID                     uint64
	State                  State
	Type                   string
	Priority               float64 // NaN for NULL
	Enqueued, Expires, Due int64
	Size, Failures         uint32
	Dead                   bool
	DeadReason, DeadFrom   string
	DeadSubscription       string

	Message []byte // with the annotations that consumers added
	Omitted error  // why Message is nil
}

// Peek returns a page of a selection, which must have a Limit. after is empty for the first.
func Peek(ctx context.Context, c *core.Core, by *access.Client, sel Selection, after string) (page Page, err error) {
	start, err := parseCursor(after)
	if err != nil {
		return page, err
	}
	s, err := newScan(c, by, sel)
	if err != nil {
		return page, err
	}
	list, remaining := shortlist{limit: sel.Limit}, 0
	err = s.each(ctx, func(it rank.Item) {
		page.Matched++
		if after == "" || it.Compare(start) > 0 {
			remaining++
			list.offer(it)
		}
	})
	if err != nil {
		return page, err
	}
	items := list.sorted()
	var n int
	page.Messages, n, err = show(s.Source, items)
	if n < remaining && n > 0 {
		page.Next = base64.RawURLEncoding.EncodeToString(items[n-1].AppendPosition(nil))
	}
	return page, err
}

func parseCursor(text string) (rank.Item, error) {
	if text == "" {
		return rank.Item{}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	it, ok := rank.ParsePosition(data)
	if err != nil || !ok {
		return it, fault.Errorf(fault.Invalid, "%s is not the cursor of a page", source.Quote(text))
	}
	return it, nil
}

// show reads the messages of as many items as fit on a page, and returns how many
// items that is. Those that have left the queue are passed over.
func show(from *core.Source, items []rank.Item) (shown []Message, n int, err error) {
	refs := make([]backlog.Ref, len(items))
	for i, it := range items {
		refs[i] = refOf(it)
	}
	found, n := from.Fetch(refs, pageBytes, func(m *core.Snapshot) int { return min(int(m.Size), largestShown) + len(m.Annotations) })
	err = from.Read(func(body func(*core.Snapshot) ([]byte, error)) {
		for i := range found {
			if m := describe(&found[i], body); !errors.Is(m.Omitted, persist.ErrNotFound) {
				shown = append(shown, m)
			}
		}
	})
	return shown, n, err
}

func describe(m *core.Snapshot, body func(*core.Snapshot) ([]byte, error)) Message {
	shown := Message{
		ID: m.Seq, State: stateOf(m), Type: m.MessageType.Name, Priority: m.Priority, Enqueued: m.Enqueued,
		Expires: m.Expires, Due: m.Due, Size: m.Size, Failures: m.Failures, Dead: m.Dead(),
	}
	added := annotation.Set(m.Annotations)
	if shown.Dead {
		var death annotation.Death
		death, added = added.CutDeath()
		shown.DeadReason, shown.DeadFrom, shown.DeadSubscription = death.Reason, death.From, death.Subscription
	}
	if m.Size > largestShown {
		shown.Omitted = fmt.Errorf("the message has over %d bytes; see it with jpmq browse", largestShown)
		return shown
	}
	var parsed message.Message
	raw, err := body(m)
	if err == nil {
		err = parsed.Outline(raw)
	}
	if err != nil {
		shown.Omitted = err
		return shown
	}
	shown.Message = parsed.AppendForward(nil, parsed.Header, added)
	return shown
}
