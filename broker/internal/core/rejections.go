package core

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/rejection"
)

// A concealedError is an error as one client may have it, and the error behind that.
type concealedError struct {
	error
	cause error
}

func (e concealedError) Unwrap() error { return e.error }

// noteRejection counts and remembers a send whose Err is final.
func (c *Core) noteRejection(s *Send) {
	if p := s.producer; p != nil {
		p.conn.noteRefusal(p.node.name, s.request.Raw, cmp.Or(s.unconcealed, s.Err))
	}
}

var errFailedElsewhere = errors.New("the transaction was rolled back; the reason is left out, since it also sent to other queues")

// noteFailure records a commit that failed though each of its sends was staged. The first
// send stands for all. It takes the lock.
func (t *Txn) noteFailure(sends []*Send, err error) {
	if len(sends) == 0 || t.refused {
		return
	}
	n := sends[0].producer.node
	if slices.ContainsFunc(sends, func(s *Send) bool { return s.producer.node != n }) {
		err = errFailedElsewhere
	}
	t.conn.NoteRefusal(n.name, sends[0].request.Raw, err)
}

// NoteRefusal counts and remembers a send to a name that was refused before it reached a
// producer. raw is nil if there was no whole message.
func (conn *Connection) NoteRefusal(name string, raw []byte, err error) {
	conn.core.lock()
	defer conn.core.unlock()
	conn.noteRefusal(name, raw, err)
}

func (conn *Connection) noteRefusal(name string, raw []byte, err error) {
	c := conn.core
	if concealed, ok := errors.AsType[concealedError](err); ok {
		err = concealed.cause
	}
	r := rejection.New(time.UnixMilli(c.now), conn.client, raw, err)
	n := c.directory.nodes[name]
	if n == nil {
		c.rejections.AddUnknown(name, r)
		return
	}
	n.meter.Add(meter.Refused, c.now)
	c.rejections.Add(name, r)
}

// Rejections returns the latest refusals at a name, or at all names, as [rejection.Show] does.
func (c *Core) Rejections(by *access.Client, name string) []rejection.Entry {
	c.lock()
	all, rs := c.rejections.All(), c.rules
	c.unlock()
	return rejection.Show(all, by, name, rs)
}
