// Package shovel moves messages from an address at one AMQP 1.0 broker to an address at
// another.
//
// A message leaves the source only after the target, or the reject address, has stored
// it. So a failure anywhere can repeat a message but cannot lose one, unless the source is
// a topic, which keeps nothing for a link that has ended. The bare message is passed on
// byte for byte. A message that is rejected is offered to the target no further.
//
// One goroutine owns all state, and polls a [source] and one or two [destination]s. Each has a
// connection of its own and reconnects alone: while a target is away, the source's messages
// stay locked to us and use up none of their deliveries.
package shovel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jpmq/jpmq/amqp"
)

const (
	// tick is how often pauses and deadlines are looked at.
	tick = 25 * time.Millisecond
	// grace is how long a shovel that is told to stop works on the messages that it has taken.
	grace = 3 * time.Second
	// mostLocked bounds the unmoved messages that we keep locked at the source.
	mostLocked = 500_000
)

// Config says what to move, and how.
type Config struct {
	From, To Endpoint
	// Reject takes what To rejects. If it is nil, such messages stay at the source.
	Reject *Endpoint
	// Create lets JPMQ make the queues of To and Reject.
	Create bool
	// Durable marks every message as durable.
	Durable bool
	// AllowDrops removes a message from the source although the destination drops it, or may:
	// as a repeat, or because the target is a topic and no subscription takes it.
	AllowDrops bool
	// Window is the most messages that are under way, and so the most that one failure repeats.
	Window int

	// Follow goes on until the context ends. Otherwise the run ends when the source has
	// had nothing for Quiet.
	Follow bool
	Quiet  time.Duration
	// GiveUp ends a run that has been held up for this long. Zero never does.
	GiveUp time.Duration

	// Note gets each rejection, fault and recovery. Its text may hold anything that a
	// broker said. Progress gets the number of messages moved, many times a second.
	// Both are called by the goroutine of [Run].
	Note     func(text string)
	Progress func(moved int)
}

// A Result counts messages. One that a failure made us move twice counts twice.
type Result struct {
	Moved    int // accepted by the target
	Diverted int // rejected, and accepted by the reject address
	Left     int // rejected, and still at the source
	Lost     int // as Left, but the source is a topic

	AlreadyThere int // removed from the source, since the same message waits in the target
	HeldBack     int // still at the source, since the target may drop them as repeats
	Dropped      int // removed from the source and not stored, under [Config.AllowDrops]
}

// shared is what the parts of a run have in common.
type shared struct {
	Config
	changes    []byte // to the annotations of every message
	wake       chan struct{}
	background sync.WaitGroup // dials and closes
}

func (s *shared) notef(format string, args ...any) { s.Note(fmt.Sprintf(format, args...)) }

// wakeUp makes the run take another step.
func (s *shared) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

type run struct {
	*shared
	id           string
	stop         context.CancelCauseFunc
	source       source
	target       *destination
	reject       *destination   // or nil
	destinations []*destination // both
	result       Result
	// localTarget is the target's name, if it and the source are at one JPMQ broker.
	localTarget string

	advancedAt time.Time // when the run was last not held up

	saidStuck, saidNotDurable, saidTTLRestarts bool
}

// Run moves messages until the source is empty or ctx ends, whose cause it then returns.
// The result is valid even with an error.
func Run(ctx context.Context, cfg Config) (Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	r := newRun(cfg, stop)
	defer func() {
		stop(nil)
		r.source.close()
		for _, d := range r.destinations {
			d.close()
		}
		r.background.Wait()
	}()
	if err := r.open(ctx); err != nil {
		return Result{}, err
	}
	for {
		err := r.work(ctx)
		unconfirmed := r.finish()
		if err == nil && unconfirmed != nil {
			r.source.lose(unconfirmed) // it may not be empty after all
			continue
		}
		if unconfirmed != nil {
			r.notef("source: %v; the last messages moved may be delivered again", unconfirmed)
		}
		return r.result, err
	}
}

func newRun(cfg Config, stop context.CancelCauseFunc) *run {
	r := &run{id: rand.Text()[:12], stop: stop}
	r.shared = &shared{Config: cfg, changes: commonChanges(r.id), wake: make(chan struct{}, 1)}
	r.source.link = link{shared: r.shared, endpoint: cfg.From, name: "source", role: amqp.Receiver}
	r.target = r.addDestination("target", cfg.To)
	r.target.waitsForRoom = true
	if cfg.Reject != nil {
		r.reject = r.addDestination("reject address", *cfg.Reject)
	}
	return r
}

