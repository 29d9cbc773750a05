// Package infer writes a message type that accepts a stream of sample messages.
//
// A [Learner] writes the strictest such type, or says why there is none. An [OpenLearner]
// writes one that leaves room for what the samples did not show.
//
// Each keeps what the samples have shown of each field, and no sample. So memory grows
// with the width of the type and not with the number of samples. Whether a value fits a
// kind of field is always asked of the broker's own validator.
package infer

import (
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/typesys/source"
)

// maxFields stops a map whose keys are data from growing with every sample.
const maxFields = 10_000

// ErrTooWide means that it is no use adding more samples.
var ErrTooWide = fmt.Errorf("the samples have more than %d different fields", maxFields)

// A Learner gathers samples. The zero Learner is ready to use.
type Learner struct {
	// MaxDepth is how many maps and lists a sample may nest; 0 means no limit.
	MaxDepth int

	root      node
	fields    int // in all nodes
	widest    *node
	conflicts []error
	prober    prober

	// These describe the sample in hand.
	where  string
	isJSON bool
}

// Samples returns how many samples have been added.
func (l *Learner) Samples() int { return l.root.count }

// Add learns from a sample, which messages will call by the name where. The only error
// is [ErrTooWide].
func (l *Learner) Add(sample Sample, where string) error {
	l.where, l.isJSON = where, sample.isJSON()
	l.learnNode(&l.root, sample.body, 1)
	if l.fields > maxFields {
		return fmt.Errorf("%w; %s alone has %d, such as %s: for a map whose keys are data, use --open", ErrTooWide,
			l.widest.path(), len(l.widest.fields), source.Quote(l.widest.fields[len(l.widest.fields)-1].name))
	}
	return nil
}

// learnNode takes in a map that lies at the given depth.
func (l *Learner) learnNode(n *node, v codec.Value, depth int) {
	n.count++
	var previous *field
	for items := v.Items(); items.Len() > 0 && l.fields <= maxFields; {
		key, _ := items.Next()
		value, _ := items.Next()
		if !key.Kind().IsText() {
			l.refuseName(n, "a key of type "+key.Kind().String(), "a field's name must be a string or a symbol")
			continue
		}
		f := n.byName[string(key.Bytes())]
		if f == nil {
			if f = l.newField(n, string(key.Bytes()), previous); f == nil {
				continue
			}
		}
		if f.lastSeen == n.count {
			l.refuse(f, "%s gives the field twice", l.where)
		}
		previous, f.lastSeen = f, n.count
		l.learnField(f, value, depth+1)
	}
}

// newField returns nil if no field can have this name.
func (l *Learner) newField(n *node, name string, previous *field) *field {
	if err := typetext.CheckName(name); err != nil {
		l.refuseName(n, "the key "+source.Quote(name), err.Error())
		return nil
	}
	f := &field{name: name, owner: n, kinds: allKinds}
	// A field that earlier samples left out goes where this one has it.
	n.insert(slices.Index(n.fields, previous)+1, f)
	if l.fields++; l.widest == nil || len(n.fields) > len(l.widest.fields) {
		l.widest = n
	}
	return f
}

func (l *Learner) learnField(f *field, v codec.Value, depth int) {
	if v.IsNull() || f.refused {
		return
	}
	f.given++
	if !isSequence(v) {
		l.learnItem(f, v, false, depth)
		return
	}
	if !l.within(f, depth) || !l.takeForm(f, sequence, v) {
		return
	}
	items := v.Items()
	if items.Len() == 0 {
		f.empty++
	}
	for item, ok := items.Next(); ok && !f.refused; item, ok = items.Next() {
		l.learnItem(f, item, true, depth+1)
	}
}

// learnItem takes in a field's only value, or one from its list.
func (l *Learner) learnItem(f *field, v codec.Value, listed bool, depth int) {
	switch {
	case v.IsNull():
		l.refuse(f, "%s has null in a list, and a list cannot hold null", l.where)
	case isSequence(v):
		l.refuse(f, "%s has a list in a list, and a list can hold only scalars or maps", l.where)
	case v.Kind() == codec.KindMap:
		if l.within(f, depth) && l.takeForm(f, mapped, v) {
			if f.target == nil {
				f.target = &node{parent: f}
			}
			l.learnNode(f.target, v, depth)
		}
	case listed && l.takeForm(f, listedScalar, v), !listed && l.takeForm(f, loneScalar, v):
		l.learnScalar(f, v)
	}
}

func (l *Learner) within(f *field, depth int) bool {
	if l.MaxDepth > 0 && depth > l.MaxDepth {
		l.refuse(f, "%s nests maps and lists more than %d deep", l.where, l.MaxDepth)
	}
	return !f.refused
}

// takeForm records the form of v, and reports whether f can still be declared.
func (l *Learner) takeForm(f *field, next form, v codec.Value) bool {
	if f.has(next) {
		return true
	}
	f.forms[next] = l.witness(v)
	if next == listedScalar {
		f.forms[next].value = "a list with " + f.forms[next].value
	}
	for _, other := range clashes[next] {
		if f.has(other) {
			l.conflict(f, f.forms[other], f.forms[next])
		}
	}
	return !f.refused
}

func (l *Learner) witness(v codec.Value) *witness {
	return &witness{where: l.where, value: describe(v, l.isJSON)}
}

func (l *Learner) conflict(f *field, earlier, later *witness) {
	l.refuse(f, "no type fits both %s and %s", earlier, later)
}

// refuse records the first reason why a field cannot be declared. Learning goes on, so
// that one run reports every such field.
func (l *Learner) refuse(f *field, format string, args ...any) {
	if !f.refused {
		f.refused = true
		l.conflicts = append(l.conflicts, fmt.Errorf("%s: %s", f.path(), fmt.Sprintf(format, args...)))
	}
}

func (l *Learner) refuseName(n *node, got, rule string) {
	if !n.misnamed {
		n.misnamed = true
		l.conflicts = append(l.conflicts, fmt.Errorf("%s: %s has %s, but %s", n.path(), l.where, got, rule))
	}
}

func isSequence(v codec.Value) bool {
	return v.Kind() == codec.KindList || v.Kind() == codec.KindArray
}
