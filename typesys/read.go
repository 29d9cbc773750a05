package typesys

import (
	"cmp"
	"math"
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/decimal"
)

// MaxDepth is the deepest nesting of maps and lists that Read can be asked to
// allow. It keeps the stack small.
const MaxDepth = codec.MaxDepth

const (
	// A text up to this size is cheaper to copy than to point at.
	maxCopiedText = 32
	// Up to this many fields, plain loops beat hashing and a real sort.
	narrowNode = 16
	// A Doc lets go of buffers above these sizes, so that one huge message
	// does not pin its memory for good.
	keptValues = 1 << 18
	keptBytes  = 4 << 20
)

// Read validates m's body against t and fills d with it. The body is an AMQP
// map, or a JSON object in a string, a binary or data sections. It may nest
// maxDepth maps and lists; 0 means MaxDepth.
//
// Read does not run the type's Checks.
//
// The error names the path, what was expected and what came. After it, d is empty.
// One that is about the AMQP encoding itself matches [codec.ErrMalformed].
func (d *Doc) Read(t *Type, m *message.Message, maxDepth int) error {
	if maxDepth <= 0 || maxDepth > MaxDepth {
		maxDepth = MaxDepth
	}
	d.reset(maxDepth)
	root, rej := d.readBody(t.Root, m.Body())
	if rej == nil && uint64(max(len(d.table), len(d.copied))) > math.MaxUint32 {
		rej = reject("the body is too large to index; lower --max-message-size")
	}
	if rej != nil {
		rej.typeName = t.Name
		return rej
	}
	d.root = root
	return nil
}

func (d *Doc) reset(maxDepth int) {
	clear(d.borrowed)
	d.root, d.repeats, d.maxDepth = Value{}, d.repeats[:0], maxDepth
	recycle(&d.table, keptValues)
	recycle(&d.pending, keptValues)
	recycle(&d.entries, keptValues)
	recycle(&d.decimals, keptValues)
	recycle(&d.borrowed, keptValues)
	recycle(&d.copied, keptBytes)
	recycle(&d.joined, keptBytes)
	recycle(&d.unescaped, keptBytes)
}

func recycle[T any](s *[]T, kept int) {
	if *s = (*s)[:0]; cap(*s) > kept {
		*s = nil
	}
}

func (d *Doc) readBody(root *Node, body message.Body) (Value, *rejection) {
	switch body.Kind {
	case message.BodyNone:
		return Value{}, notABody("a message with no body")
	case message.BodySequence:
		return Value{}, notABody("an amqp-sequence body")
	case message.BodyData:
		return d.readJSON(root, body.Data(&d.joined))
	}
	switch v := body.Value(); v.Kind() {
	case codec.KindMap:
		return d.nativeNode(root, v, 1)
	case codec.KindBinary:
		return d.readJSON(root, v.Bytes())
	case codec.KindString:
		node, rej := d.readJSON(root, v.Bytes())
		if rej != nil {
			rej.cause = v.Check() // a string that is not UTF-8 is also broken AMQP
		}
		return node, rej
	default:
		return Value{}, notABody(describeNative(v))
	}
}

// find returns the slot of the field with this name, or -1.
func (n *Node) find(name []byte) int {
	if len(n.Fields) > narrowNode {
		if slot, ok := n.slots[string(name)]; ok {
			return slot
		}
		return -1
	}
	for slot := range n.Fields {
		if n.Fields[slot].Name == string(name) {
			return slot
		}
	}
	return -1
}

// closeNode checks that the fields pending from base on make a whole node,
// and moves them to the table.
func (d *Doc) closeNode(n *Node, base int) (Value, *rejection) {
	fields := d.pending[base:]
	full := len(fields) == len(n.Fields)
	if full && inSlotOrder(fields) { // as most nodes come
		return d.close(base), nil
	}
	sortBySlot(fields)
	if d.only != nil || full && inSlotOrder(fields) {
		return d.close(base), nil
	}
	required, previous := 0, int32(-1)
	for _, v := range fields {
		f := &n.Fields[v.slot]
		if v.slot == previous {
			return Value{}, reject("the field is given twice").in(f.Name)
		}
		if previous = v.slot; f.Required() {
			required++
		}
	}
	if required < n.required {
		return Value{}, missing(n, fields)
	}
	return d.close(base), nil
}

