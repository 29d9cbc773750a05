package persist

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jpmq/jpmq/internal/replica"
)

// A replicaStore implements [replica.Store]. It changes the invariants of [Store] thus:
//
//  1. The committer only hands payloads to a leader's Commit (replica_leader.go). The caller
//     of Append writes the log, and the caller of Apply adds to the overlay and moves lastID.
//  2. Nothing goes straight to the file, and there is always a log, even while the store is closed.
//  3. Checkpoints release nothing. Append does, when it needs the room (replica_log.go).
type replicaStore struct {
	*Store
	options replica.Options

	applyMu   sync.Mutex // held to apply an entry; it comes before writerMu
	following *following

	// logMu is shared to read the log's file, and held alone to replace it. It comes after writerMu.
	logMu        sync.RWMutex
	checkpointed atomic.Uint64 // the index in the last head that is synced
	archive      archive
}

func (r *replicaStore) Close() error {
	defer r.KeepForNone()
	return r.Store.Close()
}

// emptyPayload changes nothing.
var emptyPayload = appendPayload(nil, nil, 0)

func (r *replicaStore) Applied() uint64 { return r.overlay.backlog().last.index }

func (r *replicaStore) Apply(index uint64, payload []byte) error {
	r.applyMu.Lock()
	defer r.applyMu.Unlock()
	if err := r.Err(); err != nil {
		return err
	}
	if payload == nil {
		payload = emptyPayload
	}
	e := newEntry(len(payload))
	e.payload = append(e.payload, payload...) // the overlay reuses its entries
	deletes, _, err := e.decode(r.overlay.decoded[:0])
	if err != nil {
		return r.fail(err)
	}
	r.overlay.decoded = deletes
	if index <= r.Applied() || len(e.slots) > 0 && e.slots[0].id <= r.LastID() {
		return r.fail(fmt.Errorf("entry %d does not follow entry %d and record %d", index, r.Applied(), r.LastID()))
	}

	if err := r.tellFollower(e, deletes); err != nil {
		return r.fail(fmt.Errorf("entry %d: %w", index, err))
	}

	r.makeRoomFor(e)
	log := r.log.Load()
	size := entrySize{bytes: len(payload), changes: len(e.slots) + len(deletes)}
	r.awaitLog(log, min(size.weight(), log.Capacity()/4))
	r.addEntry(log, e, index, deletes)

	// A committed entry cannot be refused. If it has to draw on the reserve, it does so at
	// once, so that what it deletes is free for the next.
	if !r.secureCheckpoint(nil) {
		r.Checkpoint()
	}
	return r.Err()
}

func (r *replicaStore) Checkpoint() { r.withWriter(r.checkpointAll) }

func (r *replicaStore) Stop(cause error) { _ = r.fail(cause) }
