package persist

// Cost bounds the room that a record with that many bytes of data takes, with its
// share of the reserve. It is the unit of [Store.Secure].
func Cost(size int) int64 {
	const overhead = 20 + directoryBytes + tombstoneBytes // the record's own header is at most 20
	return int64(size+size/64) + overhead
}

// Secure makes sure that records of this much [Cost] fit beside the reserve, and
// grows the file if it must, which is seldom: the store grows it ahead of need. It
// returns [ErrFull] if they do not.
//
// It lets a caller admit work before proposing it, in batches that are not
// Refusable. It knows nothing of proposals that still wait for their callback, so
// cost must include theirs.
func (s *Store) Secure(cost int64) error {
	if err := s.Err(); err != nil {
		return err
	}
	need := demand{bytes: cost + s.overlay.owed.Load()}.pages()
	room := s.space.room()
	if need > room.unreserved {
		room = s.space.grow(need)
	}
	if need > room.unreserved {
		return s.space.full()
	}
	return nil
}

// Reclaim is a barrier for a caller that [Store.Secure] has refused. Once all earlier
// proposals are committed, the store compacts until that cost fits or nothing
// more is to be gained, and then calls done as [Store.Propose] would.
func (s *Store) Reclaim(cost int64, done func(err error)) {
	s.propose(nil, &Batch{}, cost, done)
}
