// Package forward passes on a message that is too large to hold in memory. The
// result means the same as that of [message.Message.AppendForward].
//
// It reads the stored message twice: once to verify it and work out a few edits,
// and then again, as slowly as the receiver likes, to apply them. Its memory does
// not depend on the size of the message or of any section.
package forward

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// ErrMalformed means that the source ended well, but is not a message.
var ErrMalformed = errors.New("the stored message is malformed")

// bufferSize spares the source a Read for each small frame.
const bufferSize = 32 << 10

// Changes say how the message that goes out differs from the one that was stored.
// Its delivery annotations are always dropped.
type Changes struct {
	// Header returns the header that takes the place of the message's own.
	Header func(message.Header) message.Header
	// Annotations are merged into the message annotations, as by AppendForward.
	Annotations []byte
	// LapsedKey, if set, is the annotation to which an absolute-expiry-time moves
	// if it is not after Now.
	LapsedKey string
	Now       int64
}

// An edit replaces a span of the source.
type edit struct {
	span
	with []byte
}

// A Message is a reader of a message with its changes made.
type Message struct {
	source *bufio.Reader
	at     int    // in the source
	edits  []edit // those still to come, in order
	size   int
	left   int
}

// Open reads a message through, and returns a reader of its changed form. Each call
// of open must give the same bytes from their start, or else fail before their end.
func Open(open func() io.Reader, c Changes) (*Message, error) {
	source := bufio.NewReaderSize(open(), bufferSize)
	l, err := scan(source, c.Annotations)
	if err != nil {
		return nil, err
	}
	lapsed := c.LapsedKey != "" && l.expiresAt != 0 && l.expiresAt <= c.Now
	if lapsed { // the annotations come first, and were scanned without this key
		moved := codec.AppendTimestamp(codec.AppendSymbol(nil, c.LapsedKey), l.expiresAt)
		c.Annotations = append(moved, c.Annotations...)
		source.Reset(open())
		l, err = scan(source, c.Annotations)
		if err != nil {
			return nil, err
		}
	}
	source.Reset(open())
	m := &Message{source: source, edits: l.leadingEdits(c), size: l.size}
	if lapsed {
		m.edits = append(m.edits, l.expiryEdits()...)
	}
	for _, e := range m.edits {
		m.size += len(e.with) - e.len()
	}
	m.left = m.size
	return m, nil
}

// leadingEdits replace the header, drop the delivery annotations, and merge the message annotations.
func (l *layout) leadingEdits(c Changes) []edit {
	var empty message.Message
	h := c.Header(l.header)
	head := empty.AppendForward(nil, h, nil)

	// Merging into nothing settles which of the changes count.
	section, _, _ := codec.Read(empty.AppendForward(nil, h, c.Annotations)[len(head):])
	_, merged := section.Described()
	var added []byte
	count := l.annotations.count - 2*len(l.replaced)
	for items := merged.Items(); items.Len() > 0; count++ {
		item, _ := items.Next()
		added = codec.AppendValue(added, item)
	}

	own := l.annotations.items
	edits := []edit{{span: span{0, own.start}}}
	size := own.len() + len(added)
	for _, entry := range l.replaced {
		edits = append(edits, edit{span: entry})
		size -= entry.len()
	}
	if count > 0 {
		head = appendPreamble(codec.AppendDescriptor(head, annotationsCode), map32, size, count)
	}
	edits[0].with = head
	return append(edits, edit{span{own.end, l.annotations.end}, added})
}

// expiryEdits make the absolute-expiry-time null.
func (l *layout) expiryEdits() []edit {
	list, null := l.properties, codec.AppendNull(nil)
	size := list.end - list.items.start - l.expiry.len() + len(null)
	return []edit{
		{span{list.start, list.items.start}, appendPreamble(nil, list32, size, list.count)},
		{l.expiry, null},
	}
}

// appendPreamble begins a list or map whose items take up size bytes.
func appendPreamble(dst []byte, code byte, size, count int) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, code), uint32(4+size))
	return binary.BigEndian.AppendUint32(dst, uint32(count))
}

// Size returns how many bytes the message has in all.
func (m *Message) Size() int { return m.size }

// Read implements io.Reader. It gives the last byte only once the source has ended well.
func (m *Message) Read(p []byte) (int, error) {
	if m.left == 0 {
		return 0, io.EOF
	}
	n, err := m.next(p[:min(len(p), m.left)])
	if err == nil && n == m.left {
		_, err = m.source.WriteTo(io.Discard)
	}
	if errors.Is(err, io.EOF) {
		err = ErrMalformed
	}
	if err != nil {
		return 0, err
	}
	m.left -= n
	return n, nil
}

// next reads from the edit that is due, or else from the source up to the next edit.
func (m *Message) next(p []byte) (int, error) {
	for len(m.edits) > 0 && m.edits[0].start == m.at {
		e := &m.edits[0]
		if len(e.with) > 0 {
			n := copy(p, e.with)
			e.with = e.with[n:]
			return n, nil
		}
		if _, err := m.source.Discard(e.len()); err != nil {
			return 0, err
		}
		m.at, m.edits = e.end, m.edits[1:]
	}
	if len(m.edits) > 0 {
		p = p[:min(len(p), m.edits[0].start-m.at)]
	}
	n, err := io.ReadAtLeast(m.source, p, min(len(p), 1))
	m.at += n
	return n, err
}
