package rank

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

type plain struct {
	key      []byte
	priority float64
	seq      uint64
}

func (p plain) item() Item { return NewItem(p.key, p.priority, p.seq, uint32(p.seq)) }

func comparePlain(a, b plain) int {
	// cmp.Compare puts NaN lowest and ties the zeros, as priorities need.
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(b.priority, a.priority), cmp.Compare(a.seq, b.seq))
}

// randomKey ends in the only byte 2 that it has, so that no key is a prefix of another.
func randomKey(r *rand.Rand) []byte {
	key := make([]byte, []int{0, 3, 7, 8, 9, 300}[r.IntN(6)])
	if len(key) > 0 {
		key[r.IntN(len(key))] = byte(r.IntN(2))
	}
	return append(key, 2)
}

func walk(s *Set, prefix []byte) (seqs []uint64) {
	for it, ok := s.After(Before(prefix)); ok && it.HasPrefix(prefix); it, ok = s.After(it) {
		seqs = append(seqs, it.Seq)
	}
	return seqs
}

func keepAll(Item) bool { return true }

func sweep(s *Set, keep func(Item) bool) {
	s.StartSweep()
	for done := false; !done; {
		done = s.Sweep(keep)
	}
}

func load(s *Set, runs []*Run, keep func(Item) bool) {
	merger := NewMerger(runs)
	for run := merger.Next(); run != nil; run = merger.Next() {
		s.Load(run, keep)
	}
}

func TestSetAgreesWithSorting(t *testing.T) {
	priorities := []float64{math.NaN(), -math.MaxFloat64, -1.5, math.Copysign(0, -1), 0, 1e-300, 4, math.MaxFloat64}
	r := rand.New(rand.NewPCG(1, 2))
	var set Set
	var model []plain
	for seq := uint64(1); seq <= 20_000; seq++ {
		p := plain{randomKey(r), priorities[r.IntN(len(priorities))], seq}
		set.Insert(p.item())
		model = append(model, p)
		for len(model) > 300 {
			i := r.IntN(len(model))
			set.Delete(model[i].item())
			model = slices.Delete(model, i, i+1)
		}
		if seq%7000 == 0 {
			sweep(&set, func(it Item) bool { return it.Slot%3 != 0 })
			model = slices.DeleteFunc(model, func(p plain) bool { return p.seq%3 == 0 })
		}
		if set.Wasteful() {
			sweep(&set, keepAll)
		}
		if seq%100 != 0 {
			continue
		}
		slices.SortFunc(model, comparePlain)
		for _, prefix := range [][]byte{nil, p.key} {
			var want []uint64
			for _, m := range model {
				if bytes.HasPrefix(m.key, prefix) {
					want = append(want, m.seq)
				}
			}
			if got := walk(&set, prefix); !slices.Equal(got, want) {
				t.Fatalf("after %d inserts, under the prefix %x:\n got %v\nwant %v", seq, prefix, got, want)
			}
		}
	}
	// About 1 MB of tails went through the set.
	if size := set.Size(); size > 300<<10 {
		t.Errorf("300 items take %d bytes: deleted keys are not reclaimed", size)
	}
}

func TestRunsJoinWhatASetHolds(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, limit := range [][]byte{nil, randomKey(r), randomKey(r), bytes.Repeat([]byte{0xff}, 100)} {
		joinRuns(t, r, limit)
	}
}

