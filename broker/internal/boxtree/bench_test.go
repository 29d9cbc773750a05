//go:build unix

package boxtree

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/jpmq/jpmq/oql"
)

var benchQueries = []struct {
	name string
	text func(j job) string // near that job
}{
	{"nearest", func(j job) string { return fmt.Sprintf("; POWER(x - %f, 2) + POWER(y - %f, 2) ASC", j.x, j.y) }},
	{"window", func(j job) string { return fmt.Sprintf("due BETWEEN %d AND %d; pay", j.due-10_000, j.due) }},
	{"formula", func(j job) string { return fmt.Sprintf("; pay - SQRT(POWER(x - %f, 2) + POWER(y - %f, 2))", j.x, j.y) }},
	{"distance", func(j job) string { return fmt.Sprintf("; pay - DISTANCE(x, y, %f, %f)", j.x, j.y) }},
	{"range", func(j job) string { return fmt.Sprintf("due BETWEEN %d AND %d", j.due-10_000, j.due) }},
}

var benchShapes = []struct {
	name   string
	newJob func(r *rand.Rand, i int) job
}{
	{"uniform", func(r *rand.Rand, _ int) job {
		return job{x: 80 * r.Float64(), y: 80 * r.Float64(), pay: 100 * r.Float64(), due: r.Int64N(1_000_000)}
	}},
	{"clustered", func(r *rand.Rand, _ int) job {
		city := r.IntN(1 + r.IntN(20))
		x, y := float64(city*37%80), float64(city*53%80)
		return job{x: x + r.NormFloat64()/5, y: y + r.NormFloat64()/5, pay: float64(int(10 * r.ExpFloat64())), due: int64(city*50_000) + r.Int64N(5000)}
	}},
	{"rising", func(r *rand.Rand, i int) job {
		return job{x: float64(i) / 25_000, y: 80 * r.Float64(), pay: 100 * r.Float64(), due: int64(i)}
	}},
}

// cpuTime is steadier than the clock on a busy machine, and includes the garbage collector.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkDequeue times a search with new constants, and the insert
// of another row. Compiling is left out. Give it a count: -benchtime 20000x.
func BenchmarkDequeue(b *testing.B) {
	for _, shape := range benchShapes {
		for _, query := range benchQueries {
			for _, size := range []int{10_000, 1_000_000} {
				b.Run(fmt.Sprint(shape.name, "/", query.name, "/", size), func(b *testing.B) {
					benchmarkDequeue(b, size, shape.newJob, query.text)
				})
			}
		}
	}
}

func benchmarkDequeue(b *testing.B, size int, newJob func(*rand.Rand, int) job, text func(job) string) {
	const variety = 5000
	random := rand.New(rand.NewPCG(1, 0))
	family, _ := compile(text(job{}))
	var env oql.Env
	rows := make([]Row, 0, size+variety)
	for i := range cap(rows) {
		row := Row{Seq: uint64(i + 1), Priority: float64(random.IntN(10))}
		rowsOf(family, newJob(random, i).load(&env), row, func(_ []byte, row *Row) { rows = append(rows, *row) })
	}
	members := make([]*oql.Member, variety)
	for i := range members {
		_, members[i] = compile(text(newJob(random, random.IntN(size))))
	}

	start := cpuTime()
	builder := NewBuilder(family.Width())
	for i := range size {
		builder.Add(nil, &rows[i])
	}
	build(builder)
	built := cpuTime()
	tree := New(family.Width())
	for i := range size {
		tree.Insert(nil, &rows[i])
	}
	inserted := cpuTime()

	var q counted
	taken := map[uint64]bool{}
	keep := func(row *Row) bool { return !taken[row.Seq] }
	for i := 0; b.Loop(); i++ {
		q.Query = members[i%variety]
		s := newFinder(tree, "", &q)
		s.keep = keep
		taken[s.take()] = true
		row := rows[size+i%variety]
		row.Seq = uint64(size + i + 1)
		tree.Insert(nil, &row)
	}
	b.ReportMetric(float64(cpuTime()-inserted)/float64(b.N), "cpu-ns/op")
	b.ReportMetric(float64(q.judged)/float64(b.N), "judged/op")
	b.ReportMetric(float64(built-start)/float64(size), "build-ns/row")
	b.ReportMetric(float64(inserted-built)/float64(size), "insert-ns/row")
	b.ReportMetric(float64(tree.Size())/float64(tree.Len()), "B/row")
}
