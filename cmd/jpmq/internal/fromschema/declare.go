package fromschema

import (
	"slices"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	// maxFields is the count after which no node is added.
	maxFields = 20_000
	// maxLayers of lists and maps in one field also ends a list that holds itself.
	maxLayers = 8
)

// A place is a field, an item or the body, and what is known of the value there in a valid body.
type place struct {
	field    typesys.Field
	kinds    kindSet // of a value that is not null
	nullable bool
	optional bool // it may be absent

	node     *node           // of a reference
	item     *place          // of a list or a map
	allowed  map[string]bool // of an ENUM
	constant *constant       // if there is only one value

	notes   *notes // an item shares those of its field
	isItem  bool
	isInner bool // it lies within an ANY
}

// A node is a declared node, and the objects that it stands for.
type node struct {
	*typesys.Node
	objects choice
	places  map[string]*place
}

// A declarer chooses the declarations.
type declarer struct {
	*expander
	nodes  map[string]*node // by the key of their objects
	queue  []*node          // all of them, the nearest first
	fields int
	used   map[typesys.Kind]bool
}

func newDeclarer(e *expander) *declarer {
	return &declarer{expander: e, nodes: map[string]*node{}, used: map[typesys.Kind]bool{}}
}

// declareBody fails if the schema accepts no object.
func (d *declarer) declareBody(root *schema) (*place, bool) {
	objects := d.expand(root).only(objectKind)
	if len(objects) == 0 {
		return nil, false
	}
	body := &place{kinds: objectKind, node: d.nodeFor(objects), notes: &notes{}}
	body.field = typetext.One(body.node.Node)
	for i := 0; i < len(d.queue) && !d.exhausted(); i++ {
		d.fill(d.queue[i])
	}
	breakCycles(body.node.Node)
	return body, true
}

// nodeFor returns nil if the type has no room for another node.
func (d *declarer) nodeFor(objects choice) *node {
	var shapes choice
	for _, a := range objects {
		d.spend(5 + len(a.schemas))
		shaping := slices.DeleteFunc(slices.Clone(a.schemas), func(s *schema) bool { return !s.shapesObjects() })
		shapes = append(shapes, alternative{schemas: shaping, kinds: objectKind})
	}
	key := shapes.key()
	if d.nodes[key] == nil && d.fields < maxFields {
		n := &node{Node: &typesys.Node{Name: suggestName(shapes)}, objects: d.either(shapes), places: map[string]*place{}}
		d.nodes[key], d.queue = n, append(d.queue, n)
		d.fields += 1 + len(d.mentions(shapes))
	}
	return d.nodes[key]
}

// suggestName returns the name under which the schema defines these objects, if it has just one.
func suggestName(objects choice) (name string) {
	if len(objects) != 1 || len(objects[0].schemas) != 1 {
		return ""
	}
	at := objects[0].schemas[0].at
	if at.parent != nil && slices.Contains([]string{"definitions", "$defs", "schemas"}, at.parent.key) {
		return at.key
	}
	return ""
}

func (d *declarer) fill(n *node) {
	n.Open = len(d.otherProperties(n.objects)) > 0
	for _, name := range d.mentions(n.objects) {
		values := d.property(n.objects, name)
		if d.exhausted() {
			return
		}
		if typetext.CheckName(name) != nil {
			n.Open = n.Open || len(values) > 0
			continue
		}
		p := &place{notes: &notes{}}
		p.optional = !n.objects.all(func(a alternative) bool { return d.requires(a, name) })
		d.declare(p, values, 0)
		f := p.field
		if p.optional || p.nullable {
			f = typetext.Optional(f)
		}
		if p.nullable && !p.optional {
			p.gap(requiredOrNull)
		}
		f.Name = name
		n.Fields, n.places[name] = append(n.Fields, f), p
	}
}

// declare gives a place the narrowest declaration that holds all its values but null.
func (d *declarer) declare(p *place, values choice, layers int) {
	p.nullable, p.kinds = values.kinds().has(nullKind), values.kinds()&^nullKind
	values = values.only(p.kinds)
	switch {
	case p.kinds == booleanKind:
		p.field.Kind = typesys.Boolean
	case p.kinds == stringKind:
		declareString(p, values)
	case p.kinds != 0 && p.kinds.within(numberKinds):
		declareNumber(p, values)
	case p.kinds.has(containerKinds) && layers == maxLayers:
		p.becomeAny("nested too deeply to declare")
	case p.kinds == arrayKind:
		p.field = typetext.ListOf(d.declareItem(p, d.items(values), layers))
	case p.kinds == objectKind:
		d.declareObject(p, values, layers)
	case p.kinds != allKinds&^nullKind:
		p.becomeAny(p.kinds.String())
	case len(values) == 1 && len(values[0].schemas) > 0:
		p.becomeAny(`the schema gives no "type"`)
	default:
		p.becomeAny("")
	}
	d.used[p.field.Kind] = true
}

// becomeAny forgets the kinds, since the declaration no longer enforces them.
func (p *place) becomeAny(remark string) {
	p.field, p.kinds = typesys.Field{Kind: typesys.Any}, allKinds&^nullKind
	p.nullable = p.nullable || p.isItem
	if remark != "" {
		p.notes.remark(remark)
	}
}

