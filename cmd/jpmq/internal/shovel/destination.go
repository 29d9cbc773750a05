package shovel

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

const (
	// mostDeclines is how often a message is offered to a broker that neither takes nor rejects it.
	mostDeclines = 3
	// mostLinksEnded is how many links may end under a message that is sent alone, before it counts as rejected.
	mostLinksEnded = 2
)

// A destination is the target or the reject address. It sends deliveries in order, until
// each has an [outcome].
type destination struct {
	link
	waitsForRoom bool // when it is full; otherwise that is a rejection
	halted       bool // it sends no more

	waiting  []*delivery
	inFlight map[*amqp.Delivery]*delivery
	// retries must be sent anew. Nothing is sent until all in flight are answered, and
	// then these go first, so that the order is restored.
	retries []*delivery
	resend  backoff
	// oneAtATime counts the messages to send singly after the broker was busy. In a
	// pipeline, a later message could take the room that an earlier one just missed.
	oneAtATime int
	alone      bool   // nothing may join the message in flight
	busy       string // why the broker takes nothing at present
	saidBusy   bool

	history sendHistory
	lookup  repeatLookup

	outcomes []outcome
	tags     uint64
	buffer   []byte
}

func (d *destination) add(m *delivery) {
	m.attempts = attempts{}
	d.waiting = append(d.waiting, m)
}

// undecided returns the deliveries that have no final outcome yet, in order.
func (d *destination) undecided() []*delivery {
	all := slices.Concat(d.retries, d.waiting, d.lookup.waiting, d.lookup.running)
	all = slices.AppendSeq(all, maps.Values(d.inFlight))
	slices.SortFunc(all, byArrival)
	return all
}

// markStale gives up the deliveries of a source link that has ended.
func (d *destination) markStale() {
	for _, m := range d.undecided() {
		m.stale = true
	}
	d.waiting, d.retries, d.lookup.waiting = nil, nil, nil
}

// collect returns the outcomes since the last call.
func (d *destination) collect(ctx context.Context) []outcome {
	d.reconnect(ctx)
	if d.connection != nil {
		d.readAnswers()
	}
	d.lookUpRepeats(ctx)
	outcomes := d.outcomes
	d.outcomes = nil
	return outcomes
}

func (d *destination) readAnswers() {
	var ending amqp.Event
	err := d.stream.Poll(func(_ *amqp.Link, events []amqp.Event) {
		for _, ev := range events {
			m := d.inFlight[ev.Delivery]
			switch {
			case ev.Kind == amqp.EventLinkEnded:
				ending = ev
			case ev.Kind == amqp.EventDisposition && m != nil && (ev.Settled || ev.State.Kind.IsOutcome()):
				delete(d.inFlight, ev.Delivery)
				ev.Delivery.Settle(ev.State)
				d.answered(m, ev.State)
			}
		}
	})
	if d.busy != "" && !d.saidBusy && len(d.inFlight) == 0 {
		d.saidBusy = true
		d.notef("%s: %s; waiting", d.name, d.busy)
	}
	if err != nil {
		d.disconnect(err)
		d.retryInFlight(&ending, err)
	}
}

// answered acts on the broker's answer to a send.
func (d *destination) answered(m *delivery, state amqp.State) {
	unstored, isUnstored := client.UnstoredBy(state)
	switch {
	case state.Kind == amqp.StateAccepted:
		d.tookMessage()
		d.decide(m, stored, "")
	case isUnstored:
		d.tookMessage()
		d.notStored(m, unstored)
	case state.Kind == amqp.StateRejected:
		d.rejected(m, state.Error)
	case state.UndeliverableHere:
		d.decide(m, rejected, "the broker called it undeliverable")
	case state.Kind.IsOutcome():
		d.declined(m, fmt.Sprintf("the broker answered %q %d times; is there a queue behind the address?", state.Kind, mostDeclines))
	default:
		d.declined(m, fmt.Sprintf("the broker settled it %d times without accepting it", mostDeclines))
	}
}

func (d *destination) tookMessage() {
	d.oneAtATime = max(0, d.oneAtATime-1)
	if len(d.retries) == 0 && d.oneAtATime == 0 {
		d.busy, d.saidBusy = "", false
	}
}

func (d *destination) notStored(m *delivery, why client.Unstored) {
	switch {
	case why.Reason == client.Repeat:
		d.repeated(m, why.FirstStored)
	case d.AllowDrops && m.rejection == "":
		d.decide(m, dropped, "")
	default:
		d.decide(m, rejected, why.Error())
	}
}

func (d *destination) rejected(m *delivery, err *amqp.Error) {
	full := d.dialect.full(err)
	switch {
	case d.node.exchange && (full || temporary(err)):
		// Each retry would give the exchange's other queues another copy.
		d.decide(m, partlyStored, "a queue behind the exchange is full or away, and any others have stored it")
	case full && d.waitsForRoom:
		d.wait(m, "no room: "+explain(err))
	case temporary(err):
		m.inDoubt = true // as after a timeout
		d.wait(m, "not available: "+explain(err))
	case err != nil && err.Condition == amqp.InternalError:
		d.declined(m, explain(err))
	default:
		d.decide(m, rejected, explain(err))
	}
}

