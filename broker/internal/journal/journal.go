// Package journal is the broker's way to its store. It hands out ids, counts the entries
// that share a body, admits space, and gathers changes into batches.
//
// It takes no lock: the core's guards it. It keeps these invariants:
//
//  1. Ids ascend, and batches reach the log in the order in which their ids were drawn.
//     So whatever is synced implies all that was written before it.
//  2. What is written between two flushes is atomic.
//  3. A record is written only after [Journal.Admit] found room for it.
//     So no batch is ever refused, and the store's reserve is left for erasures, which
//     need no admission, and for an import of a few users. A batch fails only if the store has stopped.
//  4. A body is erased with the last entry that shares it.
package journal

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A Journal writes to one log.
type Journal struct {
	log     Log
	lastID  uint64
	lastPut uint64           // some ids get no record
	shares  map[uint64]int32 // body id → its entries beyond the first

	users          map[uint64][]byte // their records, by id
	usersOverdraft int64             // how much they have grown while the store was full

	batch     persist.Batch
	batchCost int64
	encoded   []byte // room for entry records

	// promised is the cost of all that has been admitted and is not yet in the store.
	promised atomic.Int64
}

// NextID draws a record id. Ids are also arrival numbers, and the numbers of queues.
func (j *Journal) NextID() uint64 {
	j.lastID++
	return j.lastID
}

// LastID returns the latest id that was drawn.
func (j *Journal) LastID() uint64 { return j.lastID }

// Cost returns the room that a record with that much data needs.
func Cost(size int) int64 { return persist.Cost(size) }

// EntryCost returns the room that an entry's record needs.
func EntryCost(e *record.Entry) int64 { return Cost(e.MaxSize()) }

// Admit returns an error unless records of that cost, written now, are sure to fit.
func (j *Journal) Admit(cost int64) error {
	return Classify(j.log.Secure(j.promised.Load() + j.batchCost + cost))
}

// AdmitBody returns an error if a body is too large for now, though [Journal.Admit] may have room for it.
func (j *Journal) AdmitBody(size int) error {
	if log, replicated := j.log.(ReplicatedLog); replicated {
		return Classify(log.CheckLogRoom(int64(size)))
	}
	return nil
}

// Reserve keeps admitted room for records that will be written later. The caller gives
// it back with Unreserve as it writes them.
func (j *Journal) Reserve(cost int64) { j.promised.Add(cost) }

// Unreserve undoes all or part of Reserve.
func (j *Journal) Unreserve(cost int64) { j.promised.Add(-cost) }

// Reclaim flushes, and calls done once the store has made what room it can for that cost.
func (j *Journal) Reclaim(cost int64, done func()) {
	j.Flush(nil)
	j.log.Reclaim(cost, func(error) { done() }) // Admit will tell
}

// Put writes a record, and returns its id. data must not change afterwards.
func (j *Journal) Put(kind byte, data []byte) uint64 {
	id := j.NextID()
	j.put(id, kind, data)
	return id
}

func (j *Journal) put(id uint64, kind byte, data []byte) {
	j.batch.Put(id, kind, data)
	j.lastPut = id
	j.batchCost += Cost(len(data))
}

// PutEntry writes an entry's record. A new entry takes its Seq from that.
func (j *Journal) PutEntry(e *record.Entry) uint64 {
	id := j.NextID()
	if e.Seq == 0 {
		e.Seq = id
	}
	const usualSize = 64
	if cap(j.encoded) < usualSize {
		j.encoded = make([]byte, 0, 128*usualSize)
	}
	data := e.Append(j.encoded, id)
	j.encoded = data[len(data):]
	j.put(id, record.KindEntry, data)
	return id
}

// Erase deletes a record. 0 stands for none.
func (j *Journal) Erase(id uint64) {
	if id != 0 {
		j.batch.Delete(id)
	}
}

// Replace writes a record in place of an old one, and returns its id.
func (j *Journal) Replace(old uint64, kind byte, data []byte) uint64 {
	j.Erase(old)
	return j.Put(kind, data)
}

// ShareBody counts one more entry on a stored body.
func (j *Journal) ShareBody(id uint64) { j.shares[id]++ }

// ReleaseBody counts one entry less, and erases the body with its last. 0 stands for none.
func (j *Journal) ReleaseBody(id uint64) {
	switch j.shares[id] {
	case 0:
		j.Erase(id)
	case 1:
		delete(j.shares, id)
	default:
		j.shares[id]--
	}
}

// SharedBodies returns how many bodies have more than one entry.
func (j *Journal) SharedBodies() int { return len(j.shares) }

// WriteUncommitted calls write, whose records count only once the marker that it returns
// has been erased. Until then a recovery discards them. So a transaction of any size can
// be written in small batches, and committed by one that erases their markers.
func (j *Journal) WriteUncommitted(write func()) (marker uint64) {
	data := make([]byte, record.UncommittedSize)
	marker = j.Put(record.KindUncommitted, data)
	write()
	record.EncodeUncommitted(data, j.lastPut)
	return marker
}

// Dirty reports whether there is anything to flush.
func (j *Journal) Dirty() bool { return !j.batch.Empty() }

// Flush proposes what has been written. If done is not nil, it is called on another
// goroutine when that and all before it is on disk, or the store has stopped.
func (j *Journal) Flush(done func(error)) {
	cost := j.batchCost
	switch {
	case cost > 0 || done != nil:
		j.promised.Add(cost)
		j.log.Propose(&j.batch, func(err error) {
			j.promised.Add(-cost)
			if done != nil {
				done(Classify(err))
			}
		})
	case j.Dirty():
		j.log.Propose(&j.batch, nil)
	default:
		return
	}
	j.Discard()
}

// FlushErasures flushes, and then proposes a batch that only erases. done is as for Flush.
func (j *Journal) FlushErasures(b *persist.Batch, done func(error)) {
	j.Flush(nil)
	j.log.Propose(b, func(err error) { done(Classify(err)) })
}

// Discard forgets what has been written since the last flush.
func (j *Journal) Discard() {
	j.batch.Reset()
	j.batchCost = 0
}

// Stream reads one record piece by piece. It needs no lock.
func (j *Journal) Stream(id uint64) io.Reader { return j.log.Stream(id) }

// Read calls fn with a snapshot of the store. It needs no lock.
func (j *Journal) Read(fn func(*persist.Reader)) error {
	return Classify(j.log.Read(func(r *persist.Reader) error {
		fn(r)
		return nil
	}))
}

// IsFull reports whether an error says that there is no room in the store.
func IsFull(err error) bool { return errors.Is(err, persist.ErrFull) }

// Classify gives an error of the store its code.
func Classify(err error) error {
	switch {
	case err == nil:
		return nil
	case IsFull(err):
		return fault.NoRoom(err)
	default:
		return fault.Wrap(fault.Internal, err)
	}
}
