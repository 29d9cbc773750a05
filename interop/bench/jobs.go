//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

// A job is what couriers dequeue. Its x and y also serve as a latitude and a longitude.
type job struct {
	id, due   int64
	x, y, pay float64
}

const lastDue, dueWindow = 1_000_000, 10_000

// A shape is how jobs are spread.
type shape struct {
	name string
	draw func(*rand.Rand) job
}

var shapes = []shape{
	{"uniform", func(r *rand.Rand) job {
		return job{x: 80 * r.Float64(), y: 80 * r.Float64(), pay: 100 * r.Float64(), due: r.Int64N(lastDue)}
	}},
	{"clustered", func(r *rand.Rand) job { // twenty cities of unequal size, each with its busy hour
		city := r.Int64N(1 + r.Int64N(20))
		x, y := float64(5+city*37%70), float64(5+city*53%70)
		return job{x: x + r.NormFloat64()/5, y: y + r.NormFloat64()/5, pay: 10 * r.ExpFloat64(), due: city*lastDue/20 + r.Int64N(2*dueWindow)}
	}},
}

// A query is a dequeue whose constants come from a courier, who is where and when some job is.
// In its texts $1 and $2 stand for those.
type query struct {
	name        string
	sp, of      string
	sql         string   // what follows FROM jobs
	indexes     []string // PostgreSQL's best; with none it scans
	constants   func(courier job) []any
	selects     func(courier, j job) bool // nil selects all
	cost        func(courier, j job) float64
	crowds      []int // the numbers of consumers to measure with
	timesFaster float64
}

func place(courier job) []any { return []any{courier.x, courier.y} }

var queries = []*query{
	{
		name: "nearest", of: "POWER(x - $1, 2) + POWER(y - $2, 2) ASC",
		sql: "ORDER BY point(x, y) <-> point($1, $2)", indexes: []string{"USING gist (point(x, y))"},
		constants: place, cost: func(c, j job) float64 { return math.Hypot(j.x-c.x, j.y-c.y) },
		crowds: []int{1, 16}, timesFaster: 1,
	},
	{
		name: "window", sp: "due BETWEEN $1 AND $2", of: "pay",
		sql: "WHERE due BETWEEN $1 AND $2 ORDER BY pay DESC", indexes: []string{"(pay DESC, due)", "(due)"},
		constants: func(c job) []any { return []any{c.due - dueWindow/2, c.due + dueWindow/2} },
		selects:   func(c, j job) bool { return max(j.due-c.due, c.due-j.due) <= dueWindow/2 },
		cost:      func(_, j job) float64 { return -j.pay },
		crowds:    []int{1, 16}, timesFaster: 1,
	},
	{
		name: "formula", of: "pay - SQRT(POWER(x - $1, 2) + POWER(y - $2, 2))",
		sql:       "ORDER BY pay - sqrt((x - $1) * (x - $1) + (y - $2) * (y - $2)) DESC",
		constants: place, cost: func(c, j job) float64 { return math.Hypot(j.x-c.x, j.y-c.y) - j.pay },
		crowds: []int{1}, timesFaster: 500,
	},
	{
		name: "DISTANCE", of: "pay - DISTANCE(x, y, $1, $2)",
		sql: "ORDER BY pay - 2 * 6371.0088 * asin(sqrt(sin(radians(x - $1) / 2) ^ 2 + " +
			"cos(radians(x)) * cos(radians($1)) * sin(radians(y - $2) / 2) ^ 2)) DESC",
		constants: place, cost: func(c, j job) float64 { return kilometres(c, j) - j.pay },
		crowds: []int{1}, timesFaster: 500,
	},
}

func kilometres(a, b job) float64 {
	const degree = math.Pi / 180
	north, east := math.Sin((a.x-b.x)*degree/2), math.Sin((a.y-b.y)*degree/2)
	return 2 * 6371.0088 * math.Asin(math.Sqrt(north*north+math.Cos(a.x*degree)*math.Cos(b.x*degree)*east*east))
}

// texts returns the SP and the OF with a courier's constants written in, as any client can send them.
func (q *query) texts(courier job) (sp, of string) {
	constants := q.constants(courier)
	r := strings.NewReplacer("$1", fmt.Sprint(constants[0]), "$2", fmt.Sprint(constants[1]))
	return r.Replace(q.sp), r.Replace(q.of)
}

// A history is all the jobs of one queue by id, and when each was surely there to be taken.
type history struct {
	jobs             []job
	confirmed, asked []time.Time // its send; the start of the dequeue that took it, or zero
}

// A take is one dequeue. Its id is negative if it got nothing.
type take struct {
	courier    job
	start, end time.Time
	id         int64
}

// verify notes some takes, and checks a sample of them by brute force: no better job may
// have been there from before the take until after it.
func (h *history) verify(q *query, takes []take) error {
	const samples, rounding = 40, 1e-6
	for _, t := range takes {
		if t.id < 0 || t.id >= int64(len(h.jobs)) || !h.asked[t.id].IsZero() {
			return fmt.Errorf("%s gave the job %d, which is none, or was taken before", q.name, t.id)
		}
		if q.selects != nil && !q.selects(t.courier, h.jobs[t.id]) {
			return fmt.Errorf("%s gave %+v to %+v, who does not select it", q.name, h.jobs[t.id], t.courier)
		}
		h.asked[t.id] = t.start
	}
	for i := 0; i < len(takes); i += 1 + len(takes)/samples {
		t := takes[i]
		bar := q.cost(t.courier, h.jobs[t.id]) - rounding
		for id, j := range h.jobs {
			there := h.confirmed[id].Before(t.start) && (h.asked[id].IsZero() || h.asked[id].After(t.end))
			if there && (q.selects == nil || q.selects(t.courier, j)) && q.cost(t.courier, j) < bar {
				return fmt.Errorf("%s gave %+v to %+v, though %+v is better", q.name, h.jobs[t.id], t.courier, j)
			}
		}
	}
	return nil
}
