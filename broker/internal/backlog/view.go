package backlog

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/rank"
)

// A ViewState says how complete a view's order is. Consumers are served only from a
// complete one, except as Sorting and Lagging say.
type ViewState uint8

// The states of a view. A new one goes through the first two once, and then moves
// between the next three.
const (
	Scanning   ViewState = iota // the entries that were there before it are being evaluated
	Sorting                     // their items are being put in order; the first partition is complete
	Ready                       // it has every entry
	CatchingUp                  // some newer entries wait to be evaluated
	Lagging                     // they keep coming faster, so it serves what it has
	Dropped
)

// A View is the ordered set of the messages that pass one SP, ranked by one OF. The
// caller evaluates those, and gives the view the keys. When the SP has an equality, the
// view holds every constant's messages, each constant in a partition of its own.
//
// Taking or removing a message does not touch the views that it is in. A consumer that
// meets an item whose entry is gone deletes it. One that meets an entry that is not
// eligible parks the item on the entry, from where it returns when the entry does. So a
// dequeue costs the same however many views there are, and no view needs a map from
// messages to their keys.
type View struct {
	backlog *Backlog
	state   ViewState
	first   string // the partition that is complete while it is Sorting, if any

	items   rank.Set
	blocked rank.Set           // the parked items that only wait for their group, which browsers still see
	lanes   map[string][]*lane // by partition
	pending []Ref              // entries to be evaluated, in order of arrival

	family *family // if it holds rows instead of items
	member *member // if a family fills it
	fair   bool    // see rotation
	name   string  // of a fair view's selection

	occupied bool   // it is in Backlog.occupied
	sweptAt  uint64 // Backlog.removals, plus the removals since that left no item here

	account     *int64 // where its memory is charged, if anywhere
	charged     int64
	parkedBytes int64
	buildBytes  int64
}

// NewView adds a view, which charges its memory to account unless that is nil. If there
// are entries it is Scanning, and first names the partition that is wanted first.
func (b *Backlog) NewView(account *int64, first string) *View {
	v := &View{backlog: b, state: Scanning, first: first, account: account, sweptAt: b.removals}
	if b.entries.live == 0 {
		v.state = Ready
	}
	b.views = append(b.views, v)
	return v
}

// State returns the view's state.
func (v *View) State() ViewState { return v.state }

// Size returns the bytes that the view is charged for.
func (v *View) Size() int64 { return v.charged }

// Serves reports whether the consumers of a partition are served.
func (v *View) Serves(partition string) bool {
	if v.member != nil {
		return v.origin().Serves(v.member.query.Partition())
	}
	if v.state == Sorting {
		return partition != "" && partition == v.first && len(v.pending) == 0
	}
	return v.state == Ready || v.state == Lagging
}

// origin returns the view whose state decides whether this one is complete.
func (v *View) origin() *View {
	if v.member != nil {
		return v.member.family.view
	}
	return v
}

func (v *View) setState(s ViewState) {
	if v.state == Dropped {
		return
	}
	v.state = s
	for _, lanes := range v.lanes {
		for _, l := range lanes {
			l.markDirty()
		}
	}
	if v.family == nil {
		return
	}
	for m := range v.family.members {
		m.markDirty()
	}
}

// Insert puts an entry at one of its places. The key starts with its partition.
func (v *View) Insert(slot uint32, key []byte, partitionLen int) {
	e := v.backlog.entries.at(slot)
	v.insert(v.lanes[string(key[:partitionLen])], rank.NewItem(key, e.Priority, e.Seq, slot))
}

// Withdraw takes the item of an entry that is about to be removed out of a view with no keys.
func (v *View) Withdraw(slot uint32) {
	e := v.backlog.entries.at(slot)
	if v.items.Delete(rank.NewItem(nil, e.Priority, e.Seq, slot)) {
		v.sweptAt++
		v.recharge()
	}
}

