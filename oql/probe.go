package oql

import (
	"encoding/json"
	"time"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// A Probe is an expression compiled to show its type and its value to a person.
// Unlike the other programs, it allocates.
type Probe struct {
	// Text is canonical. That of an order's key ends in ASC if the key does.
	Text string
	// Type is the kind of a field, such as "REAL". Otherwise it is "NUMBER" for an
	// INTEGER or a REAL, "ANY" for an application property or a part of an
	// ANY, or "NULL".
	Type string
	// Many says that it has a value for each node or item on a path.
	Many bool

	program eval.Probe
}

var typeNames = map[check.Type]string{
	check.Null: "NULL", check.Boolean: "BOOLEAN", check.Integer: "INTEGER", check.Real: "REAL", check.Number: "NUMBER",
	check.Decimal: "DECIMAL",
	check.String:  "STRING", check.Binary: "BINARY", check.Ident: "IDENT", check.Date: "DATE", check.Dynamic: "ANY",
}

// CompileProbe compiles e, which may give any scalar or many, for messages of type t.
func CompileProbe(e *Expr, t *typesys.Type) (*Probe, error) {
	return compileProbe(e.against(t), e.tree.Root, e.String())
}

// CompileProbes compiles each key of o for messages of type t.
func CompileProbes(o *Order, t *typesys.Type) ([]*Probe, error) {
	probes := make([]*Probe, len(o.tree.Keys))
	for i, key := range o.tree.Keys {
		var err error
		probes[i], err = compileProbe(check.Context{Source: o.tree.Source, Type: t}, key.X, syntax.FormatKeys(o.tree.Keys[i:i+1]))
		if err != nil {
			return nil, err
		}
	}
	return probes, nil
}

func compileProbe(context check.Context, n syntax.Node, text string) (*Probe, error) {
	context.Clock = true
	loops, checked, err := context.Values(n)
	if err != nil {
		return nil, err
	}
	return &Probe{text, typeNames[checked.Type], len(loops) > 0, eval.CompileProbe(loops, checked)}, nil
}

// Eval returns nil for NULL, or a bool, int64, float64, string, []byte or time.Time,
// or a json.Number for a DECIMAL.
// If the probe has many values, it returns a []any of those.
func (p *Probe) Eval(env *Env) (any, error) {
	values := []any{}
	if err := p.program.Values(env.load(), func(v value.Value) { values = append(values, native(v)) }); err != nil {
		return nil, err
	}
	if p.Many {
		return values, nil
	}
	return values[0], nil
}

func native(v value.Value) any {
	switch v.Kind {
	case value.Boolean:
		return v.Bool()
	case value.Integer:
		return v.Int()
	case value.Real:
		return v.Float()
	case value.Decimal:
		return json.Number(v.Decimal().String())
	case value.Date:
		return time.UnixMilli(v.Int()).UTC()
	case value.String:
		return string(v.Bytes())
	case value.Binary:
		return append([]byte{}, v.Bytes()...)
	}
	return nil
}
