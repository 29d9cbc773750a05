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

func usage(b *testing.B) (u unix.Rusage) {
	must(b, unix.Getrusage(unix.RUSAGE_SELF, &u))
	return u
}

// BenchmarkColdRead reads every body of a store of 100 MB that is not in the page cache.
func BenchmarkColdRead(b *testing.B) {
	const messages = 200_000
	f := newFeeder(b, messages)
	for name, stride := range map[string]int{"ascending": 1, "scattered": 77_773} {
		b.Run(name, func(b *testing.B) {
			before := usage(b).Majflt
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
			b.ReportMetric(float64(usage(b).Majflt-before)/float64(b.N), "major-faults/op")
		})
	}
}

// BenchmarkColdOpen opens a store of 200 MB in long bodies that is not in the page cache.
func BenchmarkColdOpen(b *testing.B) {
	f := newFeeder(b, 0)
	for range 40 {
		f.step(100, 0, 50_000)
	}
	for name, lazyKind := range map[string]byte{"whole": 0, "lazy": 1} {
		b.Run(name, func(b *testing.B) {
			var blocks int64
			for b.Loop() {
				b.StopTimer()
				f.evict()
				must(b, f.Close())
				before := usage(b).Inblock
				b.StartTimer()
				var err error
				f.Store, err = Open(f.dir, Options{LazyKind: lazyKind}, nil)
				must(b, err)
				blocks += int64(usage(b).Inblock - before) //nolint:unconvert // the type varies by system
			}
			b.ReportMetric(float64(blocks)*512/1e6/float64(b.N), "MB-read/op")
		})
	}
}
