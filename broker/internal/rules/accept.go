package rules

import (
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/typesys/source"
)

// Find returns the type with a name.
func (r *Rules) Find(name string) (*Type, error) {
	if t := r.byName[name]; t != nil {
		return t, nil
	}
	return nil, UnknownType(name)
}

// TypeFor returns the type that a link names, if the queue takes it. No name gives Untyped.
func (r *Rules) TypeFor(name string, def *defs.Queue) (*Type, error) {
	if name == "" {
		return Untyped, nil
	}
	t, err := r.Find(name)
	if err != nil {
		return nil, err
	}
	if !Takes(def, t) {
		return nil, typeError{NotAccepted(name, def), name, typeNotAccepted}
	}
	return t, nil
}

// ReceivableType is TypeFor for a consumer, who may also ask for an ancestor of an
// accepted type, or for what came in as dead letters. held lists the types that the queue has.
func (r *Rules) ReceivableType(name string, def *defs.Queue, held []uint16) (*Type, error) {
	if t := r.byName[name]; t != nil {
		for _, id := range held {
			if t.Covers(r.Type(id)) {
				return t, nil
			}
		}
		for _, a := range def.Accepts {
			if a.Type.Is(name) {
				return t, nil
			}
		}
	}
	return r.TypeFor(name, def)
}

// Takes reports whether a queue takes sends of a type.
func Takes(def *defs.Queue, t *Type) bool {
	return len(def.Accepts) == 0 || def.AcceptFor(t.Def) != nil
}

// NotAccepted is the refusal of a type that a queue does not take.
func NotAccepted(name string, def *defs.Queue) error {
	return fault.Errorf(fault.Invalid, "%s does not accept the type %s; it accepts %s", source.Quote(def.Name), source.Quote(name), ListAccepted(def))
}

// Accepted returns the names in a queue's ACCEPT clauses.
func Accepted(def *defs.Queue) []string {
	names := make([]string, len(def.Accepts))
	for i, a := range def.Accepts {
		names[i] = a.Type.Name
	}
	return names
}

// ListAccepted is Accepted for an error.
func ListAccepted(def *defs.Queue) string { return strings.Join(Accepted(def), ", ") }
