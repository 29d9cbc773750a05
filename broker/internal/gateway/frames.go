package gateway

import (
	"bytes"
	"encoding/binary"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

// A protocol header and a frame's header have the same size.
const headerSize = 8

// The descriptors that matter here.
const (
	openCode  = 0x10
	closeCode = 0x18
	errorCode = 0x1d
)

// A frameScanner follows what a JPMQ broker sends, far enough to know where its frames end
// and whether the connection is open.
type frameScanner struct {
	opened, closed bool
}

// scan returns how much of data is whole headers and frames, and false if something else follows.
func (s *frameScanner) scan(data []byte) (whole int, ok bool) {
	for rest := data; len(rest) >= headerSize; rest = data[whole:] {
		if bytes.HasPrefix(rest, []byte("AMQP")) { // no frame is that long
			whole += headerSize
			continue
		}
		size, bodyAt := int64(binary.BigEndian.Uint32(rest)), 4*int64(rest[4])
		if bodyAt < headerSize || size < bodyAt {
			return whole, false
		}
		if size > int64(len(rest)) {
			break
		}
		body := rest[bodyAt:size]
		s.opened = s.opened || bytes.HasPrefix(body, openDescriptor)
		s.closed = s.closed || bytes.HasPrefix(body, closeDescriptor)
		whole += int(size)
	}
	return whole, true
}

var (
	openDescriptor  = codec.AppendDescriptor(nil, openCode)
	closeDescriptor = codec.AppendDescriptor(nil, closeCode)
)

func (s *frameScanner) needsClose() bool { return s.opened && !s.closed }

// closeFrame must fit the smallest frame that a client may ask for, which is 512 bytes.
func closeFrame(condition amqp.Condition, description string) []byte {
	frame := []byte{0, 0, 0, 0, headerSize / 4, 0, 0, 0}
	frame, closeAt := codec.BeginList(codec.AppendDescriptor(frame, closeCode))
	frame, errorAt := codec.BeginList(codec.AppendDescriptor(frame, errorCode))
	frame = codec.AppendSymbol(frame, string(condition))
	frame = codec.AppendString(frame, description)
	frame = codec.EndList(frame, errorAt, 2)
	frame = codec.EndList(frame, closeAt, 1)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)))
	return frame
}
