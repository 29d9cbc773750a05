package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/typesys/source"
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
func Purge(ctx context.Context, c *core.Core, by *access.Client, sel Selection, dryRun bool) (t Tally, err error) {
	from, refs, err := choose(ctx, c, by, sel)
	if err != nil {
		return t, err
	}
	var taken []uint64
	for len(refs) > 0 {
		if err = ctx.Err(); err != nil {
			break
		}
		var used int
		taken, used = from.Discard(taken[:0], refs, dryRun)
		refs = refs[used:]
		t.Done += len(taken)
		t.Skipped += used - len(taken)
		if dryRun {
			t.Counted.Taken = append(t.Counted.Taken, taken...)
		}
		sel.report(t)
	}
	return t, cmp.Or(c.Sync(), err)
}

// choose returns the entries of a selection that is to be taken out of its queue. They
// are in order of arrival, which a move must keep for groups, last values and ties.
func choose(ctx context.Context, c *core.Core, by *access.Client, sel Selection) (from *core.Source, refs []backlog.Ref, err error) {
	s, err := newScan(c, by, sel)
	if err != nil {
		return nil, nil, err
	}
	if access.IsTemporary(sel.Name) {
		return nil, nil, fault.Errorf(fault.Locked, "%s is temporary, and only its connection takes messages from it", source.Quote(sel.Name))
	}
	list := shortlist{limit: sel.Limit}
	err = s.each(ctx, func(it rank.Item) {
		if sel.Limit == 0 {
			refs = append(refs, refOf(it))
		} else {
			list.offer(it)
		}
	})
	for _, it := range list.sorted() {
		refs = append(refs, refOf(it))
	}
	slices.SortFunc(refs, backlog.Ref.Compare)
	return s.Source, refs, err
}
