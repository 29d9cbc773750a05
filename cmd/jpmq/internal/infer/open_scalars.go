package infer

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/words"
	"github.com/jpmq/jpmq/typesys"
)

// scalars is what the samples have shown of the scalars at one place.
type scalars struct {
	traits  trait  // that some value has
	misfits uint16 // a bit for each kind that rejects some value
	numeral string // the first text that is a number
}

// A trait is something that a scalar shows of its field, beyond which kinds accept it.
type trait uint16

const (
	isBoolean trait = 1 << iota
	isNumber
	isText
	isNative // a timestamp, a binary, a uuid or the like

	isReal         // a number with a point or an exponent
	isProse        // a text that is no plain number
	hasPoint       // a text such as "9.5"
	hasCents       // a text such as "9.50"
	isOtherNumeral // a text that is a number, and differs from the first
	isNotDate      // neither a number nor what a DATE accepts
	isNotSeconds   // a number that is no likely date in this unit
	isNotMillis    // likewise
	isNotMicros    // likewise

	categoryTraits = isBoolean | isNumber | isText | isNative
)

// openKinds are the kinds that scalars are tried against.
var openKinds = append(slices.Clone(preferredKinds), typesys.Decimal)

var openProbes = sync.OnceValue(func() (types []*typesys.Type) {
	for _, k := range openKinds {
		types = append(types, probeType(k.String()))
	}
	return types
})

// epochUnits pairs each unit of DATE IN with the trait that speaks against it.
var epochUnits = []struct {
	unit    time.Duration
	against trait
}{{time.Second, isNotSeconds}, {time.Millisecond, isNotMillis}, {time.Microsecond, isNotMicros}}

// plainNumeral leaves out "007", "+49" and "1e5", which are more often codes than amounts.
var plainNumeral = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

func (s *scalars) seen() bool               { return s.traits != 0 }
func (s *scalars) has(t trait) bool         { return s.traits&t != 0 }
func (s *scalars) fits(k typesys.Kind) bool { return s.misfits&(1<<k) == 0 }

func (s *scalars) learn(v codec.Value, isJSON bool, p *prober) {
	p.load(v, isJSON)
	for i, k := range openKinds {
		if s.fits(k) && !p.accepts(openProbes()[i]) {
			s.misfits |= 1 << k
		}
	}
	switch text, ok := textOf(v, isJSON); {
	case ok:
		s.learnText(text)
	case p.accepts(probeTypes()[typesys.Real]):
		s.learnNumber(p.doc.Field(p.doc.Root(), 0).Float(), isFloating(v, isJSON))
		return
	case p.accepts(probeTypes()[typesys.Boolean]):
		s.traits |= isBoolean
	default:
		s.traits |= isNative
	}
	if !s.has(isNotDate) && !p.accepts(probeTypes()[typesys.Date]) {
		s.traits |= isNotDate
	}
}

// textOf returns a text as it is written, so one with a JSON escape is no numeral.
func textOf(v codec.Value, isJSON bool) ([]byte, bool) {
	switch {
	case !v.Kind().IsText():
		return nil, false
	case !isJSON:
		return v.Bytes(), true
	}
	text, quoted := bytes.CutPrefix(v.Bytes(), []byte(`"`))
	return bytes.TrimSuffix(text, []byte(`"`)), quoted
}

func (s *scalars) learnText(text []byte) {
	s.traits |= isText
	if s.has(isProse) || !s.fits(typesys.Decimal) || !plainNumeral.Match(text) {
		s.traits |= isProse
		return
	}
	_, fraction, _ := bytes.Cut(text, []byte("."))
	if len(fraction) > 0 {
		s.traits |= hasPoint
	}
	if len(fraction) > 1 {
		s.traits |= hasCents
	}
	s.noteNumeral(string(text))
}

func (s *scalars) noteNumeral(text string) {
	if s.numeral == "" {
		s.numeral = text
	} else if text != "" && text != s.numeral {
		s.traits |= isOtherNumeral
	}
}

