package queue

import (
	"maps"
	"math"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/typesys"
)

// A messageType is one version of a type, with the number that entries know it by.
type messageType struct {
	id   uint16
	name string
	def  *typesys.Type
}

// untyped is the type of messages that have none, and of selections that take any.
var untyped = &messageType{}

// A schema is an immutable snapshot of the message types.
type schema struct {
	catalog *defs.Catalog // that they come from
	byName  map[string]*messageType
	byID    map[uint16]*messageType
}

func emptySchema(catalog *defs.Catalog) *schema {
	return &schema{catalog: catalog, byName: map[string]*messageType{}, byID: map[uint16]*messageType{0: untyped}}
}

func (s *schema) add(id uint16, def *typesys.Type) {
	t := &messageType{id: id, name: def.Name, def: def}
	s.byName[t.name], s.byID[id] = t, t
}

// with returns the schema for a newer catalog. Unchanged types keep their pointers.
func (s *schema) with(catalog *defs.Catalog) (*schema, error) {
	next := &schema{catalog: catalog, byName: maps.Clone(s.byName), byID: maps.Clone(s.byID)}
	for name, t := range s.byName {
		if catalog.Types[name] == nil {
			delete(next.byName, name)
			delete(next.byID, t.id)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.Types)) {
		t := catalog.Types[name]
		switch old := s.byName[name]; {
		case old == nil && len(next.byID) > math.MaxUint16:
			return nil, t.At.Errorf("a broker holds at most %d message types", math.MaxUint16)
		case old == nil:
			next.add(next.freeID(), t.Type)
		case old.def != t.Type:
			next.add(old.id, t.Type)
		}
	}
	return next, nil
}

// freeID returns an id that no type has. They have gaps after a drop or a salvage.
func (s *schema) freeID() uint16 {
	id := uint16(len(s.byID))
	for s.byID[id] != nil {
		id++
	}
	return id
}

func (s *schema) find(name string) (*messageType, error) {
	if t := s.byName[name]; t != nil {
		return t, nil
	}
	return nil, unknownType(name)
}
