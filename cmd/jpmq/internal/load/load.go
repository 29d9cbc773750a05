// Package load generates the load of `jpmq bench`, against any AMQP 1.0 broker.
//
// It drives the amqp engine directly, with one goroutine for each connection
// and messages that are encoded once and patched in place, so that it costs
// less than the broker it measures. An order's content follows from its number.
// So every run checks, even on a backlog that another process sent, that each
// message arrives intact and exactly once, and that a backlog leaves in the
// right order. A run that finds otherwise returns an error and no figures.
package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

// A Mode is one kind of run.
type Mode string

// The modes. The last four need the backlog that Fill leaves.
const (
	Flow     Mode = "flow"     // send and receive together
	Confirm  Mode = "confirm"  // time one confirmed send at a time
	Paced    Mode = "paced"    // send at a fixed rate, and time each delivery
	Transact Mode = "transact" // move one message per transaction to a second queue
	Idle     Mode = "idle"     // hold connections open, each with a consumer
	Fill     Mode = "fill"     // send a backlog and leave it
	Drain    Mode = "drain"    // consume the backlog
	Scan     Mode = "scan"     // browse the 1% of the backlog that a new SP selects
	Take     Mode = "take"     // time attaching and getting one message, which is then released
	Soak     Mode = "soak"     // send and receive together, past the backlog
)

// OwnPrefix starts the names of the queues that a run defines on JPMQ.
const OwnPrefix = "jpmq-bench"

// Options describe a run.
type Options struct {
	// Broker's Timeout is also how long it may make no progress.
	Broker client.Config
	Queue  string

	// Count is the size of a backlog, and the most that another mode sends.
	Count int
	// Duration bounds the modes that neither fill nor drain a backlog.
	Duration time.Duration
	// Rate is how many messages Paced sends in a second.
	Rate int

	// Window is both how many sends may be unconfirmed and a consumer's credit.
	Window int
	// Connections is how many connections receive, in Flow, Transact and Idle.
	Connections int
	// Customers, in Flow, is how many consumers there are, each with an equality
	// SP of its own. In Take, each attach asks for the next of this many customers.
	Customers int

	JSON     bool // send JSON in place of native maps
	Size     int  // pad each message to this many bytes
	Property bool // copy the field that Scan selects by to an application property

	SP   bool // in Flow, receive through an SP that every order passes
	OF   bool // receive the oldest order first
	Item int  // which of the 100 rare items Scan selects
	Busy bool // in Scan, keep other links busy on the same queue
}

// A Result is what a run measured, between Start and End.
type Result struct {
	Broker   string    `json:"broker"`
	Size     int       `json:"message_bytes"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Messages int       `json:"messages"` // or connections, in Idle
	Rate     float64   `json:"per_second"`

	// These are for Confirm, Paced and Take. In Take, First may include building a view,
	// and Second the rest of an index.
	First  time.Duration `json:"first_ns,omitempty"`
	Second time.Duration `json:"second_ns,omitempty"`
	Median time.Duration `json:"median_ns,omitempty"`
	P99    time.Duration `json:"p99_ns,omitempty"`
	P999   time.Duration `json:"p999_ns,omitempty"`

	// Rates are those of each sixtieth of a Soak.
	Rates []float64 `json:"rates,omitempty"`

	// These are the rates of the other links, before and during a busy Scan.
	OthersBefore float64 `json:"others_before,omitempty"`
	OthersDuring float64 `json:"others_during,omitempty"`
}

// A run is the state that a mode's connections share.
type run struct {
	Options
	product   string     // what the broker calls itself
	timetable *timetable // only in Paced
}

// Run carries out one mode. Those that send first remove any orders that an
// earlier run left in the queue, and stop at a message of any other kind.
func Run(ctx context.Context, mode Mode, o Options) (Result, error) {
	// Ending the context closes every connection, on every path.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	r := &run{Options: o}
	measure, ok := map[Mode]func(context.Context) (Result, error){
		Flow: r.flow, Confirm: r.confirm, Paced: r.paced, Transact: r.transact, Idle: r.idle,
		Fill: r.fill, Drain: r.drain, Scan: r.scan, Take: r.take, Soak: r.soak,
	}[mode]
	if !ok {
		return Result{}, fmt.Errorf("there is no mode %q", mode)
	}
	size := len(r.newTemplate().message)
	r.Window = max(1, min(r.Window, maxBytesInFlight/size))
	if err := r.prepare(ctx, mode); err != nil {
		return Result{}, err
	}
	result, err := measure(ctx)
	if err != nil {
		return Result{}, err
	}
	result.Broker, result.Size = r.product, size
	return result, nil
}

// maxBytesInFlight narrows the window for large messages.
const maxBytesInFlight = 64 << 20

func newResult(messages int, start, end time.Time) Result {
	result := Result{Start: start, End: end, Messages: messages}
	if end.After(start) {
		result.Rate = float64(messages) / end.Sub(start).Seconds()
	}
	return result
}

// withLatencies adds the figures of at least one sample.
func (r Result) withLatencies(samples []time.Duration) Result {
	if r.First = samples[0]; len(samples) > 1 {
		r.Second = samples[1]
	}
	slices.Sort(samples)
	r.Median, r.P99 = samples[len(samples)/2], samples[len(samples)*99/100]
	r.P999 = samples[len(samples)*999/1000]
	return r
}

// together runs the tasks at once. At the first error it calls stop, which must
// make the others return.
func together(stop func(), tasks ...func() error) (first error) {
	done := make(chan error)
	for _, task := range tasks {
		go func() { done <- task() }()
	}
	for range tasks {
		if err := <-done; err != nil && first == nil {
			first = err
			stop()
		}
	}
	return first
}
