package backlog

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/oql"
)

// Work is counted in the steps of expressions, of about 8 ns each.
const (
	workPerStep   = 32      // of dispatching
	searchBudget  = 1 << 13 // of one step that searches
	offerOverhead = 32
	// mostOffered bounds the work of offering rows to members, between two calls of RenewAllowance.
	mostOffered = 1 << 18
)

// A member fills the view of one query of a family. The view is a sorted one like any other,
// but complete only up to a horizon, which a search of the family's tree moves on whenever
// a consumer reaches it. So one dequeue costs one short search, and a consumer that stays
// pays about as much for each message as it would in a view of its own.
//
// The horizon holds only while the member follows the family: it is offered each new row
// that its guards pass. That is a saving and no more. A member that falls behind, because
// nobody reads it or too many want the same rows, finds them by its search.
type member struct {
	family   *family
	view     *View
	query    *oql.Member
	browsing bool

	ranker    boxtree.Query     // query, and in a fair view the key
	searches  []*boxtree.Search // nil until it needs them
	following *predicate.Entry[*member]
	horizon   rank.Item // the view has all selected rows up to here
	complete  bool      // or it has them all
	epoch     uint32    // how often it has dropped its items

	unread, served int // rows offered since a consumer was waiting, and messages delivered
	given          int
	key            []byte // scratch space

	from  uint64 // in a fair view, the search leaves out the keys below this
	work  int    // of searching, in this epoch
	clock *clock // if the query has NOW()
}

// Member returns the view of one query of a family. Its only partition is the empty one.
// It lasts as long as it has consumers, and the caller gives it the first. It may take
// the query for its own use. That of a browser must not have NOW().
func (v *View) Member(query *oql.Member, browsing bool) *View {
	f := v.family
	if m := f.byQuery[query.ID()]; m != nil && !browsing {
		return m.view
	}
	m := &member{family: f, query: query, ranker: query, browsing: browsing}
	m.view = &View{backlog: v.backlog, state: Ready, account: &f.memberBytes, sweptAt: v.backlog.removals, member: m}
	if v.fair {
		m.view.Rotate(query.ID())
		m.ranker = fairQuery{query, f.width, 0}
	}
	if query.ReadsClock() {
		m.clock = &clock{member: m, mayRenew: true}
	}
	f.members[m] = struct{}{}
	if !browsing {
		f.byQuery[query.ID()] = m
	}
	return m.view
}

// close follows the leaving of the last consumer. Items that are parked go with their
// entries' next change, and there are few: a member gets only those of eligible entries.
func (m *member) close() {
	m.view.state = Dropped
	m.forget()
	delete(m.family.members, m)
	if !m.browsing {
		delete(m.family.byQuery, m.query.ID())
	}
}

func (m *member) lanes() []*lane { return m.view.lanes[""] }

func (m *member) markDirty() {
	for _, l := range m.lanes() {
		l.markDirty()
	}
}

// forget drops all that the member has found.
func (m *member) forget() {
	m.fallBehind()
	m.searches, m.work, m.view.items = nil, 0, rank.Set{}
	m.epoch++
	m.clock.reset()
	for _, l := range m.lanes() {
		l.startOver()
		if l.reserved != nil {
			l.reserved.Clear()
		}
	}
	m.view.recharge()
}

func (m *member) follow() {
	if m.following != nil {
		return
	}
	all, partition := m.family.following, m.query.Partition()
	all[partition], m.following = all[partition].Add(m, m.query.Guards())
}

func (m *member) fallBehind() {
	m.horizon, m.complete = rank.Item{}, false
	m.clock.doubt()
	m.markDirty()
	if m.following == nil {
		return
	}
	all, partition := m.family.following, m.query.Partition()
	all[partition], m.following = all[partition].Remove(m.following), nil
	if all[partition].Len() == 0 {
		delete(all, partition)
	}
}

// RenewAllowance lets members be offered rows again. The caller calls it before it lets
// go of its lock.
func (b *Backlog) RenewAllowance() { b.offered = 0 }

