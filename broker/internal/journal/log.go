package journal

import (
	"errors"
	"io"

	"github.com/jpmq/jpmq/persist"
)

// ErrNotLeader is the error of a replicated log whose node does not lead. A batch that
// fails with it may have been committed all the same.
var ErrNotLeader = errors.New("this node is not the cluster's leader")

// A Log applies batches atomically and in order. A [persist.Store] is one.
type Log interface {
	LastID() uint64
	Secure(cost int64) error
	Reclaim(cost int64, done func(error))
	Propose(b *persist.Batch, done func(error)) // must not keep b
	Read(fn func(*persist.Reader) error) error
	Stream(id uint64) io.Reader
}

// A ReplicatedLog passes even the largest record through a log file, which may have to grow for it.
type ReplicatedLog interface {
	Log
	// CheckLogRoom gives [persist.ErrFull] if the disk has no room for that growth.
	CheckLogRoom(recordBytes int64) error
}

// Replay receives a log's live records in order of id.
type Replay = func(id uint64, kind byte, data []byte) error

// NoLog is a Log that forgets all it is given, for a core that only checks things.
type NoLog struct {
	Last uint64 // the id of the last record that was replayed
}

// LastID implements Log.
func (l NoLog) LastID() uint64 { return l.Last }

// Secure implements Log.
func (NoLog) Secure(int64) error { return nil }

// Reclaim implements Log.
func (l NoLog) Reclaim(_ int64, done func(error)) { l.Propose(nil, done) }

// Propose implements Log.
func (NoLog) Propose(_ *persist.Batch, done func(error)) {
	if done != nil {
		go done(nil) // it takes the lock that the caller holds
	}
}

// Read implements Log.
func (NoLog) Read(func(*persist.Reader) error) error { return persist.ErrClosed }

// Stream implements Log.
func (NoLog) Stream(uint64) io.Reader { return closedStream{} }

type closedStream struct{}

func (closedStream) Read([]byte) (int, error) { return 0, persist.ErrClosed }
