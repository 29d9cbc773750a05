package typesys

import (
	"bytes"
	"encoding/base64"

	"github.com/jpmq/jpmq/internal/decimal"
)

// A jsonReader validates JSON text against a type as it scans it. The type
// says what must come next, so nothing is read twice.
type jsonReader struct {
	jsonScanner
	doc *Doc
}

func (d *Doc) readJSON(root *Node, text []byte) (Value, *rejection) {
	r := jsonReader{jsonScanner{text: text, scratch: &d.unescaped}, d}
	r.literal("\uFEFF")
	if r.peek() != '{' {
		return Value{}, r.notAnObject()
	}
	node, rej := r.node(root, 1)
	if r.peek(); rej == nil && r.at < len(text) {
		rej = r.unexpected("the end of the body")
	}
	if rej != nil && isWideText(text) {
		rej = r.notAnObject()
	}
	return node, rej
}

// node reads an object that lies at the given depth, from its opening brace.
func (r *jsonReader) node(n *Node, depth int) (Value, *rejection) {
	d := r.doc
	if depth > d.maxDepth {
		return Value{}, d.tooDeep()
	}
	r.at++
	base, guess := len(d.pending), 0
	// One field more than the node has is a repeat, which closeNode reports.
	for more := !r.accept('}'); more && len(d.pending)-base <= len(n.Fields); {
		slot, rej := r.slot(n, guess)
		if rej != nil {
			return Value{}, rej
		}
		guess = slot + 1
		if slot < 0 { // undeclared fields come in runs
			guess = len(n.Fields)
		}
		if slot < 0 || d.only != nil && !d.only.has(&n.Fields[slot]) {
			if rej := r.skip(depth + 1); rej != nil {
				return Value{}, rej
			}
		} else {
			value, rej := r.value(&n.Fields[slot], depth+1)
			if rej != nil {
				return Value{}, rej.in(n.Fields[slot].Name)
			}
			value.slot = int32(slot)
			d.pending = append(d.pending, value)
		}
		if more = r.accept(','); !more && !r.accept('}') {
			return Value{}, r.unexpected(`"," or "}"`)
		}
	}
	return d.closeNode(n, base)
}

// slot reads a field's name and its colon. Most often the field is the guess.
// One that an open node does not declare has the slot -1.
func (r *jsonReader) slot(n *Node, guess int) (int, *rejection) {
	if r.peek() == '"' && guess < len(n.Fields) && n.verbatim && r.quoted(n.Fields[guess].Name) {
		if !r.accept(':') {
			return 0, r.unexpected(`":"`)
		}
		return guess, nil
	}
	name, _, rej := r.key(n.Open)
	if rej != nil {
		return 0, rej
	}
	slot := n.find(name)
	if slot < 0 && !n.Open {
		return 0, unknownField(n, name)
	}
	return slot, nil
}

// value reads a field or an item, which lies at the given depth if it nests.
func (r *jsonReader) value(f *Field, depth int) (Value, *rejection) {
	switch {
	case r.peek() == 'n' && f.Nullable() && r.literal("null"):
		return Value{}, nil
	case f.List:
		return r.list(f, depth)
	case f.Map:
		return r.mapOf(f, depth)
	case f.Kind == Reference:
		return r.reference(f, depth)
	case f.Kind == Any:
		return r.anyValue(depth)
	}
	return r.scalar(f)
}

func (r *jsonReader) reference(f *Field, depth int) (Value, *rejection) {
	d := r.doc
	base := len(d.pending)
	switch {
	case r.peek() == '{':
		node, rej := r.node(f.Target, depth)
		if rej != nil {
			return Value{}, rej
		}
		d.pending = append(d.pending, node)
		return d.closeReference(f, base)
	case !r.accept('['):
		return Value{}, r.refuse(func(got string) *rejection { return wrongShape(f, got) })
	case depth > d.maxDepth:
		return Value{}, d.tooDeep()
	}
	for more := !r.accept(']'); more; {
		index := len(d.pending) - base
		if r.peek() != '{' {
			return Value{}, r.refuse(func(got string) *rejection { return notANode(f.Target, got) }).at(index)
		}
		node, rej := r.node(f.Target, depth+1)
		if rej != nil {
			return Value{}, rej.at(index)
		}
		d.pending = append(d.pending, node)
		if more = r.accept(','); !more && !r.accept(']') {
			return Value{}, r.unexpected(`"," or "]"`)
		}
	}
	return d.closeReference(f, base)
}

