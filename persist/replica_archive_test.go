package persist_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
)

func TestEntriesOutliveTheLogWhileACopyNeedsThem(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const limit = 8 << 20
	folder, err := replica.Lock(t.TempDir(), replica.Options{LogSize: 1 << 20, MaxSize: limit})
	check(err)
	defer folder.Close()
	store, err := folder.Open()
	check(err)
	defer func() { check(store.Close()) }()

	const size = 64 << 10
	dataOf := func(index uint64) []byte { return bytes.Repeat([]byte{byte(index)}, size) }
	write := func(count int) {
		for range count {
			index := store.Applied() + 1
			check(store.Append(wal.Entry{Index: index, Term: 7, Data: dataOf(index)}))
			check(store.Apply(index, nil))
		}
	}
	has := func(index uint64) bool {
		e, err := store.Entry(index)
		if errors.Is(err, wal.ErrNotFound) {
			return false
		}
		if err != nil || e.Term != 7 || !bytes.Equal(e.Data, dataOf(index)) {
			t.Fatalf("entry %d has term %d and %d bytes: %v", index, e.Term, len(e.Data), err)
		}
		return true
	}

	write(5)
	store.KeepFor("slow", 3)
	write(60)
	if start, _ := store.Bounds(); start.Index < 40 || has(2) {
		t.Fatalf("the log starts after %d, and entry 2 is there: %v", start.Index, has(2))
	}
	for index := uint64(3); index <= store.Applied(); index++ {
		if !has(index) {
			t.Fatalf("entry %d is gone", index)
		}
	}

	caughtUp := store.Applied()
	store.KeepFor("slow", caughtUp)
	if has(3) {
		t.Error("entries are kept for a copy that has caught up")
	}
	write(limit/size + 40)
	if has(caughtUp) {
		t.Error("entries are kept beyond the limit")
	}
}