// wait offers a message again, for as long as it takes.
func (d *destination) wait(m *delivery, why string) {
	d.busy, d.oneAtATime = why, d.Window
	d.retry(m)
}

// declined offers a message again, or rejects it for this reason if that has been tried enough.
func (d *destination) declined(m *delivery, reason string) {
	m.declined++
	if m.declined < mostDeclines {
		d.retry(m)
	} else {
		d.decide(m, rejected, reason)
	}
}

func (d *destination) decide(m *delivery, kind outcomeKind, reason string) {
	d.outcomes = append(d.outcomes, outcome{m, kind, reason})
	d.redial, d.resend.pause = backoff{}, 0
}

func (d *destination) retry(m *delivery) {
	if !m.stale {
		d.retries = append(d.retries, m)
	}
}

// retryInFlight takes back what was in flight when the link ended. Some brokers answer a message
// that they dislike in this way, so the suspects go again one by one to find it.
func (d *destination) retryInFlight(ending *amqp.Event, cause error) {
	complaint := ending.Remote && ending.Err != nil
	brokersFault := complaint && (slices.Contains(brokerTroubles, ending.Err.Condition) || temporary(ending.Err))
	for _, m := range d.inFlight {
		m.inDoubt = true
		if !brokersFault {
			if m.suspect {
				m.linksEnded++
			}
			m.suspect = complaint || m.linkLost
			m.linkLost = true
		}
		if m.linksEnded < mostLinksEnded {
			d.retry(m)
		} else {
			d.decide(m, rejected, "the broker ends the link whenever it is sent: "+explain(&amqp.Error{Description: cause.Error()}))
		}
	}
	clear(d.inFlight)
}

// brokerTroubles are the reasons for ending a link that are no message's fault.
var brokerTroubles = []amqp.Condition{
	amqp.ConnectionForced, amqp.DetachForced, amqp.ResourceDeleted, amqp.NotFound, amqp.ResourceLimitExceeded,
}

// send sends as much as the broker and the order allow.
func (d *destination) send() {
	if len(d.retries) > 0 && len(d.inFlight) == 0 {
		slices.SortFunc(d.retries, byArrival)
		d.waiting, d.retries = append(d.retries, d.waiting...), nil
		d.resend.failed()
	}
	if d.connection == nil || d.halted || len(d.waiting) == 0 || len(d.retries) > 0 || !d.resend.due() {
		return
	}
	d.stream.Do(func(wire *amqp.Link) {
		for len(d.waiting) > 0 && wire.Credit() > 0 && !wire.Blocked() {
			m := d.waiting[0]
			alone := m.suspect || d.oneAtATime > 0
			if len(d.inFlight) > 0 && (alone || d.alone) {
				return
			}
			d.waiting[0], d.waiting, d.alone = nil, d.waiting[1:], alone
			d.transfer(wire, m)
		}
	})
}

func (d *destination) transfer(wire *amqp.Link, m *delivery) {
	if !d.AllowDrops && d.dialect.mayDropSilently(&m.message) {
		d.decide(m, heldBack, "it has an "+duplicateID+", and Artemis silently drops a message whose id it has seen, even if the first has left")
		d.wakeUp()
		return
	}
	if d.node.reportsDrops {
		d.history.record(m, d.node.now())
	}
	d.tags++
	var tag [binary.MaxVarintLen64]byte
	d.buffer = m.appendTo(d.buffer[:0], d.changes, d.Durable)
	sent, err := wire.Send(binary.AppendUvarint(tag[:0], d.tags), d.buffer, false, amqp.State{})
	if err == nil {
		d.inFlight[sent] = m
		return
	}
	if tooLarge, ok := errors.AsType[*amqp.Error](err); ok {
		err = errors.New(tooLarge.Description)
	}
	d.decide(m, rejected, err.Error())
	d.wakeUp()
}

// advancing reports whether a stop should wait for messages that are on their way.
func (d *destination) advancing() bool {
	sendsMore := len(d.waiting) > 0 && d.busy == "" && !d.halted
	return d.connection != nil && (len(d.inFlight) > 0 || sendsMore)
}

// obstacle says what keeps the destination from its work, or returns nil if it has none to do.
func (d *destination) obstacle() error {
	switch {
	case d.connection == nil:
		return fmt.Errorf("%s: %w", d.name, d.fault)
	case len(d.inFlight)+len(d.waiting)+len(d.retries) == 0:
		return nil
	case d.busy != "":
		return fmt.Errorf("%s: %s", d.name, d.busy)
	case len(d.inFlight) > 0:
		return fmt.Errorf("%s: it does not answer the messages sent", d.name)
	}
	return fmt.Errorf("%s: it gives no credit, as a broker does when it is full", d.name)
}
