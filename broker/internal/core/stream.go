package core

import (
	"bytes"
	"errors"
	"io"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/egress"
	"github.com/jpmq/jpmq/broker/internal/forward"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/persist"
)

// largeMessage is the size above which a message is not worth a copy for each reader.
const largeMessage = 128 << 10

// Large reports whether the message should be read with Stream, and not rendered whole.
func (d *Delivery) Large() bool { return d.size > largeMessage }

// A Stream is a delivery's message in the form in which it goes out, read piece by
// piece. Its body stays in the store until Close, whatever becomes of its entry.
// It belongs to one goroutine, and its methods take the lock.
type Stream struct {
	core     *Core
	delivery *Delivery
	message  *forward.Message
	closed   bool
}

// Stream opens a delivery's message, and reads it through once to verify it. It
// must not be called inside Render.
//
// The result is nil if the delivery is skipped, as by Renderer.Each.
func (c *Core) Stream(d *Delivery) (*Stream, error) {
	s, now := &Stream{core: c, delivery: d}, c.Now()
	if !s.pinBody(now) {
		return nil, nil
	}
	var err error
	s.message, err = egress.Stream(s.openBody, &d.envelope, now)
	if err != nil {
		defer s.Close()
		return nil, s.fail(err)
	}
	if !d.consumer.browsing {
		c.lock()
		defer c.unlock()
		d.consumer.queue.count(meter.Delivered)
	}
	return s, nil
}

// pinBody keeps the body in the store, unless its message has expired or gone.
func (s *Stream) pinBody(now int64) bool {
	c, d := s.core, s.delivery
	c.lock()
	defer c.unlock()
	if d.envelope.Expired(now) {
		d.skip(nil)
		return false
	}
	if !d.present() {
		return false
	}
	if d.memory == nil {
		c.journal.ShareBody(d.body)
	}
	return true
}

// present reports whether the delivery's entry still has the body that it had.
func (d *Delivery) present() bool {
	q := d.consumer.queue
	return !q.deleted && q.backlog.Has(d.ref) && (d.memory != nil || q.backlog.Entry(d.ref.Slot).Body == d.body)
}

func (s *Stream) openBody() io.Reader {
	if d := s.delivery; d.memory != nil {
		return bytes.NewReader(d.memory)
	}
	return s.core.journal.Stream(s.delivery.body)
}

// Size returns how many bytes the stream has in all.
func (s *Stream) Size() int { return s.message.Size() }

// ErrSkipped ends a stream whose message turns out to be damaged or gone. Its
// delivery needs no settling.
var ErrSkipped = errors.New("the message cannot be read to its end")

// Read implements io.Reader. It never gives the last byte of a damaged message.
// Any error but io.EOF and ErrSkipped means that the store has stopped.
func (s *Stream) Read(p []byte) (int, error) {
	if s.closed {
		return 0, ErrSkipped
	}
	n, err := s.message.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	defer s.Close()
	if err := s.fail(err); err != nil {
		return 0, err
	}
	return 0, ErrSkipped
}

// fail skips the delivery if its message is at fault, and otherwise returns the store's error.
func (s *Stream) fail(cause error) error {
	c, d := s.core, s.delivery
	gone := errors.Is(cause, persist.ErrNotFound)
	if !gone && !errors.Is(cause, persist.ErrDamaged) && !errors.Is(cause, forward.ErrMalformed) {
		return journal.Classify(cause)
	}
	c.lock()
	defer c.unlock()
	if d.present() {
		d.skip(cause)
	} else if !gone {
		c.cfg.Log.Error("a message that had left its queue was found damaged on its way out, and its delivery was aborted",
			zap.Stringer("in", d.consumer.queue), zap.Uint64("message", d.ref.Seq), zap.Error(cause))
	}
	return nil
}

// Close lets the body go. It may be called more than once.
func (s *Stream) Close() {
	if s.closed {
		return
	}
	s.closed = true
	if d := s.delivery; d.memory == nil {
		s.core.lock()
		defer s.core.unlock()
		s.core.journal.ReleaseBody(d.body)
	}
}
