package forward

import (
	"bufio"
	"errors"
	"io"

	"github.com/jpmq/jpmq/amqp/codec"
)

// Format codes of the AMQP type system.
const (
	described = 0x00
	list8     = 0xc0
	map8      = 0xc1
	list32    = 0xd0
	map32     = 0xd1
)

// A span is a range of offsets in the stored message.
type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

// A compound is where a list or map is.
type compound struct {
	span
	items span
	count int
}

// A scanner walks encoded values without holding them. After an error it reads only nulls.
type scanner struct {
	source *bufio.Reader
	at     int
	err    error

	kept []byte // the encoding of the value being read
	room int    // how many more bytes of it are wanted; negative once it is too long
}

func (s *scanner) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = ErrMalformed
	}
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) atEnd() bool {
	_, err := s.source.Peek(1)
	if !errors.Is(err, io.EOF) {
		s.fail(err)
	}
	return err != nil || s.err != nil
}

// skip passes over n bytes.
func (s *scanner) skip(n int) {
	if n < 0 {
		s.fail(ErrMalformed)
	}
	s.room -= n
	for n > 0 && s.err == nil {
		b, err := s.source.Peek(min(n, bufferSize))
		s.fail(err)
		if s.room >= 0 {
			s.kept = append(s.kept, b...)
		}
		_, _ = s.source.Discard(len(b)) // they are in the buffer
		s.at += len(b)
		n -= len(b)
	}
}

// number reads a big-endian number of that many bytes.
func (s *scanner) number(width int) (n int) {
	b, _ := s.source.Peek(width) // skip meets the same error
	for _, digit := range b {
		n = n<<8 | int(digit)
	}
	s.skip(width)
	return n
}

// value reads a value, which is valid until the next. One of more than limit bytes reads as null.
func (s *scanner) value(limit int) codec.Value {
	s.kept, s.room = s.kept[:0], limit
	for missing := 1; missing > 0 && s.err == nil; missing-- {
		// The upper half of a format code gives the width of the value, or of its size.
		switch code := s.number(1); {
		case code == described:
			missing += 2
		case code < 0x40:
			s.fail(ErrMalformed)
		case code < 0xa0:
			s.skip([...]int{0, 1, 2, 4, 8, 16}[code>>4-4])
		case code&0x10 == 0:
			s.skip(s.number(1))
		default:
			s.skip(s.number(4))
		}
	}
	whole := s.room >= 0 && s.err == nil
	s.room = -1
	if !whole {
		return codec.Value{}
	}
	v, _, err := codec.Read(s.kept)
	if err != nil {
		s.fail(ErrMalformed)
	}
	return v
}

// enter reads up to the first item of a list or map. Null stands for an empty one.
func (s *scanner) enter() compound {
	var c compound
	c.start = s.at
	width := 0
	switch s.number(1) {
	case list8, map8:
		width = 1
	case list32, map32:
		width = 4
	}
	size := s.number(width)
	c.end = s.at + size
	c.count = s.number(width)
	c.items = span{s.at, c.end}
	return c
}
