package fromschema_test

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromschema"
)

const orderSchema = `{
  "$schema": "http://json-schema.org/draft-07/schema#",
  "type": "object", "additionalProperties": false, "required": ["id", "state", "lines"],
  "properties": {
    "id": {"type": "string", "pattern": "^ord-[0-9]+$"},
    "state": {"oneOf": [{"const": "new"}, {"const": "paid"}]},
    "placed": {"type": "string", "format": "date-time"},
    "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    "billing": {"$ref": "#/definitions/address"},
    "shipping": {"anyOf": [{"$ref": "#/definitions/address"}, {"type": "null"}]},
    "lines": {"type": "array", "minItems": 1, "uniqueItems": true, "items": {
      "type": "object", "required": ["price"],
      "properties": {"price": {"type": "number", "multipleOf": 0.01}, "amount": {"type": "integer", "minimum": 1}}}}
  },
  "if": {"properties": {"state": {"const": "paid"}}}, "then": {"required": ["billing"]},
  "definitions": {"address": {"type": "object", "properties": {"zip": {"type": "string", "maxLength": 10}}}}
}`

const orderType = `DEFINE MESSAGETYPE T;
  -- Unlike the schema, a type takes null for a property that may be absent.
  -- A REFERENCE also takes its object in an array.
  -- An INTEGER has 64 bits.
  -- A DECIMAL has 34 digits, and also takes them in a string.
  -- A DATE takes any ISO 8601 date, with or without a time.
  NODE t;
    id: STRING; -- not enforced: pattern "^ord-[0-9]+$"
    state: ENUM ('new', 'paid');
    placed: OPTIONAL DATE;
    labels: OPTIONAL MAP OF STRING;
    billing: REFERENCE TO address [0..1];
    shipping: REFERENCE TO address [0..1];
    lines: LIST OF REFERENCE TO line; -- not enforced: uniqueItems true
  END;
  NODE address OPEN;
    zip: OPTIONAL STRING;
  END;
  NODE line OPEN;
    price: DECIMAL;
    amount: OPTIONAL INTEGER;
  END;
  ROOT t;
  CHECK id LIKE 'ord-%';
  CHECK LENGTH(billing.zip) <= 10;
  CHECK LENGTH(shipping.zip) <= 10;
  CHECK COUNT(lines) >= 1;
  CHECK FOR ALL item IN lines: item.price % 0.01 = 0;
  CHECK FOR ALL item IN lines: item.amount IS NULL OR item.amount >= 1;
  CHECK state <> 'paid' OR billing IS NOT NULL;
END;
`

func mustImport(t *testing.T, schema string) imported {
	t.Helper()
	result, err := importText(schema)
	if err != nil {
		t.Fatal(err)
	}
	return compile(t, result)
}

func TestOrder(t *testing.T) {
	got := mustImport(t, orderSchema)
	if diff := cmp.Diff(orderType, got.Definition); diff != "" || got.Unenforced != 2 {
		t.Errorf("%d rules are noted\n%s", got.Unenforced, diff)
	}
}

