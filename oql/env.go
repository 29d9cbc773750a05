package oql

import (
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/typesys"
)

const defaultMaxSteps = 10_000_000

// ErrInterrupted is the error of an evaluation that [Env.Cancel] or [Env.Budget]
// stopped. It says nothing about the message, which may be evaluated again.
var ErrInterrupted = eval.ErrInterrupted

// Env is one message under evaluation, plus scratch space. Keep one for each
// goroutine, and set its fields for each message: assigning a whole new Env
// throws the scratch space away.
type Env struct {
	// Message may be nil if the program reads nothing of the envelope but
	// the fields of Env.
	Message *message.Message
	// Doc is the body, read as the very type that the program was compiled
	// against or as a subtype of that. It may be nil if the program does not read the body.
	Doc *typesys.Doc

	Type     string  // @type, the exact one; "" for an untyped message
	Priority float64 // @priority; NaN for NULL
	Enqueued int64   // @enqueued, in milliseconds since 1970
	Now      int64   // NOW(), likewise, for a [Probe]

	// These are @dead_reason and @dead_from; "" unless the message is a dead letter.
	DeadReason, DeadFrom string

	// Topic is @topic, where the message was published; "" if it was sent to a queue.
	Topic string
	// RoutingKey is the key in the address that it was sent to. If that is "",
	// @routing_key is its subject.
	RoutingKey string
	// Size is the bytes of the encoded message: a selector's AMQSize.
	Size int

	// MaxSteps bounds the time and memory of one evaluation. Zero means 10
	// million. A step is one operation, 16 bytes of text read, or one byte made.
	MaxSteps int
	// Budget, unless it is zero, interrupts an evaluation that needs more steps.
	// One that it does not interrupt ends just as it would have without it.
	Budget int
	// Cancel interrupts an evaluation once it is closed. Only a long evaluation
	// looks at it, every few thousand steps.
	Cancel <-chan struct{}

	machine eval.Machine
}

// Steps returns how many steps the latest evaluation took, however it ended.
func (env *Env) Steps() int { return env.machine.Steps() }

// SetRow gives the row that the guards of a [Member] read.
func (env *Env) SetRow(row *column.Row) { env.machine.Row = row }

func (env *Env) load() *eval.Machine {
	m := &env.machine
	m.Input = eval.Input{Message: env.Message, Doc: env.Doc, Priority: env.Priority, Enqueued: env.Enqueued}
	m.MaxSteps, m.Budget, m.Caller = env.MaxSteps, env.Budget, caller{env}
	if m.MaxSteps == 0 {
		m.MaxSteps = defaultMaxSteps
	}
	return m
}

// caller is an Env as its machine sees it.
type caller struct{ env *Env }

func (c caller) TypeName() string   { return c.env.Type }
func (c caller) DeadReason() string { return c.env.DeadReason }
func (c caller) DeadFrom() string   { return c.env.DeadFrom }
func (c caller) Topic() string      { return c.env.Topic }
func (c caller) RoutingKey() string { return c.env.RoutingKey }
func (c caller) Now() int64         { return c.env.Now }
func (c caller) Size() int          { return c.env.Size }

func (c caller) Cancelled() bool {
	select {
	case <-c.env.Cancel:
		return true
	default:
		return false
	}
}
