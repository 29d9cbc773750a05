// Package eval compiles checked expressions into closures, and runs them.
//
// A closure has the Go type of its expression, so a value is tagged only where
// its type is not known until run time. Closures hold no state: that is all in
// a Machine, which allocates nothing once it is warm.
//
// Work is counted in steps: one for each operation, charged a loop turn at a
// time; one for each 16 bytes of text read; one for each byte of text made. The
// limit on steps thus bounds both time and memory.
package eval

import (
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// keptScratch is the most that a buffer holds on to after a large message.
const keptScratch = 1 << 20

// Input is a message under evaluation.
type Input struct {
	Message  *message.Message
	Doc      *typesys.Doc
	Priority float64
	Enqueued int64
}

// Caller has what few evaluations need, and so is not copied for each.
type Caller interface {
	TypeName() string
	DeadReason() string
	DeadFrom() string
	Topic() string
	RoutingKey() string
	Size() int
	Now() int64
	Cancelled() bool
}

// Machine is the state of one evaluation at a time.
type Machine struct {
	Input
	Meter
	Row *column.Row // what a Column reads

	items []typesys.Value // the root, then the current item of each running loop
	local value.Value     // of the innermost Let
	// text holds the strings made so far. It is only appended to, so they stay
	// valid even when it moves.
	text   []byte
	pieces [][]byte // a stack of the operands of "||"

	key, order, encoded []byte // see Index.Keys
	spans               []span
}

// fn computes a T, or reports false for NULL.
type fn[T any] func(m *Machine) (T, bool)

// Needs says what a program reads.
type Needs struct {
	Message, Body, DeadLetter, Route, TypeName bool
}

// With returns what either of two programs reads.
func (n Needs) With(other Needs) Needs {
	return Needs{n.Message || other.Message, n.Body || other.Body, n.DeadLetter || other.DeadLetter, n.Route || other.Route, n.TypeName || other.TypeName}
}

// program is what it takes to start running compiled closures.
type program struct {
	Needs
	cost  int // in steps, outside all loops
	depth int // of its loops
}

// start begins an evaluation, and reports whether its steps cover p outside its loops.
func (m *Machine) start(p *program) bool { return m.startAfter(0, p) }

// startAfter is start for a part of an evaluation that has an allowance of its own,
// after others that took some steps.
func (m *Machine) startAfter(steps int, p *program) bool {
	m.earlier, m.interrupted = steps, false
	m.grant(0)
	m.text = recycle(m.text)
	if p.Body {
		if len(m.items) <= p.depth {
			m.items = make([]typesys.Value, p.depth+1)
		}
		m.items[0] = m.Doc.Root()
	}
	return m.spend(p.cost)
}

// keep makes text, which is m.text with a string appended, the new m.text, and
// returns that string.
func (m *Machine) keep(text []byte) []byte {
	made := text[len(m.text):]
	m.text = text
	return made
}

func recycle[T any](buffer []T) []T {
	if cap(buffer) > keptScratch {
		return nil
	}
	return buffer[:0]
}
