package oql

import (
	"runtime"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/typesys/source"
)

// A shape is an SP that grows by repeating the parts of its pattern between « and ».
type shape struct{ name, pattern string }

func (s shape) text(size int) source.Span {
	parts := strings.Split(strings.ReplaceAll(s.pattern, "»", "«"), "«")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = strings.Repeat(parts[i], size/(len(parts)/2)/len(parts[i]))
	}
	return source.New("", strings.Join(parts, ""))
}

func deep(text string) string { return strings.Repeat(text, 100) }

var hostileShapes = []shape{
	{"List", "n IN («1,»1)"},
	{"ListOfFields", "n IN («n,»1)"},
	{"TinyReals", "r IN («4e-324,»1)"},
	{"Sum", "«n+»n>1"},
	{"MixedSum", "«n+r*n-»n>1"},
	{"Equalities", "«n=1 AND »rush"},
	{"ManyValues", "«tags=s OR »rush"},
	{"Between", "«n BETWEEN 1 AND 2 OR »rush"},
	{"Case", "CASE «WHEN rush THEN 1 »END=1"},
	{"Parentheses", "«" + deep("(") + "n" + deep(")") + "+»1>1"},
	{"Signs", "«" + deep("-+")[:100] + "n+»1>1"},
	{"NestedRun", deep("rush OR (") + "«rush OR »rush" + deep(")")},
	{"LongPaths", "«" + deep("parent.") + "n+»1>1"},
	{"Variables", deep("EXISTS g IN gift:") + "«n+»n>1"},
	{"TextAgainstIdents", "'«a»' IN («id,»id)"},
	{"TextAgainstDates", "'2026-01-01T00:00:00.«0»' IN («date,»date)"},
	{"DigitsAgainstAnys", "0.«1» IN («extra,»extra)"},
	{"Decimals", "«total*0.1+»1>1"},
	{"LateDecimal", deep("(") + "«0.1+»1" + deep(")*2") + ">total"},
	{"Subscripts", "«" + deep("extra[") + "0" + deep("]") + "+»1>1"},
	{"NestedRanges", "EXISTS a IN tags:" + deep("EXISTS a IN labels[a||a||tags]:") + "«a=a OR »rush"},
	{"LongRange", "EXISTS a IN " + deep("parent.") + "lines.item.id: «a=a OR »rush"},
	{"Unclosed", deep("(") + "«n=1 OR »"},
}

// compileIndex does all that an attach does with an SP.
func compileIndex(src source.Span) error {
	e, err := Parse(src, Limits{})
	if err == nil {
		_, _, err = CompileIndex([]*Expr{e}, nil, orderType)
	}
	return err
}

// Memory stands in for time, which only a benchmark can measure.
func TestCompilingTakesMemoryInProportionToTheText(t *testing.T) {
	const size, bytesPerByte = 60 << 10, 1000
	for _, shape := range hostileShapes {
		src := shape.text(size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := compileIndex(src)
		runtime.ReadMemStats(&after)
		if (err != nil) != (shape.name == "Unclosed") {
			t.Errorf("%s: got %v", shape.name, err)
		}
		if got := (after.TotalAlloc - before.TotalAlloc) / size; got > bytesPerByte {
			t.Errorf("%s takes %d bytes for each of its own", shape.name, got)
		}
	}
}
