package amqp

import (
	"encoding/binary"

	"github.com/jpmq/jpmq/amqp/codec"
)

// A Delivery is one message on its way over a link, in either direction.
type Delivery struct {
	// Context is the application's own.
	Context any

	link     *Link
	position int64  // in the session's table; 0 until the first frame
	txnID    string // the transaction in which the peer last gave it an outcome

	settled       bool // by either side
	presettled    bool // we send it, and its transfers say that it is settled
	queued        bool // some of its frames wait for the window
	settlesSecond bool // we receive it, and the sender settles first
	answered      bool // our outcome is sent, and we wait for the sender to settle
}

// id returns the delivery-id. An outgoing delivery has one only once its first
// frame has left the link's queue.
func (d *Delivery) id() uint32 { return uint32(d.position) }

// Settled reports whether either side has settled the delivery.
func (d *Delivery) Settled() bool { return d.settled }

// Settle gives the delivery its final state, in either direction. Calls for
// consecutive deliveries with equal states share one frame. An error's
// description is clipped to fit the peer's frame.
//
// For an incoming delivery in [SettleSecond] mode, the outcome goes out
// unsettled, and [EventSettled] comes when the sender has settled.
//
// It does nothing if the delivery is settled or the link's detach was sent.
func (d *Delivery) Settle(state State) {
	if d.open() {
		if d.settlesSecond && state.Kind.IsOutcome() {
			d.answered = true
		} else {
			d.markSettled()
		}
		d.report(&state, d.settled)
	}
}

// open reports whether we may still say something about the delivery.
func (d *Delivery) open() bool {
	return !d.settled && !d.answered && !d.link.detaching && d.link.session.writable()
}

func (d *Delivery) markSettled() {
	if !d.settled && d.position != 0 && !d.link.ended {
		d.link.deliveries().remove(d)
	}
	d.settled = true
}

func (d *Delivery) report(state *State, settled bool) {
	switch {
	case !d.queued:
		d.writeDisposition(state, settled)
	case d.link.Blocked():
		d.link.queue.push(queued{kind: queuedDisposition, delivery: d, state: *state, settled: settled})
	default:
		// Its frames were dropped, so the peer never had it.
	}
}

// A mergeable is a disposition at the end of the output, whose range can grow in place.
type mergeable struct {
	table   *unsettled
	end     int // the length of the output after the frame
	lastAt  int // where in the output the four bytes of its last field are
	last    uint32
	settled bool
	state   State
}

func (d *Delivery) writeDisposition(state *State, settled bool) {
	l, c, id := d.link, d.link.session.conn, d.id()
	// Ranges stop short of the wrap-around, which some clients get wrong.
	if m := &c.lastDisposition; m.table == l.deliveries() && m.end == len(c.out) && id == m.last+1 && id != 0 &&
		m.settled == settled && m.state.mergesWith(state) {
		m.last = id
		binary.BigEndian.PutUint32(c.out[m.lastAt:], id)
		return
	}

	const fullWidthUint = 0x70
	fitted := *state
	fitted.Error = c.fit(state.Error)
	w := c.beginFrame(l.session.channel, codeDisposition)
	w.put(codec.AppendBool(w.buf, bool(l.role)))
	w.uint(id)
	w.put(binary.BigEndian.AppendUint32(append(w.buf, fullWidthUint), id))
	afterLast := len(w.buf)
	w.put(codec.AppendBool(w.buf, settled))
	w.state(&fitted)
	// Ending the list can shorten its header, so the field is found from the frame's end.
	fromEnd := w.keepLen - afterLast + 4
	if err := c.endFrame(&w); err != nil {
		l.fail(err)
		return
	}
	if c.config.Trace == nil {
		c.lastDisposition = mergeable{table: l.deliveries(), end: len(c.out), lastAt: len(c.out) - fromEnd, last: id, settled: settled, state: *state}
	}
}

func (s *Session) onDisposition(r *listReader) {
	role := Role(r.required("role", codec.KindBool).Bool())
	first := r.requiredUint("first")
	last := r.uintOr("last", maxUint32, first)
	cover := coverage{table: &s.outgoing, settled: r.bool("settled")}
	r.state("state", &cover.state, &s.conn.lastTxnID)
	switch {
	case !s.decoded(r):
		return
	case last < first && int32(last-first) < 0:
		// Read as a range that wraps around, it would settle nearly everything.
		s.fail(Errorf(InvalidField, "a disposition's last, %d, comes before its first, %d", last, first))
		return
	case role == Sender && !cover.settled:
		return // only the receiver's state matters until the sender settles
	case role == Sender:
		cover.table = &s.incoming
	}
	cover.spans = cover.table.spans(first, last)
	s.conn.covered = cover
	if role == Receiver && cover.state.isTxnOutcome() {
		id := cover.state.TxnID
		if s.outgoing.hasOrphan(cover.spans[0], id) || s.outgoing.hasOrphan(cover.spans[1], id) {
			s.conn.raise(Event{Kind: EventLateOutcome, Session: s, State: cover.state})
		}
	}
}

// A coverage walks the deliveries that one of the peer's dispositions covers.
// It goes by position, so the application may settle or send in between.
type coverage struct {
	table   *unsettled
	spans   [2]span
	settled bool
	state   State
}

// next fills in the event for the next delivery, if there is one.
func (c *coverage) next(ev *Event) bool {
	if c.table == nil {
		return false
	}
	for i := range c.spans {
		for d := c.table.take(&c.spans[i]); d != nil; d = c.table.take(&c.spans[i]) {
			if c.settled {
				d.markSettled()
			}
			if c.state.isTxnOutcome() {
				d.txnID = c.state.TxnID
			}
			l := d.link
			if l.partial != nil && l.partial.delivery == d {
				continue // its EventMessage will say that it is settled
			}
			ev.Kind, ev.Link, ev.Delivery, ev.Settled, ev.State = EventDisposition, l, d, c.settled, c.state
			if l.role == Receiver {
				ev.Kind = EventSettled
			}
			return true
		}
	}
	*c = coverage{}
	return false
}
