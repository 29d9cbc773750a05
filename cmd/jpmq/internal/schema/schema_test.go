package schema_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/schema"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// A judge has a body checked by the broker's validator and by an independent one.
type judge struct {
	*testing.T
	typ    *typesys.Type
	schema *jsonschema.Schema
}

// newJudge also checks the schema against the draft's own.
func newJudge(t *testing.T, typ *typesys.Type) judge {
	t.Helper()
	text, err := schema.Of(typ)
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:test:schema", parse(t, text)); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("urn:test:schema")
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return judge{t, typ, compiled}
}

func parse(t *testing.T, text []byte) any {
	t.Helper()
	v, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return v
}

func (j judge) verdicts(body string) (ours, theirs error) {
	return new(typesys.Doc).Read(j.typ, typetest.Value{JSON: body}.AsJSON(j.T), 0), j.schema.Validate(parse(j.T, []byte(body)))
}

// agree returns whether the body is valid.
func (j judge) agree(body string) bool {
	j.Helper()
	ours, theirs := j.verdicts(body)
	if (ours == nil) != (theirs == nil) {
		j.Fatalf("%s%s\nthe broker says: %v\nthe schema says: %v", j.typ, body, ours, theirs)
	}
	return ours == nil
}

func oneField(t *testing.T, declaration string) judge {
	return newJudge(t, typetest.Parse(t, "DEFINE MESSAGETYPE T; NODE n; v: "+declaration+"; END; ROOT n; END;"))
}

func needBoth(t *testing.T, valid map[bool]int, least int) {
	t.Helper()
	if t.Logf("%d valid, %d invalid", valid[true], valid[false]); valid[true] < least || valid[false] < least {
		t.Error("the generator is lopsided")
	}
}

func TestValidatorsAgree(t *testing.T) {
	valid := map[bool]int{}
	for seed := range uint64(200) {
		g := typetest.New(seed)
		g.AllKinds = seed%4 > 0
		j := newJudge(t, g.Type(t, "T"))
		for i := range 30 {
			g.FlawEvery = []int{0, 8, 40}[i%3]
			// One of the known differences: see TestWhatASchemaCannotSay.
			body := strings.ReplaceAll(g.Body(j.typ).JSON, "1.7976931348623157e308", "1.5")
			valid[j.agree(body)]++
		}
	}
	needBoth(t, valid, 500)
}

// unsayable matches the texts that a schema may pass in error: see TestWhatASchemaCannotSay.
var unsayable = map[string]*regexp.Regexp{
	"BINARY":        regexp.MustCompile(`^[Az9+/\r\n]*[\r\n][Az9+/][Az9+/\r\n]*(=[\r\n]*){0,2}$`),
	"DATE":          offsetLeapSecond,
	"OPTIONAL DATE": offsetLeapSecond,
	"DECIMAL":       regexp.MustCompile(`e[+-]?[0-9]{4,}$`),
}

var offsetLeapSecond = regexp.MustCompile(`:\d\d:60([.,]\d+)?[+-]\d\d`)

// The patterns are tried on valid texts with a character or two changed.
func TestPatternsAgree(t *testing.T) {
	for kind, c := range map[string]struct {
		alphabet string
		texts    []string
	}{
		"DATE":          {"0123456789-+:.,TtZz \n", []string{"2024-02-29", "2026-12-31T23:59", "2026-04-30 09:30:59.25+01:30", "2026-10-10T20:00-23", "2026-01-01t00:00:00Z"}},
		"OPTIONAL DATE": {"019:+Z[]\\^/ a", []string{"2026-01-31T09:30:00Z[UTC]", "2026-01-31T09:30+01[Europe/Paris]", "2016-12-31T23:59:60.5Z[UTC]", "2016-12-31 23:59:60"}},
		"DECIMAL":       {"0019.+-e ,", []string{"409.94", "-.5", "+7.", "001234567890123456789012345678901234.00", "0.01234567890123456789012345678901234", "12345678901234567.89012345678901234"}},
		"BINARY":        {"Az9+/=-_ \r\n", []string{"", "AA", "AAA", "AA==", "AAA=", "AAAA\r\nAA=="}},
	} {
		g, j, valid := typetest.New(1), oneField(t, kind), map[bool]int{}
		for range 5000 {
			text := c.texts[g.IntN(len(c.texts))]
			for range 1 + g.IntN(2) {
				at, char := g.IntN(len(text)+1), g.IntN(len(c.alphabet))
				text = text[:at] + c.alphabet[char:char+min(g.IntN(4), 1)] + text[min(at+min(g.IntN(4), 1), len(text)):]
			}
			body := `{"v":` + strconv.Quote(text) + "}"
			if ours, _ := j.verdicts(body); ours != nil && unsayable[kind] != nil && unsayable[kind].MatchString(text) {
				continue
			}
			valid[j.agree(body)]++
		}
		needBoth(t, valid, 500)
	}
}

