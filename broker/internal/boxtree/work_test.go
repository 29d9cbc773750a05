package boxtree

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql"
)

// counted counts the rows and boxes that a search judges.
type counted struct {
	Query
	judged int
}

func (c *counted) Key(dst []byte, row *column.Row) ([]byte, bool) {
	c.judged++
	return c.Query.Key(dst, row)
}

func (c *counted) Bound(dst []byte, box []column.Extent) (least []byte, complete, possible bool) {
	c.judged++
	return c.Query.Bound(dst, box)
}

// A filled is a tree of one query's family.
type filled struct {
	*Tree
	family *oql.Family
	member *oql.Member
	env    oql.Env
	sent   int
	newJob func(i int) job
}

func fill(text string, rows int, newJob func(i int) job) *filled {
	f := &filled{newJob: newJob}
	f.family, f.member = compile(text)
	f.Tree = New(f.family.Width())
	f.send(rows)
	return f
}

func (f *filled) send(rows int) {
	for range rows {
		f.sent++
		rowsOf(f.family, f.newJob(f.sent).load(&f.env), Row{Seq: uint64(f.sent)}, f.Insert)
	}
}

const manyRows = 30_000

func TestSearchesReadLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	uniform := func(int) job {
		return job{x: 90 * random.Float64(), y: 90 * random.Float64(), pay: 10 * random.Float64(), due: random.Int64N(manyRows)}
	}
	rising := func(i int) job {
		return job{x: float64(i) / 400, y: float64(i) / 400, pay: random.Float64(), due: int64(i)}
	}
	depots := func(i int) job { return job{x: float64(i % 3), y: 5, pay: float64(i % 2), due: 6000} }
	for name, shape := range map[string]func(int) job{"uniform": uniform, "rising": rising, "depots": depots} {
		for _, text := range []string{
			"; POWER(x - 3.5, 2) + POWER(y - 8, 2) ASC", "due BETWEEN 5000 AND 15000; pay", "; pay - DISTANCE(x, y, 40, 40)", "due BETWEEN 5000 AND 15000",
		} {
			f := fill(text, manyRows, shape)
			q := &counted{Query: f.member}
			s := newFinder(f.Tree, "", q)
			if s.take() == 0 || q.judged > 10*leafRows {
				t.Errorf("%s on %s rows: judged %d", text, name, q.judged)
			}
			const more = 2000
			q.judged = 0
			for range more {
				s.take()
			}
			// Ties are scattered, so these may be in every leaf. Even then no row is judged more than twice.
			if q.judged > 2*manyRows+manyRows/8 {
				t.Errorf("%s on %s rows: judged %d for %d further messages", text, name, q.judged, more)
			}
			if depth, each := f.list[0].root.depth(), f.Size()/int64(f.Len()); depth > 30 || each > 64 {
				t.Errorf("%s on %s rows: the tree is %d deep, with %d bytes a row", text, name, depth, each)
			}
		}
	}
}

func TestUnprunableSearchYieldsAndEndsUnderLoad(t *testing.T) {
	f := fill("x * 2 - x * 2 > 1", manyRows, func(i int) job { return job{x: float64(i)} })
	q := &counted{Query: f.member}
	s := newFinder(f.Tree, "", q)
	for calls := 0; ; calls++ {
		q.judged = 0
		outcome, _ := s.Advance(1000 * q.Cost())
		if q.judged > 17*1000+leafRows || calls > manyRows/10 {
			t.Fatalf("call %d judged %d rows", calls, q.judged)
		}
		if outcome == Exhausted {
			return
		}
		if calls%10 == 0 {
			f.send(200)
		}
	}
}

func TestUnwantedRowsLeaveTheTree(t *testing.T) {
	f := fill("due > 0", 5000, func(i int) job { return job{due: int64(i)} })
	s, asked := newFinder(f.Tree, "", f.member), 0
	s.keep = func(*Row) bool { asked++; return false }
	if s.take() != 0 || asked != 5000 || f.Len() != 0 {
		t.Errorf("the reader was asked %d times, and %d rows are left", asked, f.Len())
	}
}

func TestBuildCanBeGivenUp(t *testing.T) {
	b := NewBuilder(1)
	for i := range manyRows {
		b.Add(nil, &Row{Seq: uint64(i + 1)})
	}
	if _, err := b.Build(func() error { return context.Canceled }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestForecastFindsTheNextMatch(t *testing.T) {
	f := fill("due <= EPOCH(NOW())", manyRows, func(i int) job { return job{due: 10 + int64(i)*7919%manyRows} })
	q := &counted{Query: f.member.Forecast(0, 60_000)}
	if seq := newFinder(f.Tree, "", q).take(); seq != manyRows || q.judged > 2*leafRows {
		t.Errorf("found message %d after judging %d", seq, q.judged)
	}
}
