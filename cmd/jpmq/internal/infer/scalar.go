package infer

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// A kindSet has a bit for each scalar kind.
type kindSet uint8

const allKinds kindSet = 1<<typesys.Reference - 1<<typesys.Integer

// preferredKinds puts the kinds that say more first. Many words are valid base64, so text
// is BINARY only if some other sample has a real binary.
var preferredKinds = []typesys.Kind{
	typesys.Boolean, typesys.Integer, typesys.Date, typesys.String, typesys.Binary, typesys.Ident, typesys.Real,
}

func (s kindSet) has(k typesys.Kind) bool { return s&(1<<k) != 0 }

// best returns 0 for the empty set.
func (s kindSet) best() typesys.Kind {
	for _, k := range preferredKinds {
		if s.has(k) {
			return k
		}
	}
	return 0
}

// kind chooses among the kinds that fit. Whoever writes 0.0 will write 0.5 one day.
func (f *field) kind() typesys.Kind {
	if f.floating && f.kinds.has(typesys.Real) {
		return typesys.Real
	}
	return f.kinds.best()
}

func (l *Learner) learnScalar(f *field, v codec.Value) {
	f.floating = f.floating || isFloating(v, l.isJSON)
	l.prober.load(v, l.isJSON)
	left := l.prober.accepting(f.kinds)
	if left == f.kinds {
		return
	}
	w := l.witness(v)
	if left != 0 {
		for _, k := range preferredKinds {
			if f.kinds.has(k) && !left.has(k) {
				f.ruledOut[k] = w
			}
		}
		f.kinds = left
		return
	}
	// A value that fits several kinds fits IDENT, and one that does not fit IDENT fits a
	// single kind. So one earlier value is always enough to show the conflict.
	switch own := l.prober.accepting(allKinds); {
	case own == 0:
		l.refuse(f, "no type fits %s", w)
	case own.has(typesys.Ident):
		l.conflict(f, f.ruledOut[typesys.Ident], w)
	default:
		l.conflict(f, f.ruledOut[own.best()], w)
	}
}

func isFloating(v codec.Value, isJSON bool) bool {
	if isJSON {
		text := v.Bytes()
		return text[0] <= '9' && text[0] != '"' && bytes.ContainsAny(text, ".eE")
	}
	return v.Kind() >= codec.KindFloat && v.Kind() <= codec.KindDecimal128
}

// probeTypes holds, for each scalar kind, a type whose only field is of that kind.
var probeTypes = sync.OnceValue(func() (types [typesys.Reference]*typesys.Type) {
	for _, k := range preferredKinds {
		types[k] = probeType(k.String())
	}
	return types
})

// accepting returns those of the kinds that accept the loaded scalar.
func (p *prober) accepting(kinds kindSet) (accepting kindSet) {
	for _, k := range preferredKinds {
		if kinds.has(k) && p.accepts(probeTypes()[k]) {
			accepting |= 1 << k
		}
	}
	return accepting
}

// describe shows a value in a few words, on one line.
func describe(v codec.Value, isJSON bool) string {
	switch k := v.Kind(); {
	case k == codec.KindMap:
		return "a map"
	case isSequence(v):
		return "a list"
	case isJSON:
		const most = 40
		text := fmt.Sprintf("%.*s", most, v.Bytes())
		if len(text) < len(v.Bytes()) {
			text += "..."
		}
		return text
	case k.IsText():
		return source.Quote(string(v.Bytes()))
	case k == codec.KindTimestamp:
		return "timestamp " + time.UnixMilli(v.Timestamp()).UTC().Format(time.RFC3339Nano)
	case k <= codec.KindDouble, k == codec.KindUUID:
		value, _ := v.Decode() // the body has been checked
		return fmt.Sprint(k, " ", value)
	default:
		return "a " + k.String()
	}
}
