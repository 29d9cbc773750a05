package core

import "slices"

// replacements follows the messages that a move replaces under last_value_by.
type replacements struct {
	confirmed *[]uint64       // if set, only these may be replaced, and the move's own; ascending
	own       map[uint64]bool // the ids of the copies that earlier rounds have stored

	// Since the last commit, which for a dry run is since the start.
	staged map[valueKey]int
	count  int
	ids    []uint64 // of those that were in the target
}

type valueKey struct {
	queue *queue
	key   string
}

func newReplacements(confirmed *[]uint64) replacements {
	return replacements{confirmed: confirmed, own: map[uint64]bool{}, staged: map[valueKey]int{}}
}

// valueKeys returns the last-value key of a send in each of its queues that has one.
func (s *Send) valueKeys() (keys []valueKey) {
	for _, t := range s.targets {
		if len(t.Entry.LastValue) > 0 {
			keys = append(keys, valueKey{t.queue, string(t.Entry.LastValue)})
		}
	}
	return keys
}

// exceeds reports whether a send would replace a message that was not confirmed.
func (r *replacements) exceeds(s *Send) bool {
	if r.confirmed == nil {
		return false
	}
	for _, k := range s.valueKeys() {
		id, reserved := k.queue.backlog.LastValue(k.key)
		if reserved > r.staged[k] { // another sender's value is on its way to the disk
			return true
		}
		if _, counted := slices.BinarySearch(*r.confirmed, id); id != 0 && !counted && !r.own[id] {
			return true
		}
	}
	return false
}

// add counts what an admitted send will replace.
func (r *replacements) add(s *Send) {
	for _, k := range s.valueKeys() {
		if r.staged[k] > 0 {
			r.count++
		} else if id, _ := k.queue.backlog.LastValue(k.key); id != 0 {
			r.count++
			r.ids = append(r.ids, id)
		}
		r.staged[k]++
	}
}

// committed ends a round whose sends are stored, and returns how many messages they
// replaced. It does not need the lock.
func (r *replacements) committed(sends []*Send) int {
	for _, s := range sends {
		for _, t := range s.targets {
			if r.confirmed != nil && len(t.Entry.LastValue) > 0 {
				r.own[t.seq] = true
			}
		}
	}
	count := r.count
	clear(r.staged)
	r.count, r.ids = 0, nil
	return count
}