func TestCalendarAgrees(t *testing.T) {
	j := oneField(t, "DATE")
	for n := range 10_000 {
		j.agree(fmt.Sprintf(`{"v":"%04d-02-29"}`, n))
	}
	for n := range 14 * 33 {
		j.agree(fmt.Sprintf(`{"v":"2026-%02d-%02d"}`, n/33, n%33))
	}
}

func TestNumbersAgreeAtTheirLimits(t *testing.T) {
	for _, kind := range []string{"INTEGER", "REAL"} {
		j := oneField(t, kind)
		for _, number := range []string{"9223372036854775807.0", "9223372036854775808", "-9223372036854775809", "1.7976931348623157e308", "1.8e308", "-1e309", "1e-400"} {
			j.agree(`{"v":` + number + "}")
		}
	}
}

func TestCountedDatesAgreeAtTheirLimits(t *testing.T) {
	for unit, scale := range map[string]string{"SECONDS": "", "MILLISECONDS": "e3", "MICROSECONDS": "e6"} {
		j := oneField(t, "DATE IN "+unit)
		for seconds, want := range map[string]bool{"-62167219200": true, "-62167219200.0000001": false, "253402300799.9999999": true, "253402300800": false} {
			if j.agree(`{"v":`+seconds+scale+"}") != want {
				t.Errorf("%s%s in %s: want %v", seconds, scale, unit, want)
			}
		}
	}
}

func TestASubtypeHasWhatItInheritsAndListsItsChecks(t *testing.T) {
	parent := typetest.Parse(t, "DEFINE MESSAGETYPE P; NODE n; total: DECIMAL; END; ROOT n; CHECK total >= 0; END;")
	subtype, err := typesys.ParseSubtype(source.New("", "DEFINE MESSAGETYPE S EXTENDS P; NODE n OPEN; why: STRING; END; CHECK why <> ''; END;"), parent)
	if err != nil {
		t.Fatal(err)
	}
	j := newJudge(t, subtype)
	for body, want := range map[string]bool{`{"total":1,"why":"x","more":1}`: true, `{"total":1}`: false, `{"why":"x"}`: false} {
		if j.agree(body) != want {
			t.Errorf("%s: want %v", body, want)
		}
	}
	const want = "A subtype of P.\nThe broker also enforces these, which this schema does not:\nCHECK total >= 0\nCHECK why <> ''"
	if got := j.schema.Description; got != want {
		t.Errorf("the description is %q", got)
	}
}

// These are the differences that docs/types.md lists.
func TestWhatASchemaCannotSay(t *testing.T) {
	for declaration, body := range map[string]string{
		"INTEGER":          `{"v":1,"v":2}`,
		"STRING":           `{"v":"\ud800"}`,
		"BINARY":           `{"v":"AAAA\nA"}`,
		"DATE":             `{"v":"2016-12-31T23:59:60+01:00"}`,
		"DECIMAL":          `{"v":12345678901234567890123456789012345}`,
		"OPTIONAL DECIMAL": `{"v":"1e6145"}`,
		"DATE IN SECONDS":  `{"v":1.0000000000000000000000000000000001}`,
		"IDENT":            `{"v":1e30}`,
		"REFERENCE TO n":   strings.Repeat(`{"v":`, typesys.MaxDepth) + "{}" + strings.Repeat("}", typesys.MaxDepth),
	} {
		if ours, theirs := oneField(t, declaration).verdicts(body); ours == nil || theirs != nil {
			t.Errorf("%.40s: the broker says %v, and the schema %v", body, ours, theirs)
		}
	}
}
