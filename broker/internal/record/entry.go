package record

import (
	"encoding/binary"
	"errors"
	"math"
)

// Flags are the yes-or-no facts about an entry.
type Flags uint8

// The flags. The bits are on disk and never change.
const (
	Acquired   Flags = 1 << iota // some consumer has had it
	Dead                         // it is a dead letter
	Transient                    // its queue does not outlive the broker
	Lost                         // some consumer held it when its link failed
	Unfiltered                   // its subscription's filter has yet to say whether it belongs there
)

// An Entry is one queue's claim on a body. Times are milliseconds since 1970,
// with 0 for none.
type Entry struct {
	Queue    uint64
	Seq      uint64 // arrival: the id of this entry's first record
	Body     uint64 // the id of the body's record
	Size     uint32 // of the body
	Type     uint16 // 0 when untyped
	Flags    Flags
	Failures uint32
	Priority float64 // NaN for NULL
	Enqueued int64
	Expires  int64
	Due      int64 // not delivered before

	Annotations []byte // AMQP keys and values to merge in, alternating
	Group       []byte
	LastValue   []byte
}

// Append encodes e as the record with the given id. Seq and Body are stored as
// distances from it, which mostly take one byte each.
func (e *Entry) Append(dst []byte, id uint64) []byte {
	dst = binary.BigEndian.AppendUint64(dst, math.Float64bits(e.Priority))
	for _, n := range [...]uint64{
		e.Queue, id - e.Seq, id - e.Body, uint64(e.Size), uint64(e.Type), uint64(e.Flags), uint64(e.Failures),
		uint64(e.Enqueued), uint64(e.Expires), uint64(e.Due),
	} {
		dst = binary.AppendUvarint(dst, n)
	}
	for _, b := range [...][]byte{e.Annotations, e.Group, e.LastValue} {
		dst = append(binary.AppendUvarint(dst, uint64(len(b))), b...)
	}
	return dst
}

// MaxSize bounds what Append adds.
func (e *Entry) MaxSize() int {
	const numbers = 8 + 6*binary.MaxVarintLen64 + 7*binary.MaxVarintLen32
	return numbers + len(e.Annotations) + len(e.Group) + len(e.LastValue)
}

// DecodeEntry is the reverse of Entry.Append. The entry borrows from data.
func DecodeEntry(id uint64, data []byte) (Entry, error) {
	if len(data) < 8 {
		return Entry{}, errMalformed
	}
	r := reader{rest: data[8:]}
	e := Entry{
		Priority:    math.Float64frombits(binary.BigEndian.Uint64(data)),
		Queue:       r.uint(math.MaxUint64),
		Seq:         id - r.uint(id),
		Body:        id - r.uint(id),
		Size:        uint32(r.uint(math.MaxUint32)),
		Type:        uint16(r.uint(math.MaxUint16)),
		Flags:       Flags(r.uint(math.MaxUint8)),
		Failures:    uint32(r.uint(math.MaxUint32)),
		Enqueued:    int64(r.uint(math.MaxUint64)),
		Expires:     int64(r.uint(math.MaxUint64)),
		Due:         int64(r.uint(math.MaxUint64)),
		Annotations: r.bytes(),
		Group:       r.bytes(),
		LastValue:   r.bytes(),
	}
	return e, r.end()
}

// A Dedup says that a queue took a message with this key. It outlives the message.
type Dedup struct {
	Queue uint64
	At    int64
	Key   []byte
}

// Append encodes d.
func (d Dedup) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, d.Queue)
	dst = binary.AppendUvarint(dst, uint64(d.At))
	return append(binary.AppendUvarint(dst, uint64(len(d.Key))), d.Key...)
}

// MaxSize bounds what Append adds.
func (d Dedup) MaxSize() int { return 3*binary.MaxVarintLen64 + len(d.Key) }

// DecodeDedup is the reverse of Dedup.Append. The result borrows from data.
func DecodeDedup(data []byte) (Dedup, error) {
	r := reader{rest: data}
	d := Dedup{Queue: r.uint(math.MaxUint64), At: int64(r.uint(math.MaxUint64)), Key: r.bytes()}
	return d, r.end()
}

// Superseded encodes the fact that a newer value replaced the entry with this
// sequence number while a consumer held it, so that it must not come back.
func Superseded(seq uint64) []byte {
	return binary.AppendUvarint(nil, seq)
}

// DecodeSuperseded is the reverse of Superseded.
func DecodeSuperseded(data []byte) (seq uint64, err error) {
	r := reader{rest: data}
	seq = r.uint(math.MaxUint64)
	return seq, r.end()
}

var errMalformed = errors.New("malformed record")

// reader yields zeros from its first fault on, so decoders check once, at the end.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) uint(limit uint64) uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || v > limit {
		*r = reader{bad: true}
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) bytes() (b []byte) {
	switch n := r.uint(math.MaxUint32); {
	case n > uint64(len(r.rest)):
		*r = reader{bad: true}
	case n > 0:
		b, r.rest = r.rest[:n], r.rest[n:]
	}
	return b
}

func (r *reader) end() error {
	if r.bad || len(r.rest) > 0 {
		return errMalformed
	}
	return nil
}
