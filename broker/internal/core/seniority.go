package core

// A queue ranks its consumers by age, for single_consumer. One that has ended keeps its
// rank, and its groups, until all that it held is settled or back in the queue. Otherwise
// its successor would get later messages ahead of those.

// joinSeniority gives a new consumer the last rank.
func (k *Consumer) joinSeniority() {
	if !k.browsing {
		k.seniority = k.queue.bySeniority.PushBack(k)
	}
}

// standsBy reports whether single_consumer keeps the consumer waiting.
func (k *Consumer) standsBy() bool {
	return k.seniority != nil && k.seniority.Prev() != nil && k.queue.def().SingleConsumer
}

// retireIfDone lets others take over from a consumer that has ended and holds nothing.
func (k *Consumer) retireIfDone() {
	if k.err == nil || k.holding > 0 || k.seniority == nil {
		return
	}
	q := k.queue
	q.bySeniority.Remove(k.seniority)
	k.seniority = nil
	q.backlog.Retire(k.inBacklog)
	q.touch()
	if oldest := q.bySeniority.Front(); oldest != nil {
		oldest.Value.(*Consumer).updateDemand()
	}
}
