package boxtree

import (
	"unsafe"

	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/internal/column"
)

// A Query selects and orders rows, as an oql.Member or an oql.Forecast does.
type Query interface {
	// Key appends a row's key, of which none is a prefix of another, if the row is selected.
	Key(dst []byte, row *column.Row) (key []byte, selected bool)
	// Bound appends a key, or unless it is complete the start of one, that sorts no later
	// than that of any row in a box. If it is not possible, no such row is selected.
	Bound(dst []byte, box []column.Extent) (least []byte, complete, possible bool)
	// Cost returns the work of one call of Key, in the units of a search's budget.
	Cost() int
}

// boundCost is about how many rows could be judged in the time of one box.
const boundCost = 8

// A Reader takes the rows that a search finds. Its methods must not use the tree.
type Reader interface {
	// Keep is asked about a row before it is given. If it says no, the row leaves the tree:
	// its message is gone, or the reader has kept a copy to insert later.
	Keep(row *Row) bool
	// Give takes the item that a sorted view would have. That is valid during the call.
	Give(it rank.Item)
}

// An Outcome is how a call of [Search.Advance] ended.
type Outcome uint8

// The outcomes.
const (
	Advanced   Outcome = iota // all selected rows before the horizon have been given
	Exhausted                 // all selected rows have been given
	Unfinished                // the budget was spent on catching up with changes
)

// A Search gives out the rows of one partition that a query selects, the first ones first
// as far as boxes can tell, while the tree changes. It may give a row twice. The tree does
// not know of it, so it costs senders nothing and needs no closing.
//
// It keeps a probe for each node that it has looked at. The probes form a tournament: each
// knows which of the boxes and rows below it may come first. By the nodes' versions a later
// call sees what has changed, and looks only there.
type Search struct {
	tree      *Tree
	partition string
	query     Query
	reader    Reader

	root   *probe
	probes int
	budget int // what remains in this call

	unfinished bool   // the latest call was
	upheaval   uint64 // Tree.upheaval at that time

	key, bestKey []byte // scratch space
	row          Row
}

// NewSearch starts a search, which does no work yet.
func (t *Tree) NewSearch(partition string, q Query, r Reader) *Search {
	return &Search{tree: t, partition: partition, query: q, reader: r}
}

// Size returns about how many bytes the search holds.
func (s *Search) Size() int64 {
	return int64(s.probes)*(int64(unsafe.Sizeof(probe{}))+int64(cap(s.key))) + int64(unsafe.Sizeof(*s))
}

// Horizon returns, after Advanced, a position that no row which has yet to be given comes before.
func (s *Search) Horizon() rank.Item { return s.root.winner.item }

// Advance goes on until it has read one leaf or spent the budget, and returns how much it
// has spent.
func (s *Search) Advance(budget int) (outcome Outcome, spent int) {
	budget += s.allowanceForChanges(budget)
	s.budget = budget
	outcome = s.advance()
	s.unfinished, s.upheaval = outcome == Unfinished, s.tree.upheaval
	return outcome, budget - s.budget
}

// allowanceForChanges pays for catching up with what has happened since an unfinished
// call. Otherwise busy senders could keep a long search from ever ending.
func (s *Search) allowanceForChanges(budget int) int {
	const mostBudgets = 16
	if !s.unfinished {
		return 0
	}
	return int(min((s.tree.upheaval-s.upheaval)*uint64(s.query.Cost()), mostBudgets*uint64(budget)))
}

func (s *Search) advance() Outcome {
	for readLeaf := false; ; {
		p := s.tree.partitions[s.partition]
		if p == nil {
			s.root, s.probes = nil, 0
			return Exhausted
		}
		s.root = s.refresh(s.root, p.root, nil)
		switch best := s.root.winner; {
		case s.root.version != p.root.version:
			return Unfinished
		case best == nil:
			return Exhausted
		case readLeaf || s.budget <= 0:
			return Advanced
		case best.node.isLeaf():
			s.read(p, best)
			readLeaf = true
		default:
			s.open(best)
		}
	}
}

// rank loads a row, and returns its item if the query selects it. That borrows s.key.
func (s *Search) rank(leaf *node, i int) (it rank.Item, selected bool) {
	leaf.rows.load(i, s.tree.width, &s.row)
	s.budget -= len(s.row.Columns.Texts) / 16
	if s.key, selected = s.query.Key(s.key[:0], &s.row.Columns); !selected {
		return it, false
	}
	return rank.NewItem(s.key, s.row.Priority, s.row.Seq, s.row.Slot), true
}

// read gives out rows of a leaf. The first time that is only the best, since most
// consumers with constants of their own come for one message.
func (s *Search) read(p *partition, leaf *probe) {
	n := leaf.node
	var unwanted rowSet
	if leaf.stage == bounded {
		s.skim(leaf, &unwanted)
	} else {
		s.drain(leaf, &unwanted)
	}
	leaf.stage, leaf.ranked = read, n.added
	leaf.parent.replay()
	if unwanted != (rowSet{}) {
		s.tree.removeRows(p, n, &unwanted)
	}
}

// skim gives the best row, and leaves the second best as the leaf's bound. It asks the
// reader only about rows that are among the best two so far.
func (s *Search) skim(leaf *probe, unwanted *rowSet) {
	n := leaf.node
	s.budget -= (int(n.count) + 1) * s.query.Cost()
	leaf.given, leaf.winner = n.added-uint32(n.count), nil
	var best rank.Item
	for i := range int(n.count) {
		it, selected := s.rank(n, i)
		switch {
		case !selected || !leaf.isBeatenBy(it):
		case !s.reader.Keep(&s.row):
			unwanted[i] = true
		case best.Seq != 0 && best.Compare(it) < 0:
			leaf.item, leaf.winner = it.Clone(), leaf
		default:
			if best.Seq != 0 {
				leaf.item, leaf.winner = best.Clone(), leaf
			}
			best, s.key, s.bestKey = it, s.bestKey, s.key
		}
	}
	if leaf.winner == nil {
		leaf.given = n.added
	}
	if best.Seq != 0 {
		s.reader.Give(best)
	}
}

// drain gives all the rows that are left to give.
func (s *Search) drain(leaf *probe, unwanted *rowSet) {
	const giveCost = 16
	n := leaf.node
	for i := n.firstAddedSince(leaf.given); i < int(n.count); i++ {
		s.budget -= s.query.Cost()
		switch it, selected := s.rank(n, i); {
		case !selected:
		case s.reader.Keep(&s.row):
			s.budget -= giveCost
			s.reader.Give(it)
		default:
			unwanted[i] = true
		}
	}
	leaf.given, leaf.winner = n.added, nil
}
