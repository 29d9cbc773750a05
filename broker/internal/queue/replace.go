package queue

// replacements follows the messages that a move replaces under last_value_by. Its
// methods need the lock, but for committed.
type replacements struct {
	confirmed *Counted        // if set, only these may be replaced, and the move's own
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

func newReplacements(confirmed *Counted) replacements {
	return replacements{confirmed: confirmed, own: map[uint64]bool{}, staged: map[valueKey]int{}}
}

// latest returns the id of the message that has the key now, or 0.
func (k valueKey) latest() uint64 {
	if l := k.queue.latest[k.key]; l != 0 {
		return k.queue.entries.at(l.slot()).seq
	}
	return 0
}

// valueKeys returns the last-value key of a send in each of its queues.
func (s *Send) valueKeys() (keys []valueKey) {
	if len(s.entry.LastValue) == 0 {
		return nil
	}
	for i := range s.places {
		keys = append(keys, valueKey{s.places[i].queue, string(s.entry.LastValue)})
	}
	return keys
}

// exceeds reports whether a send would replace a message that was not confirmed.
func (r *replacements) exceeds(s *Send) bool {
	if r.confirmed == nil {
		return false
	}
	for _, k := range s.valueKeys() {
		if int(k.queue.coming[k.key].count) > r.staged[k] { // another sender's value is on its way to the disk
			return true
		}
		if id := k.latest(); id != 0 && !r.own[id] && !hasID(r.confirmed.Replaced, id) {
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
		} else if id := k.latest(); id != 0 {
			r.count++
			r.ids = append(r.ids, id)
		}
		r.staged[k]++
	}
}

// committed ends a round whose sends are stored, and returns how many messages they replaced.
func (r *replacements) committed(sends []*Send) int {
	for _, s := range sends {
		if r.confirmed == nil || len(s.entry.LastValue) == 0 {
			continue
		}
		for i := range s.places {
			r.own[s.places[i].seq] = true
		}
	}
	count := r.count
	clear(r.staged)
	r.count, r.ids = 0, nil
	return count
}
