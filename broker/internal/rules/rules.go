// Package rules holds what the definitions say at one moment: the message types, the
// options of queues, and where their dead letters go. It also compiles what a consumer
// asks for, and works out how one version differs from the next.
//
// Nothing in it changes once it is made, so it needs no lock.
package rules

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
)

// A Type is one version of a message type. Whatever was compiled for a version stays
// valid for as long as the rules have that very pointer.
type Type struct {
	ID     uint16 // by which entries know it, in every version
	Name   string
	Def    *typesys.Type
	Checks *oql.Checks
	Parent *Type
}

// Untyped is the type of messages that have none, and of selections that take any.
var Untyped = &Type{}

// Covers reports whether a selection of type t takes messages of another, in any version.
func (t *Type) Covers(other *Type) bool {
	for ; other != nil && t != Untyped; other = other.Parent {
		if other.ID == t.ID {
			return true
		}
	}
	return t == Untyped
}

// CanEvaluate reports whether what was compiled for t can read messages of another type.
func (t *Type) CanEvaluate(other *Type) bool {
	for other != nil && other != t {
		other = other.Parent
	}
	return other != nil || t == Untyped
}

// Rules are one version of all definitions.
type Rules struct {
	Catalog *defs.Catalog

	byName            map[string]*Type
	byID              []*Type // with nil in the gaps that a drop or a salvage leaves
	deadLetterSources map[string][]*defs.Queue
}

// Restore returns the rules of a catalog whose types have ids already.
func Restore(catalog *defs.Catalog, ids map[string]uint16) (*Rules, error) {
	old := &Rules{Catalog: &defs.Catalog{}, byName: map[string]*Type{}}
	for name, id := range ids {
		if catalog.Types[name] == nil {
			return nil, fmt.Errorf("the record of the type %q does not define it", name)
		}
		old.byName[name] = &Type{ID: id}
	}
	return old.Next(catalog)
}

// Next returns the rules for a newer catalog.
func (r *Rules) Next(catalog *defs.Catalog) (*Rules, error) {
	next := &Rules{Catalog: catalog, byName: map[string]*Type{}, byID: []*Type{Untyped}}
	ids, err := r.assignIDs(catalog)
	if err != nil {
		return nil, err
	}
	regrouped := r.regrouped(catalog)
	var build func(name string) *Type
	build = func(name string) *Type {
		if t := next.byName[name]; t != nil {
			return t
		}
		def := catalog.Types[name]
		t := &Type{ID: ids[name], Name: name, Def: def.Type, Checks: def.Checks}
		if def.Parent != nil {
			t.Parent = build(def.Parent.Name)
		}
		if old := r.byName[name]; old != nil && old.Def == t.Def && old.Parent == t.Parent && !regrouped[name] {
			t = old
		}
		next.add(t)
		return t
	}
	for name := range catalog.Types {
		build(name)
	}
	next.indexDeadLetterSources()
	return next, nil
}

func (r *Rules) add(t *Type) {
	if missing := int(t.ID) + 1 - len(r.byID); missing > 0 {
		r.byID = append(r.byID, make([]*Type, missing)...)
	}
	r.byName[t.Name], r.byID[t.ID] = t, t
}

// assignIDs lets the types keep their ids, and gives new ones the lowest that r has free.
func (r *Rules) assignIDs(catalog *defs.Catalog) (map[string]uint16, error) {
	ids, taken := map[string]uint16{}, map[int]bool{}
	for name, t := range r.byName {
		ids[name], taken[int(t.ID)] = t.ID, true
	}
	free := 1
	for _, name := range slices.Sorted(maps.Keys(catalog.Types)) {
		if ids[name] != 0 {
			continue
		}
		for taken[free] {
			free++
		}
		if free > math.MaxUint16 {
			return nil, catalog.Types[name].At.Errorf("a broker holds at most %d message types", math.MaxUint16)
		}
		ids[name], taken[free] = uint16(free), true
	}
	return ids, nil
}

// regrouped returns the types that gain or lose an existing subtype. They cover other
// messages than before, so they count as changed.
func (r *Rules) regrouped(catalog *defs.Catalog) map[string]bool {
	names := map[string]bool{}
	for name, old := range r.Catalog.Types {
		next := catalog.Types[name]
		if next == nil || parentName(old.Type) == parentName(next.Type) {
			continue
		}
		for _, ancestor := range []*typesys.Type{old.Parent, next.Parent} {
			for ; ancestor != nil; ancestor = ancestor.Parent {
				names[ancestor.Name] = true
			}
		}
	}
	return names
}

func parentName(t *typesys.Type) string {
	if t.Parent == nil {
		return ""
	}
	return t.Parent.Name
}

// Type returns the type with an id, or nil. The id 0 is Untyped.
func (r *Rules) Type(id uint16) *Type {
	if int(id) >= len(r.byID) {
		return nil
	}
	return r.byID[id]
}

// Current reports whether t is the present version of its type.
func (r *Rules) Current(t *Type) bool { return r.Type(t.ID) == t }

// Named returns the type with a name, or nil.
func (r *Rules) Named(name string) *Type { return r.byName[name] }
