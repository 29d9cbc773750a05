package fromschema

import "strings"

// A kindSet has a bit for each sort of JSON value. A number is an integer or a fraction.
type kindSet uint8

const (
	nullKind kindSet = 1 << iota
	booleanKind
	integerKind
	fractionKind
	stringKind
	arrayKind
	objectKind

	numberKinds    = integerKind | fractionKind
	containerKinds = arrayKind | objectKind
	scalarKinds    = booleanKind | numberKinds | stringKind
	allKinds       = nullKind | scalarKinds | containerKinds
)

var kindsByName = map[string]kindSet{
	"null": nullKind, "boolean": booleanKind, "integer": integerKind, "number": numberKinds,
	"string": stringKind, "array": arrayKind, "object": objectKind,
}

// has reports whether the two sets share a kind.
func (k kindSet) has(other kindSet) bool { return k&other != 0 }

// within reports whether all of k's kinds are in other.
func (k kindSet) within(other kindSet) bool { return k&^other == 0 }

// String names the kinds other than null.
func (k kindSet) String() string {
	var names []string
	if k.has(fractionKind) {
		k |= integerKind
	}
	for _, name := range []string{"boolean", "number", "integer", "string", "array", "object"} {
		if kinds := kindsByName[name]; kinds.within(k) {
			names, k = append(names, name), k&^kinds
		}
	}
	return strings.Join(names, " or ")
}

// A constant is a value of an enum or a const. Equal values are ==, but for arrays, objects and
// numbers that no DECIMAL holds: all of one kind are the same vague constant.
type constant struct {
	kind  kindSet
	text  string
	vague bool
}

func constantOf(v *value) constant {
	if n, ok := v.number(); ok {
		return constant{kind: v.kind, text: n.String()}
	}
	if v.kind.has(numberKinds) {
		return constant{kind: numberKinds, vague: true}
	}
	return constant{kind: v.kind, text: v.text, vague: v.kind.has(containerKinds)}
}

// A constantSet keeps the order in which its constants were written.
type constantSet struct {
	list []constant
	has  map[constant]bool
}

func (s *constantSet) add(c constant) {
	if s.has[c] {
		return
	}
	if s.has == nil {
		s.has = map[constant]bool{}
	}
	s.list, s.has[c] = append(s.list, c), true
}

func (s *constantSet) kinds() (kinds kindSet) {
	for _, c := range s.list {
		kinds |= c.kind
	}
	return kinds
}

// intersect returns the constants of both sets, of which nil has every constant.
func (s *constantSet) intersect(other *constantSet) *constantSet {
	if s == nil {
		return other
	}
	if other == nil {
		return s
	}
	both := &constantSet{}
	for _, c := range s.list {
		if other.has[c] {
			both.add(c)
		}
	}
	return both
}
