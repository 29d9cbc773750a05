package rules

import (
	"regexp"

	"github.com/jpmq/jpmq/typesys"
)

// RekeyedField returns a field that some key options read, and whose values give other
// keys under the next version of a type. It goes by the fields' names, so it can also
// return a namesake in another node. It returns "" if there is none.
func RekeyedField(keyText string, old, next *typesys.Type) string {
	if keyText == "" || old == next {
		return ""
	}
	return (&rekeying{keyText: keyText, seen: map[[2]*typesys.Node]bool{}}).find(old.Root, next.Root)
}

type rekeying struct {
	keyText string
	seen    map[[2]*typesys.Node]bool
}

func (r *rekeying) find(old, next *typesys.Node) string {
	if r.seen[[2]*typesys.Node{old, next}] {
		return ""
	}
	r.seen[[2]*typesys.Node{old, next}] = true
	for i := range old.Fields {
		was := &old.Fields[i]
		slot, stays := next.Slot(was.Name)
		if !stays || !r.reads(was.Name) {
			continue
		}
		is := &next.Fields[slot]
		if was.Target != nil && is.Target != nil {
			if name := r.find(was.Target, is.Target); name != "" {
				return name
			}
		} else if !sameKeys(was, is) {
			return was.Name
		}
	}
	return ""
}

func (r *rekeying) reads(field string) bool {
	return regexp.MustCompile(`(^|[^\pL\pN_])` + regexp.QuoteMeta(field) + `($|[^\pL\pN_])`).MatchString(r.keyText)
}

// sameKeys reports whether a value that both fields take has one key in both.
func sameKeys(a, b *typesys.Field) bool {
	isText := func(f *typesys.Field) bool { return f.Kind == typesys.String || f.Kind == typesys.Enum }
	isExact := func(f *typesys.Field) bool { return f.Kind == typesys.Integer || f.Kind == typesys.Decimal }
	switch {
	case a.Kind == b.Kind:
		return a.Unit == b.Unit || a.Unit == 0 || b.Unit == 0
	case a.Kind == typesys.Integer && b.Kind == typesys.Real:
		return true
	}
	return isText(a) && isText(b) || isExact(a) && isExact(b)
}
