package server

import (
	"bytes"
	"errors"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/spool"
)

// addPiece keeps a frame of a message that has more to come.
func (l *inLink) addPiece(piece []byte) {
	if l.unfinished == nil {
		l.unfinished = l.conn.server.budget.spool.NewBuffer()
	}
	l.unfinished.Append(piece)
}

func (l *inLink) dropUnfinished() {
	if l.unfinished != nil {
		l.unfinished.Reset()
		l.unfinished = nil
	}
}

// assemble returns the whole of a message, given its last frame. The caller releases
// the reservation once the message is stored or refused.
func (l *inLink) assemble(last []byte) (raw []byte, r reservation, err error) {
	if l.unfinished == nil {
		return bytes.Clone(last), reservation{}, nil
	}
	c, pieces := l.conn, l.unfinished
	defer l.dropUnfinished()

	r = c.server.budget.reservationFor(pieces.Len() + len(last))
	if !r.tryAcquire() {
		c.flush()                     // invariant 4 of the budget
		c.message = message.Message{} // or it would pin the last one, outside the budget
		c.withoutEngine(func() { err = r.acquire(c.ctx) })
		if err != nil {
			return nil, reservation{}, amqp.Errorf(amqp.ConnectionForced, "the connection ended before there was room for the message")
		}
	}
	c.withoutEngine(func() { raw, err = pieces.Bytes(last) })
	if err != nil {
		return nil, r, c.spoolError(err)
	}
	return raw, r, nil
}

// spoolError says why a message could not be kept, without naming the broker's files.
func (c *conn) spoolError(cause error) *amqp.Error {
	const prefix = "unfinished messages have used up their memory (--max-pending-bytes), and "
	if errors.Is(cause, spool.ErrFull) {
		return amqp.Errorf(amqp.ResourceLimitExceeded, prefix+"their room on disk (256 times --max-message-size, and no more than --max-store-size)")
	}
	c.log.Warn("cannot keep an unfinished message on disk", zap.Error(cause))
	return amqp.Errorf(amqp.ResourceLimitExceeded, prefix+"the disk is full or failing")
}
