package queue

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/rank"
)

// A Tally says what became of the messages of a purge or a move.
type Tally struct {
	Done     int
	Skipped  int // held by a consumer, or gone meanwhile
	Refused  int // by the target of a move
	Refusals []Leftover
	Replaced int // in the target of a move, under last_value_by

	Counted Counted // by a dry run
}

// Counted names the messages that a dry run would touch, by their ids in ascending order.
type Counted struct {
	Taken    []uint64
	Replaced []uint64 // of those that are in the target already
}

func (sel *Selection) report(t Tally) {
	if sel.Progress != nil {
		sel.Progress(t)
	}
}

// Purge deletes a selection but for what consumers hold, and returns when that is on
// disk. After an error, the tally says how far it got.
func (c *Core) Purge(ctx context.Context, by *Client, sel Selection, dryRun bool) (t Tally, err error) {
	q, refs, err := c.choose(ctx, by, sel)
	if err != nil {
		return t, err
	}
	for round := range slices.Chunk(refs, roundEntries) {
		if err = ctx.Err(); err != nil {
			break
		}
		c.mu.Lock()
		for _, r := range round {
			if q.available(r) == nil {
				t.Skipped++
				continue
			}
			t.Done++
			if dryRun {
				t.Counted.Taken = append(t.Counted.Taken, r.seq)
			} else {
				c.remove(q, r.slot)
			}
		}
		c.unlock()
		sel.report(t)
		runtime.Gosched() // links come first
	}
	return t, cmp.Or(c.Sync(), err)
}

// choose returns the entries of a selection that is to be taken out of its queue. They
// are in order of arrival, which a move must keep for groups, last values and ties.
func (c *Core) choose(ctx context.Context, by *Client, sel Selection) (q *queue, refs []ref, err error) {
	s, err := c.newScan(by, sel)
	if err != nil {
		return nil, nil, err
	}
	if strings.HasPrefix(sel.Name, temporaryPrefix) {
		return nil, nil, errorf(Locked, "%s is temporary, and only its connection takes messages from it", quote(sel.Name))
	}
	list := shortlist{limit: sel.Limit}
	err = s.each(ctx, func(key []byte, m *snapshot) {
		if sel.Limit == 0 {
			refs = append(refs, m.ref)
		} else {
			list.offer(rank.NewItem(key, m.priority, m.seq, m.slot))
		}
	})
	for _, it := range list.sorted() {
		refs = append(refs, ref{it.Seq, it.Slot})
	}
	slices.SortFunc(refs, ref.compare)
	return s.view.queue, refs, err
}

// available returns an entry unless it is gone or held.
func (q *queue) available(r ref) *entry {
	if e := q.entries.find(r); e != nil && e.state != held {
		return e
	}
	return nil
}
