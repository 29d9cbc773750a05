package core_test

import (
	"fmt"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// BenchmarkSendToAccept takes messages from their bytes, through the disk, to a
// consumer's accept. With no consumers it stops at the sender's. One op is one
// message, and a thousand share a publish.
func BenchmarkSendToAccept(b *testing.B) {
	const batch = 1000
	for _, consumers := range []int{0, 1, 1000} {
		b.Run(fmt.Sprint("consumers=", consumers), func(b *testing.B) {
			r := newRig(b, jobQueue(""))
			var raws [batch][]byte
			for i := range raws {
				raws[i] = r.encode(keyed(i, fmt.Sprint("customer-", i%max(1, consumers))))
			}
			var links []*receiver
			for i := range consumers {
				links = append(links, r.attach(at("q").where(fmt.Sprintf("key = 'customer-%d'", i))))
				links[i].pull(batch)
			}
			p, err := r.OpenProducer(core.Address{Name: "q"}, func() {})
			r.must(err)

			var m message.Message
			var sends []*core.Send
			var deliveries []*core.Delivery
			var outcomes []core.Settlement
			accept := func(d *core.Delivery, _ []byte) bool {
				outcomes = append(outcomes, core.Settlement{Delivery: d})
				return true
			}
			b.ReportAllocs()
			b.ResetTimer()
			for left := b.N; left > 0; left -= batch {
				sends, deliveries, outcomes = sends[:0], deliveries[:0], outcomes[:0]
				for _, raw := range raws[:min(left, batch)] {
					if err := m.Parse(raw); err != nil {
						b.Fatal(err)
					}
					sends = append(sends, p.Prepare(raw, &m))
				}
				r.must(r.publish(sends))
				for _, k := range links {
					if deliveries, _, err = k.Pull(deliveries, 2*batch, false); err != nil {
						b.Fatal(err)
					}
				}
				err = r.render(deliveries, accept)
				if r.must(err); consumers > 0 && len(outcomes) != len(sends) {
					b.Fatalf("%d of %d were delivered", len(outcomes), len(sends))
				}
				r.Settle(outcomes, nil)
			}
			r.must(r.Sync())
		})
	}
}

// BenchmarkBuildView measures from an attach to its first delivery.
func BenchmarkBuildView(b *testing.B) {
	const backlog = 100_000
	r := newRig(b, jobQueue(""), func(r *rig) { r.limits.Views = 1 })
	r.fill(backlog, func(n int) *draft { return keyed(n, fmt.Sprint("customer-", n*7919%backlog)) })
	serial := 0 // each SP is new in a place that no shared index covers, or there would be nothing to build
	for _, c := range []struct{ name, sp, of string }{
		{"one match", "key LIKE '%-4711'", ""},
		{"equality", "key = 'customer-4711'", ""},
		{"string order", "TRUE", "key"},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := r.in(b)
			b.ReportAllocs()
			for b.Loop() {
				serial++
				k := r.attach(at("q").where(fmt.Sprintf("%s AND key <> 'none-%d'", c.sp, serial)).by(c.of).browsing())
				if len(k.drain(1)) != 1 {
					b.Fatal("the view is empty")
				}
				k.close()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*backlog), "ns/message")
		})
	}
}
