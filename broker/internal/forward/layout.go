package forward

import (
	"bufio"
	"io"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// The descriptors of the sections that may change.
const (
	headerCode              = 0x70
	deliveryAnnotationsCode = 0x71
	annotationsCode         = 0x72
	propertiesCode          = 0x73
)

var sectionCodes = map[string]uint64{
	"amqp:header:list":              headerCode,
	"amqp:delivery-annotations:map": deliveryAnnotationsCode,
	"amqp:message-annotations:map":  annotationsCode,
	"amqp:properties:list":          propertiesCode,
}

// longestScalar bounds the encoding of a section's descriptor, a header's field and a timestamp.
const longestScalar = 64

// A layout says where a stored message has the things that may change.
type layout struct {
	size   int
	header message.Header

	annotations compound // if there are none, an empty one where they would be
	replaced    []span   // the entries whose keys are among the changes

	properties compound
	expiry     span
	expiresAt  int64 // 0 for none
}

// scan reads a message to its end.
func scan(source *bufio.Reader, changes []byte) (*layout, error) {
	s := &scanner{source: source}
	l := &layout{header: message.Header{Priority: message.DefaultPriority}}
	code := s.section()
	bare := 0 // where the sections that have been read end
	if code == headerCode {
		l.scanHeader(s)
		bare = s.at
		code = s.section()
	}
	if code == deliveryAnnotationsCode {
		s.value(0)
		bare = s.at
		code = s.section()
	}
	l.annotations = compound{span: span{bare, bare}, items: span{bare, bare}}
	if code == annotationsCode {
		l.scanAnnotations(s, changes)
		code = s.section()
	}
	if code == propertiesCode {
		l.scanProperties(s)
	}
	// Damage can look like anything, so the source's own verdict comes first.
	rest, err := source.WriteTo(io.Discard)
	if err != nil {
		return nil, err
	}
	l.size = s.at + int(rest)
	return l, s.err
}

// section reads the next section's descriptor. It returns 0 at the end of the message.
func (s *scanner) section() uint64 {
	if s.atEnd() {
		return 0
	}
	if s.number(1) != described {
		s.fail(ErrMalformed)
	}
	descriptor := s.value(longestScalar)
	if code, ok := descriptor.Uint(); ok {
		return code
	}
	return sectionCodes[string(descriptor.Bytes())]
}

func (l *layout) scanHeader(s *scanner) {
	const knownFields = 5
	list := s.enter()
	count := min(list.count, knownFields)
	section, start := codec.BeginList(codec.AppendDescriptor(nil, headerCode))
	for range count {
		section = codec.AppendValue(section, s.value(longestScalar))
	}
	s.skip(list.end - s.at)
	var m message.Message
	if m.Parse(codec.EndList(section, start, count)) != nil {
		s.fail(ErrMalformed)
	}
	l.header = m.Header
}

// A key is an annotation's key: text, or else a number.
type key struct {
	text     string
	number   uint64
	isNumber bool
}

func keyOf(v codec.Value) key {
	number, isNumber := v.Uint()
	if isNumber {
		return key{number: number, isNumber: true}
	}
	return key{text: string(v.Bytes())}
}

func (l *layout) scanAnnotations(s *scanner, changes []byte) {
	changed := map[key]bool{}
	for rest := changes; len(rest) > 0; {
		var k codec.Value
		k, rest, _ = codec.Read(rest)
		_, rest, _ = codec.Read(rest)
		changed[keyOf(k)] = true
	}
	l.annotations = s.enter()
	for i := 0; i < l.annotations.count && s.err == nil; i += 2 {
		start := s.at
		k := s.value(len(changes) + longestScalar)
		replaced := !k.IsNull() && changed[keyOf(k)]
		s.value(0)
		if replaced {
			l.replaced = append(l.replaced, span{start, s.at})
		}
	}
	l.annotations.items.end = s.at
	s.skip(l.annotations.end - s.at)
}

func (l *layout) scanProperties(s *scanner) {
	l.properties = s.enter()
	if l.properties.count > int(message.AbsoluteExpiryTime) {
		for range message.AbsoluteExpiryTime {
			s.value(0)
		}
		l.expiry.start = s.at
		l.expiresAt = s.value(longestScalar).Timestamp()
		l.expiry.end = s.at
	}
	s.skip(l.properties.end - s.at)
}
