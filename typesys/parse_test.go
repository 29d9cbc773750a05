package typesys_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

func TestCanonicalText(t *testing.T) {
	got := mustParse(t, "\uFEFF-- orders\r\ndefine MessageType shop.Order;--x\r\n\troot order; node order; end: optional list of date;\r\n"+
		`"ship-to":reference to "order"[0..*]; "größe": optional reference to order[0..2]; end; end;`).String()
	want := `DEFINE MESSAGETYPE shop.Order;
  NODE order;
    end: OPTIONAL LIST OF DATE;
    "ship-to": REFERENCE TO order;
    größe: REFERENCE TO order [0..2];
  END;
  ROOT order;
END;
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestParseErrors(t *testing.T) {
	const end = " END; ROOT a; END;"
	for text, want := range map[string]string{
		"x: INT;" + end:                                       `2:4: expected OPTIONAL, REFERENCE, INTEGER, REAL, DECIMAL, STRING, BOOLEAN, BINARY, IDENT, ANY, DATE, ENUM, LIST or MAP after ":", got "INT"; did you mean INTEGER?`,
		"x INTEGER;" + end:                                    `2:3: expected ":" after "x", got "INTEGER"`,
		"x: REAL\ny: REAL;" + end:                             `2:8: expected ";" after "REAL", got "y"`,
		"x: REAL; NODE b;" + end:                              `2:10: expected a name or END, got "NODE"`,
		"x: REAL; END; ROOT a;":                               "2:22: expected END, NODE, ROOT or CHECK, got the end of the text",
		"x: LIST OF a;" + end:                                 `2:12: expected OPTIONAL, REFERENCE, INTEGER, REAL,`,
		"x: REFERENCE TO a [1..];" + end:                      `2:23: expected a number or "*" after "..", got "]"`,
		"x: ENUM ();" + end:                                   `2:10: expected a text in single quotes after "("`,
		"x: ENUM (new);" + end:                                `expected a text in single quotes`,
		"x: ENUM ('a', 'a');" + end:                           `2:15: the ENUM already has the value "a"`,
		"x: ENUM ('\x1b');" + end:                             "cannot hold control characters",
		"x: DATE IN SECOND;" + end:                            "did you mean SECONDS?",
		"x: OPTIONAL OPTIONAL REAL;" + end:                    "2:13: expected REFERENCE,",
		"x: " + strings.Repeat("MAP OF ", 65) + "REAL;" + end: "at most 64 lists and maps",
		"x: REAL; CHECK x > 0;" + end:                         `2:10: expected a name or END, got "CHECK"`,
		"END; ROOT a; CHECK; END;":                            "expected a value",
		"// note\n" + end:                                     "a comment starts with --",
		"'x': REAL;" + end:                                    "a name takes double quotes",
		"“x”: REAL;" + end:                                    "2:1: “ is a smart quote",
		"x:\u00A0REAL;" + end:                                 "2:3: this is a non-breaking space",
		"x\u200B: REAL;" + end:                                "2:2: unexpected character U+200B",
		"gr\xF6: REAL;" + end:                                 "2:3: the text is not valid UTF-8",
		"\"x: REAL;\n" + end:                                  `2:1: this " is not closed`,
		`"": REAL;` + end:                                     "2:1: a name cannot be empty",
		"\"a\x1b\": REAL;" + end:                              "2:1: a name cannot hold control characters",
		strings.Repeat("x", 256) + ": REAL;" + end:            "at most 255",
		"ship-to: REAL;" + end:                                `2:1: an unusual name needs double quotes: write "ship-to"`,
		`x: REAL; "x": DATE;` + end:                           `2:10: node "a" already has a field "x"`,
		"END; NODE a;" + end:                                  `2:11: node "a" is defined twice`,
		"x: REFERENCE TO lien; END; NODE line;" + end:         `2:17: unknown node "lien"; did you mean "line"?`,
		"END; END;":                                           `1:20: type "T" has no ROOT`,
		"END; ROOT a; ROOT a; END;":                           "2:19: the type already has a ROOT",
		"x: REFERENCE TO a [2..1];" + end:                     "2:19: the minimum 2 is above the maximum 1",
		"x: REFERENCE TO a [0..0];" + end:                     "the maximum must be at least 1",
		"x: REFERENCE TO a [0..9999999999];" + end:            "a bound may be at most",
		"x: OPTIONAL REFERENCE TO a [1..1];" + end:            "must have the minimum 0",
		"x: REFERENCE TO b [1..1]; END; NODE b; y: REFERENCE TO a [1..*];" + end: `every "a" would have to contain another`,
	} {
		_, err := typesys.Parse(source.New("", "DEFINE MESSAGETYPE T; NODE a;\n"+text))
		check(t, text, "", err, "!"+want)
	}
}