func (v *View) insert(lanes []*lane, it rank.Item) {
	if v.state == Dropped {
		return
	}
	v.markOccupied()
	v.items.Insert(it)
	v.recharge()
	for _, l := range lanes {
		l.noteArrival(it)
	}
}

// markOccupied has the view cleared when the backlog next runs empty. Among thousands,
// most have had no item since the last time.
func (v *View) markOccupied() {
	if !v.occupied && v.member == nil {
		v.occupied = true
		v.backlog.occupied = append(v.backlog.occupied, v)
	}
}

// ChargeBuild adds to what the view is charged for items that are not yet in it.
func (v *View) ChargeBuild(bytes int64) {
	v.buildBytes += bytes
	v.recharge()
}

// EndScan says that all the entries that were there before the view have been evaluated.
func (v *View) EndScan() { v.setState(Sorting) }

// InsertRun adds the next items of a Sorting view, none of which is in its first partition.
func (v *View) InsertRun(run *rank.Run) {
	if v.state != Sorting {
		return
	}
	// No lane needs to be told: theirs are not served before EndSort.
	b := v.backlog
	unchanged := b.removals == v.sweptAt && v.first == ""
	v.markOccupied()
	v.items.Load(run, func(it rank.Item) bool { return unchanged || b.Has(refOf(it)) })
	v.recharge()
}

// EndSort says that the view has all the items of its scan.
func (v *View) EndSort() {
	v.ChargeBuild(-v.buildBytes)
	if len(v.pending) > 0 {
		v.setState(CatchingUp)
	} else {
		v.setState(Ready)
	}
}

// Defer notes an entry that the view has yet to evaluate.
func (v *View) Defer(slot uint32) {
	if v.state == Ready {
		v.state = CatchingUp
	}
	v.pending = append(v.pending, Ref{v.backlog.entries.at(slot).Seq, slot})
	v.recharge()
}

// Pending returns the deferred entries, oldest first. Some may be gone.
func (v *View) Pending() []Ref { return v.pending }

// CaughtUp says that the first n of Pending have been dealt with.
func (v *View) CaughtUp(n int) {
	if v.state == Dropped {
		return
	}
	v.pending = v.pending[n:]
	if len(v.pending) == 0 {
		v.pending = nil
		v.setState(Ready)
	}
	v.recharge()
}

// Lag lets a view that is CatchingUp serve what it has, until it has caught up.
func (v *View) Lag() {
	if v.state == CatchingUp {
		v.setState(Lagging)
	}
}

// Drop ends the view. Its consumers get nothing more.
func (v *View) Drop() {
	b := v.backlog
	b.views = slices.DeleteFunc(b.views, func(other *View) bool { return other == v })
	b.occupied = slices.DeleteFunc(b.occupied, func(other *View) bool { return other == v })
	b.sweep.orphans = b.sweep.orphans || v.parkedBytes > 0
	v.state, v.pending = Dropped, nil
	v.clear()
}

// clear drops all items.
func (v *View) clear() {
	v.items, v.blocked, v.occupied = rank.Set{}, rank.Set{}, false
	if v.family != nil {
		v.family.clear()
	}
	if v.built() { // otherwise the items that are on their way are stale
		v.sweptAt = v.backlog.removals
	}
	v.recharge()
}

const refBytes = 16

func (v *View) size() int64 {
	if v.state == Dropped {
		return 0
	}
	size := v.items.Size() + v.blocked.Size() + v.parkedBytes + v.buildBytes + refBytes*int64(cap(v.pending))
	switch {
	case v.family != nil:
		size += v.family.size()
	case v.member != nil:
		size += v.member.size()
	}
	return size
}

// recharge brings the account up to date after any change to the view.
func (v *View) recharge() {
	if v.member == nil && (v.items.Wasteful() || v.blocked.Wasteful()) {
		v.backlog.sweep.due = true
	}
	if v.account != nil {
		size := v.size()
		*v.account += size - v.charged
		v.charged = size
	}
	if v.member != nil {
		v.origin().recharge()
	}
}

func refOf(it rank.Item) Ref { return Ref{it.Seq, it.Slot} }