// inSlotOrder reports whether each field lies at its slot.
func inSlotOrder(fields []Value) bool {
	for i, v := range fields {
		if int(v.slot) != i {
			return false
		}
	}
	return true
}

func sortBySlot(fields []Value) {
	if len(fields) > narrowNode {
		slices.SortFunc(fields, func(a, b Value) int { return cmp.Compare(a.slot, b.slot) })
		return
	}
	for i := 1; i < len(fields); i++ {
		for j := i; j > 0 && fields[j].slot < fields[j-1].slot; j-- {
			fields[j], fields[j-1] = fields[j-1], fields[j]
		}
	}
}

// closeReference is closeNode for the nodes of a reference.
func (d *Doc) closeReference(f *Field, base int) (Value, *rejection) {
	switch count := len(d.pending) - base; {
	case count < f.Min || f.Max >= 0 && count > f.Max:
		return Value{}, outOfBounds(f, count)
	case count == 0:
		return Value{}, nil
	}
	return d.close(base), nil
}

func (d *Doc) close(base int) Value {
	start := len(d.table)
	d.table = append(d.table, d.pending[base:]...)
	d.pending = d.pending[:base]
	return d.tableFrom(start)
}

func (d *Doc) tableFrom(start int) Value  { return runValue(inTable, start, len(d.table)-start) }
func (d *Doc) copiedFrom(start int) Value { return runValue(inCopied, start, len(d.copied)-start) }

// text makes a value of bytes. Unless they lie in the message, they are copied.
func (d *Doc) text(b []byte, inMessage bool) Value {
	if inMessage && len(b) > maxCopiedText {
		d.borrowed = append(d.borrowed, slices.Clip(b))
		return Value{bits: uint64(len(d.borrowed) - 1), form: inBorrowed}
	}
	start := len(d.copied)
	d.copied = append(d.copied, b...)
	return d.copiedFrom(start)
}

func (d *Doc) decimalValue(n decimal.Decimal) Value {
	if n.Sign() == 0 {
		return Value{form: inDecimals}
	}
	d.decimals = append(d.decimals, n)
	return Value{bits: uint64(len(d.decimals)), form: inDecimals}
}

// takesDecimal reports whether the field reads a number by way of its exact digits.
func (f *Field) takesDecimal() bool { return f.Kind == Decimal || f.Unit != 0 }

// fromDecimal makes the value of a field that takesDecimal.
func (d *Doc) fromDecimal(f *Field, n decimal.Decimal) (Value, bool) {
	if f.Kind == Date {
		return dateFromCount(n, f.Unit)
	}
	return d.decimalValue(n), true
}

// fromText makes a scalar of valid UTF-8, which the two forms of body thus read alike.
func (d *Doc) fromText(f *Field, b []byte, inMessage bool) (Value, bool) {
	switch f.Kind {
	case String:
		return d.text(b, inMessage), true
	case Enum:
		return d.text(b, inMessage), f.enum.allowed[string(b)]
	case Decimal:
		n, err := decimal.Parse(b)
		return d.decimalValue(n), err == nil
	case Date:
		ms, ok := ParseDate(b)
		return intValue(ms), ok
	case Ident:
		if n, ok := IdentInt(b); ok {
			return intValue(n), true
		}
		if !isUpperUUID(b) {
			return d.text(b, inMessage), true
		}
		start := len(d.copied)
		d.copied = AppendIdentText(d.copied, b)
		return d.copiedFrom(start), true
	}
	return Value{}, false
}
