package persist

import (
	"testing"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// evict drops the file from the page cache.
func (f *feeder) evict() {
	f.withWriter(f.checkpointAll)
	must(f.b, f.db.View(func(tx *bolt.Tx) error { return unix.Madvise(mapping(tx), unix.MADV_DONTNEED) }))
	must(f.b, unix.Fadvise(int(f.file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func majorFaults(b *testing.B) float64 {
	var usage unix.Rusage
	must(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return float64(usage.Majflt)
}

// BenchmarkColdRead reads every body of a store of 100 MB that is not in the page cache.
func BenchmarkColdRead(b *testing.B) {
	const messages = 200_000
	f := newFeeder(b, messages)
	for name, stride := range map[string]int{"ascending": 1, "scattered": 77_773} {
		b.Run(name, func(b *testing.B) {
			before := majorFaults(b)
			for b.Loop() {
				b.StopTimer()
				f.evict()
				b.StartTimer()
				must(b, f.Read(func(r *Reader) (err error) {
					for i := 0; i < messages && err == nil; i++ {
						_, err = r.Get(f.waiting[i*stride%messages])
					}
					return err
				}))
			}
			reportRate(b, messages)
			b.ReportMetric((majorFaults(b)-before)/float64(b.N), "major-faults/op")
		})
	}
}
