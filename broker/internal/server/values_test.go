package server_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
)

type sym = codec.Symbol

// The standard's descriptor codes.
const (
	codeOpen uint64 = 0x10 + iota
	codeBegin
	codeAttach
	codeFlow
	codeTransfer
	codeDisposition
	codeDetach
	codeEnd
	codeClose

	codeError       uint64 = 0x1d
	codeRejected    uint64 = 0x25
	codeSource      uint64 = 0x28
	codeTarget      uint64 = 0x29
	codeCoordinator uint64 = 0x30
	codeDeclare     uint64 = 0x31
	codeDischarge   uint64 = 0x32
	codeTxnState    uint64 = 0x34

	codeHeader              uint64 = 0x70
	codeDeliveryAnnotations uint64 = 0x71
	codeAnnotations         uint64 = 0x72
	codeProperties          uint64 = 0x73
	codeAppProperties       uint64 = 0x74
	codeData                uint64 = 0x75
	codeValue               uint64 = 0x77
)

// The positions of fields in their lists.
const (
	openContainer, openMaxFrame, openIdle, openOffered, openDesired, openProperties = 0, 2, 4, 7, 8, 9
	beginNextOutgoing, beginWindow                                                  = 1, 2

	attachName, attachSendMode, attachReceiveMode, attachSource, attachTarget  = 0, 3, 4, 5, 6
	attachCount, attachMaxSize, attachOffered, attachDesired, attachProperties = 9, 10, 11, 12, 13

	terminusAddress, terminusExpiry, terminusDynamic, targetCapabilities        = 0, 2, 4, 6
	sourceMode, sourceFilter, sourceDefault, sourceOutcomes, sourceCapabilities = 6, 7, 8, 9, 10

	flowNextIncoming, flowHandle, flowCount, flowCredit, flowDrain, flowEcho, flowProperties = 0, 4, 5, 6, 8, 9, 10

	transferID, transferTag, transferFormat, transferSettled, transferMore, transferState, transferAborted = 1, 2, 3, 4, 5, 7, 9

	headerDurable, headerPriority, headerTTL, headerFirstAcquirer, headerCount = 0, 1, 2, 3, 4
	propertyTo, propertySubject, propertyExpiry, propertyGroup                 = 2, 3, 8, 10
)

// fields sets items of a list by position.
type fields map[int]any

func list(code uint64, items ...any) codec.Described {
	return codec.Described{Descriptor: code, Value: append([]any{}, items...)}
}

func with(d codec.Described, changes ...fields) codec.Described {
	items := slices.Clone(d.Value.([]any))
	for _, change := range changes {
		for i, v := range change {
			items = append(items, make([]any, max(0, i+1-len(items)))...)
			items[i] = v
		}
	}
	return codec.Described{Descriptor: d.Descriptor, Value: items}
}

// at follows positions through nested described lists. What is missing is nil.
func at(v any, path ...int) any {
	for _, i := range path {
		d, _ := v.(codec.Described)
		if items, _ := d.Value.([]any); i < len(items) {
			v = items[i]
		} else {
			return nil
		}
	}
	return v
}

func codeOf(v any) uint64 {
	d, _ := v.(codec.Described)
	code, _ := d.Descriptor.(uint64)
	return code
}

func number(v any) uint32 { n, _ := v.(uint32); return n }

// symbolMap makes a map of keys and values in turn.
func symbolMap(pairs ...any) (m codec.Map) {
	for pair := range slices.Chunk(pairs, 2) {
		m = append(m, codec.Pair{Key: sym(pair[0].(string)), Value: pair[1]})
	}
	return m
}

func lookUp(m any, key string) any {
	pairs, _ := m.(codec.Map)
	v, _ := pairs.Get(key)
	return v
}

var (
	accepted = list(0x24)
	rejected = list(codeRejected)
	released = list(0x26)
	modified = list(0x27)
	failed   = list(0x27, true)
	notHere  = list(0x27, false, true)
)

func inTxn(id []byte, outcome any) codec.Described { return list(codeTxnState, id, outcome) }

func wantError(t *testing.T, got any, condition string, texts ...string) {
	t.Helper()
	description, _ := at(got, 1).(string)
	if at(got, 0) != sym(condition) || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(description, s) }) {
		t.Fatalf("got the error %v, want %s with %q", got, condition, texts)
	}
}

func wantRejected(t *testing.T, outcome any, condition string, texts ...string) {
	t.Helper()
	if codeOf(outcome) != codeRejected {
		t.Fatalf("got the outcome %v, want rejected with %s", outcome, condition)
	}
	wantError(t, at(outcome, 0), condition, texts...)
}

type section = codec.Described

func header(f fields) section     { return with(list(codeHeader), f) }
func properties(f fields) section { return with(list(codeProperties), f) }
func value(v any) section         { return section{Descriptor: codeValue, Value: v} }
func data(b []byte) section       { return section{Descriptor: codeData, Value: b} }

func annotations(pairs ...any) section {
	return section{Descriptor: codeAnnotations, Value: symbolMap(pairs...)}
}

func deliveryAnnotations(pairs ...any) section {
	return section{Descriptor: codeDeliveryAnnotations, Value: symbolMap(pairs...)}
}

func props(pairs ...any) section {
	m := symbolMap(pairs...)
	for i := range m {
		m[i].Key, _ = codec.Text(m[i].Key)
	}
	return section{Descriptor: codeAppProperties, Value: m}
}

func encode(b []byte, v any) []byte {
	b, err := codec.Append(b, v)
	if err != nil {
		panic(err)
	}
	return b
}

// message encodes sections, in the standard's order.
func message(sections ...section) (b []byte) {
	slices.SortStableFunc(sections, func(a, b section) int { return cmp.Compare(codeOf(a), codeOf(b)) })
	for _, s := range sections {
		b = encode(b, s)
	}
	return b
}

func text(name string, more ...section) []byte { return message(append(more, value(name))...) }

func texts(names string) (messages [][]byte) {
	for name := range strings.FieldsSeq(names) {
		messages = append(messages, text(name))
	}
	return messages
}

func job(name string, rank float64, more ...section) []byte {
	return text(fmt.Sprintf(`{"name": %q, "rank": %v}`, name, rank), more...)
}

func note(name string, more ...section) []byte {
	return text(fmt.Sprintf(`{"name": %q}`, name), more...)
}

// bulky returns a message whose every part differs from the others.
func bulky(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i ^ i>>8 ^ i>>16)
	}
	return message(data(b))
}

// A delivery is a message as the broker sent it.
type delivery struct {
	link    *link
	id      uint32
	tag     []byte
	settled bool
	frames  int
	payload []byte
}

func (d *delivery) section(code uint64) (found section) {
	for rest := d.payload; len(rest) > 0 && codeOf(found) != code; {
		v, after, err := codec.Decode(rest)
		check(d.link.t, err)
		if rest = after; codeOf(v) == code {
			found = v.(section)
		}
	}
	return found
}

// name returns the name of a job or note, or the whole of any other text.
func (d *delivery) name() string {
	body, _ := d.section(codeValue).Value.(string)
	var named struct{ Name string }
	if json.Unmarshal([]byte(body), &named) == nil {
		return named.Name
	}
	return body
}

func (d *delivery) annotation(key string) any { return lookUp(d.section(codeAnnotations).Value, key) }
func (d *delivery) count() int                { return int(number(at(d.section(codeHeader), headerCount))) }
func (d *delivery) firstAcquirer() bool {
	return at(d.section(codeHeader), headerFirstAcquirer) == true
}
