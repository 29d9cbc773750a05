package queue

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/persist"
)

// A Selection is the messages that an operator wants to see, purge or move.
type Selection struct {
	Name         string // of a queue, topic or view
	Subscription uint64 // on a topic
	Type, SP, OF string
	IDs          []uint64 // if any, only these
	State        State    // if set, only in this
	Limit        int      // if set, only the first in dequeue order

	// Confirmed keeps a purge or a move to what its dry run counted. It takes the place of IDs.
	Confirmed *Counted
	// Progress, if set, is given the tally after each round of a purge or a move.
	Progress func(Tally)
}

// A scan finds a selection by reading the whole queue, a round at a time. It builds
// no view: an operator who tries one SP after another must not use up the consumers'
// allowance, and wants to see held and delayed messages too.
type scan struct {
	core      *Core
	view      *view // of no queue's; only for evaluating
	partition string
	byID      bool
	ids       []uint64 // ascending
	state     State
	newest    uint64 // what arrives later is left out, so that a scan ends
}

func (c *Core) newScan(by *Client, sel Selection) (*scan, error) {
	if err := by.checkInspect(sel.Name); err != nil {
		return nil, err
	}
	qy, err := parseQuery(sel.Type, sel.SP, "", sel.OF, c.cfg.Limits.expression())
	if err != nil {
		return nil, err
	}
	s := &scan{core: c, state: sel.State, byID: len(sel.IDs) > 0, ids: slices.Sorted(slices.Values(sel.IDs))}
	if sel.Confirmed != nil {
		s.byID, s.ids = true, sel.Confirmed.Taken
	}

	c.mu.Lock()
	defer c.unlock()
	q, err := c.queueAt(by, sel.Name, sel.Subscription)
	if err != nil {
		return nil, err
	}
	if via := c.definedViews[sel.Name]; via != nil {
		if qy, err = qy.within(via.query); err != nil {
			return nil, err
		}
	}
	_, p, err := c.compileFor(q, qy)
	if err != nil {
		return nil, c.conceal(by, err)
	}
	s.view, s.partition, s.newest = &view{queue: q, typ: p.typ, index: p.index}, p.partition, c.lastID
	return s, nil
}

// queueAt returns the queue that holds the messages of a name.
func (c *Core) queueAt(by *Client, name string, subscription uint64) (*queue, error) {
	if v := c.definedViews[name]; v != nil {
		name = v.def.From
	}
	n, err := c.existing(by, name)
	switch {
	case err != nil:
		return nil, err
	case subscription == 0 && n.queue == nil:
		return nil, errorf(Invalid, "%s keeps its messages in its subscriptions: name one by its id", n)
	case subscription == 0:
		return n.queue, nil
	}
	if q := c.queues[subscription]; q != nil && q.node == n && q.sub != nil {
		return q, nil
	}
	return nil, errorf(NotFound, "%s has no subscription with the id %d", n, subscription)
}

// each calls found with every match, in no particular order. The key is valid during the call.
func (s *scan) each(ctx context.Context, found func(key []byte, m *snapshot)) error {
	c, v := s.core, s.view
	r := c.newReader()
	var (
		batch   []snapshot
		results filings
		err     error
	)
	for slot, more := 0, true; more; {
		if batch, slot, more, err = s.nextRound(batch[:0], slot); err != nil {
			return err
		}
		runtime.Gosched() // links come first
		err = c.store.Read(func(store *persist.Reader) error {
			for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
				if r.load(store, &batch[i], v) != nil {
					continue // consumed meanwhile, or damaged: no expression can be true of it
				}
				results = results.emptied()
				results.evaluate(c, v, &r.env)
				if at := slices.IndexFunc(results.list, s.wants); at >= 0 {
					found(results.list[at].key, &batch[i])
				}
			}
			return nil
		})
		if err = errors.Join(storeError(err), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) wants(f filing) bool { return string(f.key[:f.partitionLen]) == s.partition }

// nextRound takes snapshots of the candidates in some slots, from the given one on.
func (s *scan) nextRound(batch []snapshot, slot int) (_ []snapshot, next int, more bool, err error) {
	c, v, q := s.core, s.view, s.view.queue
	c.mu.Lock()
	defer c.unlock()
	if q.deleted || c.schema.Load().byID[v.typ.id] != v.typ {
		return nil, 0, false, errorf(Deleted, "%s or its type was redefined meanwhile; try again", q)
	}
	end := min(slot+pageSize, q.entries.slots())
	for bytes := 0; slot < end && len(batch) < roundEntries && bytes < roundBytes; slot++ {
		e := q.entries.at(uint32(slot))
		switch {
		case e.seq == 0 || e.seq > s.newest || !v.covers(e.typ):
		case s.byID && !hasID(s.ids, e.seq):
		case s.state != "" && s.state != q.stateOf(e):
		default:
			batch = append(batch, c.snapshot(q, uint32(slot)))
			bytes += int(e.size)
		}
	}
	return batch, slot, slot < q.entries.slots(), nil
}

func hasID(ascending []uint64, id uint64) bool {
	_, found := slices.BinarySearch(ascending, id)
	return found
}

// A shortlist keeps the first few of the items that it is offered.
type shortlist struct {
	limit int
	items []rank.Item
	full  bool // items[limit-1] is a bar that every newcomer must pass
}

func (l *shortlist) offer(it rank.Item) {
	if l.full && it.Compare(l.items[l.limit-1]) > 0 {
		return
	}
	if l.items = append(l.items, it.Clone()); len(l.items)/2 >= l.limit {
		l.items, l.full = l.sorted(), true
	}
}

func (l *shortlist) sorted() []rank.Item {
	slices.SortFunc(l.items, rank.Item.Compare)
	return l.items[:min(len(l.items), l.limit)]
}
