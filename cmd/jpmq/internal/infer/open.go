package infer

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/typesys"
)

// Keys past these counts are not told apart, so that data in keys cannot fill the memory.
const (
	maxObjectMembers = 1000
	maxMembers       = 100_000
)

// ErrUnacceptable marks a sample that the broker rejects whatever the type, as it does one
// that is nested too deeply.
var ErrUnacceptable = errors.New("no type accepts it")

// anyBody accepts all that a type can.
var anyBody = sync.OnceValue(func() *typesys.Type {
	return mustParse("DEFINE MESSAGETYPE body; NODE n OPEN; END; ROOT n; END;")
})

// An OpenLearner gathers samples of payloads that will grow. The zero OpenLearner is
// ready to use.
type OpenLearner struct {
	// MaxDepth is how many maps and lists a sample may nest; 0 is as many as any broker allows.
	MaxDepth int

	root               object
	wanted             *selection // nil for every field
	members            int        // in all objects
	accepted, rejected int
	prober             prober
	isJSON             bool // of the sample in hand
}

// A place is what the samples have shown of the values at one path.
type place struct {
	nulls   bool
	scalars scalars
	item    *place  // of its lists; nil if it has held none
	object  *object // nil if it has held no map
}

// An object is what they have shown of the maps at one place, or at several once merged.
type object struct {
	count   int // of the maps that had a key
	members []*member
	byName  map[string]*member
	others  *place // the values of the keys that have no member

	isBody     bool // so it must stay a node
	isMap      bool // its keys are data, so all its values are in others
	repeats    bool // a map gave a key twice, which only an open node allows
	oddKeys    bool // a map had a key that is no valid text, which only ANY allows
	pruned     bool // keys that were not asked for have been passed over
	mergedInto *object
}

// A member is one key of an object.
type member struct {
	name       string
	count      int // of the maps that had it
	lastSeen   int // the object's count at the time
	samples    int // that had it
	lastSample int
	values     *place
	unsafe     bool // declaring it might reject a sample
}

// Samples returns how many samples the type will accept.
func (l *OpenLearner) Samples() int { return l.accepted }

// Add learns from a sample. The only error is [ErrUnacceptable], and the sample is then left out.
func (l *OpenLearner) Add(sample Sample, _ string) error {
	if err := l.prober.validate(sample, anyBody(), l.MaxDepth); err != nil {
		l.rejected++
		return fmt.Errorf("%w: %w", ErrUnacceptable, err)
	}
	l.accepted++
	l.isJSON = sample.isJSON()
	l.learnObject(&l.root, sample.body, l.wanted)
	return nil
}

func (l *OpenLearner) learn(p *place, v codec.Value, wanted *selection) {
	switch {
	case v.IsNull():
		p.nulls = true
	case v.Kind() == codec.KindMap:
		if p.object == nil {
			p.object = &object{}
		}
		l.learnObject(p.object, v, wanted)
	case isSequence(v):
		if p.item == nil {
			p.item = &place{}
		}
		items := v.Items()
		for item, ok := items.Next(); ok; item, ok = items.Next() {
			l.learn(p.item, item, wanted)
		}
	default:
		p.scalars.learn(v, l.isJSON, &l.prober)
	}
}

func (l *OpenLearner) learnObject(o *object, v codec.Value, wanted *selection) {
	o.pruned = wanted != nil
	items := v.Items()
	if items.Len() > 0 {
		o.count++
	}
	otherKeys := map[string]bool{}
	for items.Len() > 0 {
		key, _ := items.Next()
		value, _ := items.Next()
		if !key.Kind().IsText() || !utf8.Valid(key.Bytes()) {
			o.oddKeys = true
			continue
		}
		name := string(key.Bytes())
		within, isWanted := wanted.enter(name)
		if !isWanted {
			continue
		}
		m := l.member(o, name)
		if m == nil {
			o.repeats = o.repeats || otherKeys[name]
			otherKeys[name] = true
			l.learn(o.otherValues(), value, within)
			continue
		}
		if m.lastSeen == o.count {
			o.repeats, m.unsafe = true, true
		}
		if m.lastSample != l.accepted {
			m.samples++
		}
		m.count++
		m.lastSeen, m.lastSample = o.count, l.accepted
		l.learn(m.values, value, within)
	}
}

// member finds or adds a member. It returns nil for a key that cannot have one.
func (l *OpenLearner) member(o *object, name string) *member {
	if m := o.byName[name]; m != nil {
		return m
	}
	full := len(o.members) >= maxObjectMembers || l.members >= maxMembers
	if full && !o.pruned || typetext.CheckName(name) != nil {
		return nil
	}
	m := &member{name: name, values: &place{}}
	o.add(m)
	l.members++
	return m
}

func (o *object) add(m *member) {
	if o.byName == nil {
		o.byName = map[string]*member{}
	}
	o.members, o.byName[m.name] = append(o.members, m), m
}

func (o *object) otherValues() *place {
	if o.others == nil {
		o.others = &place{}
	}
	return o.others
}

// A formSet tells which of scalars, lists and maps a place has held.
type formSet uint8

const (
	scalarForm formSet = 1 << iota
	listForm
	objectForm
)

func (p *place) forms() (forms formSet) {
	if p.scalars.seen() {
		forms |= scalarForm
	}
	if p.item != nil {
		forms |= listForm
	}
	if p.object != nil {
		forms |= objectForm
	}
	return forms
}