// Each case gives the schema of the property v, a part of the definition, and values of v.
func TestProperties(t *testing.T) {
	for _, c := range []struct{ schema, has, valid, invalid string }{
		{`{"type":"integer","exclusiveMaximum":2.5}`, "v: INTEGER", `2 2.0 -9223372036854775808`, `3 1.5 "1"`},
		{`{"type":"integer","maximum":18446744073709551615}`, "v: DECIMAL", `18446744073709551615`, `18446744073709551616 0.5`},
		{`{"type":"number","minimum":0,"exclusiveMinimum":true}`, "v > 0", `0.5`, `0`},
		{`{"type":"string","format":"date-time"}`, "v: STRING; -- or DATE", `"soon"`, `1`},
		{`{"type":"string","nullable":true}`, "v: OPTIONAL STRING", `null`, `1`},
		{`{"enum":["a","ab"],"pattern":"^.$"}`, "v = 'a'", `"a"`, `"ab"`},
		{`{"enum":["a\u0000",1,true]}`, "v: ANY", `"a\u0000" 1.0 true`, `2 false []`},
		{`{"type":["string","integer"],"minLength":2}`, "v: ANY; -- integer or string", `"ab" 1`, `"a" 1.5 true {}`},
		{`{"properties":{"n":{"minimum":1}}}`, `gives no "type"`, `7 [{"n":0}] {"n":"x"}`, `{"n":0}`},
		{`{"type":"array","prefixItems":[{"type":"number","maximum":9},{"type":"number"}],"items":false}`, "LIST OF REAL", `[] [1,10]`, `[10] [1,2,3]`},
		{`{"type":"array","items":{"type":["integer","null"]},"minItems":2,"contains":{"const":7}}`, "LIST OF OPTIONAL INTEGER", `[null,7]`, `[7] [1,null]`},
		{`{"type":"array","items":{"$ref":"#/properties/v"}}`, "nested too deeply", `[[[[[[[[[[[]]]]]]]]]]]`, `[1]`},
		{`{"type":"object","patternProperties":{"^x":{"type":"integer"}},"additionalProperties":false}`, "MAP OF INTEGER", `{"x1":1}`, `{"x":"a"}`},
		{`{"type":"object","allOf":[{"properties":{"a":{"type":"integer"}}}],"unevaluatedProperties":false}`, "NODE v;", `{"a":1}`, `{"b":1}`},
		{`{"type":"object","properties":{"":{"type":"integer"}},"additionalProperties":false}`, `the property ""`, `{"":1}`, `1`},
		{`{"type":"object","properties":{"n":{"type":"integer","minimum":0},"v":{"$ref":"#/properties/v"}}}`, "recurs", `{"v":{"v":{"n":1}}}`, `{"n":-1}`},
		{`{"type":"object","required":["w"],"properties":{"w":{"$ref":"#/properties/v"}}}`, "[0..1]", ``, `1`},
		{`{"oneOf":[{"type":"integer","minimum":2},{"type":"integer","maximum":4}]}`, "v: INTEGER;\n", `1 5`, `3`},
		{`{"$ref":"https://example.com/x.json"}`, "Not fetched", `1 {}`, ``},
		{`{"$ref":"#here","$defs":{"a":{"$anchor":"here","type":"boolean"}}}`, "v: BOOLEAN", `true`, `1`},
		{`{"$id":"urn:x:inner","$ref":"#/$defs/a~1b%20c","$defs":{"a/b c":{"type":"boolean"}}}`, "v: BOOLEAN", `true`, `1`},
		{`{"type":"string","maxLenght":1}`, `no keywords of this draft: "maxLenght"`, `"ab"`, ``},
		{`{"type":"string","pattern":"(?=a)\n\u001b"}`, `pattern "(?=a)\n\u001b"`, `"a"`, ``},
	} {
		got := mustImport(t, `{"required":["v"],"properties":{"v":`+c.schema+`}}`)
		if !strings.Contains(got.Definition, c.has) {
			t.Errorf("%s: no %q in\n%s", c.schema, c.has, got.Definition)
		}
		for isValid, values := range map[bool]string{true: c.valid, false: c.invalid} {
			for v := range strings.FieldsSeq(values) {
				if err := got.judge(t, `{"v":`+v+`}`); (err == nil) != isValid {
					t.Errorf("%s on %s: %v\n%s", c.schema, v, err, got.Definition)
				}
			}
		}
	}
}

func TestErrors(t *testing.T) {
	var chain strings.Builder
	for i := range 200 {
		fmt.Fprintf(&chain, `"%d":{"$ref":"#/$defs/%d"},`, i, i+1)
	}
	for schema, want := range map[string]string{
		``:                                 "s.json is empty",
		"type: object":                     "not valid JSON",
		`{"type":`:                         "not valid JSON",
		"{}\n{}":                           "s.json:2:1: not valid JSON: there is more",
		`{"type":"object","type":"array"}`: "duplicate",
		`[]`:                               "must be an object, true or false",
		`{"type":"array"}`:                 "accepts no object",
		"{\n \"type\": \"int\"}":           `s.json:2:10: a type must be`,
		`{"required":true}`:                "array of property names",
		`{"minLength":-1}`:                 "not negative",
		`{"multipleOf":0}`:                 "above 0",
		`{"anyOf":[]}`:                     "at least one",
		`{"$schema":"http://json-schema.org/draft-03/schema#"}`:         "unknown $schema",
		`{"$ref":"#/$defs/ordr","$defs":{"order":{}}}`:                  `has no "ordr"; did you mean "order"?`,
		`{"allOf":[{"$ref":"#"}]}`:                                      "refers to itself",
		`{"$ref":"#/$defs/0","$defs":{` + chain.String() + `"200":{}}}`: "more than 100",
	} {
		if _, err := importText(schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q", schema, err, want)
		}
	}
}

