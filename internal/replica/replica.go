// Package replica is the way to use a store of package persist as one copy of a
// replicated log. It holds only the contract: persist implements it, and keeps it out
// of its own API. Nothing here knows how the copies agree.
//
// A replica parts what a single store does in one step. [Store.Append] makes an entry
// durable, and it may still be cut off. [Store.Apply] makes it readable, once the caller
// knows that it is committed. Only applied entries reach the store's file.
package replica

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/jpmq/jpmq/internal/wal"
)

// Lock makes a folder if need be, and keeps other processes out of it. Importing persist sets it.
var Lock func(dir string, o Options) (Folder, error)

// StateName is the file that makes a folder a member's.
const StateName = "jpmq.cluster"

// IsMember reports whether a folder is that of a cluster's node.
func IsMember(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, StateName))
	return err == nil
}

// ErrNoRoom says that a disk cannot hold a snapshot beside the store that it replaces.
var ErrNoRoom = errors.New("the disk has no room for a second copy of the store")

// Options are those of persist, and the size of the log.
type Options struct {
	MaxSize  int64
	OnCommit func(records int, took time.Duration)
	LazyKind byte // a [Follower] gets no data of this kind

	// LogSize bounds how far a copy may lag and still catch up without a snapshot.
	// Zero chooses it. The log grows past it to take an entry that would not fit.
	LogSize int64
}

// A Position names an entry.
type Position struct{ Index, Term uint64 }

// A Folder is a locked data folder. Seed, Restore, Discard and SetAside need its store to be closed.
type Folder interface {
	// State returns what SaveState last saved, or nil. A folder that has a state is a
	// member's, and persist refuses to open, compact or salvage it alone.
	State() ([]byte, error)
	// SaveState replaces the state, atomically and durably.
	SaveState(state []byte) error
	// RemoveState makes the folder a single broker's. All of its log must have been applied.
	RemoveState() error

	// HasStore reports whether the folder has a store's file.
	HasStore() bool
	// Seed makes a single broker's store, or a new one, the first copy. It returns a
	// position that stands for all its records, and that no log can lead up to.
	Seed() (Position, error)
	// Open opens the store, or an empty one, and applies none of its log.
	Open() (Store, error)

	// CheckRoom gives [ErrNoRoom] unless a snapshot of that size fits beside the store.
	CheckRoom(size int64) error
	// Restore atomically replaces the store and its log by a snapshot, which must end
	// in an error other than [io.EOF] unless it is whole.
	Restore(snapshot io.Reader, at Position) error
	// Discard removes the store.
	Discard() error
	// SetAside moves the store to a new folder inside this one, and returns its path.
	SetAside() (string, error)
	// SetAsideFolders returns the paths that SetAside has made, and that are still there.
	SetAsideFolders() []string

	Close() error
}

// A Store is an open replica. Any failure to write stops it. Append and Truncate are for
// one goroutine, and Apply is for one.
type Store interface {
	// Bounds returns the position that the log's entries follow, and that of the last.
	// The store lets go of applied entries when it needs their room.
	Bounds() (start, last Position)
	// Entry gives [wal.ErrNotFound] for an index that is out of bounds, and not kept.
	Entry(index uint64) (wal.Entry, error)
	// KeepFor asks that the entries from index on stay readable for the named copy, for as long
	// as that costs less than a snapshot. KeepForNone takes all such requests back.
	KeepFor(name string, index uint64)
	KeepForNone()
	// Append syncs entries, whose data is the caller's own business.
	Append(entries ...wal.Entry) error
	// Truncate removes the entries from index on, none of which may be applied.
	Truncate(index uint64) error

	// Apply applies a leader's payload, or nothing if that is nil, as the entry with that
	// index. Indexes ascend, and may skip entries that change nothing.
	Apply(index uint64, payload []byte) error
	// Applied returns the index of the last entry applied. After opening it is the log's start.
	Applied() uint64

	// Follow gives a follower the live records, and returns when it has caught up. From then
	// on it hears of each entry within Apply. An error of the follower's stops the store.
	Follow(ctx context.Context, f Follower) error
	// Lead ends the following, and returns a leader whose batches go to commit. Every entry
	// that was committed before must have been applied.
	Lead(commit Commit) Leader

	// Checkpoint moves all that is applied to the file, which makes a Snapshot quick to begin.
	Checkpoint()
	// Snapshot holds the store as the last applied entry left it. Until it is closed, the
	// file reuses no space, and Close waits.
	Snapshot() (Snapshot, error)

	// Stop makes the store fail, for a fault that the caller has found.
	Stop(cause error)
	Failed() <-chan struct{}
	Err() error
	// Close needs every Commit to have returned, or to be about to. It keeps the log.
	Close() error
}

// A Follower hears what happens to a store's records.
type Follower interface {
	// Apply may reorder c.Deletes, and must keep no part of c.
	Apply(c Change) error
	// CaughtUp says that it now has the records as the last applied entry left them.
	CaughtUp() error
}

// A Change is the net effect of an entry: it deletes only earlier records.
type Change struct {
	Deletes []uint64
	Puts    []Record // in order of id
}

// A Record is one of a store's.
type Record struct {
	ID   uint64
	Kind byte
	Data []byte
}

// Compare orders records by id.
func (r Record) Compare(other Record) int { return cmp.Compare(r.ID, other.ID) }

// Commit replicates a payload, and returns nil once this copy has applied it. After an
// error the payload may or may not be committed. It may keep the payload, and has
// [Spare] bytes of capacity to append to it.
type Commit func(payload []byte) error

// Spare is the capacity that a payload has beyond its length.
const Spare = 16

// A Leader writes to a replica for one spell of leadership. It also has the methods of a
// persist.Store that propose and read, whose types cannot be named here.
//
// It commits one payload at a time, barriers included, and ends at the first that fails.
// So what it commits is a prefix of what was proposed.
type Leader interface {
	// End makes all later proposals and reads fail with cause, unless it has ended already.
	End(cause error)
}

// A Snapshot is the live records at one position, read straight from the store's file.
type Snapshot interface {
	Position() Position
	// Size bounds the bytes that Stream writes.
	Size() int64
	// Stream writes what [Folder.Restore] reads.
	Stream(to io.Writer) error
	Close()
}
