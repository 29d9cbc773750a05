package backlog

import (
	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql"
)

// A family is what a view has in place of items, when it serves all the queries that differ
// only in their constants: a tree of the values that those read. Nobody takes messages from
// it directly. Each query has a view of its own, a member, which the tree fills on demand.
//
// Rows are cleaned away as items are. Whoever meets that of a removed entry deletes it, and
// that of an entry which is not eligible is parked.
type family struct {
	view     *View
	rows     *boxtree.Tree
	blocked  *boxtree.Tree // copies of the parked rows that wait for their group, for browsers
	arrivals *boxtree.Tree // while it is Sorting, those that have yet to join the scanned ones
	width    int           // of a query's row; in a fair view the fair_by key comes next

	members     map[*member]struct{}
	byQuery     map[string]*member // those that are not a browser's
	memberBytes int64
	// following has, by partition, the members that are offered each row as it arrives.
	following map[string]predicate.Index[*member]

	// Scratch space.
	row        boxtree.Row
	env        oql.Env
	candidates []*predicate.Entry[*member]
}

// HoldRows makes a new view that of a family, whose rows have so many columns.
// It follows any call of Rotate.
func (v *View) HoldRows(width int) {
	f := &family{
		view: v, width: width,
		members: map[*member]struct{}{}, byQuery: map[string]*member{}, following: map[string]predicate.Index[*member]{},
	}
	v.family, v.first = f, ""
	f.rows, f.blocked = boxtree.New(v.RowWidth()), boxtree.New(v.RowWidth())
}

// RowWidth returns how many columns the rows of a family's view have.
func (v *View) RowWidth() int {
	if v.fair {
		return v.family.width + 1
	}
	return v.family.width
}

// InsertRow puts an entry in one partition of a family's view.
func (v *View) InsertRow(slot uint32, partition []byte, columns *column.Row) {
	e, row := v.backlog.entries.at(slot), &v.family.row
	*row = boxtree.Row{Seq: e.Seq, Slot: slot, Priority: e.Priority, Columns: *columns}
	v.family.insert(partition, row)
}

func (f *family) insert(partition []byte, row *boxtree.Row) {
	v := f.view
	if v.state == Dropped {
		return
	}
	v.markOccupied()
	followers, followed := f.following[string(partition)]
	// A row that is not to be had would otherwise be parked once by each follower.
	withheld := followed && !v.backlog.Eligible(row.Slot)
	if withheld {
		f.park(string(partition), row)
	} else {
		f.rows.Insert(partition, row)
	}
	v.recharge()
	if !followed {
		return
	}
	f.env.SetRow(&row.Columns)
	f.candidates = followers.Candidates(f.candidates[:0], &f.env)
	for _, candidate := range f.candidates {
		if m := candidate.Value; m.browsing || !withheld {
			m.offer(row)
		} else {
			m.chargeOffer(0)
		}
	}
	clear(f.candidates)
}

// park keeps a copy of a row, which is not in the tree or is about to leave it, on its entry.
func (f *family) park(partition string, row *boxtree.Row) {
	v := f.view
	p := parkedItem{view: v, partition: partition, row: new(*row)}
	x := v.backlog.entries.editExtra(row.Slot)
	if x.older != 0 {
		f.blocked.Insert([]byte(partition), row)
	}
	x.parked = append(x.parked, p)
	v.parkedBytes += p.size()
}

// InstallRows gives a Sorting family's view rows of its scan, and says whether those are
// the last. It then serves nobody, and AbsorbArrivals comes next.
func (v *View) InstallRows(scanned *boxtree.Tree, last bool) {
	if v.state != Sorting {
		return
	}
	f := v.family
	if v.backlog.entries.live > 0 {
		f.rows, f.arrivals = scanned, f.rows
		v.markOccupied()
	}
	if v.first != "" {
		v.first = ""
		f.forgetSearches()
	}
	if last {
		v.ChargeBuild(-v.buildBytes)
	}
}

// ServeFirst says that a Sorting family's view has all the rows of one partition.
func (v *View) ServeFirst(partition string) {
	v.first = partition
	v.setState(Sorting)
}

// AbsorbArrivals moves some of the rows that the view had before InstallRows in among the
// others, and reports whether that is done.
func (v *View) AbsorbArrivals() (done bool) {
	f := v.family
	if f.arrivals != nil && f.rows.Absorb(f.arrivals) {
		f.arrivals = nil
	}
	v.recharge()
	return f.arrivals == nil
}

func (f *family) size() int64 {
	size := f.rows.Size() + f.blocked.Size() + f.memberBytes
	if f.arrivals != nil {
		size += f.arrivals.Size()
	}
	return size
}

// clear drops all rows.
func (f *family) clear() {
	large := f.rows.Len()+f.blocked.Len() > sweepSlack+len(f.members)
	f.rows.Clear()
	f.blocked.Clear()
	f.arrivals = nil
	if large { // the members' searches hold on to the old tree, until they next look at it
		f.forgetSearches()
	}
}

func (f *family) forgetSearches() {
	for m := range f.members {
		m.forget()
	}
}

func (f *family) startSweep() {
	f.rows.StartSweep()
	f.blocked.StartSweep()
}

// sweep does a slice, and reports whether that was the last.
func (f *family) sweep() (done bool) {
	b := f.view.backlog
	live := func(seq uint64, slot uint32) bool { return b.Has(Ref{seq, slot}) }
	return f.rows.Sweep(live) && f.blocked.Sweep(b.waitsForGroup)
}

func (b *Backlog) waitsForGroup(seq uint64, slot uint32) bool {
	return b.Has(Ref{seq, slot}) && b.entries.extra(slot).older != 0
}
