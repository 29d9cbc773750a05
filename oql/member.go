package oql

import (
	"encoding/binary"
	"slices"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/interval"
)

// A Member is one query of a [Family], with its constants and a time. It judges the
// family's rows exactly, and boxes of them by interval arithmetic.
//
// Unlike other compiled values it has state, and is for one goroutine at a time.
type Member struct {
	id         string
	partition  string
	guards     []Guard
	ranker     eval.Ranker
	bounds     interval.Bounds
	readsClock bool
	waits      bool

	env     Env
	machine *eval.Machine
	scope   interval.Scope
	rowBox  []column.Extent
}

func newMember(partition string, conditions []*check.Expr, keys []eval.OrderKey, width int) *Member {
	m := &Member{
		partition: partition,
		guards:    rowGuards(conditions),
		ranker:    eval.CompileRanker(conditions, keys),
		bounds:    interval.Compile(conditions, keys),
		waits:     slices.ContainsFunc(conditions, func(e *check.Expr) bool { return e.Contains(check.Now) }),
		rowBox:    make([]column.Extent, width),
	}
	m.readsClock = m.waits || slices.ContainsFunc(keys, func(k eval.OrderKey) bool { return k.X.Contains(check.Now) })
	m.machine = m.env.load()
	return m
}

// ID is canonical text for the query, with its constants.
func (m *Member) ID() string { return m.id }

// ReadsClock reports whether any answer may depend on the time.
func (m *Member) ReadsClock() bool { return m.readsClock }

// Partition returns the one whose rows the member reads.
func (m *Member) Partition() string { return m.partition }

// SetTime sets NOW(), in milliseconds since 1970.
func (m *Member) SetTime(now int64) { m.env.Now = now }

// SelectsByTime reports whether a row may come to be selected just because time passes.
func (m *Member) SelectsByTime() bool { return m.waits }

// Cost returns about how many steps it takes to judge a row.
func (m *Member) Cost() int { return 1 + m.ranker.Cost() }

// Selects reports whether the member selects a row of its partition.
func (m *Member) Selects(row *column.Row) bool {
	// This is ample unless NOW() is mixed into work on a text, which could take any time.
	const leastSteps = 20_000
	m.machine.Row, m.machine.MaxSteps = row, leastSteps+4*len(row.Texts)*m.Cost()
	return m.ranker.Selects(m.machine)
}

// Key appends the place of a row in the order, which is what follows the partition in
// a key from [Index.Keys], unless the row is not selected.
func (m *Member) Key(dst []byte, row *column.Row) (key []byte, selected bool) {
	if !m.Selects(row) {
		return dst, false
	}
	return m.ranker.AppendKey(dst, m.machine), true
}

// Bound appends bytes that sort no later than the Key of any row in a box. Unless they
// are complete, they are only the start of a key. If it is not possible, no row is selected.
func (m *Member) Bound(dst []byte, box []column.Extent) (least []byte, complete, possible bool) {
	if !m.maySelect(box, m.env.Now, m.env.Now) {
		return dst, false, false
	}
	least, complete = m.bounds.AppendLeast(dst, &m.scope)
	return least, complete, true
}

func (m *Member) maySelect(box []column.Extent, from, to int64) bool {
	m.scope.Box, m.scope.From, m.scope.To = box, from, to
	return m.bounds.MaySelect(&m.scope)
}

// A Forecast orders the rows of a [Member] by when it may come to select them. It can
// be early, but never late: the member does not select a row before the time in its key.
type Forecast struct {
	member   *Member
	from, to int64
}

// Forecast looks at the times between from and to, both included. It shares the member's state.
func (m *Member) Forecast(from, to int64) *Forecast { return &Forecast{m, from, to} }

// forecastTries bounds the halving of a stretch of time, for one box or row.
const forecastTries = 64

// Cost is as [Member.Cost].
func (f *Forecast) Cost() int { return f.member.Cost() * forecastTries / 4 }

// Time returns the time in a key.
func (f *Forecast) Time(key []byte) int64 { return f.from + int64(binary.BigEndian.Uint64(key)) }

// Key is as [Member.Key].
func (f *Forecast) Key(dst []byte, row *column.Row) (key []byte, selected bool) {
	box := f.member.rowBox
	for i := range box {
		box[i] = column.Empty()
		box[i].Add(row.Kinds.At(i), row.Words[i])
	}
	key, _, selected = f.Bound(dst, box)
	return key, selected
}

// Bound is as [Member.Bound].
func (f *Forecast) Bound(dst []byte, box []column.Extent) (least []byte, complete, possible bool) {
	tries := forecastTries
	at, possible := f.earliest(box, f.from, f.to, &tries)
	return binary.BigEndian.AppendUint64(dst, uint64(at-f.from)), true, possible
}

func (f *Forecast) earliest(box []column.Extent, from, to int64, tries *int) (at int64, possible bool) {
	*tries--
	if !f.member.maySelect(box, from, to) {
		return 0, false
	}
	if from >= to || *tries <= 0 {
		return from, true
	}
	middle := from + (to-from)/2
	if at, possible = f.earliest(box, from, middle, tries); possible {
		return at, true
	}
	return f.earliest(box, middle+1, to, tries)
}