// joinRuns starts with a set whose keys are below limit. The runs' later items go at its end.
func joinRuns(t *testing.T, r *rand.Rand, limit []byte) {
	var set Set
	var scratch Run
	var runs []*Run
	var model []plain
	for seq := uint64(1); seq <= 5*sliceLength; seq++ {
		p := plain{randomKey(r), float64(r.IntN(5)), seq}
		inSet := r.IntN(10) == 0 && bytes.Compare(p.key, limit) < 0
		if inSet {
			set.Insert(p.item())
		}
		if !inSet || r.IntN(2) == 0 {
			scratch.Add(p.item())
		}
		if inSet || seq%7 != 0 {
			model = append(model, p)
		}
		if r.IntN(500) == 0 {
			runs = append(runs, scratch.TakeSorted())
		}
	}
	load(&set, append(runs, scratch.TakeSorted()), func(it Item) bool { return it.Slot%7 != 0 })
	slices.SortFunc(model, comparePlain)
	check := func() {
		t.Helper()
		if got := walk(&set, nil); !slices.EqualFunc(got, model, func(seq uint64, p plain) bool { return seq == p.seq }) || set.Len() != len(model) {
			t.Fatalf("the set's %d items are not the model's %d, in order", set.Len(), len(model))
		}
	}
	check()

	// The set stays whole and in use between the slices of a sweep.
	set.StartSweep()
	for seq := uint64(1 << 20); !set.Sweep(keepAll); seq++ {
		newcomer, leaver := plain{randomKey(r), 1, seq}, r.IntN(len(model))
		set.Insert(newcomer.item())
		set.Delete(model[leaver].item())
		model[leaver] = newcomer
		slices.SortFunc(model, comparePlain)
		check()
	}
	sweep(&set, func(it Item) bool { return it.Slot%4 != 0 })
	model = slices.DeleteFunc(model, func(p plain) bool { return p.seq%4 == 0 })
	check()
}

// Items without keys fill many leaves, which then gain keys, run empty in the middle, and drain.
func TestLeavesSplitAndEmpty(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var set Set
	var model []plain
	check := func() {
		t.Helper()
		slices.SortFunc(model, comparePlain)
		if got := walk(&set, nil); !slices.EqualFunc(got, model, func(seq uint64, p plain) bool { return seq == p.seq }) || set.Len() != len(model) {
			t.Fatalf("the set's %d items are not the model's %d, in order", set.Len(), len(model))
		}
	}
	for seq := uint64(1); seq <= 20*leafCells; seq++ {
		p := plain{make([]byte, headSize), r.Float64(), seq}
		if seq > 15*leafCells {
			p.key[0] = byte(r.IntN(2))
		}
		set.Insert(p.item())
		set.Insert(p.item()) // which replaces it
		model = append(model, p)
	}
	check()

	from, to := 3*leafCells, 12*leafCells
	for _, i := range r.Perm(to - from) {
		if it := model[from+i].item(); !set.Delete(it) || set.Delete(it) || set.Has(it) {
			t.Fatalf("item %d was not deleted exactly once", it.Seq)
		}
	}
	model = slices.Delete(model, from, to)
	check()

	for ; len(model) > 0; model = model[1:] {
		slots := set.Upcoming(make([]uint32, 4), Item{})
		if len(slots) == 0 || !slices.EqualFunc(slots, model[:len(slots)], func(slot uint32, p plain) bool { return slot == uint32(p.seq) }) {
			t.Fatalf("with %d left, the upcoming slots are %v", len(model), slots)
		}
		set.Delete(model[0].item())
	}
	check()
}

func BenchmarkRankAMillion(b *testing.B) {
	const n = 1_000_000
	r := rand.New(rand.NewPCG(1, 2))
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	var set Set
	b.ReportAllocs()
	for b.Loop() {
		var scratch Run
		var runs []*Run
		for seq := range uint64(n) {
			scratch.Add(NewItem(nil, r.Float64(), seq+1, 0))
			if scratch.Len() == 16<<10 {
				runs = append(runs, scratch.TakeSorted())
			}
		}
		set = Set{}
		load(&set, append(runs, scratch.TakeSorted()), keepAll)
	}
	b.ReportMetric((heap()-before)/float64(set.Len()), "heap-B/item")
}

func BenchmarkInsertAndTake(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	var set Set
	seq := uint64(0)
	insert := func() {
		seq++
		set.Insert(NewItem(nil, r.Float64(), seq, 0))
	}
	for range 1_000_000 {
		insert()
	}
	b.ReportAllocs()
	for b.Loop() {
		insert()
		best, _ := set.After(Before(nil))
		set.Delete(best)
	}
}
