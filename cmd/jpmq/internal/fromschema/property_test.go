package fromschema_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromschema"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
)

var seeds = flag.Uint64("seeds", 300, "how many schemas each property is tried on")

// An imported is a type with its checks, as a broker holds it.
type imported struct {
	fromschema.Result
	typ    *typesys.Type
	checks *oql.Checks
}

func importText(schema string) (fromschema.Result, error) {
	return fromschema.Import(strings.NewReader(schema), fromschema.Options{File: "s.json", TypeName: "T"})
}

func compile(t *testing.T, result fromschema.Result) imported {
	t.Helper()
	typ := typetest.Parse(t, result.Definition)
	checks, err := oql.CompileChecks(typ, oql.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return imported{result, typ, checks}
}

func (i imported) judge(t *testing.T, body string) error {
	var doc typesys.Doc
	if err := doc.Read(i.typ, typetest.Value{JSON: body}.AsJSON(t), 0); err != nil {
		return err
	}
	return i.checks.Verify(&oql.Env{Doc: &doc})
}

// independent compiles a schema with the validator, which can load nothing.
func independent(schema string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource("file:///s.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("file:///s.json")
}

func marshal(t *testing.T, v any) string {
	var text bytes.Buffer
	if err := json.NewEncoder(&text).Encode(v); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// A trial is one body, with both verdicts on it.
type trial struct {
	imported
	schema, body string
	ours, theirs error
}

func (tr trial) fail(t *testing.T) {
	t.Fatalf("%s\n%s\n%s\nthe type says: %v\nthe validator says: %v", tr.schema, tr.Definition, tr.body, tr.ours, tr.theirs)
}

func eachTrial(t *testing.T, plain bool, look func(trial)) {
	for seed := range *seeds {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), draft7: seed%2 == 0, plain: plain}
		document := g.document()
		tr := trial{schema: marshal(t, document)}
		validator, err := independent(tr.schema)
		if err != nil {
			t.Fatalf("%s\n%v", tr.schema, err)
		}
		result, err := importText(tr.schema)
		acceptsNothing := err != nil && strings.Contains(err.Error(), "accepts no object")
		if !acceptsNothing {
			if err != nil {
				t.Fatalf("%s\n%v", tr.schema, err)
			}
			tr.imported = compile(t, result)
		}
		for range 60 {
			body := g.body(document, document, 4)
			tr.body, tr.ours, tr.theirs = marshal(t, body), err, validator.Validate(body)
			if !acceptsNothing {
				tr.ours = tr.judge(t, tr.body)
			}
			look(tr)
		}
	}
}

func TestAcceptsWhatTheSchemaDoes(t *testing.T) {
	t.Parallel()
	valid := 0
	eachTrial(t, false, func(tr trial) {
		if tr.theirs != nil {
			return
		}
		valid++
		if tr.ours != nil {
			tr.fail(t)
		}
	})
	if t.Logf("%d valid bodies", valid); valid < 5*int(*seeds) {
		t.Error("too few to tell")
	}
}

// caveatApplies reports whether a difference may be one of those that open every definition.
func (tr trial) caveatApplies() bool {
	return strings.Contains(tr.body, "null") ||
		regexp.MustCompile(`\[[{\]]`).MatchString(tr.body) && regexp.MustCompile(`: REFERENCE`).MatchString(tr.Definition) ||
		strings.Contains(tr.body, `"7"`) && strings.Contains(tr.Definition, "A DECIMAL") ||
		strings.Contains(tr.body, `"2026`) && strings.Contains(tr.Definition, "A DATE")
}

// Whatever the type lets through that the schema does not, a comment must own up to.
func TestRejectsWhatTheSchemaDoesUnlessNoted(t *testing.T) {
	t.Parallel()
	for _, plain := range []bool{true, false} {
		invalid := 0
		eachTrial(t, plain, func(tr trial) {
			if tr.theirs == nil || tr.Unenforced > 0 {
				return
			}
			invalid++
			if tr.ours == nil && !tr.caveatApplies() {
				tr.fail(t)
			}
		})
		if t.Logf("%d invalid bodies of schemas with nothing noted", invalid); invalid < 5*int(*seeds) {
			t.Error("too few to tell")
		}
	}
}