// chargeOffer accounts for some work on a new row, and reports whether the member is
// still following.
func (m *member) chargeOffer(work int) bool {
	const leastUnread, mostUnread = 64, 4096
	b := m.view.backlog
	b.offered += offerOverhead + work
	if !slices.ContainsFunc(m.lanes(), func(l *lane) bool { return l.waiting.Len() > 0 }) {
		m.unread++
	}
	if b.offered > mostOffered || m.unread > min(leastUnread+m.served, mostUnread) {
		m.fallBehind()
	}
	return m.following != nil
}

// offer shows the member a row that has just entered its partition.
func (m *member) offer(row *boxtree.Row) {
	if !m.chargeOffer(m.query.Cost() + len(row.Columns.Texts)/16) {
		return
	}
	var selected bool
	m.key, selected = m.ranker.Key(m.key[:0], &row.Columns)
	if !selected {
		m.clock.offer(row)
		return
	}
	if it := rank.NewItem(m.key, row.Priority, row.Seq, row.Slot); m.complete || it.Compare(m.horizon) < 0 {
		m.Give(it)
	}
}

// prepare does a step of whatever must be done before a lane can go on, and returns
// about how many steps of dispatching that was worth. That is 0 if there was nothing.
func (m *member) prepare(l *lane, now int64) (steps int) {
	m.unread = 0
	if m.clock.renew(now) {
		return 1
	}
	next, found := l.peek()
	switch from := l.rotation.start(); {
	case from < m.from || !m.complete && (!found || next.Compare(m.horizon) > 0):
		m.steer(from)
		return 1 + m.search()/workPerStep
	case !found && from == 0 && m.clock.needsForecast():
		return 1 + m.clock.forecastSome()/workPerStep
	}
	return 0
}

// endStep follows a delivery, or a lane's finding that it has to wait.
func (m *member) endStep(delivered bool) {
	if delivered {
		m.served++
	}
	m.clock.endStep(delivered)
}

// search tries to move the horizon on, and returns the work that took.
func (m *member) search() (work int) {
	if m.searches == nil {
		f, partition := m.family, m.query.Partition()
		m.searches = append(m.searches, f.rows.NewSearch(partition, m.ranker, m))
		if m.browsing {
			m.searches = append(m.searches, f.blocked.NewSearch(partition, m.ranker, blockedReader{m}))
		}
	}
	var horizon rank.Item
	complete, unfinished := true, false
	for _, s := range m.searches {
		outcome, spent := s.Advance(searchBudget)
		work += spent
		unfinished = unfinished || outcome == boxtree.Unfinished
		if outcome == boxtree.Advanced && (complete || s.Horizon().Compare(horizon) < 0) {
			horizon, complete = s.Horizon(), false
		}
	}
	m.work += work
	m.view.recharge()
	if unfinished {
		return work
	}
	m.follow()
	m.complete = complete
	if horizon.Compare(m.horizon) > 0 { // it goes back where the search meets rows that were offered
		m.horizon = horizon
	}
	return work
}

// Keep implements boxtree.Reader. A browser passes over what is not eligible by itself.
func (m *member) Keep(row *boxtree.Row) bool {
	b := m.view.backlog
	switch {
	case !b.Has(Ref{row.Seq, row.Slot}):
		return false
	case m.browsing || b.Eligible(row.Slot):
		return true
	}
	m.family.park(m.query.Partition(), row)
	return false
}

// Give implements boxtree.Reader.
func (m *member) Give(it rank.Item) {
	const givesPerSweep = 512
	m.view.insert(m.lanes(), it)
	m.given++
	if m.given%givesPerSweep == 0 {
		m.sweep()
	}
}

// sweep does for a member, as it grows, what Backlog.Sweep does for the other views.
func (m *member) sweep() {
	v, b := m.view, m.view.backlog
	if v.mostlyStale() || v.items.Wasteful() {
		v.sweptAt = b.removals
		v.items.StartSweep()
	}
	v.items.Sweep(func(it rank.Item) bool { return b.Has(refOf(it)) })
	v.recharge()
}

func (m *member) size() (size int64) {
	for _, s := range m.searches {
		size += s.Size()
	}
	return size + m.clock.size()
}

// A blockedReader reads family.blocked for a browser.
type blockedReader struct{ *member }

// Keep implements boxtree.Reader.
func (r blockedReader) Keep(row *boxtree.Row) bool {
	return r.view.backlog.waitsForGroup(row.Seq, row.Slot)
}
