package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/rank"
)

// candidates are the first matches of a selection that come after a position.
type candidates struct {
	start   *rank.Item // nil for the first page
	first   shortlist
	after   int // how many came after start, as far as the search went
	matched int
}

func (c *candidates) offer(it rank.Item) {
	c.matched++
	if c.start == nil || it.Compare(*c.start) > 0 {
		c.after++
		c.first.offer(it)
	}
}

// items returns them in order, and whether there are more.
func (c *candidates) items() (items []rank.Item, more bool) {
	items = c.first.sorted()
	more = c.after > len(items)
	return slices.CompactFunc(items, func(a, b rank.Item) bool { return a.Seq == b.Seq }), more
}

// search finds up to limit candidates: in a view if one has the selection's order, and
// otherwise by reading the whole queue.
func (s *scan) search(ctx context.Context, start *rank.Item, limit int) (*candidates, error) {
	if walk := s.NewWalk(s.program); walk != nil {
		c := &candidates{start: start, first: shortlist{limit: limit}}
		if err := s.walk(ctx, walk, c); !errors.Is(err, core.ErrViewDropped) {
			return c, err
		}
	}
	c := &candidates{start: start, first: shortlist{limit: limit}}
	return c, s.each(ctx, c.offer)
}

// walk goes to the end only if nothing else tells how many match.
func (s *scan) walk(ctx context.Context, walk *core.Walk, c *candidates) (err error) {
	total, counted := s.Count(s.program)
	counted = counted && !s.narrows
	if counted && c.start != nil {
		walk.SkipTo(*c.start)
	}
	var matches []core.Match
	inOrder := 0
	for more := true; more; {
		ordered := walk.Ordered()
		matches, more, err = walk.Next(ctx, matches[:0])
		if err != nil {
			return err
		}
		for i := range matches {
			if m := &matches[i]; s.wants(&m.Snapshot) && s.wantsDeath(&m.Snapshot) {
				c.offer(m.Item)
			}
		}
		if ordered {
			inOrder += len(matches)
		}
		if counted && inOrder > c.first.limit {
			break
		}
	}
	if counted {
		c.matched = total
	}
	return nil
}
