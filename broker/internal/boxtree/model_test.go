package boxtree

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/oql"
)

// A world is a backlog with one tree and some consumers. What each consumer is given is
// compared with the keys that a sorted view of its own would have.
type world struct {
	*testing.T
	*rand.Rand
	form    string // a query, with ? for each constant
	newJob  func(w *world) job
	family  *oql.Family
	tree    *Tree
	env     oql.Env
	entries []*entry // by seq - 1
	takers  []*taker
	found   int
}

type entry struct {
	job
	priority   float64
	gone, held bool
	parked     map[string]Row
}

type taker struct {
	*finder
	index *oql.Index
	items map[uint64]rank.Item // that it selects, by seq
}

func (k *taker) wasGiven(item rank.Item) bool {
	just := item
	just.Seq--
	next, ok := k.given.After(just)
	return ok && next.Compare(item) == 0
}

func (w *world) query() string {
	text := w.form
	for strings.Contains(text, "?") {
		text = strings.Replace(text, "?", fmt.Sprint(w.IntN(100)), 1)
	}
	return strings.Replace(text, "CITY", fmt.Sprintf("'c%d'", w.IntN(3)), 1)
}

func (w *world) send(add func(partition []byte, row *Row)) {
	e := &entry{job: w.newJob(w), priority: []float64{0, 0, 0, 1, -1, math.NaN()}[w.IntN(6)]}
	w.entries = append(w.entries, e)
	seq := uint64(len(w.entries))
	rowsOf(w.family, e.load(&w.env), Row{Seq: seq, Slot: uint32(seq), Priority: e.priority}, add)
	for _, k := range w.takers {
		w.file(k, seq)
	}
}

// file evaluates the message in w.env for a consumer.
func (w *world) file(k *taker, seq uint64) {
	must(0, k.index.Keys(&w.env, func(key []byte, n int) {
		if string(key[:n]) == k.partition {
			k.items[seq] = rank.NewItem(key[n:], w.entries[seq-1].priority, seq, uint32(seq)).Clone()
		}
	}))
}

func (w *world) attach() {
	text := w.query()
	family, member := compile(text)
	preds, order := parse(text)
	index, _, err := oql.CompileIndex(preds, order, jobType)
	if err != nil || family.Index().ID() != w.family.Index().ID() {
		w.Fatalf("%s is of another family: %v", text, err)
	}
	k := &taker{newFinder(w.tree, member.Partition(), member), index, map[uint64]rank.Item{}}
	k.keep = func(row *Row) bool {
		e := w.entries[row.Seq-1]
		if e.held && !e.gone {
			e.parked = map[string]Row{k.partition: *row}
		}
		return !e.held && !e.gone
	}
	for i, e := range w.entries {
		if !e.gone {
			e.load(&w.env)
			w.file(k, uint64(i+1))
		}
	}
	w.takers = append(w.takers[max(len(w.takers)-2, 0):], k)
}

// serve checks that a taker has been given every available row before its horizon, and no wrong one.
func (w *world) serve(k *taker) {
	outcome, _ := k.Advance([]int{1, 500, 1e6}[w.IntN(3)])
	if outcome == Unfinished {
		return
	}
	for seq, item := range k.items {
		e := w.entries[seq-1]
		if due := outcome == Exhausted || item.Compare(k.Horizon()) < 0; due && !e.gone && !e.held && !k.wasGiven(item) {
			w.Fatalf("message %d is before the horizon, and was not given", seq)
		}
	}
	for range w.IntN(20) {
		first, ok := k.given.After(rank.Item{})
		if !ok {
			return
		}
		if want := k.items[first.Seq]; first.Compare(want) != 0 || first.Slot != want.Slot {
			w.Fatalf("message %d was given as %v, want %v", first.Seq, first, want)
		}
		k.given.Delete(first)
		w.entries[first.Seq-1].gone = true
		w.found++
	}
}

