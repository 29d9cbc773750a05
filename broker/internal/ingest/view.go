package ingest

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
)

// A View is what it takes to find a message's places in a view.
type View struct {
	Serial   uint64 // in order of creation
	Type     *rules.Type
	Index    *oql.Index // nil in a queue's own priority order
	Overruns *Overruns

	// Costly is set while the view takes more than a sender's allowance. Senders then
	// leave it to the background without trying.
	Costly atomic.Bool
}

// ReadsMessage reports whether the view needs more than a message's entry.
func (v *View) ReadsMessage() bool { return v.Index != nil && v.Index.ReadsMessage() }

// allowance returns the steps that a sender spends on one view or filter. It is ample
// for any expression whose work is in proportion to the message.
func allowance(size uint32) int { return 20_000 + 16*int(size) }

// WasCostly reports whether the latest evaluation, of a message of that size, took more
// than a sender would spend.
func (r *Reader) WasCostly(size uint32) bool { return r.Env.Steps() > allowance(size) }

// Views are one queue's views, oldest first, as senders see them.
type Views struct {
	list atomic.Pointer[[]*View]
}

// Load returns the present list, which never changes.
func (vs *Views) Load() []*View { return *vs.list.Load() }

// Store replaces the list.
func (vs *Views) Store(list []*View) { vs.list.Store(&list) }

// A Key is one place of a message in a view.
type Key struct {
	View         *View
	Bytes        []byte // its partition, and then its rank in that
	PartitionLen int32
	Postponed    bool // instead: the view has yet to evaluate the message
}

// Partition returns the start of the key.
func (k *Key) Partition() []byte { return k.Bytes[:k.PartitionLen] }

// Keys collects the results of evaluating views, with their bytes in one buffer.
type Keys struct {
	List   []Key
	buffer []byte
}

// Reset empties the list, and keeps its memory.
func (ks *Keys) Reset() {
	clear(ks.List)
	ks.List, ks.buffer = ks.List[:0], ks.buffer[:0]
}

func (ks *Keys) postpone(v *View) { ks.List = append(ks.List, Key{View: v, Postponed: true}) }

// Evaluate adds the places in v of the message that the reader has. If the evaluation
// is interrupted, it adds a postponed key.
func (r *Reader) Evaluate(ks *Keys, v *View) {
	if v.Index == nil {
		ks.List = append(ks.List, Key{View: v})
		return
	}
	err := v.Index.Keys(&r.Env, func(key []byte, partitionLen int) {
		start := len(ks.buffer)
		ks.buffer = append(ks.buffer, key...)
		ks.List = append(ks.List, Key{View: v, Bytes: ks.buffer[start:], PartitionLen: int32(partitionLen)})
	})
	switch {
	case errors.Is(err, oql.ErrInterrupted):
		ks.postpone(v)
	case err != nil:
		v.Overruns.note(err)
	}
}

// An OverrunLog counts the SPs and OFs that ran out of steps. It logs the first of each
// expression, and then ever more rarely.
type OverrunLog struct {
	Log   *zap.Logger
	Count atomic.Uint64
}

// Overruns is one expression's part in an OverrunLog.
type Overruns struct {
	log        *OverrunLog
	expression string
	logged     atomic.Bool
}

// For returns the part of an expression.
func (l *OverrunLog) For(expression string) *Overruns {
	return &Overruns{log: l, expression: expression}
}

func (o *Overruns) note(err error) {
	n := o.log.Count.Add(1)
	first := !o.logged.Swap(true)
	if powerOfTwo := n&(n-1) == 0; first || powerOfTwo {
		o.log.Log.Warn("an SP or OF gave NULL for a message",
			zap.String("expression", fault.Clip(o.expression)), zap.Error(err), zap.Uint64("times", n))
	}
}
