package egress

import (
	"io"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/forward"
	"github.com/jpmq/jpmq/broker/internal/ingest"
)

// A Buffer renders whole messages, one at a time. The zero value is ready.
type Buffer struct {
	message              message.Message
	annotations, payload []byte
}

// Render returns a stored message as it goes out. The result is valid until the next call.
func (b *Buffer) Render(stored []byte, e *Envelope, now int64) ([]byte, error) {
	if err := b.read(stored, e, now); err != nil {
		return nil, err
	}
	b.annotations = e.appendAnnotations(b.annotations[:0])
	b.payload = b.message.AppendForward(b.payload[:0], e.header(b.message.Header, now), b.annotations)
	return b.payload, nil
}

// read fills b.message.
func (b *Buffer) read(stored []byte, e *Envelope, now int64) error {
	if !e.Dead {
		return b.message.Outline(stored)
	}
	if err := b.message.Parse(stored); err != nil || !ingest.HasLapsed(&b.message, now) {
		return err
	}
	return b.message.Outline(ingest.WithoutExpiry(&b.message))
}

// Shrink gives up memory that is too much to keep for later messages.
func (b *Buffer) Shrink() {
	const mostKept = 4 << 20
	if cap(b.payload) > mostKept {
		b.payload = nil
	}
}

// Stream is [Buffer.Render] for a message that is too large to hold. open is as for [forward.Open].
func Stream(open func() io.Reader, e *Envelope, now int64) (*forward.Message, error) {
	changes := forward.Changes{
		Header:      func(h message.Header) message.Header { return e.header(h, now) },
		Annotations: e.appendAnnotations(nil),
	}
	if e.Dead {
		changes.LapsedKey, changes.Now = annotation.AbsoluteExpiry, now
	}
	return forward.Open(open, changes)
}