// disturb holds, releases or removes a run of messages, as other consumers and timers do.
func (w *world) disturb() {
	start, choice := w.IntN(len(w.entries)), w.IntN(4)
	for _, e := range w.entries[start:min(start+w.IntN(400), len(w.entries))] {
		e.gone, e.held = e.gone || choice == 0, choice == 1
		if e.held || e.gone {
			continue
		}
		for partition, row := range e.parked {
			w.tree.Insert([]byte(partition), &row)
		}
		e.parked = nil
	}
}

func (w *world) live(seq uint64, _ uint32) bool { return !w.entries[seq-1].gone }

// check verifies that each message is in the tree or parked, and never both.
func (w *world) check() (stale int) {
	seen := make([]int, len(w.entries))
	if err := w.tree.Check(func(_ string, row *Row) { seen[row.Seq-1]++ }); err != nil {
		w.Fatal(err)
	}
	for i, e := range w.entries {
		if e.gone {
			stale += seen[i]
		} else if seen[i]+len(e.parked) != 1 {
			w.Fatalf("message %d is in the tree %d times, and parked %d times", i+1, seen[i], len(e.parked))
		}
	}
	return stale
}

func (w *world) run(steps int) {
	w.family, _ = compile(w.query())
	builder, arrivals := NewBuilder(w.family.Width()), New(w.family.Width())
	for range 2 {
		scanner := NewBuilder(w.family.Width())
		for range 1 + w.IntN(750) {
			w.send(func(partition []byte, row *Row) { scanner.Add(partition, row) })
		}
		builder.Merge(scanner)
	}
	for range 300 {
		w.send(arrivals.Insert)
	}
	w.tree = build(builder)
	for done := false; !done; {
		done = w.tree.Absorb(arrivals)
	}
	w.attach()
	for step := range steps {
		switch choice := w.IntN(100); {
		case choice == 0 && step%3 == 0:
			w.attach()
		case choice < 15:
			for range w.IntN(120) {
				w.send(w.tree.Insert)
			}
		case choice < 20:
			w.disturb()
		case choice < 21:
			w.tree.StartSweep()
		case choice < 23:
			w.tree.Sweep(w.live)
		case choice < 25:
			w.check()
		default:
			w.serve(w.takers[w.IntN(len(w.takers))])
		}
	}
	w.sweep()
	if stale := w.check(); stale > 0 || w.found == 0 {
		w.Errorf("%d stale rows after a sweep; %d messages were found", stale, w.found)
	}
	for _, e := range w.entries {
		e.gone = true
	}
	if w.sweep(); w.tree.Size() != 0 || arrivals.Size() != 0 {
		w.Errorf("empty trees hold %d and %d bytes", w.tree.Size(), arrivals.Size())
	}
}

func (w *world) sweep() {
	for w.tree.StartSweep(); !w.tree.Sweep(w.live); {
		w.check()
	}
}

func TestAgainstSortedViews(t *testing.T) {
	shapes := map[string]func(*world) job{
		"uniform": func(w *world) job {
			return job{100 * w.Float64(), 100 * w.Float64(), 100 * w.Float64(), w.Int64N(200), fmt.Sprint("c", w.IntN(3)), w.IntN(20) == 0}
		},
		"ties": func(w *world) job {
			return job{float64(w.IntN(3) * 40), 7, float64(w.IntN(2)), w.Int64N(3) * 60, fmt.Sprint("c", w.IntN(3)), w.IntN(3) == 0}
		},
		"rising": func(w *world) job {
			at := float64(len(w.entries)) / 20
			return job{at, 90 - at, at, int64(at), fmt.Sprint("c", len(w.entries)/100%3), false}
		},
	}
	for i, form := range []string{
		"; POWER(x - ?, 2) + POWER(y - ?, 2) ASC",
		"due BETWEEN ? AND 1?; pay",
		"city = CITY; pay - DISTANCE(x, y, ?, ?)",
		"due > ? OR due < 5",
		"city IN (CITY, 'c2') AND due <> ?; ABS(x - ?) ASC, city",
		"? < 1000",
	} {
		for name, shape := range shapes {
			t.Run(fmt.Sprint(i, name), func(t *testing.T) {
				w := world{T: t, Rand: rand.New(rand.NewPCG(uint64(i), modelSeed)), form: form, newJob: shape}
				w.run(300)
			})
		}
	}
}

const modelSeed = 1
