package amqp

import (
	"bytes"
	"errors"
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
)

// Send sends one encoded message, which uses one credit. It copies what it
// needs of tag and payload. tag is up to 32 bytes, and differs from those of the
// link's other unsettled deliveries. settled must agree with our
// [SenderSettleMode]. state is the zero State except in a transaction.
//
// What the session's window has no room for is queued: see [Link.Blocked].
//
// After an error nothing was sent. It is [ErrEnded], [ErrNoCredit], an [*Error]
// with [MessageSizeExceeded] if the peer set a lower limit, or a misuse.
func (l *Link) Send(tag, payload []byte, settled bool, state State) (*Delivery, error) {
	if err := l.checkSend(tag, len(payload), settled, &state); err != nil {
		return nil, err
	}
	d := l.useCredit(settled)

	if !l.Blocked() {
		var finished bool
		if payload, finished = l.writeTransfers(d, tag, payload, &state, true); finished {
			return d, nil
		}
		l.session.blocked.push(l)
	}
	d.queued = true
	l.queue.push(queued{kind: queuedTransfer, delivery: d, tag: bytes.Clone(tag), payload: bytes.Clone(payload), state: state})
	return d, nil
}

func (l *Link) checkSend(tag []byte, size int, settled bool, state *State) error {
	switch {
	case l.ended:
		return ErrEnded
	case l.role != Sender:
		return errors.New("a receiving link cannot send")
	case l.credit == 0 || !l.attachSent:
		return ErrNoCredit
	case len(tag) > maxTagSize || len(state.TxnID) > maxTxnIDSize:
		return errors.New("a delivery tag is longer than 32 bytes, or a transaction id than 64")
	case state.Error != nil || len(state.Annotations) > 0:
		return errors.New("the state of a transfer cannot carry an error or annotations")
	case settled && l.senderMode == SendUnsettled, !settled && l.senderMode == SendSettled:
		return errors.New("the settled flag contradicts the link's sender settle mode")
	case l.remote.MaxMessageSize != 0 && uint64(size) > l.remote.MaxMessageSize:
		return Errorf(MessageSizeExceeded, "a message of %d bytes exceeds the receiver's max-message-size of %d", size, l.remote.MaxMessageSize)
	}
	return nil
}

func (l *Link) useCredit(settled bool) *Delivery {
	l.credit--
	l.deliveryCount++
	return &Delivery{link: l, settled: settled, presettled: settled}
}

// Blocked reports whether the link has frames that wait for the peer's session
// window. Send still works, but only adds to them, so stop until the [EventFlow]
// that comes when they are gone. A message from [Link.Stream] blocks its link too.
func (l *Link) Blocked() bool { return l.queue.len() > 0 }

// writeTransfers writes as many of a delivery's frames as the window allows, and
// returns the rest of the payload. last says that the message ends with this payload.
func (l *Link) writeTransfers(d *Delivery, tag, payload []byte, state *State, last bool) (rest []byte, finished bool) {
	s, c := l.session, l.session.conn
	// Our own limit keeps frames moderate when the peer sets none.
	frameSize := min(c.peerFrameSize, max(int(c.config.MaxFrameSize), 128<<10))
	if len(payload) > frameSize {
		// Growing once, with room for the frames' own bytes, saves copying a large message again and again.
		size := int(min(uint64(len(payload)), uint64(s.peerWindow)*uint64(frameSize)))
		c.out = slices.Grow(c.out, size+(size/frameSize+1)*128)
	}
	for s.peerWindow > 0 {
		first := d.position == 0
		if first {
			// Ids are given only now: receivers allow no gaps, and what is queued may be dropped.
			s.outgoing.add(d, s.outgoing.nextID())
		}
		out := l.appendTransfer(d, tag, state, first, !last)
		n := len(payload)
		more := len(out)-len(c.out)+n > frameSize
		if more {
			out = l.appendTransfer(d, tag, state, first, true)
			n = frameSize - (len(out) - len(c.out))
		}
		c.commit(append(out, payload[:n]...))
		payload = payload[n:]
		s.nextOutgoingID++
		s.peerWindow--
		if !more {
			d.queued = !last
			return nil, true
		}
	}
	return payload, false
}

// appendTransfer returns the output with a transfer frame, up to its payload.
func (l *Link) appendTransfer(d *Delivery, tag []byte, state *State, first, more bool) []byte {
	w := l.beginTransfer(d, tag, first)
	w.bool(more)
	if !state.isZero() {
		w.null() // rcv-settle-mode
		w.state(state)
	}
	return w.end()
}

// beginTransfer starts a transfer frame, with the fields that come before more.
func (l *Link) beginTransfer(d *Delivery, tag []byte, first bool) listWriter {
	w := l.session.conn.beginFrame(l.session.channel, codeTransfer)
	w.uint(l.handle)
	w.uint(d.id())
	if first {
		w.put(codec.AppendBinary(w.buf, tag))
	} else {
		w.null()
	}
	w.uint(0) // message-format
	w.put(codec.AppendBool(w.buf, d.presettled))
	return w
}

type queuedKind uint8

const (
	queuedTransfer queuedKind = iota
	queuedFlow
	queuedDisposition
	queuedDetach
)

// A queued is a transfer that waits for the window, or a frame that must not
// overtake one. The front of a link's queue is always a transfer.
type queued struct {
	kind         queuedKind
	settled      bool // disposition
	closed       bool // detach
	flow         flowState
	delivery     *Delivery // transfer, disposition
	state        State     // transfer, disposition
	tag, payload []byte    // transfer
	missing      int       // transfer: the bytes of a streamed message that are yet to be supplied
	aborted      bool      // transfer
	err          *Error    // detach
}

// pump sends what blocked links have queued, as far as the window allows.
func (s *Session) pump() {
	for s.blocked.len() > 0 && s.peerWindow > 0 {
		l := *s.blocked.front()
		if !l.flush() {
			return
		}
		s.blocked.pop()
		s.conn.raise(Event{Kind: EventFlow, Link: l})
	}
}

// flush writes what the link has queued. It returns false if some of that waits for the window.
func (l *Link) flush() bool {
	for l.Blocked() {
		if q := l.queue.front(); q.kind == queuedTransfer {
			written := l.writeQueued(q)
			if !written || q.missing > 0 {
				return written
			}
		}
		switch q := l.queue.pop(); q.kind {
		case queuedFlow:
			l.writeFlow(q.flow)
		case queuedDisposition:
			q.delivery.writeDisposition(&q.state, q.settled)
		case queuedDetach:
			l.writeDetach(q.closed, q.err)
		}
	}
	l.queue.release()
	return true
}

// writeQueued reports whether it wrote all that there is of a queued transfer.
func (l *Link) writeQueued(q *queued) (written bool) {
	if q.aborted {
		return l.writeAbort(q)
	}
	q.payload, written = l.writeTransfers(q.delivery, q.tag, q.payload, &q.state, q.missing == 0)
	if written {
		q.payload = nil
	}
	return written
}
