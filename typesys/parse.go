package typesys

import (
	"errors"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	// maxErrors is how many mistakes in one type are worth showing at once.
	maxErrors = 10
	// maxAncestors bounds a chain of EXTENDS, each link of which copies all before it.
	maxAncestors = 32
)

// Parse reads one DEFINE MESSAGETYPE … END; and checks it. The error is one
// *source.Error, or several joined.
func Parse(src source.Span) (*Type, error) { return ParseSubtype(src, nil) }

// ParseSubtype is Parse for a definition that EXTENDS parent. For any other
// definition, parent is nil.
func ParseSubtype(src source.Span, parent *Type) (*Type, error) {
	syntax, err := parser.Parse(src)
	if err != nil {
		return nil, err
	}
	b := builder{src: src, nodes: map[string]*Node{}, syntax: map[*Node]*nodeSyntax{}}
	t := b.build(syntax, parent)
	if len(b.errs) > 0 {
		return nil, errors.Join(b.errs...)
	}
	return t, nil
}

// A builder turns a syntax tree into a Type, collecting mistakes on the way.
type builder struct {
	t      *Type
	src    source.Span
	nodes  map[string]*Node
	names  []string              // of the nodes
	syntax map[*Node]*nodeSyntax // of the nodes that the text names
	errs   []error
}

func (b *builder) full() bool { return len(b.errs) >= maxErrors }

func (b *builder) errorf(offset int, format string, args ...any) {
	if !b.full() {
		b.errs = append(b.errs, b.src.Errorf(offset, format, args...))
	}
}

func (b *builder) build(syntax *typeSyntax, parent *Type) *Type {
	t := &Type{Name: syntax.Name.String()}
	b.t = t
	if err := syntax.Name.Check(b.src); err != nil {
		b.errs = append(b.errs, err)
	}
	if !b.checkParent(syntax, parent) {
		return nil
	}
	if parent != nil {
		b.inherit(parent)
	}
	var root *grammar.Name
	for _, part := range syntax.Parts {
		switch {
		case part.Node != nil:
			b.addNode(part.Node)
		case part.Check != nil:
			t.Checks = append(t.Checks, Check{Text: part.Check.String(), Source: part.Check.In(b.src), Type: t})
		case root != nil:
			b.errorf(part.Root.Pos.Offset, "the type already has a ROOT, %s", source.Quote(root.String()))
		default:
			root = part.Root
		}
	}
	for _, n := range t.nodes {
		if written := b.syntax[n]; written != nil {
			for _, field := range written.Fields {
				b.addField(n, field)
			}
		}
	}
	switch {
	case parent == nil && root == nil:
		b.errorf(syntax.Name.Pos.Offset, "type %s has no ROOT; name the node that a body is, as in ROOT order;", source.Quote(t.Name))
	case parent == nil:
		t.Root = b.resolve(*root)
	case root != nil && root.String() != t.Root.Name:
		b.errorf(root.Pos.Offset, "a subtype keeps the ROOT of its parent, which is %s", source.Quote(t.Root.Name))
	}
	if len(b.errs) == 0 {
		finished := map[*Node]bool{}
		for _, n := range t.nodes {
			b.checkFinite(n, finished, syntax.Name.Pos.Offset)
		}
	}
	return t
}

// checkParent reports whether parent is what the text EXTENDS, and may be.
func (b *builder) checkParent(syntax *typeSyntax, parent *Type) bool {
	ancestors := 0
	for p := parent; p != nil; p = p.Parent {
		ancestors++
	}
	switch written := syntax.Parent; {
	case written == nil && parent == nil:
		return true
	case written == nil:
		b.errorf(syntax.Name.Pos.Offset, "expected a type that EXTENDS %s", source.Quote(parent.Name))
	case written.String() == b.t.Name || parent.Is(b.t.Name):
		b.errorf(written.Pos.Offset, "type %s would extend itself", source.Quote(b.t.Name))
	case parent == nil || parent.Name != written.String():
		b.errorf(written.Pos.Offset, "unknown message type %s", source.Quote(written.String()))
	case ancestors > maxAncestors:
		b.errorf(written.Pos.Offset, "a type may have at most %d ancestors", maxAncestors)
	default:
		return true
	}
	return false
}

// inherit starts the type as a copy of its parent.
func (b *builder) inherit(parent *Type) {
	for _, original := range parent.nodes {
		n := *original
		n.Fields, n.slots = slices.Clone(n.Fields), maps.Clone(n.slots)
		b.register(&n)
	}
	for _, n := range b.t.nodes {
		for i := range n.Fields {
			b.retarget(&n.Fields[i])
		}
	}
	t := b.t
	t.Parent, t.Root, t.Checks, t.fields = parent, b.nodes[parent.Root.Name], slices.Clone(parent.Checks), parent.fields
}

// retarget makes an inherited field refer to the subtype's copy of its node.
func (b *builder) retarget(f *Field) {
	for ; f != nil && f.Target != nil; f = f.Item {
		f.Target = b.nodes[f.Target.Name]
		if f.Item != nil {
			f.Item = new(*f.Item)
		}
	}
}

func (b *builder) register(n *Node) {
	b.nodes[n.Name] = n
	b.names, b.t.nodes = append(b.names, n.Name), append(b.t.nodes, n)
}

// addNode starts a node, or takes up an inherited one. Its fields wait until all
// the nodes are known.
func (b *builder) addNode(syntax *nodeSyntax) {
	n := b.nodes[syntax.Name.String()]
	switch {
	case n == nil:
		n = &Node{Name: b.member(syntax.Name), slots: map[string]int{}, verbatim: true}
		b.register(n)
	case b.syntax[n] != nil:
		b.errorf(syntax.Name.Pos.Offset, "node %s is defined twice", source.Quote(n.Name))
		return
	}
	b.syntax[n] = syntax
	n.Open = n.Open || syntax.Open
}

// member returns the name of a node or a field.
func (b *builder) member(n grammar.Name) string {
	name := n.String()
	if b.full() {
		return name
	}
	if err := n.Check(b.src); err != nil {
		b.errs = append(b.errs, err)
	} else if n.Written == name && grammar.SpellField(name) != name {
		b.errorf(n.Pos.Offset, "an unusual name needs double quotes: write %s", grammar.SpellField(name))
	}
	return name
}

func (b *builder) resolve(name grammar.Name) *Node {
	n := b.nodes[name.String()]
	if n == nil && !b.full() {
		b.errorf(name.Pos.Offset, "unknown node %s%s", source.Quote(name.String()), source.Suggest(name.String(), b.names))
	}
	return n
}

// checkFinite refuses a cycle of references that all need a node, which no
// body could satisfy. A node is in finished as false while it is being visited.
// The latest reference on the way to n that this text declares is at the offset blamed.
func (b *builder) checkFinite(n *Node, finished map[*Node]bool, blamed int) {
	if _, seen := finished[n]; seen {
		return
	}
	finished[n] = false
	var own []fieldSyntax
	if written := b.syntax[n]; written != nil {
		own = written.Fields
	}
	inherited := len(n.Fields) - len(own)
	for slot, f := range n.Fields {
		if f.Min == 0 {
			continue
		}
		if slot >= inherited {
			blamed = own[slot-inherited].Bounds.Pos.Offset
		}
		if done, seen := finished[f.Target]; seen && !done {
			b.errorf(blamed, "every %s would have to contain another, without end; give this reference the minimum 0", source.Quote(f.Target.Name))
		}
		b.checkFinite(f.Target, finished, blamed)
	}
	finished[n] = true
}
