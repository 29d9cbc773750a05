package ingest

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql"
)

// A View is what it takes to find a message's places in a view.
type View struct {
	Serial   uint64 // in order of creation
	Type     *rules.Type
	Index    *oql.Index  // nil in a queue's own priority order
	Family   *oql.Family // if Index is its
	Fair     *defs.Queue // whose fair_by key comes before the order, if any
	Overruns *Overruns
	Owner    any // whatever the core knows it by

	filed *predicate.Entry[*View] // in its Views

	// Costly is set while the view takes more than a sender's allowance. Senders then
	// leave it to the background without trying.
	Costly atomic.Bool
}

// ReadsMessage reports whether the view needs more than a message's entry.
func (v *View) ReadsMessage() bool { return v.Fair != nil || v.Index != nil && v.Index.ReadsMessage() }

// allowance returns the steps that a sender spends on one view or filter. It is ample
// for any expression whose work is in proportion to the message.
func allowance(size uint32) int { return 20_000 + 16*int(size) }

// WasCostly reports whether the latest evaluation, of a message of that size, took more
// than a sender would spend.
func (r *Reader) WasCostly(size uint32) bool { return r.Env.Steps() > allowance(size) }

// Views are one queue's views, as senders see them. Add and Remove are for one goroutine at a time.
type Views struct {
	present atomic.Pointer[viewSet]
}

// A viewSet never changes.
type viewSet struct {
	readers selections[*View] // those that read the message
	newest  uint64            // the serial number of the last view that was added
}

func (vs *Views) load() viewSet {
	if set := vs.present.Load(); set != nil {
		return *set
	}
	return viewSet{}
}

// Add adds a view that is newer than all the others.
func (vs *Views) Add(v *View) {
	set := vs.load()
	set.newest = v.Serial
	if v.ReadsMessage() {
		set.readers, v.filed = set.readers.add(v.Type, v, v.Index.Guards())
	}
	vs.present.Store(&set)
}

// Remove undoes Add.
func (vs *Views) Remove(v *View) {
	if v.filed == nil {
		return
	}
	set := vs.load()
	set.readers, v.filed = set.readers.remove(v.Type, v.filed), nil
	vs.present.Store(&set)
}

// A Key is one place of a message in a view.
type Key struct {
	View         *View
	Bytes        []byte      // its partition, and then its rank in that
	Row          *column.Row // instead of a rank, in a family's view
	PartitionLen int32
	Postponed    bool // instead: the view has yet to evaluate the message
}

// Partition returns the start of the key.
func (k *Key) Partition() []byte { return k.Bytes[:k.PartitionLen] }

// Keys collects the results of evaluating views, with their bytes in one buffer.
type Keys struct {
	List   []Key
	buffer []byte
	rows   []column.Row
}

// Reset empties the list, and keeps its memory.
func (ks *Keys) Reset() {
	clear(ks.List)
	clear(ks.rows)
	ks.List, ks.buffer, ks.rows = ks.List[:0], ks.buffer[:0], ks.rows[:0]
}

func (ks *Keys) postpone(v *View) { ks.List = append(ks.List, Key{View: v, Postponed: true}) }

// Evaluate adds the places in v of the message that the reader has. If the evaluation
// is interrupted, it adds a postponed key.
func (r *Reader) Evaluate(ks *Keys, v *View) {
	if v.Index == nil {
		ks.List = append(ks.List, Key{View: v})
		return
	}
	var fairKey uint64
	var err error
	if v.Fair != nil {
		fairKey, err = r.fairKey(v)
	}
	switch {
	case err != nil:
	case v.Family != nil:
		err = r.addRows(ks, v, fairKey)
	default:
		err = r.addKeys(ks, v, fairKey)
	}
	switch {
	case errors.Is(err, oql.ErrInterrupted):
		ks.postpone(v)
	case err != nil:
		v.Overruns.note(err)
	}
}

func (r *Reader) addKeys(ks *Keys, v *View, fairKey uint64) error {
	return v.Index.Keys(&r.Env, func(key []byte, partitionLen int) {
		start := len(ks.buffer)
		ks.buffer = append(ks.buffer, key[:partitionLen]...)
		if v.Fair != nil {
			ks.buffer = binary.BigEndian.AppendUint64(ks.buffer, fairKey)
		}
		ks.buffer = append(ks.buffer, key[partitionLen:]...)
		ks.List = append(ks.List, Key{View: v, Bytes: ks.buffer[start:], PartitionLen: int32(partitionLen)})
	})
}

func (r *Reader) addRows(ks *Keys, v *View, fairKey uint64) error {
	ks.rows = append(ks.rows, column.Row{})
	row := &ks.rows[len(ks.rows)-1]
	err := v.Family.Rows(&r.Env, row, func(partition []byte) {
		start := len(ks.buffer)
		ks.buffer = append(ks.buffer, partition...)
		ks.List = append(ks.List, Key{View: v, Bytes: ks.buffer[start:], Row: row, PartitionLen: int32(len(partition))})
	})
	if v.Fair != nil {
		row.Set(v.Family.Width(), column.Integer, fairKey)
	}
	return err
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
