package backlog

import (
	"cmp"
	"slices"
)

// A dedupKey is the first arrival of a dedup_by key.
type dedupKey struct {
	key    string
	at     int64
	record uint64 // 0 in a queue in memory
}

// A dedupWindow holds the keys that a queue has seen lately.
type dedupWindow struct {
	firstSeen map[string]int64
	byAge     []dedupKey // oldest first
}

// forgetLag is how long a key is kept past its window. FirstSeen goes by the clock, so
// forgetting may lag, and one commit then covers many keys.
const forgetLag = 1000

// FirstSeen returns when a key arrived first, if that makes it a repeat now.
func (b *Backlog) FirstSeen(key []byte, now int64) (at int64, repeat bool) {
	at, known := b.dedup.firstSeen[string(key)]
	return at, known && now < at+b.policy.DedupWindow
}

// Remember starts the window of a key. recordID is the id of its record, or 0.
func (b *Backlog) Remember(key []byte, at int64, recordID uint64) {
	w := &b.dedup
	if w.firstSeen == nil {
		w.firstSeen = map[string]int64{}
	}
	k := dedupKey{string(key), at, recordID}
	w.firstSeen[k.key] = at
	w.byAge = append(w.byAge, k)
}

// DedupKeys returns how many keys are remembered.
func (b *Backlog) DedupKeys() int { return len(b.dedup.byAge) }

// DedupKeysBefore returns how many of those arrived before a time.
func (b *Backlog) DedupKeysBefore(at int64) int {
	older, _ := slices.BinarySearchFunc(b.dedup.byAge, at, func(k dedupKey, at int64) int { return cmp.Compare(k.at, at) })
	return older
}

// ForgetLapsedKeys drops up to limit keys whose window has ended, and gives erase their records.
func (b *Backlog) ForgetLapsedKeys(now int64, limit int, erase func(recordID uint64)) {
	w := &b.dedup
	for ; limit > 0 && len(w.byAge) > 0 && w.byAge[0].at <= now-b.policy.DedupWindow; limit-- {
		oldest := w.byAge[0]
		w.byAge[0], w.byAge = dedupKey{}, w.byAge[1:]
		if w.firstSeen[oldest.key] == oldest.at { // it may have come again since
			delete(w.firstSeen, oldest.key)
		}
		erase(oldest.record)
	}
	if len(w.byAge) == 0 {
		*w = dedupWindow{}
	}
}

// ForgetAllKeys drops every key at once, and gives erase their records.
func (b *Backlog) ForgetAllKeys(erase func(recordID uint64)) {
	for _, k := range b.dedup.byAge {
		erase(k.record)
	}
	b.dedup = dedupWindow{}
}