func TestLongDefinition(t *testing.T) {
	var fields strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&fields, "f%d: REAL;\n", i)
	}
	text := "DEFINE MESSAGETYPE T; NODE a; " + fields.String() + "END; ROOT a; END;"
	if got := len(mustParse(t, text).Root.Fields); got != 3000 {
		t.Errorf("got %d fields", got)
	}
	for field, want := range map[string]string{"f1:": `!2:4: expected ":"`, "f2999:": `!3000:7: did not expect "REAL"`} {
		_, err := typesys.Parse(source.New("", strings.Replace(text, field, strings.TrimSuffix(field, ":"), 1)))
		check(t, field, "", err, want)
	}
}

func TestWidens(t *testing.T) {
	const fields = "a: REAL; b: OPTIONAL DATE; c: REFERENCE TO leaf [1..3]; d: REFERENCE TO leaf; END"
	old := "DEFINE MESSAGETYPE T; NODE r; " + fields + "; NODE leaf; END; NODE spare; END; ROOT r; END;"
	for _, c := range [][3]string{
		{"a: REAL; b: OPTIONAL DATE", "b: OPTIONAL DATE; a: OPTIONAL REAL", ""},
		{"a: REAL", "a: REAL; e: OPTIONAL LIST OF REAL; f: REFERENCE TO r [0..1]", ""},
		{"ROOT", "NODE new; x: REAL; END; ROOT", ""},
		{"[1..3]", "[0..4]", ""},
		{"[1..3]", "[1..*]", ""},
		{"[1..3]", "[2..3]", "!field r.c changes from REFERENCE TO leaf [1..3] to REFERENCE TO leaf [2..3]"},
		{"[1..3]", "[1..2]", "!field r.c changes"},
		{"leaf; END; NODE leaf", "leaf [0..9]; END; NODE leaf", "!field r.d changes"},
		{"d: REFERENCE TO leaf", "d: REFERENCE TO spare", "!field r.d changes"},
		{"a: REAL", "a: INTEGER", "!field r.a changes from REAL to INTEGER"},
		{"a: REAL", "a: LIST OF REAL", "!field r.a changes"},
		{"OPTIONAL DATE", "DATE", "!field r.b changes"},
		{"b: OPTIONAL DATE;", "", "!field r.b is removed"},
		{"a: REAL", "a: REAL; e: REAL", "!field r.e is new and required"},
		{"NODE spare; END;", "", "!node spare is removed"},
		{"a: REAL", "a: ANY", ""},
		{"REFERENCE TO leaf [1..3]; d: REFERENCE TO leaf; END; NODE leaf; END", "ANY; d: OPTIONAL ANY; END", ""},
		{"OPTIONAL DATE", "ANY", "!field r.b changes"},
		{"OPTIONAL DATE", "OPTIONAL DATE IN SECONDS", ""},
		{"r; a: REAL;", "r OPEN;", ""},
		{"ROOT r;", "ROOT r; CHECK a>0;", "!CHECK a>0 is new"},
		{"ROOT r", "ROOT leaf", "!the ROOT changes from r to leaf"},
	} {
		check(t, c, "", mustParse(t, strings.Replace(old, c[0], c[1], 1)).Widens(mustParse(t, old)), c[2])
	}
}

