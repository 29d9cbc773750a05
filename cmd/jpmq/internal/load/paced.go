package load

import (
	"context"
	"sync/atomic"
	"time"
)

// A timetable says when each message of a paced run is due to be sent.
type timetable struct {
	start time.Time
	rate  int // a second
}

func (t *timetable) due(message int) time.Time {
	return t.start.Add(time.Duration(message) * time.Second / time.Duration(t.rate))
}

// paced sends by a timetable, and times each message from when it was due until it
// arrives. So a broker that holds the sender up is charged for every message that
// had to wait, and not only for the one in hand: there is no coordinated omission.
func (r *run) paced(ctx context.Context) (Result, error) {
	r.timetable = &timetable{rate: r.Rate}
	count := max(1, int(min(float64(r.Count), float64(r.Rate)*r.Duration.Seconds())))
	var samples []time.Duration
	book := &ledger{limit: uint64(count), observe: func(o order) {
		samples = append(samples, time.Since(r.timetable.due(int(o.id))))
	}}
	result, err := r.exchange(ctx, r.everything(), book, new(atomic.Bool), func() { r.timetable.start = time.Now() })
	if err != nil {
		return Result{}, err
	}
	return result.withLatencies(samples), nil
}

// waitUntil handles input until a moment has come.
func (c *conn) waitUntil(moment time.Time) error {
	hasCome := func() bool { return !time.Now().Before(moment) }
	if hasCome() {
		return nil
	}
	c.alarm = moment
	defer func() { c.alarm = time.Time{} }()
	return c.until(hasCome)
}
