// Package meter counts what happens to the messages of a queue, and how fast. It needs no
// ticker and takes no lock: callers pass the time, in milliseconds.
package meter

// An Event is something that happens to a message and is counted.
type Event int

// The events.
const (
	Enqueued Event = iota
	Delivered
	Acknowledged
	Refused // a send
	Died
	Expired

	// Events is how many there are.
	Events
)

// rateWindow is how many whole seconds a rate is taken over.
const rateWindow = 5

// A Meter counts events, in all and for each of the latest seconds. The zero value is ready.
type Meter struct {
	totals  [Events]uint64
	seconds [rateWindow + 1]struct {
		second uint32
		counts [Events]uint32
	}
}

// Add counts an event.
func (m *Meter) Add(ev Event, now int64) {
	second := uint32(now / 1000)
	s := &m.seconds[second%uint32(len(m.seconds))]
	if s.second != second {
		s.second, s.counts = second, [Events]uint32{}
	}
	s.counts[ev]++
	m.totals[ev]++
}

// Totals returns how often each event has happened.
func (m *Meter) Totals() [Events]uint64 { return m.totals }

// Rates returns how often each event happens per second. The second under way does not count.
func (m *Meter) Rates(now int64) (rates [Events]float64) {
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
