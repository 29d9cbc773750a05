package persist

import (
	"errors"
	"testing"
)

func TestSecuredBatchesFitAndReclaimMakesRoom(t *testing.T) {
	t.Parallel()
	const limit, count, size = 4 << 20, 50, 700
	m := newModel(t, t.TempDir(), Options{MaxSize: limit}, 1)
	cost := count * Cost(size)
	fill := func() (batches int) {
		for ; m.Secure(cost) == nil; batches++ {
			var b Batch
			for range count {
				m.put(&b, size)
			}
			must(t, commit(m.Store, &b))
		}
		return batches
	}
	reclaim := func() error {
		done := make(chan error, 1)
		m.Reclaim(cost, func(err error) { done <- err })
		return <-done
	}
	// What the log holds counts for more than it takes once it is in the file.
	first, err := fill(), reclaim()
	for ; err == nil; err = reclaim() {
		more := fill()
		if more == 0 {
			t.Fatal("reclaiming succeeded, and nothing fits")
		}
		first += more
	}
	if first*count*size < limit/2 || !errors.Is(err, ErrFull) {
		t.Fatalf("%d batches fitted, and then reclaiming gave %v", first, err)
	}

	// A fifth is too little for routine compaction, and the removals are not even committed yet.
	var removals Batch
	m.deleteRandom(&removals, len(m.ids)/5)
	m.Propose(&removals, nil)
	must(t, reclaim())
	if fill() == 0 {
		t.Error("nothing fits in the room that was reclaimed")
	}
	if got := m.Size(); got > limit {
		t.Errorf("the store has %d bytes, and the limit is %d", got, limit)
	}
	m.reopen()
}
