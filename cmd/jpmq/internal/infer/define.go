package infer

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/typesys"
)

var errNoSamples = errors.New("there are no samples")

// Definition returns a DEFINE MESSAGETYPE that accepts every sample, with comments where a
// person should look. If there can be none, the error has a line for each field at fault.
// The name must pass [typetext.CheckName].
func (l *Learner) Definition(typeName string) (string, error) {
	if l.Samples() == 0 {
		return "", errNoSamples
	}
	if len(l.conflicts) > 0 {
		return "", errors.Join(l.conflicts...)
	}
	draft := typetext.Draft{Name: typeName}
	draft.Root = fold(&l.root, "").declare(&draft)
	return draft.Text(), nil
}

func (n *node) declare(draft *typetext.Draft) *typesys.Node {
	declared := &typesys.Node{}
	for _, f := range n.fields {
		d := f.declare()
		if f.target == n {
			d.Target = declared
		} else if f.target != nil {
			d.Target = f.target.declare(draft)
		}
		declared.Fields = append(declared.Fields, d)
		draft.Comment(declared, f.name, f.doubt())
	}
	return declared
}

// declare keeps to the bounds 0, 1 and *. That no sample had more than 25 lines says
// nothing about the next message.
func (f *field) declare() typesys.Field {
	d := typesys.Field{Name: f.name, Kind: typesys.String}
	if f.target != nil {
		d.Kind, d.Max = typesys.Reference, 1
		if f.always() {
			d.Min = 1
		}
		if f.has(sequence) {
			d.Max = -1
		}
		return d
	}
	d.Optional, d.List = !f.always(), f.has(sequence)
	if f.kinds != allKinds {
		d.Kind = f.kind()
	}
	return d
}

// doubt says why a field's declaration may be a surprise, if it may.
func (f *field) doubt() string {
	switch {
	case f.target != nil:
		return ""
	case f.kinds == allKinds && f.has(sequence):
		return "a guess: no sample has an item"
	case f.kinds == allKinds:
		return "a guess: no sample has a value"
	case f.kind() == typesys.String && f.nearlyDate():
		return fmt.Sprintf("not DATE, since %s is not ISO 8601", f.ruledOut[typesys.Date])
	case f.kind() == typesys.Ident && f.ruledOut[typesys.String] != f.ruledOut[typesys.Integer]:
		return fmt.Sprintf("takes both %s and %s", f.ruledOut[typesys.String], f.ruledOut[typesys.Integer])
	}
	return ""
}

// localDate matches a quoted text that starts as people write dates.
var localDate = regexp.MustCompile(`^"(\d{4}[-/.]\d\d?[-/.]\d|(\d\d?|\pL{3,9})[-/. ]+(\d\d?|\pL{3,9})[-/., ]+\d{4}\b)`)

// nearlyDate reports whether a STRING's first value was a date, or looked like one.
func (f *field) nearlyDate() bool {
	first := f.ruledOut[typesys.Integer]
	return f.ruledOut[typesys.Date] != first || localDate.MatchString(first.value)
}
