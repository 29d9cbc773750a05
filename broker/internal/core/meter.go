package core

// An Event is something that happens to a message and is counted.
type Event int

// The events.
const (
	Enqueued Event = iota
	Delivered
	Acknowledged
	Refusal // of a send
	Died
	Expired

	eventCount
)

// rateWindow is how many whole seconds a rate is taken over.
const rateWindow = 5

// A meter counts events, in all and for each of the latest seconds. It needs no ticker.
type meter struct {
	totals  [eventCount]uint64
	seconds [rateWindow + 1]struct {
		second uint32
		counts [eventCount]uint32
	}
}

func (m *meter) add(ev Event, now int64) {
	second := uint32(now / 1000)
	s := &m.seconds[second%uint32(len(m.seconds))]
	if s.second != second {
		s.second, s.counts = second, [eventCount]uint32{}
	}
	s.counts[ev]++
	m.totals[ev]++
}

func (m *meter) rates(now int64) (rates [eventCount]float64) {
	for _, s := range m.seconds {
		if age := uint32(now/1000) - s.second; age >= 1 && age <= rateWindow {
			for ev, n := range s.counts {
				rates[ev] += float64(n)
			}
		}
	}
	for ev := range rates {
		rates[ev] /= rateWindow
	}
	return rates
}

// countDeath counts a message that died on its way into a queue.
func (c *Core) countDeath(queue uint64) {
	if q := c.directory.queues[queue]; q != nil {
		q.count(Died)
	}
}

// count counts an event in the queue. A topic counts those of its subscriptions too, so
// that its totals never fall when one ends.
func (q *queue) count(ev Event) {
	q.node.meter.add(ev, q.core.now)
	if q.sub != nil {
		q.sub.meter.add(ev, q.core.now)
	}
}
