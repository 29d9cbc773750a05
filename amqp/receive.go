package amqp

import (
	"bytes"

	"github.com/jpmq/jpmq/amqp/codec"
)

// PartialBytes returns how many bytes have come of messages that have only partly arrived.
func (c *Conn) PartialBytes() int { return c.partialBytes }

// HasPartial reports whether a message of this transaction has only partly arrived.
func (c *Conn) HasPartial(txnID string) bool { return c.partialTxns[txnID] > 0 }

// transfer holds the fields of a transfer frame, after its handle.
type transfer struct {
	id, format, receiverMode       uint32
	hasID, hasFormat               bool
	hasReceiverMode                bool
	settled, more, resume, aborted bool
	tag                            codec.Value
	state                          State
}

func (t *transfer) read(r *listReader, lastTxnID *string) {
	t.id, t.hasID = r.uint("delivery-id")
	t.tag = r.typed("delivery-tag", codec.KindBinary)
	t.format, t.hasFormat = r.uint("message-format")
	t.settled = r.bool("settled")
	if r.items.Len() == 0 {
		return
	}
	t.more = r.bool("more")
	mode, present := r.number("rcv-settle-mode", 1)
	t.receiverMode, t.hasReceiverMode = uint32(mode), present
	r.state("state", &t.state, lastTxnID)
	t.resume, t.aborted = r.bool("resume"), r.bool("aborted")
}

// A partial is a message of which some frames have come.
type partial struct {
	delivery     *Delivery
	tag, payload []byte // with Config.Pieces, no payload is kept
	size         int
	format       uint32
	state        State
	ignored      bool // it resumes a delivery, and we remember none
}

// checkContinuation checks a later frame, which may repeat the first one's fields but not change them.
func (p *partial) checkContinuation(t *transfer) *Error {
	id := p.delivery.id()
	switch {
	case t.hasID && t.id != id:
		return Errorf(InvalidField, "delivery %d began before delivery %d was complete", t.id, id)
	case t.aborted:
		return nil // nothing of it is kept
	case t.hasFormat && t.format != p.format:
		return Errorf(InvalidField, "the message-format of delivery %d changed from %d to %d between its frames", id, p.format, t.format)
	case !t.tag.IsNull() && !bytes.Equal(t.tag.Bytes(), p.tag):
		return Errorf(InvalidField, "the delivery-tag of delivery %d changed between its frames", id)
	}
	return nil
}

func (s *Session) onTransfer(r *listReader, payload []byte, ev *Event) {
	handle := r.requiredUint("handle")
	if !s.decoded(r) {
		return
	}
	if s.incomingWindow == 0 {
		s.fail(Errorf(WindowViolation, "a transfer arrived while the session's incoming window was closed"))
		return
	}
	l := s.linkAt(handle, r)
	if l == nil {
		return
	}
	s.nextIncomingID++
	s.incomingWindow--
	s.keepWindowOpen()
	var t transfer
	t.read(r, &s.conn.lastTxnID)
	if l.ended {
		l.reportDropped(t.state) // the peer sent this before it saw our detach
		return
	}
	var err *Error
	if cause := r.check(); cause != nil {
		err = Errorf(DecodeError, "%v", cause)
	} else {
		err = l.onTransfer(&t, payload, ev)
	}
	switch {
	case err == nil:
	case l.seen:
		l.fail(err)
	default:
		l.refusal = err // the link still waits to be announced
	}
}

