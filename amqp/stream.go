package amqp

import (
	"bytes"
	"errors"
)

// Stream is [Link.Send] for a message of size bytes that the application supplies
// piece by piece, with [Link.SendPiece]. The link must not be [Link.Blocked], and is
// until the last piece is out. Detaching the link before then aborts the delivery.
//
// What other links of the session send meanwhile goes out between the pieces.
func (l *Link) Stream(tag []byte, size int, settled bool, state State) (*Delivery, error) {
	if err := l.checkSend(tag, size, settled, &state); err != nil {
		return nil, err
	}
	if l.Blocked() || size <= 0 {
		return nil, errors.New("a streamed message cannot be empty, or start on a blocked link")
	}
	d := l.useCredit(settled)
	d.queued = true
	l.queue.push(queued{kind: queuedTransfer, delivery: d, tag: bytes.Clone(tag), state: state, missing: size})
	return d, nil
}

// WantsPiece reports whether a streamed message is unfinished, and all its pieces so
// far are out. If some wait for the session's window, [EventFlow] comes when they are gone.
func (l *Link) WantsPiece() bool {
	return l.streaming() && len(l.queue.front().payload) == 0
}

func (l *Link) streaming() bool { return l.Blocked() && l.queue.front().missing > 0 }

// SendPiece sends the next bytes of a streamed message, and copies what it needs of
// them. It is a misuse unless [Link.WantsPiece].
func (l *Link) SendPiece(piece []byte) error {
	switch {
	case l.ended:
		return ErrEnded
	case !l.WantsPiece():
		return errors.New("the link does not want a piece of a message now")
	case len(piece) == 0 || len(piece) > l.queue.front().missing:
		return errors.New("a piece is empty, or goes past the end of the message")
	}
	q := l.queue.front()
	d := q.delivery
	q.payload = piece
	q.missing -= len(piece)
	if l.flush() {
		return nil
	}
	if l.queue.front().delivery == d {
		q.payload = bytes.Clone(q.payload)
	}
	l.session.blocked.push(l)
	return nil
}

// Abort ends an unfinished streamed message, which the peer then discards. Its
// delivery is settled. Abort does nothing if there is none.
func (l *Link) Abort() {
	if !l.streaming() {
		return
	}
	awaitsWindow := !l.WantsPiece()
	q := l.queue.front()
	q.payload, q.missing, q.aborted = nil, 0, true
	q.delivery.markSettled()
	if !awaitsWindow && !l.flush() {
		l.session.blocked.push(l)
	}
}

// writeAbort writes the frame that aborts a delivery, if the window allows.
func (l *Link) writeAbort(q *queued) (written bool) {
	s, d := l.session, q.delivery
	if s.peerWindow == 0 {
		return false
	}
	// Even if this is its only frame: the peer must count the credit that it used.
	first := d.position == 0
	if first {
		s.outgoing.add(d, s.outgoing.nextID())
	}
	w := l.beginTransfer(d, q.tag, first)
	w.bool(false) // more
	w.null()      // rcv-settle-mode
	w.null()      // state
	w.bool(false) // resume
	w.bool(true)  // aborted
	s.conn.endSmallFrame(&w)
	s.nextOutgoingID++
	s.peerWindow--
	d.queued = false
	return true
}
