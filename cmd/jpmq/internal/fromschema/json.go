package fromschema

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/typesys/source"
)

// maxInput bounds all the files of a schema together.
const maxInput = 32 << 20

// A value is a part of a JSON file. Members keep their order, which becomes that of the fields.
type value struct {
	kind     kindSet // one kind
	text     string  // a string's content, or any other scalar as it is written
	children []*value
	byKey    map[string]*value

	file       *file
	parent     *value
	key        string    // in the parent; a position, if that is an array
	start, end int       // in the file's text
	resource   *resource // that it lies in; set for objects and booleans
}

type file struct{ path, text string }

// parseFile reads one JSON text of at most limit bytes.
func parseFile(in io.Reader, path string, limit int) (*value, error) {
	text, err := io.ReadAll(io.LimitReader(source.NewReader(in), int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(text) > limit {
		return nil, fmt.Errorf("%s: a schema may have at most %dMiB, with the files that it refers to", path, maxInput>>20)
	}
	f := &file{path: path, text: string(text)}
	decoder := jsontext.NewDecoder(strings.NewReader(f.text))
	root, err := f.parseValue(decoder)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, f.errorf(int(syntax.ByteOffset), "not valid JSON: %v", syntax.Err)
	}
	if err != nil {
		return nil, err
	}
	if rest := strings.TrimLeft(f.text[root.end:], " \t\r\n"); rest != "" {
		return nil, f.errorf(len(f.text)-len(rest), "not valid JSON: there is more text after the schema")
	}
	return root, nil
}

func (f *file) parseValue(decoder *jsontext.Decoder) (*value, error) {
	before := int(decoder.InputOffset())
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	v := &value{file: f, text: token.String()}
	v.start = len(f.text) - len(strings.TrimLeft(f.text[before:], " \t\r\n,:"))
	switch token.Kind() {
	case 'n':
		v.kind = nullKind
	case 't', 'f':
		v.kind = booleanKind
	case '"':
		v.kind = stringKind
	case '0':
		v.kind = fractionKind
		if n, ok := v.number(); ok && isWhole(n) {
			v.kind = integerKind
		}
	case '[':
		v.kind = arrayKind
		err = f.parseChildren(decoder, v, ']')
	default:
		v.kind, v.byKey = objectKind, map[string]*value{}
		err = f.parseChildren(decoder, v, '}')
	}
	v.end = int(decoder.InputOffset())
	return v, err
}

func (f *file) parseChildren(decoder *jsontext.Decoder, parent *value, closing jsontext.Kind) error {
	for decoder.PeekKind() != closing {
		key := strconv.Itoa(len(parent.children))
		if parent.kind == objectKind {
			token, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			key = token.String()
		}
		child, err := f.parseValue(decoder)
		if err != nil {
			return err
		}
		child.parent, child.key = parent, key
		parent.children = append(parent.children, child)
		if parent.kind == objectKind {
			parent.byKey[key] = child
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func (f *file) errorf(offset int, format string, args ...any) error {
	return source.New(f.path, f.text).Errorf(min(offset, len(f.text)), format, args...)
}

func (v *value) errorf(format string, args ...any) error {
	return v.file.errorf(v.start, format, args...)
}

// number fails for one that no DECIMAL holds, and for anything but a number.
func (v *value) number() (decimal.Decimal, bool) {
	if !v.kind.has(numberKinds) {
		return decimal.Decimal{}, false
	}
	n, err := decimal.Parse(v.text)
	return n, err == nil
}

func isWhole(n decimal.Decimal) bool { return n == n.Floor() }

func (v *value) isTrue() bool { return v != nil && v.kind == booleanKind && v.text == "true" }

// rule shows a keyword with its value, on one short line.
func (v *value) rule() string {
	const most, farEnough = 100, 2000
	written := v.file.text[v.start:min(v.end, v.start+farEnough)]
	if !v.kind.has(scalarKinds) {
		written = strings.Join(strings.Fields(written), " ")
	}
	short := fmt.Sprintf("%.*s", most, written)
	if len(short) < len(written) {
		short += "..."
	}
	return v.key + " " + short
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// follow returns the value that a JSON pointer leads to from v.
func (v *value) follow(pointer string) (*value, error) {
	for _, step := range strings.Split(pointer, "/")[1:] {
		key := pointerUnescaper.Replace(step)
		next := v.byKey[key]
		if i, err := strconv.Atoi(key); err == nil && v.kind == arrayKind && 0 <= i && i < len(v.children) {
			next = v.children[i]
		}
		if next == nil {
			var keys []string
			for _, child := range v.children {
				keys = append(keys, child.key)
			}
			return nil, fmt.Errorf("%s has no %s%s", source.Quote(v.pointer()), source.Quote(key), source.Suggest(key, keys))
		}
		v = next
	}
	return v, nil
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// pointer returns where v lies in its file, as a reference would write it.
func (v *value) pointer() string {
	var steps []string
	for ; v.parent != nil; v = v.parent {
		steps = append(steps, "/"+url.PathEscape(pointerEscaper.Replace(v.key)))
	}
	slices.Reverse(steps)
	return "#" + strings.Join(steps, "")
}