func (p *place) isAny() bool { return p.field.Kind == typesys.Any && p.item == nil }

func (d *declarer) declareItem(p *place, values choice, layers int) typesys.Field {
	p.item = &place{notes: p.notes, isItem: true}
	d.declare(p.item, values, layers+1)
	if p.item.nullable && !p.item.isAny() {
		return typetext.Optional(p.item.field)
	}
	return p.item.field
}

func (d *declarer) declareObject(p *place, objects choice, layers int) {
	if others := d.otherProperties(objects); len(others) > 0 && len(d.mentions(objects)) == 0 {
		p.field = typetext.MapOf(d.declareItem(p, others, layers))
		return
	}
	if p.node = d.nodeFor(objects); p.node == nil {
		p.becomeAny("the type has no room for more nodes")
		return
	}
	p.field = typetext.One(p.node.Node)
}

func declareString(p *place, values choice) {
	switch texts, listable := enumerate(values); {
	case listable:
		p.field, p.allowed = typesys.EnumField(texts), map[string]bool{}
		for _, text := range texts {
			p.allowed[text] = true
		}
	case values.all(func(a alternative) bool { return a.some((*schema).assertsDate) }):
		p.field.Kind = typesys.Date
	default:
		p.field.Kind = typesys.String
	}
}

func (s *schema) namesDate() bool {
	return s.format != nil && (s.format.text == "date-time" || s.format.text == "date")
}

func (s *schema) assertsDate() bool { return s.assertsFormat && s.namesDate() }

// enumerate returns all the strings that are allowed, if an ENUM can list them.
func enumerate(values choice) (texts []string, ok bool) {
	for _, a := range values {
		if a.constants == nil {
			return nil, false
		}
		for _, c := range a.constants.list {
			if c.kind != stringKind {
				continue
			}
			if !isSpellable(c.text) {
				return nil, false
			}
			texts = append(texts, c.text)
		}
	}
	return withoutRepeats(texts), true
}

func declareNumber(p *place, values choice) {
	isExact := func(a alternative) bool {
		return !a.kinds.has(fractionKind) || a.some(func(s *schema) bool { return s.multipleOf != nil })
	}
	switch {
	case p.kinds == integerKind && !slices.ContainsFunc(values, alternative.passes64Bits):
		p.field.Kind = typesys.Integer
	case values.all(isExact):
		p.field.Kind, p.kinds = typesys.Decimal, numberKinds
	default:
		p.field.Kind, p.kinds = typesys.Real, numberKinds
	}
}

// passes64Bits reports whether the schemas speak of an integer that no INTEGER holds.
func (a alternative) passes64Bits() bool {
	isHuge := func(text string) bool {
		n, err := decimal.Parse(text)
		_, fits := n.Floor().Int64()
		return err != nil || !fits
	}
	if a.constants != nil {
		return slices.ContainsFunc(a.constants.list, func(c constant) bool { return c.kind.has(numberKinds) && isHuge(c.text) })
	}
	return a.some(func(s *schema) bool {
		return s.format != nil && s.format.text == "uint64" || slices.ContainsFunc(s.bounds, func(b bound) bool { return isHuge(b.limit.text) })
	})
}

// breakCycles makes optional the reference that closes a ring of required ones. No object fits
// such a ring, but a definition may not have one.
func breakCycles(root *typesys.Node) {
	finished := map[*typesys.Node]bool{} // false during a node's visit
	var visit func(n *typesys.Node)
	starts := []*typesys.Node{root}
	visit = func(n *typesys.Node) {
		if _, seen := finished[n]; seen {
			return
		}
		finished[n] = false
		for i := range n.Fields {
			f := &n.Fields[i]
			switch done, seen := finished[f.Target]; {
			case f.Target == nil:
			case f.Min == 0:
				starts = append(starts, f.Target)
			case seen && !done:
				f.Min = 0
			default:
				visit(f.Target)
			}
		}
		finished[n] = true
	}
	for i := 0; i < len(starts); i++ { //nolint:intrange // the list grows meanwhile
		visit(starts[i])
	}
}

// caveats returns how the kinds that were used differ from the schema's, wherever they stand.
func (d *declarer) caveats() []string {
	lines := []string{"Unlike the schema, a type takes null for a property that may be absent."}
	for _, caveat := range []struct {
		kind typesys.Kind
		text string
	}{
		{typesys.Reference, "A REFERENCE also takes its object in an array."},
		{typesys.Integer, "An INTEGER has 64 bits."},
		{typesys.Real, "A REAL is a double."},
		{typesys.Decimal, "A DECIMAL has 34 digits, and also takes them in a string."},
		{typesys.Date, "A DATE takes any ISO 8601 date, with or without a time."},
	} {
		if d.used[caveat.kind] {
			lines = append(lines, caveat.text)
		}
	}
	return lines
}

// requiredOrNull is the gap of a property that must be there, but may be null.
const requiredOrNull = "required, since null is allowed"

// gap notes a rule that is not enforced here.
func (p *place) gap(rule string) {
	if p.isItem {
		rule += " (of items)"
	} else if p.isInner {
		rule += " (within)"
	}
	p.notes.gap(rule)
}

func quoteRule(keyword, name string) string { return keyword + " " + source.Quote(name) }
