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
	"github.com/jpmq/jpmq/broker/internal/status"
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
	Died                   int64
	Hold                   *status.Hold // if a consumer has it, and the reader may see that consumer

	Message []byte // with the annotations that consumers added
	Omitted error  // why Message is nil
}

// spareCandidates is how many more than a page's worth the first search finds, since
// consumers go on taking the very messages that it looks for.
const spareCandidates = 1000

// Peek returns a page of a selection, which must have a Limit. after is empty for the first.
// The page is short only if no more messages match, or they are large.
func Peek(ctx context.Context, c *core.Core, by *access.Client, sel Selection, after string) (Page, error) {
	start, err := parseCursor(after)
	if err != nil {
		return Page{}, err
	}
	s, err := newScan(c, by, sel)
	if err != nil {
		return Page{}, err
	}
	if s.state == Unsettled || s.consumer != 0 || s.transaction != 0 {
		if held, ok := s.Unsettled(s.wantsHolder); ok {
			return s.pageOf(ctx, held, start, pageFiller{from: s.Source, by: by, room: sel.Limit, bytes: pageBytes})
		}
	}
	// This ends, at the latest when the candidates are all the matches.
	for wanted := sel.Limit + spareCandidates; ; wanted *= 16 {
		found, err := s.search(ctx, start, wanted)
		if err != nil {
			return Page{}, err
		}
		items, more := found.items()
		p := pageFiller{from: s.Source, by: by, room: sel.Limit, bytes: pageBytes}
		used, err := p.fill(items)
		if err != nil {
			return Page{}, err
		}
		if more && !p.full() {
			continue
		}
		page := Page{Messages: p.messages, Matched: found.matched}
		if more || used < len(items) {
			page.Next = cursorAfter(items[used-1])
		} else if start == nil {
			page.Matched = len(page.Messages) // the others have left meanwhile
		}
		return page, nil
	}
}

// pageOf makes a page of held messages. A busy consumer has each for less time than a scan
// takes, so the page shows them as they were, even those that have left since.
func (s *scan) pageOf(ctx context.Context, held []core.Snapshot, start *rank.Item, p pageFiller) (Page, error) {
	found := &candidates{start: start, first: shortlist{limit: p.room}}
	matches := map[uint64]*core.Snapshot{}
	err := s.Select(ctx, s.program, held, func(key []byte, m *core.Snapshot) {
		if s.wants(m) && s.wantsDeath(m) {
			matches[m.Seq] = m
			found.offer(rank.NewItem(key, m.Priority, m.Seq, m.Slot))
		}
	})
	if err != nil {
		return Page{}, err
	}
	items, more := found.items()
	p.keepsGone = true
	err = s.Read(func(body func(*core.Snapshot) ([]byte, error)) {
		for i := 0; i < len(items) && !p.full(); i++ {
			p.add(matches[items[i].Seq], body)
		}
	})
	if err != nil {
		return Page{}, err
	}
	page := Page{Messages: p.messages, Matched: found.matched}
	if used := len(p.messages); more || used < len(items) {
		page.Next = cursorAfter(items[used-1])
	}
	return page, nil
}

func cursorAfter(it rank.Item) string {
	return base64.RawURLEncoding.EncodeToString(it.AppendPosition(nil))
}

func parseCursor(text string) (*rank.Item, error) {
	if text == "" {
		return nil, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	it, ok := rank.ParsePosition(data)
	if err != nil || !ok {
		return nil, fault.Errorf(fault.Invalid, "%s is not the cursor of a page", source.Quote(text))
	}
	return &it, nil
}

// A pageFiller reads the messages of a page.
type pageFiller struct {
	from        *core.Source
	by          *access.Client
	messages    []Message
	room, bytes int  // that are left
	keepsGone   bool // it lists a message whose body has been consumed
}

func (p *pageFiller) full() bool { return p.room == 0 || p.bytes <= 0 }

// fill reads items until the page is full, and returns how many it has used. It passes over
// those that have left the queue.
func (p *pageFiller) fill(items []rank.Item) (used int, err error) {
	refs := make([]backlog.Ref, len(items))
	for i, it := range items {
		refs[i] = refOf(it)
	}
	for err == nil && used < len(refs) && !p.full() {
		found, n := p.from.Fetch(refs[used:min(len(refs), used+p.room)], p.bytes, shownSize)
		used += n
		err = p.from.Read(func(body func(*core.Snapshot) ([]byte, error)) {
			for i := range found {
				p.add(&found[i], body)
			}
		})
	}
	return used, err
}

func (p *pageFiller) add(m *core.Snapshot, body func(*core.Snapshot) ([]byte, error)) {
	shown := describe(m, body)
	if errors.Is(shown.Omitted, persist.ErrNotFound) {
		if !p.keepsGone {
			return
		}
		shown.Omitted = errors.New("the message has just been consumed")
	}
	if shown.Hold != nil && !p.by.MayInspect(shown.Hold.Address) {
		shown.Hold = nil
	}
	p.messages = append(p.messages, shown)
	p.room--
	p.bytes -= shownSize(m)
}

func shownSize(m *core.Snapshot) int { return min(int(m.Size), largestShown) + len(m.Annotations) }

func describe(m *core.Snapshot, body func(*core.Snapshot) ([]byte, error)) Message {
	shown := Message{
		ID: m.Seq, State: stateOf(m), Type: m.MessageType.Name, Priority: m.Priority, Enqueued: m.Enqueued,
		Expires: m.Expires, Due: m.Due, Size: m.Size, Failures: m.Failures, Dead: m.Dead(), Hold: m.Hold,
	}
	added := annotation.Set(m.Annotations)
	if shown.Dead {
		var death annotation.Death
		death, added = added.CutDeath()
		shown.DeadReason, shown.DeadFrom, shown.DeadSubscription = death.Reason, death.From, death.Subscription
		shown.Died = death.Time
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