func (r *jsonReader) list(f *Field, depth int) (Value, *rejection) {
	d := r.doc
	if !r.accept('[') {
		return Value{}, r.refuse(func(got string) *rejection { return wrongShape(f, got) })
	}
	if depth > d.maxDepth {
		return Value{}, d.tooDeep()
	}
	base := len(d.pending)
	for more := !r.accept(']'); more; {
		index := len(d.pending) - base
		value, rej := r.value(f.Item, depth+1)
		if rej != nil {
			return Value{}, rej.at(index)
		}
		d.pending = append(d.pending, value)
		if more = r.accept(','); !more && !r.accept(']') {
			return Value{}, r.unexpected(`"," or "]"`)
		}
	}
	return d.close(base), nil
}

func (r *jsonReader) mapOf(f *Field, depth int) (Value, *rejection) {
	d := r.doc
	if !r.accept('{') {
		return Value{}, r.refuse(func(got string) *rejection { return wrongShape(f, got) })
	}
	if depth > d.maxDepth {
		return Value{}, d.tooDeep()
	}
	base := len(d.entries)
	for more := !r.accept('}'); more; {
		name, inMessage, rej := r.key(f == anyMap)
		if rej != nil {
			return Value{}, rej
		}
		key := d.text(name, inMessage)
		value, rej := r.value(f.Item, depth+1)
		if rej != nil {
			return Value{}, rej.under(d.Bytes(key))
		}
		d.addEntry(key, value)
		if more = r.accept(','); !more && !r.accept('}') {
			return Value{}, r.unexpected(`"," or "}"`)
		}
	}
	return d.closeMap(f, base)
}

func (r *jsonReader) scalar(f *Field) (Value, *rejection) {
	var value Value
	var text []byte
	ok := false
	first := r.peek()
	start := r.at
	switch {
	case first == '"':
		var inMessage bool
		var rej *rejection
		if text, inMessage, rej = r.string(); rej != nil {
			return Value{}, rej
		}
		if f.Kind == Binary {
			value, ok = r.doc.fromBase64(text)
		} else {
			value, ok = r.doc.fromText(f, text, inMessage)
		}
	case first == '-' || isDigit(first):
		if n, size := scanNumber(r.text[start:]); size > 0 {
			r.at += size
			text = r.text[start:r.at]
			if value, ok = n.value(f.Kind, text); !ok {
				value, ok = r.doc.fromDigits(f, text)
			}
		}
	case f.Kind == Boolean:
		value, ok = boolValue(first == 't'), r.literal("true") || r.literal("false")
	}
	if ok {
		return value, nil
	}
	r.at = start
	return Value{}, r.refuse(func(got string) *rejection {
		if f.Kind == Binary {
			return reject("expected BINARY as base64 text, got %s", got)
		}
		return wrongScalar(f, got, string(text), first == '-' || isDigit(first))
	})
}

// fromDigits reads a JSON number for a field that needs more of it than 64 bits keep.
func (d *Doc) fromDigits(f *Field, text []byte) (Value, bool) {
	if f.Kind == Ident && !bytes.ContainsAny(text, ".eE") {
		return d.text(text, true), true
	}
	n, err := decimal.Parse(text)
	if err != nil || !f.takesDecimal() {
		return Value{}, false
	}
	return d.fromDecimal(f, n)
}

// fromBase64 decodes the standard alphabet, with or without padding.
func (d *Doc) fromBase64(text []byte) (Value, bool) {
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(text, '=') >= 0 {
		encoding = base64.StdEncoding
	}
	start := len(d.copied)
	var err error
	d.copied, err = encoding.AppendDecode(d.copied, text)
	return d.copiedFrom(start), err == nil
}