func (l *Link) onTransfer(t *transfer, payload []byte, ev *Event) *Error {
	c, p := l.session.conn, l.partial
	var d *Delivery
	var err *Error
	size := len(payload)
	if p == nil {
		d, err = l.startDelivery(t)
	} else {
		d, err = p.delivery, p.checkContinuation(t)
		size += p.size
	}
	if err != nil {
		return err
	}
	if t.settled || t.aborted {
		d.markSettled()
	}
	if t.hasReceiverMode {
		d.settlesSecond = ReceiverSettleMode(t.receiverMode) == SettleSecond
	}
	ignored := t.resume || p != nil && p.ignored

	switch {
	case t.aborted || ignored && !t.more:
		d.markSettled()
		l.dropPartial()
		ev.Kind, ev.Link = EventAborted, l
		return nil
	case uint64(size) > c.config.MaxMessageSize:
		return Errorf(MessageSizeExceeded, "the message exceeds the limit of %d bytes%s", c.config.MaxMessageSize, bracketed(c.config.MaxMessageSizeHint))
	case d.settlesSecond && l.receiverMode == SettleFirst && !t.more && !d.settled:
		// The field means nothing on a settled delivery, and any frame may settle it.
		return Errorf(InvalidField, "delivery %d asks for rcv-settle-mode second on a link that agreed on first", d.id())
	case p == nil && !t.more:
		ev.Tag, ev.Format, ev.State, ev.Payload = t.tag.Bytes(), t.format, t.state, payload
	default:
		if p == nil {
			p = &partial{delivery: d, tag: bytes.Clone(t.tag.Bytes()), format: t.format, ignored: ignored}
			l.partial = p
		}
		c.extend(p, &t.state, len(payload))
		if !c.config.Pieces {
			l.buffer(p, payload)
			payload = p.payload
		}
		if t.more {
			if c.config.Pieces && !ignored {
				ev.Kind, ev.Link, ev.Payload = EventPiece, l, payload
			}
			return nil
		}
		l.dropPartial()
		l.lastPartialSize = p.size
		ev.Tag, ev.Format, ev.State, ev.Payload, ev.Owned = p.tag, p.format, p.state, payload, !c.config.Pieces
	}
	ev.Kind, ev.Link, ev.Delivery, ev.Settled = EventMessage, l, d, d.settled
	return nil
}

// startDelivery takes the first frame of a delivery, which uses a credit.
func (l *Link) startDelivery(t *transfer) (*Delivery, *Error) {
	table := &l.session.incoming
	switch {
	case l.role != Receiver:
		return nil, Errorf(NotAllowed, "the link's receiver sent a transfer")
	case !t.hasID || t.tag.IsNull():
		return nil, Errorf(InvalidField, "the first transfer of a delivery needs a delivery-id and a delivery-tag")
	case !table.follows(t.id):
		return nil, Errorf(InvalidField, "delivery-id %d does not follow %d", t.id, table.nextID()-1)
	case l.unsettled >= maxUnsettled:
		return nil, Errorf(ResourceLimitExceeded, "the link has %d unsettled deliveries, which is the limit", maxUnsettled)
	case l.credit > 0:
		l.credit--
	case l.withdrawn > 0:
		l.withdrawn--
	default:
		return nil, Errorf(TransferLimitExceeded, "a message arrived while the link had no credit")
	}
	l.deliveryCount++
	l.draining = l.draining && l.credit > 0
	d := &Delivery{link: l, settled: t.settled, settlesSecond: l.receiverMode == SettleSecond}
	table.add(d, t.id)
	return d, nil
}

// extend counts one more frame of a partial message.
func (c *Conn) extend(p *partial, state *State, size int) {
	if !state.isZero() {
		c.countPartial(&p.state, -1)
		p.state = *state
		c.countPartial(&p.state, +1)
	}
	p.size += size
	c.partialBytes += size
}

// buffer keeps the payload of the frame that was counted last.
func (l *Link) buffer(p *partial, payload []byte) {
	if p.payload == nil {
		// Large messages tend to be alike. The bound keeps a few bytes from claiming much.
		p.payload = make([]byte, 0, min(l.lastPartialSize, 16*len(payload)))
	}
	// Doubling copies less than append would, and the limit caps the waste.
	if p.size > cap(p.payload) {
		p.payload = append(make([]byte, 0, min(2*uint64(p.size), l.session.conn.config.MaxMessageSize)), p.payload...)
	}
	p.payload = append(p.payload, payload...)
}

func (l *Link) reportDropped(state State) {
	if state.Transactional {
		l.session.conn.raise(Event{Kind: EventDropped, Link: l, State: state})
	}
}

func (l *Link) dropPartial() {
	if p := l.partial; p != nil {
		c := l.session.conn
		c.partialBytes -= p.size
		c.countPartial(&p.state, -1)
		l.partial = nil
	}
}

func (c *Conn) countPartial(state *State, change int) {
	if !state.Transactional {
		return
	}
	if c.partialTxns == nil {
		c.partialTxns = make(map[string]int)
	}
	if c.partialTxns[state.TxnID] += change; c.partialTxns[state.TxnID] == 0 {
		delete(c.partialTxns, state.TxnID)
	}
}