func TestOtherFiles(t *testing.T) {
	files := fstest.MapFS{
		"parts/a.json": {Data: []byte(`{"$defs":{"a":{"type":"object","properties":{"b":{"$ref":"b.json"}}}}}`)},
		"parts/b.json": {Data: []byte("\uFEFF" + `{"type":"integer"}`)},
	}
	var opened []string
	options := fromschema.Options{File: "s.json", TypeName: "T", Open: func(path string) (io.ReadCloser, error) {
		opened = append(opened, filepath.ToSlash(path))
		return files.Open(filepath.ToSlash(path))
	}}
	result, err := fromschema.Import(strings.NewReader(`{"$id":"https://example.com/s.json", "properties":{
		"a":{"$ref":"parts/a.json#/$defs/a"}, "again":{"$ref":"parts/a.json#/$defs/a"},
		"published":{"$ref":"gone.json"}, "remote":{"$ref":"https://example.com/parts/b.json"}}}`), options)
	if err != nil || !strings.Contains(result.Definition, "b: OPTIONAL INTEGER") {
		t.Fatalf("%v\n%s", err, result.Definition)
	}
	if diff := cmp.Diff([]string{"parts/a.json", "gone.json", "parts/b.json"}, opened); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{`Not fetched, so any value passes: $ref "gone.json", "https://example.com/parts/b.json"`}, result.Warnings); diff != "" {
		t.Error(diff)
	}
	if _, err := fromschema.Import(strings.NewReader(`{"$ref":"gone.json"}`), options); err == nil || !strings.Contains(err.Error(), "gone.json") {
		t.Errorf("with a missing file: %v", err)
	}
}

// Each level has two ways to the next, and two alternatives, so there are 2^60 of both.
func TestMultiplyingSchemas(t *testing.T) {
	var levels, choices []string
	for i := range 60 {
		levels = append(levels, fmt.Sprintf(`"%d":{"type":"object","properties":{"n":{"type":"integer","minimum":0},
			"l":{"$ref":"#/$defs/%d"},"r":{"$ref":"#/$defs/%[2]d"}}}`, i, i+1))
		choices = append(choices, fmt.Sprintf(`{"anyOf":[{"required":["a%d"]},{"required":["b%[1]d"]}]}`, i))
	}
	paths := mustImport(t, `{"$ref":"#/$defs/0","$defs":{`+strings.Join(levels, ",")+`,"60":{}}}`)
	if paths.judge(t, `{"l":{"r":{"n":-1}}}`) == nil || !strings.Contains(paths.Definition, "too many checks") {
		t.Errorf("the nearest rules must be kept, and the others noted:\n%.2000s", paths.Definition)
	}
	if got := mustImport(t, `{"allOf":[`+strings.Join(choices, ",")+`]}`); got.Unenforced == 0 {
		t.Errorf("nothing is noted:\n%.2000s", got.Definition)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(orderSchema, `{"id":"ord-1","state":"new","lines":[{"price":1.5}]}`)
	f.Add(`{"properties":{"a":{"oneOf":[{"enum":[1,"x",null]},{"type":"array","prefixItems":[{"$ref":"#"}]}]}},"not":{"required":["b"]}}`, `{"a":[{}]}`)
	f.Add(`{"patternProperties":{"^a":{"pattern":"^x_"}},"dependentRequired":{"a":["b"]},"unevaluatedProperties":{"maximum":1e3}}`, `{"a":"x_","b":7}`)
	anyBody, _ := importText(`{}`)
	f.Fuzz(func(t *testing.T, schema, body string) {
		result, err := importText(schema)
		if err != nil {
			if strings.Contains(err.Error(), "a bug") {
				t.Fatal(err)
			}
			return
		}
		if beyondLimits.MatchString(schema+" "+body) || compile(t, anyBody).judge(t, body) != nil {
			return
		}
		validator, err := independent(schema)
		parsed, bodyErr := jsonschema.UnmarshalJSON(strings.NewReader(body))
		if err != nil || bodyErr != nil || validator.Validate(parsed) != nil {
			return
		}
		if err := compile(t, result).judge(t, body); err != nil {
			t.Fatalf("%v\n%s", err, result.Definition)
		}
	})
}

// beyondLimits finds numbers that a double or an INTEGER may not hold.
var beyondLimits = regexp.MustCompile(`[\d.]{16}|\d[eE][-+]?\d\d`)
