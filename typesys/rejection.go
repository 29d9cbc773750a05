package typesys

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys/source"
)

// maxPathSteps is how much of a deep path a message shows, half from each end.
const maxPathSteps = 16

// A rejection says why a body is invalid. It gathers its path on the way out
// of the readers, so that a valid body pays nothing for one.
type rejection struct {
	typeName string
	path     []string // innermost first
	reason   string
	cause    error
}

func reject(format string, args ...any) *rejection {
	return &rejection{reason: fmt.Sprintf(format, args...)}
}

func (r *rejection) in(field string) *rejection {
	r.path = append(r.path, "."+grammar.SpellField(field))
	return r
}

func (r *rejection) at(index int) *rejection {
	r.path = append(r.path, "["+strconv.Itoa(index)+"]")
	return r
}

func (r *rejection) under(key []byte) *rejection {
	r.path = append(r.path, "["+strings.ReplaceAll(source.Quote(string(key)), `"`, "'")+"]")
	return r
}

func (r *rejection) Unwrap() error { return r.cause }

func (r *rejection) Error() string {
	if len(r.path) == 0 {
		return r.typeName + ": " + r.reason
	}
	steps := slices.Clone(r.path)
	slices.Reverse(steps)
	if len(steps) > maxPathSteps {
		steps = slices.Replace(steps, maxPathSteps/2, len(steps)-maxPathSteps/2, "(...)")
	}
	return r.typeName + ": " + strings.Join(steps, "")[1:] + ": " + r.reason
}

func malformed(err error) *rejection { return &rejection{reason: err.Error(), cause: err} }

func notABody(got string) *rejection {
	return reject("expected a map or a JSON object, got %s", got)
}

func (d *Doc) tooDeep() *rejection {
	return reject("the body nests maps and lists more than %d deep (--max-depth)", d.maxDepth)
}

func unknownField(n *Node, name []byte) *rejection {
	return reject("unknown field %s in node %s%s",
		source.Quote(string(name)), grammar.SpellField(n.Name), source.Suggest(string(name), n.FieldNames()))
}

// missing names the first required field that is not among the sorted fields.
func missing(n *Node, fields []Value) *rejection {
	for slot := 0; ; slot++ {
		if len(fields) > 0 && int(fields[0].slot) == slot {
			fields = fields[1:]
		} else if f := &n.Fields[slot]; f.Required() {
			return reject("expected %s, but the field is missing", f.summary()).in(f.Name)
		}
	}
}

func outOfBounds(f *Field, count int) *rejection {
	if count == 1 {
		return wrongShape(f, "1 node")
	}
	return wrongShape(f, strconv.Itoa(count)+" nodes")
}

// wrongShape rejects what came for a whole field.
func wrongShape(f *Field, got string) *rejection {
	return reject("expected %s, got %s", f.summary(), got)
}

func notANode(n *Node, got string) *rejection {
	return reject("expected node %s, got %s", grammar.SpellField(n.Name), got)
}

// summary is the field's declaration, with a long ENUM cut short.
func (f *Field) summary() string {
	const most = 200
	text := f.Declaration()
	if f.Kind == Enum && len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "...)"
	}
	return text
}

// wrongScalar rejects a scalar, and explains when it looks as if it should do.
// The text is that of a string or of a JSON number, and otherwise empty.
func wrongScalar(f *Field, got, text string, gotNumber bool) *rejection {
	hint := ""
	switch kind := f.Kind; {
	case kind == Date && gotNumber && f.Unit != 0:
		hint = "; the number must fall in the years 0000 to 9999: is it in another unit?"
	case kind == Date && gotNumber:
		hint = "; " + ExplainDate(text) + "; for a number, declare its unit, as in DATE IN SECONDS"
	case kind == Date:
		hint = "; " + ExplainDate(text)
	case kind == Integer && gotNumber, kind == Ident && gotNumber:
		hint = "; the number must be whole and fit 64 signed bits"
	case kind == Real && gotNumber:
		hint = "; the number must be finite and fit a double"
	case kind == Decimal && text != "":
		_, err := decimal.Parse(text)
		hint = "; " + err.Error()
	case kind == Enum && text != "":
		hint = source.Suggest(text, f.Values())
	}
	wanted := *f
	wanted.Optional = false
	return reject("expected %s, got %s%s", wanted.summary(), got, hint)
}