func (r *run) addDestination(name string, to Endpoint) *destination {
	d := &destination{
		link:     link{shared: r.shared, endpoint: to, name: name, role: amqp.Sender},
		inFlight: map[*amqp.Delivery]*delivery{},
		history:  sendHistory{size: historySize + r.Window},
	}
	r.destinations = append(r.destinations, d)
	return d
}

// work returns nil when the source is empty.
func (r *run) work(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var stopAt time.Time
	for {
		r.step(ctx)
		r.Progress(r.result.Moved)
		switch {
		case ctx.Err() != nil:
			if stopAt.IsZero() {
				stopAt = time.Now().Add(grace)
			}
			if !slices.ContainsFunc(r.destinations, (*destination).advancing) || time.Now().After(stopAt) {
				return context.Cause(ctx)
			}
		case r.source.empty:
			return nil
		case len(r.source.locked) > mostLocked:
			return fmt.Errorf("more than %d messages that did not move are locked at the source; --reject names an address for rejected ones", mostLocked)
		default:
			if err := r.watch(); err != nil {
				return err
			}
		}
		select {
		case <-r.wake:
		case <-ticker.C:
		}
	}
}

func (r *run) step(ctx context.Context) {
	for _, d := range r.destinations {
		for _, o := range d.collect(ctx) {
			r.conclude(d, o)
		}
	}
	arrived, ended := r.source.exchange(ctx, ctx.Err() == nil && r.target.connection != nil)
	for _, m := range arrived {
		r.admit(m)
	}
	for _, d := range r.destinations {
		if ended {
			d.markStale()
		}
		d.send()
	}
}

func (r *run) admit(m *delivery) {
	switch {
	case m.format != 0:
		r.leave(m, fmt.Sprintf("its message-format is %#x, not the standard one", m.format))
	case m.lastRun() == r.id:
		r.leave(m, "this shovel has moved it before, so the target leads back to the source")
	case r.localTarget != "" && m.diedIn(r.localTarget):
		r.leave(m, "it is a dead letter of the target, where a dedup_by would take it for a repeat; replay it with jpmq move")
	default:
		r.startTTL(m)
		r.target.add(m)
	}
}

// startTTL sets from when a message's ttl counts, and warns the first time that this is unknown.
func (r *run) startTTL(m *delivery) {
	var known bool
	m.ttlStart, known = r.source.dialect.ttlStart(&m.message, time.Now())
	if !known && !r.saidTTLRestarts {
		r.saidTTLRestarts = true
		r.notef("%s does not show how long it was at the source, so its ttl, and that of others like it, starts again", m)
	}
}

// watch reports a run that is held up, and in the end gives it up.
func (r *run) watch() error {
	var obstacle error
	if r.source.connection == nil {
		obstacle = fmt.Errorf("source: %w", r.source.fault)
	} else if r.source.draining {
		obstacle = errors.New("source: it does not say whether it is empty")
	}
	for _, d := range r.destinations {
		obstacle = cmp.Or(obstacle, d.obstacle())
	}
	switch stuck := time.Since(r.advancedAt); {
	case obstacle == nil:
		r.advancedAt, r.saidStuck = time.Now(), false
	case r.GiveUp > 0 && stuck > r.GiveUp:
		return fmt.Errorf("gave up after %v (--give-up): %w", r.GiveUp, obstacle)
	case stuck > r.To.Broker.Timeout && !r.saidStuck:
		r.saidStuck = true
		r.notef("nothing has moved for %v: %v", r.To.Broker.Timeout, obstacle)
	}
	return nil
}

// finish hands back to the source what is still its own.
func (r *run) finish() error {
	s := &r.source
	if s.connection == nil {
		return s.fault
	}
	var unmoved []*delivery
	for _, d := range r.destinations {
		unmoved = append(unmoved, slices.DeleteFunc(d.undecided(), func(m *delivery) bool { return m.stale })...)
	}
	if s.left+s.heldBack > 0 && s.dialect.countsReturns() {
		r.notef("source: a quorum queue drops or dead-letters a message that is given back too often, by default 20 times, and each run counts; --reject avoids that")
	}
	return s.finish(unmoved)
}
