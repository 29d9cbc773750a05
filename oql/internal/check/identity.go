package check

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// Contains reports whether e, or any part of it, is the operation op.
func (e *Expr) Contains(op Op) bool {
	inPlace := func(p Place) bool {
		return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Subscript != nil && s.Subscript.Contains(op) })
	}
	return e.Op == op || inPlace(e.Place) ||
		slices.ContainsFunc(e.Loops, func(l *Loop) bool { return inPlace(l.Place) }) ||
		slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Contains(op) })
}

// HasFreeLocal reports whether e has a Local whose Let is outside it.
func (e *Expr) HasFreeLocal() bool {
	if e.Op == Let {
		return e.Args[0].HasFreeLocal()
	}
	return e.Op == Local || slices.ContainsFunc(e.Args, (*Expr).HasFreeLocal)
}

// Text returns e as it was written, for people. Unlike Identity, it leaves out what the
// checker has added.
func (e *Expr) Text() string {
	switch {
	case e.written != nil:
		return syntax.Format(e.written, syntax.OQL)
	case e.Op == Min:
		return "MIN(" + e.Args[0].Text() + ")"
	case e.Op == Max:
		return "MAX(" + e.Args[0].Text() + ")"
	case e.Op == Arith:
		parts := []string{e.Args[0].Text()}
		for i, operator := range e.Operators {
			parts = append(parts, string(operator), e.Args[i+1].Text())
		}
		return "(" + strings.Join(parts, " ") + ")"
	case len(e.Args) > 0:
		return e.Args[0].Text()
	}
	return "..."
}

// Identity returns a digest of e within loops. Expressions for one message type that
// have the same have the same values.
func Identity(loops []*Loop, e *Expr) string {
	var w identityWriter
	w.expr(&Expr{Loops: loops, Args: []*Expr{e}})
	digest := sha256.Sum256(w.bytes)
	return string(digest[:])
}

type identityWriter struct {
	bytes []byte
	loops []*Loop          // around the current expression
	texts map[*Expr][]byte // so that a long constant with many uses is read once
}

func (w *identityWriter) numbers(ns ...int) {
	for _, n := range ns {
		w.bytes = binary.AppendVarint(w.bytes, int64(n))
	}
}

func (w *identityWriter) expr(e *Expr) {
	w.numbers(int(e.Op), int(e.Type), int(e.Part), int(e.Relation), int(e.Mismatch), e.Column,
		len(e.Name), len(e.Operators), len(e.Set), len(e.Loops), len(e.Args))
	w.bytes = append(append(w.bytes, e.Name...), e.Operators...)
	w.constant(e)
	for _, v := range e.Set {
		w.bytes = value.AppendIdentity(append(w.bytes, byte(v.Kind)), v)
	}
	w.place(e.Place)
	outside := len(w.loops)
	for _, loop := range e.Loops {
		w.numbers(int(loop.Opens))
		w.place(loop.Place)
		w.loops = append(w.loops, loop)
	}
	for _, arg := range e.Args {
		w.expr(arg)
	}
	w.loops = w.loops[:outside]
}

func (w *identityWriter) constant(e *Expr) {
	w.numbers(int(e.Value.Kind))
	if e.Value.Kind != value.String {
		w.bytes = value.AppendIdentity(w.bytes, e.Value)
		return
	}
	if w.texts == nil {
		w.texts = map[*Expr][]byte{}
	}
	if w.texts[e] == nil {
		w.texts[e] = value.AppendIdentity(nil, e.Value)
	}
	w.bytes = append(w.bytes, w.texts[e]...)
}

func (w *identityWriter) place(p Place) {
	w.numbers(slices.Index(w.loops, p.Loop), len(p.Steps))
	for _, step := range p.Steps {
		switch {
		case step.Subscript != nil:
			w.numbers(0)
			w.expr(step.Subscript)
		case step.Enter:
			w.numbers(1, step.Slot)
		default:
			w.numbers(2, step.Slot)
		}
	}
}
