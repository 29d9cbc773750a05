// Package fromschema writes a message type for a JSON Schema.
//
// The type accepts every body that the schema does, within the broker's limits on numbers
// and bodies. Wherever the two cannot agree the type is the looser, and a comment says so.
//
// The work has three stages. A reader resolves references and checks keywords. A declarer
// lists the alternatives that the schema allows at each place in a body, and declares a field
// that holds them all. A translator turns what is left into CHECK clauses. Nothing here uses
// the network, or the validator that the tests hold the result against.
package fromschema

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// These keep a definition within the broker's default limits.
const (
	maxDefinitionSize = 4 << 20
	maxCheckSize      = 64 << 10
)

// Options say what to import.
type Options struct {
	File     string // the schema's path, for messages and relative references
	Pointer  string // to the body's schema; empty for the whole file
	TypeName string // must pass [typetext.CheckName]

	// Open opens a file that a relative reference names. If it is nil, there is no such file.
	Open func(path string) (io.ReadCloser, error)
}

// A Result is an imported type.
type Result struct {
	Definition string
	Unenforced int      // how many rules its comments list
	Warnings   []string // about parts of the schema that played no part; the comments have them too
}

// Import reads a schema, in any encoding that [source.NewReader] knows.
func Import(in io.Reader, options Options) (Result, error) {
	r := newReader(options.Open)
	root, err := r.readRoot(in, options.File, options.Pointer)
	if err != nil {
		return Result{}, err
	}
	work := &budget{left: maxWork}
	d := newDeclarer(newExpander(work))
	body, declarable := d.declareBody(root)
	var checks []string
	if declarable {
		checks = newTranslator(d.expander).checks(root, body)
	}
	switch {
	case work.exhausted():
		return Result{}, fmt.Errorf("%s: %w", options.File, errTooIntricate)
	case !declarable:
		return Result{}, root.at.errorf("the schema accepts no object, and a body must be one; choose a part of the file with --pointer")
	case len(body.node.Fields) == 0 && options.Pointer == "":
		r.suggestPointer(root)
	}
	result := Result{Warnings: r.warnings()}
	draft := typetext.Draft{Name: options.TypeName, Root: body.node.Node, Checks: checks}
	draft.Preface = slices.Concat(d.caveats(), result.Warnings)
	for _, gap := range body.notes.gaps {
		draft.Preface = append(draft.Preface, "Not enforced on the body: "+gap)
	}
	result.Unenforced = len(body.notes.gaps)
	for _, n := range d.queue {
		for name, p := range n.places {
			draft.Comment(n.Node, name, p.notes.String())
			result.Unenforced += len(p.notes.gaps)
		}
	}
	result.Definition = draft.Text()
	return result, verify(result.Definition)
}

// verify makes sure that a broker would take the definition.
func verify(definition string) error {
	if len(definition) > maxDefinitionSize {
		return errors.New("the type would be larger than the 4MiB that a definition may have; choose a part of the schema with --pointer")
	}
	t, err := typesys.Parse(source.New("", definition))
	if err == nil {
		_, err = oql.CompileChecks(t, oql.Limits{})
	}
	if err != nil {
		return fmt.Errorf("the type that was written is not valid, which is a bug in jpmq: %w", err)
	}
	return nil
}

// maxWork is a few seconds of it.
const maxWork = 30_000_000

var errTooIntricate = errors.New("the schema has too many combinations of alternatives; choose a part of it with --pointer")

// A budget bounds the work on a schema, whose alternatives can multiply without end.
// Once it is exhausted the stages return at once, with results that mean nothing.
type budget struct{ left int }

func (b *budget) spend(work int)  { b.left -= work }
func (b *budget) exhausted() bool { return b.left < 0 }

// notes are what a person should know of one field.
type notes struct {
	remarks []string // on its declaration
	gaps    []string // the rules that are not enforced
	known   map[string]bool
}

func (n *notes) remark(text string) { n.add(&n.remarks, text) }
func (n *notes) gap(rule string)    { n.add(&n.gaps, rule) }

func (n *notes) add(list *[]string, text string) {
	if n.known[text] {
		return
	}
	if n.known == nil {
		n.known = map[string]bool{}
	}
	n.known[text] = true
	*list = append(*list, text)
}

func (n *notes) String() string {
	parts := slices.Clone(n.remarks)
	if len(n.gaps) > 0 {
		parts = append(parts, "not enforced: "+strings.Join(n.gaps, "; "))
	}
	return strings.Join(parts, "; ")
}

// listSome quotes the first few of a set of names.
func listSome(set map[string]bool) string {
	const most = 10
	names := slices.Sorted(maps.Keys(set))
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, source.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
