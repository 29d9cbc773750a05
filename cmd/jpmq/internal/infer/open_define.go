package infer

import (
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/typesys"
)

const (
	// maxDeclared keeps a definition within the broker's default limit, however long its names.
	maxDeclared = 3000
	// maxLayers of lists and maps in one field also ends a map that holds itself.
	maxLayers = 6
)

// Definition returns a DEFINE MESSAGETYPE that accepts every sample, and as much else as it can
// while its fields keep kinds that rank and select. It fails only if there was no sample, or none
// with a path given to Only. The name must pass [typetext.CheckName]. No sample may follow.
func (l *OpenLearner) Definition(typeName string) (string, error) {
	if l.accepted+l.rejected == 0 {
		return "", errNoSamples
	}
	if err := l.wanted.missing(""); err != nil {
		return "", err
	}
	var preface []string
	if l.root.keysAreData("") && 2*l.root.census().dataLike > len(l.root.members) {
		preface = []string{"The keys of the body itself look like data, so none is declared."}
		l.root = object{}
	}
	mixed := l.areMixed()
	root := simplify(&l.root)
	d := declareAll(root, 0)
	if mixed || areLoose(d.objects) {
		d = declareAll(root, min(l.accepted/10, 10))
	}
	if d.truncated {
		preface = append(preface, fmt.Sprintf("Only the first %d fields are declared. Choose others with --fields.", maxDeclared))
	}
	d.draft.Name, d.draft.Preface = typeName, preface
	return d.draft.Text(), nil
}

// areMixed reports whether the samples are many sorts of event, which may use one name for
// different things. Most fields of the body are then in under a tenth of them.
func (l *OpenLearner) areMixed() bool {
	uncommon := 0
	for _, m := range l.root.members {
		if 10*m.samples < l.accepted {
			uncommon++
		}
	}
	return 2*uncommon > len(l.root.members)
}

// areLoose reports whether the senders often differ on what a field holds, as when people write
// the bodies. A field's first few values then say little of its next.
func areLoose(objects []*object) bool {
	compared, conflicts := 0, 0
	for _, o := range objects {
		for _, m := range o.members {
			if m.samples < 2 {
				continue
			}
			compared++
			if m.values.conflicts(m.name) {
				conflicts++
			}
		}
	}
	return conflicts >= 3 && 50*conflicts >= compared
}

func (p *place) conflicts(name string) bool {
	switch p.forms() {
	case scalarForm:
		return p.scalars.kind(name) == typesys.Any
	case listForm:
		return p.item.conflicts(name)
	}
	return p.scalars.seen()
}

// A declarer turns objects into nodes.
type declarer struct {
	draft         typetext.Draft
	nodes         map[*object]*typesys.Node
	objects       []*object // that have a node
	declared      int
	truncated     bool
	leastEvidence int // the samples that a field needs to get a kind
}

func declareAll(root *object, leastEvidence int) *declarer {
	d := &declarer{nodes: map[*object]*typesys.Node{}, leastEvidence: leastEvidence}
	d.draft.Root = d.node(root)
	// Nearer nodes come first, so they are the ones that are declared if not all can be.
	for i := 0; i < len(d.objects); i++ { //nolint:intrange // the list grows meanwhile
		d.fill(d.objects[i])
	}
	return d
}

func (d *declarer) node(o *object) *typesys.Node {
	if d.nodes[o] == nil {
		d.nodes[o] = &typesys.Node{Open: true}
		d.objects = append(d.objects, o)
	}
	return d.nodes[o]
}

func (d *declarer) fill(o *object) {
	node := d.nodes[o]
	for _, m := range o.members {
		if m.unsafe {
			continue
		}
		if d.declared == maxDeclared {
			d.truncated = true
			return
		}
		d.declared++
		f, doubt := typesys.Field{Kind: typesys.Any}, "too rare to be sure of"
		if m.samples >= d.leastEvidence || o.pruned {
			f, doubt = d.declare(m.values, m.name, 0)
		}
		f = typetext.Optional(f)
		f.Name = m.name
		node.Fields = append(node.Fields, f)
		d.draft.Comment(node, m.name, doubt)
	}
}

// declare returns a declaration of the values other than null, and what a person should know of it.
func (d *declarer) declare(p *place, name string, layers int) (f typesys.Field, doubt string) {
	anything := typesys.Field{Kind: typesys.Any}
	switch forms := p.forms(); {
	case p.isEmpty():
		return anything, "only null or empty"
	case forms == scalarForm && p.scalars.kind(name) != typesys.Any:
		return p.scalars.declare(name)
	case layers == 0 && p.listedRecord() != nil:
		return typesys.Field{Kind: typesys.Reference, Target: d.node(p.listedRecord()), Max: -1}, ""
	case forms == objectForm && p.object.current().isRecord():
		return typetext.One(d.node(p.object.current())), ""
	case layers == maxLayers:
		return anything, "nested too deeply to declare"
	case forms == listForm:
		f, doubt = d.declareItem(p.item, name, layers+1)
		return typetext.ListOf(f), doubt
	case forms == objectForm && p.object.current().isPlainMap():
		f, doubt = d.declareItem(p.object.current().others, name, layers+1)
		return typetext.MapOf(f), doubt
	}
	return anything, p.describe()
}

func (d *declarer) declareItem(p *place, name string, layers int) (typesys.Field, string) {
	f, doubt := d.declare(p, name, layers)
	if p.nulls && (f.Kind != typesys.Any || f.Item != nil) {
		f = typetext.Optional(f)
	}
	return f, doubt
}

func (o *object) isRecord() bool   { return !o.isMap && !o.oddKeys }
func (o *object) isPlainMap() bool { return o.isMap && !o.oddKeys && !o.repeats }

// isEmpty reports whether the place has held nothing but null, {}, and lists of those.
func (p *place) isEmpty() bool {
	if p.scalars.seen() || p.object != nil && p.object.current().count > 0 {
		return false
	}
	return p.item == nil || p.item.isEmpty()
}

// listedRecord returns the record of a place that has held lists of it, perhaps also one
// alone, and nothing else. Otherwise it returns nil.
func (p *place) listedRecord() *object {
	if p.scalars.seen() || p.item == nil || p.item.nulls || p.item.forms() != objectForm {
		return nil
	}
	o := p.item.object.current()
	if !o.isRecord() || p.object != nil && p.object.current() != o {
		return nil
	}
	return o
}

// describe names the sorts of value that conflict.
func (p *place) describe() string {
	var sorts []string
	for _, sort := range []struct {
		name string
		held bool
	}{
		{"booleans", p.scalars.has(isBoolean)}, {"numbers", p.scalars.has(isNumber)}, {"texts", p.scalars.has(isText)},
		{"other scalars", p.scalars.has(isNative)}, {"lists", p.item != nil}, {"maps", p.object != nil},
	} {
		if sort.held {
			sorts = append(sorts, sort.name)
		}
	}
	if len(sorts) == 1 {
		return sorts[0] + " that no other kind accepts"
	}
	last := len(sorts) - 1
	return strings.Join(sorts[:last], ", ") + " and " + sorts[last]
}