func (s *scalars) learnNumber(n float64, floating bool) {
	const earliest, latest = 1e8, 1e10 // in seconds: 1973 and 2286
	s.traits |= isNumber
	if floating {
		s.traits |= isReal
	}
	for _, e := range epochUnits {
		if seconds := n * e.unit.Seconds(); seconds < earliest || seconds > latest {
			s.traits |= e.against
		}
	}
}

func (s *scalars) absorb(other scalars) {
	s.traits |= other.traits
	s.misfits |= other.misfits
	s.noteNumeral(other.numeral)
}

// epochUnit returns the unit in which every number is a likely date, or 0.
func (s *scalars) epochUnit() time.Duration {
	for _, e := range epochUnits {
		if s.has(isNumber) && !s.has(e.against) {
			return e.unit
		}
	}
	return 0
}

// The last word of a field's name tells what its samples cannot: that a price of 10 will be
// 9.95 one day, and that a version of "1.10" will be "1.10.1".
var (
	moneyWords = strings.Fields("amount balance cost discount discounts fee price prices subtotal tax total")
	idWords    = strings.Fields("id ids key uuid guid")
	labelWords = slices.Concat(idWords, tagWords, strings.Fields(
		"code description jsonrpc label name phone ref release revision sku tag text title ver version versions zip"))
	tagWords  = strings.Fields("annotations headers labels metadata tags")
	dateWords = strings.Fields("at created date expires modified ms time timestamp ts updated")
)

func endsIn(name string, list []string) bool {
	parts := words.Split(name)
	return len(parts) > 0 && slices.Contains(list, strings.ToLower(parts[len(parts)-1]))
}

func isLabel(name string) bool {
	return endsIn(name, labelWords) || strings.HasSuffix(name, "version") // as in specversion
}

// kind returns the most useful kind that accepts every scalar of the field with this name.
func (s *scalars) kind(name string) typesys.Kind {
	for _, k := range s.preferences(name) {
		if s.fits(k) {
			return k
		}
	}
	if !s.has(isNotDate) && s.epochUnit() != 0 {
		return typesys.Date
	}
	return typesys.Any
}

func (s *scalars) preferences(name string) []typesys.Kind {
	switch onlyNumbers := s.traits&categoryTraits == isNumber; {
	case onlyNumbers && endsIn(name, moneyWords):
		return []typesys.Kind{typesys.Decimal, typesys.Real}
	case onlyNumbers && s.has(isReal):
		return []typesys.Kind{typesys.Real}
	case onlyNumbers:
		return []typesys.Kind{typesys.Integer, typesys.Decimal, typesys.Real}
	case s.areAmounts(name):
		return []typesys.Kind{typesys.Decimal}
	case s.has(isNumber) && endsIn(name, idWords):
		return []typesys.Kind{typesys.Ident}
	case s.has(isNumber):
		return nil
	case isLabel(name):
		return []typesys.Kind{typesys.Boolean, typesys.String, typesys.Date, typesys.Binary, typesys.Ident}
	}
	return []typesys.Kind{typesys.Boolean, typesys.Date, typesys.String, typesys.Binary, typesys.Ident}
}

// areAmounts reports whether the texts are numbers by more than chance.
func (s *scalars) areAmounts(name string) bool {
	if !s.fits(typesys.Decimal) || s.has(isProse) || isLabel(name) {
		return false
	}
	return endsIn(name, moneyWords) || s.has(hasCents|isNumber) || s.has(hasPoint) && s.has(isOtherNumeral)
}

// declare returns the declaration of the field with this name, and what a person should know of it.
func (s *scalars) declare(name string) (f typesys.Field, doubt string) {
	f.Kind = s.kind(name)
	switch dated := (typesys.Field{Kind: typesys.Date, Unit: s.epochUnit()}); {
	case f.Kind == typesys.Date:
		return dated, ""
	case f.Kind == typesys.Integer && dated.Unit != 0 && endsIn(name, dateWords):
		return f, "or " + dated.Declaration()
	case f.Kind == typesys.String && s.has(hasPoint) && !s.has(isProse) && !isLabel(name):
		return f, "or DECIMAL"
	}
	return f, ""
}
