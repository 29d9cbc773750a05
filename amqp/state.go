package amqp

import (
	"errors"
	"math"

	"github.com/jpmq/jpmq/amqp/codec"
)

// StateKind is a kind of delivery state.
type StateKind uint8

// The delivery states. All but StateNone and StateReceived are outcomes.
const (
	StateNone     StateKind = codeUnknown
	StateReceived StateKind = codeReceived
	StateAccepted StateKind = codeAccepted
	StateRejected StateKind = codeRejected
	StateReleased StateKind = codeReleased
	StateModified StateKind = codeModified
	StateDeclared StateKind = codeDeclared
)

// String returns the state's name in the standard.
func (k StateKind) String() string {
	if k == StateNone || int(k) >= len(composites) {
		return "none"
	}
	return composites[k].name
}

// IsOutcome reports whether the state is terminal.
func (k StateKind) IsOutcome() bool { return k != StateNone && k != StateReceived }

// State is the state of a delivery. The zero value is no state. One from the
// peer shares no memory with the input.
type State struct {
	// Kind is the state, or, if Transactional, the outcome that it wraps.
	Kind StateKind
	// Transactional says that the state belongs to the transaction TxnID.
	Transactional bool

	// These two and Annotations are for StateModified.
	DeliveryFailed, UndeliverableHere bool

	// These two are for StateReceived.
	SectionNumber uint32
	SectionOffset uint64

	// TxnID is for StateDeclared and for Transactional. It is binary, of up to 32
	// bytes by the standard; a peer's may have 64.
	TxnID string
	// Error is for StateRejected, and may be nil.
	Error       *Error
	Annotations codec.Map
}

// Accepted returns the accepted outcome.
func Accepted() State { return State{Kind: StateAccepted} }

// Rejected returns the rejected outcome. err may be nil.
func Rejected(err *Error) State { return State{Kind: StateRejected, Error: err} }

// Released returns the released outcome.
func Released() State { return State{Kind: StateReleased} }

// Declared returns a coordinator's answer to a declare.
func Declared(txnID string) State { return State{Kind: StateDeclared, TxnID: txnID} }

// InTransaction returns s wrapped in a transactional state.
func (s State) InTransaction(txnID string) State {
	s.Transactional, s.TxnID = true, txnID
	return s
}

func (s *State) isZero() bool { return s.Kind == StateNone && !s.Transactional }

func (s *State) isTxnOutcome() bool { return s.Transactional && s.Kind.IsOutcome() }

// mergesWith reports whether one disposition can carry both states.
func (s *State) mergesWith(o *State) bool {
	return s.Kind == o.Kind && s.Kind != StateReceived && s.Transactional == o.Transactional && s.TxnID == o.TxnID &&
		s.DeliveryFailed == o.DeliveryFailed && s.UndeliverableHere == o.UndeliverableHere &&
		s.Error == o.Error && len(s.Annotations)+len(o.Annotations) == 0
}

func (w *listWriter) state(s *State) {
	if !s.Transactional {
		w.bareState(s)
		return
	}
	inner := beginList(w.buf, codeTransactional)
	inner.txnID(s.TxnID)
	inner.bareState(s)
	w.nest(&inner)
}

func (w *listWriter) bareState(s *State) {
	if s.Kind == StateNone {
		w.null()
		return
	}
	inner := beginList(w.buf, uint8(s.Kind))
	switch s.Kind {
	case StateReceived:
		inner.uint(s.SectionNumber)
		inner.put(codec.AppendUlong(inner.buf, s.SectionOffset))
	case StateRejected:
		inner.error(s.Error)
	case StateModified:
		inner.bool(s.DeliveryFailed)
		inner.bool(s.UndeliverableHere)
		inner.fields(s.Annotations)
	case StateDeclared:
		inner.txnID(s.TxnID)
	}
	w.nest(&inner)
}

func (w *listWriter) txnID(id string) {
	if len(id) > maxTxnIDSize {
		w.err = errors.New("a transaction id is longer than 64 bytes")
	}
	w.put(codec.AppendBinary(w.buf, []byte(id)))
}

// state reads a delivery state into s, which must be zero. lastTxnID is reused
// if it is the same, so that a run of transactional frames does not allocate.
func (r *listReader) state(name string, s *State, lastTxnID *string) {
	inner, ok := r.composite(name)
	if !ok {
		return
	}
	s.Kind = StateKind(inner.code)
	switch inner.code {
	case codeAccepted, codeReleased:
	case codeReceived:
		s.SectionNumber, _ = inner.uint("section-number")
		s.SectionOffset, _ = inner.number("section-offset", math.MaxUint64)
	case codeRejected:
		s.Error = inner.error()
	case codeModified:
		s.DeliveryFailed = inner.bool("delivery-failed")
		s.UndeliverableHere = inner.bool("undeliverable-here")
		s.Annotations = inner.fields("message-annotations")
	case codeDeclared:
		s.TxnID = inner.txnID(lastTxnID, maxTxnIDSize)
	case codeTransactional:
		if s.Transactional {
			r.fail("%s is itself transactional", name)
			return
		}
		*s = State{Transactional: true, TxnID: inner.txnID(lastTxnID, maxTxnIDSize)}
		inner.state("outcome", s, lastTxnID)
	default:
		r.fail("%s is not a known delivery state", name)
	}
	r.finish(&inner)
}

func (r *listReader) txnID(last *string, limit int) string {
	id := r.required("txn-id", codec.KindBinary).Bytes()
	if len(id) > limit {
		r.fail("txn-id is %d bytes long; the most is %d", len(id), limit)
		return ""
	}
	if string(id) != *last {
		*last = string(id)
	}
	return *last
}
