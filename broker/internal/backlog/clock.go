package backlog

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql"
)

// In milliseconds.
const (
	longestForecast = 3_600_000
	// A forecast may be early, again and again. These bound the pause that follows a search.
	leastPause, longestPause = 100, 700
)

// A clock gives a member its NOW(). What the member has found holds for one moment, so it
// starts again when the time has moved on. It does not do so in the middle of a search,
// which might then never end.
//
// When its consumers are left waiting, the clock searches the tree for the first time at
// which some row may come to be selected, and sets a timer for that.
//
// A member whose query has no NOW() has a nil clock, which does nothing.
type clock struct {
	member   *member
	now      int64
	mayRenew bool // no search for a message is under way

	forecast *oql.Forecast
	search   *boxtree.Search
	wakeAt   int64 // the earliest time found so far
	foreseen bool  // and there is none earlier
	timer    Timer // with no Seq unless it is set
}

// renew moves the member to the present if it may, and reports whether it did.
func (c *clock) renew(now int64) bool {
	if c == nil {
		return false
	}
	renews := c.mayRenew && now != c.now
	c.mayRenew = false
	if renews {
		c.now = now
		c.member.query.SetTime(now)
		c.member.forget()
	}
	return renews
}

// endStep lets the time move on, unless another lane is still looking.
func (c *clock) endStep(delivered bool) {
	if c != nil {
		c.mayRenew = delivered || !slices.ContainsFunc(c.member.lanes(), func(l *lane) bool { return l.dirty })
	}
}

func (c *clock) reset() {
	if c != nil {
		c.cancelTimer()
		c.forecast, c.search = nil, nil
	}
}

// doubt notes that rows may arrive unseen.
func (c *clock) doubt() {
	if c != nil {
		c.foreseen = false
	}
}

func (c *clock) size() int64 {
	if c == nil || c.search == nil {
		return 0
	}
	return c.search.Size()
}

func (c *clock) needsForecast() bool {
	return c != nil && !c.foreseen && c.member.query.SelectsByTime()
}

// forecastSome does a step of the forecast, and returns the work that took.
func (c *clock) forecastSome() (work int) {
	m := c.member
	if c.search == nil {
		c.wakeAt = c.now + longestForecast
		c.forecast = m.query.Forecast(c.now+1, c.wakeAt)
		c.search = m.family.rows.NewSearch(m.query.Partition(), notYet{c.forecast, m.query}, c)
	}
	outcome, work := c.search.Advance(searchBudget)
	m.work += work
	m.view.recharge()
	c.foreseen = outcome == boxtree.Exhausted || outcome == boxtree.Advanced && c.timeOf(c.search.Horizon()) >= c.wakeAt
	if c.foreseen {
		c.setTimer()
	}
	return work
}

func (c *clock) timeOf(it rank.Item) int64 {
	var key [8]byte
	return c.forecast.Time(it.AppendKey(key[:0]))
}

// Keep implements boxtree.Reader.
func (c *clock) Keep(row *boxtree.Row) bool { return c.member.Keep(row) }

// Give implements boxtree.Reader.
func (c *clock) Give(it rank.Item) { c.wakeAt = min(c.wakeAt, c.timeOf(it)) }

// offer brings the forecast up to date with a new row that is not selected.
func (c *clock) offer(row *boxtree.Row) {
	if c == nil || c.search == nil || c.wakeAt <= c.now+1 {
		return
	}
	m := c.member
	sooner := m.query.Forecast(c.now+1, c.wakeAt-1)
	key, comes := sooner.Key(m.key[:0], &row.Columns)
	if !comes {
		return
	}
	m.view.backlog.offered += sooner.Cost()
	c.wakeAt = sooner.Time(key)
	if c.foreseen {
		c.setTimer()
	}
}

func (c *clock) setTimer() {
	const workPerMillisecond = 20_000 // so that searching takes a small part of the time
	c.cancelTimer()
	b := c.member.view.backlog
	pause := min(max(int64(c.member.work/workPerMillisecond), leastPause), longestPause)
	b.lastWakeup++
	c.timer = Timer{At: max(c.wakeAt, c.now+pause), Ref: Ref{Seq: b.lastWakeup}, Kind: Wakeup}
	if b.sleepers == nil {
		b.sleepers = map[uint64]*clock{}
	}
	b.sleepers[c.timer.Seq] = c
	b.timers.set(c.timer)
}

func (c *clock) cancelTimer() {
	if c.timer.Seq == 0 {
		return
	}
	b := c.member.view.backlog
	b.timers.cancel(c.timer)
	delete(b.sleepers, c.timer.Seq)
	c.timer = Timer{}
}

// Wake has the consumers of a Wakeup timer that has run out look again.
func (b *Backlog) Wake(t Timer) {
	c := b.sleepers[t.Seq]
	c.cancelTimer()
	c.mayRenew = true
	c.member.markDirty()
}

// notYet leaves out of a forecast the rows that are selected already. Those that are still
// there when consumers wait have been refused.
type notYet struct {
	*oql.Forecast
	query *oql.Member
}

// Key implements boxtree.Query.
func (q notYet) Key(dst []byte, row *column.Row) (key []byte, selected bool) {
	if q.query.Selects(row) {
		return dst, false
	}
	return q.Forecast.Key(dst, row)
}
