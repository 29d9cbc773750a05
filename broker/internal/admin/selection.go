// Package admin does what an operator asks of a running core: browse, purge, move, explain,
// and list the definitions. It uses only the core's exported API, which checks rights and
// works in slices, so nothing here can hold up a client.
package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
	"github.com/jpmq/jpmq/oql"
)

// A Selection is the messages that an operator wants to see, purge or move.
type Selection struct {
	Name         string // of a queue, topic or view
	Subscription uint64 // on a topic
	Type, SP, OF string
	Params       *oql.Params
	IDs          []uint64 // if any, only these
	State        State    // if set, only in this
	Limit        int      // if set, only the first in dequeue order

	// If set, only the messages that these hold.
	Consumer, Transaction uint64
	// If set, only the dead letters whose reason holds this text in any case, and those that died there.
	DeadReason, DeadFrom string

	// Confirmed keeps a purge or a move to what its dry run counted. It takes the place of IDs.
	Confirmed *Counted
	// Progress, if set, is given the tally after each round of a purge or a move.
	Progress func(Tally)
}

// A scan finds the messages of a selection.
type scan struct {
	*core.Source
	program *rules.Program
	byID    bool
	ids     []uint64 // ascending
	state   State

	consumer, transaction uint64
	deadReason, deadFrom  string
	narrows               bool // it may leave out messages of its type
}

func newScan(c *core.Core, by *access.Client, sel Selection) (*scan, error) {
	source, err := c.OpenSource(by, sel.Name, sel.Subscription)
	if err != nil {
		return nil, err
	}
	query, err := rules.ParseQuery(sel.Type, sel.SP, "", sel.OF, c.Limits().Expression())
	if err != nil {
		return nil, err
	}
	s := &scan{Source: source, state: sel.State, byID: len(sel.IDs) > 0, ids: slices.Sorted(slices.Values(sel.IDs))}
	s.consumer, s.transaction = sel.Consumer, sel.Transaction
	s.deadReason, s.deadFrom = strings.ToLower(sel.DeadReason), sel.DeadFrom
	if sel.Confirmed != nil {
		s.byID, s.ids = true, sel.Confirmed.Taken
	}
	if sel.Confirmed != nil && source.View.HasParams() { // the dry run had their values
		source.View = rules.Query{Type: source.View.Type}
	}
	if query, err = source.Bind(query, sel.Params); err == nil {
		s.program, err = source.CompileNow(query)
	}
	if err != nil {
		return nil, c.Disclose(by, err)
	}
	s.narrows = len(query.Preds) > 0 || s.byID || s.state != "" || s.consumer != 0 || s.transaction != 0 || s.deadReason != "" || s.deadFrom != ""
	return s, nil
}

// each calls found with the place of every match, in no particular order. The item is valid during the call.
func (s *scan) each(ctx context.Context, found func(rank.Item)) error {
	return s.Scan(ctx, s.program, s.wants, func(key []byte, m *core.Snapshot) {
		if s.wantsDeath(m) {
			found(rank.NewItem(key, m.Priority, m.Seq, m.Slot))
		}
	})
}

func (s *scan) wants(m *core.Snapshot) bool {
	if _, listed := slices.BinarySearch(s.ids, m.Seq); s.byID && !listed {
		return false
	}
	return (s.state == "" || s.state == stateOf(m)) && s.wantsHolder(m.Hold)
}

func (s *scan) wantsHolder(h *status.Hold) bool {
	if h == nil {
		return s.consumer == 0 && s.transaction == 0
	}
	return (s.consumer == 0 || s.consumer == h.Consumer) && (s.transaction == 0 || s.transaction == h.Transaction)
}

// wantsDeath is apart from wants since it reads annotations, which is no work for a hold of the lock.
func (s *scan) wantsDeath(m *core.Snapshot) bool {
	if s.deadReason == "" && s.deadFrom == "" {
		return true
	}
	death, _ := annotation.Set(m.Annotations).CutDeath()
	return m.Dead() && (s.deadFrom == "" || s.deadFrom == death.From) && strings.Contains(strings.ToLower(death.Reason), s.deadReason)
}

func refOf(it rank.Item) backlog.Ref { return backlog.Ref{Seq: it.Seq, Slot: it.Slot} }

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
	l.items = append(l.items, it.Clone())
	if len(l.items)/2 >= l.limit {
		l.items, l.full = l.sorted(), true
	}
}

func (l *shortlist) sorted() []rank.Item {
	slices.SortFunc(l.items, rank.Item.Compare)
	return l.items[:min(len(l.items), l.limit)]
}