func TestWidensWithOpenNodesAndChecks(t *testing.T) {
	const old = "DEFINE MESSAGETYPE T; NODE r OPEN; e: LIST OF ENUM ('a', 'b'); c: REFERENCE TO r [0..1]; END; ROOT r; CHECK c.e = 'a'; END;"
	for _, c := range [][3]string{
		{"'a', 'b'", "'b', 'c', 'a'", ""},
		{"ENUM ('a', 'b')", "OPTIONAL STRING", ""},
		{"CHECK c.e = 'a';", "", ""},
		{"'a', 'b'", "'a', 'c'", "!field r.e changes"},
		{" OPEN", "", "!node r is no longer OPEN"},
		{"OPEN;", "OPEN; n: OPTIONAL REAL;", "!field r.n is new in an OPEN node"},
		{"[0..1]", "[0..2]", "!field r.c changes"}, // the check would be FALSE where it was NULL
		{"ENUM ('a', 'b')", "ANY", "!field r.e changes"},
	} {
		check(t, c, "", mustParse(t, strings.Replace(old, c[0], c[1], 1)).Widens(mustParse(t, old)), c[2])
	}
}

func TestNoWordIsReserved(t *testing.T) {
	const text = `DEFINE MESSAGETYPE EXTENDS;
  NODE OPEN OPEN;
    CHECK: REFERENCE TO ANY;
    ENUM: MAP OF OPTIONAL REFERENCE TO OPEN;
    IN: OPTIONAL LIST OF REFERENCE TO ANY [0..*];
  END;
  NODE ANY;
  END;
  ROOT OPEN;
END;
`
	check(t, text, mustParse(t, text).String(), nil, text)
}

func TestParseDate(t *testing.T) {
	for text, same := range map[string]string{
		"2026-07-01T09:30+02:00[America/Port-au-Prince]": "2026-07-01T07:30:00Z",
		"2016-12-31T23:59:60Z[UTC]":                      "2016-12-31T23:59:59.999Z",
		"1968-12-31T15:59:60.25-08:00":                   "1968-12-31T23:59:59.999Z",
		"2024-02-29":                                     "2024-02-29T00:00:00Z",
		"2000-02-29 23:59":                               "2000-02-29T23:59:00Z",
		"0000-01-01t00:00z":                              "0000-01-01T00:00:00Z",
		"2026-01-31T09:30+01":                            "2026-01-31T08:30:00Z",
		"2026-01-31T09:30:07,5-0230":                     "2026-01-31T12:00:07.5Z",
		"1969-12-31 23:59:59.9999+00:00":                 "1969-12-31T23:59:59.999Z",
	} {
		want, err := time.Parse(time.RFC3339, same)
		if got, ok := typesys.ParseDate(text); err != nil || !ok || got != want.UnixMilli() {
			t.Errorf("%s: got %d, %v; want %s", text, got, ok, same)
		}
	}
	for _, text := range []string{
		"", "2026", "20260131", "03/04/2026", "2026-1-31", "1900-02-29", "2026-04-31", "2026-13-01", "2026-00-01", "2026-01-00",
		"2026-01-31T", "2026-01-31Z", "2026-01-31T09", "2026-01-31T24:00", "2026-01-31T09:60", "2026-01-31T09:30:60",
		"2026-01-31T09:30[UTC]", "2026-01-31T09:30Z[]", "2026-01-31T09:30Z[a b]", "2026-01-31T09:30Z]", "2026-01-31[UTC]", "2016-12-31T23:59:60+01",
		"2026-01-31T09:30:00.", "2026-01-31T09:30.5", "2026-01-31T09:30+1", "2026-01-31T09:30 0100", "2026-01-31T09:30Z ",
	} {
		if ms, ok := typesys.ParseDate(text); ok {
			t.Errorf("%q was read as %d", text, ms)
		}
	}
}
