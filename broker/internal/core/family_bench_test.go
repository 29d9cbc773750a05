package core_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
)

// BenchmarkNewConstants attaches, takes one message, accepts it and detaches.
func BenchmarkNewConstants(b *testing.B) {
	const backlog = 200_000
	r, random := newRig(b, tripQueue("")), rand.New(rand.NewPCG(1, 0))
	r.fill(backlog, func(id int) *draft {
		return (&trip{id: id, pay: random.IntN(100), x: 80 * random.Float64(), y: 80 * random.Float64()}).draft()
	})
	for name, of := range map[string]string{
		"nearest":  "POWER(x - %v, 2) + POWER(y - %v, 2) ASC",
		"formula":  "pay - SQRT(POWER(x - %v, 2) + POWER(y - %v, 2))",
		"distance": "pay - DISTANCE(x, y, %v, %v)",
	} {
		b.Run(name, func(b *testing.B) {
			r := r.in(b)
			dequeue := func() {
				k := r.attach(at("q").by(fmt.Sprintf(of, 80*random.Float64(), 80*random.Float64())))
				r.decide(core.Accepted, k.drain(1)[0])
				k.close()
			}
			dequeue() // builds the index
			b.ReportAllocs()
			for b.Loop() {
				dequeue()
			}
		})
	}
}

// BenchmarkSteadyConsumer drains a backlog by one OF, from its attach on. One op is one message.
func BenchmarkSteadyConsumer(b *testing.B) {
	const of = "POWER(x - 3.5, 2) + POWER(y - 8, 2) ASC"
	for name, definition := range map[string]string{"index": "", "sorted": "DEFINE VIEW v; FROM q; OF " + of + "; END;"} {
		b.Run(name, func(b *testing.B) {
			r, random := newRig(b, tripQueue("")), rand.New(rand.NewPCG(1, 0))
			r.fill(b.N, func(id int) *draft {
				return (&trip{id: id, x: 80 * random.Float64(), y: 80 * random.Float64()}).draft()
			})
			b.ResetTimer()
			if definition != "" {
				r.define(definition)
			}
			k := r.attach(at("q").by(of))
			for left := b.N; left > 0; left -= 1000 {
				r.decide(core.Accepted, k.drain(min(left, 1000))...)
			}
		})
	}
}
