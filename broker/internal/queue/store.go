package queue

import (
	"io"

	"github.com/jpmq/jpmq/persist"
)

// Store is what the core needs of a persist.Store.
type Store interface {
	LastID() uint64
	Propose(b *persist.Batch, done func(error)) // must not keep b
	Room(bytes int64) error
	Read(fn func(*persist.Reader) error) error
	Stream(id uint64) io.Reader
}

// Replay receives a store's live records in id order.
type Replay = func(id uint64, kind byte, data []byte) error

// NoStore is a Store that forgets all it is given, for a core that only checks things.
type NoStore struct {
	Last uint64 // the id of the last record that was replayed
}

// LastID implements Store.
func (s NoStore) LastID() uint64 { return s.Last }

// Propose implements Store.
func (NoStore) Propose(_ *persist.Batch, done func(error)) {
	if done != nil {
		go done(nil) // it takes the lock that the caller holds
	}
}

// Room implements Store.
func (NoStore) Room(int64) error { return nil }

// Read implements Store.
func (NoStore) Read(func(*persist.Reader) error) error { return persist.ErrClosed }

// Stream implements Store.
func (NoStore) Stream(uint64) io.Reader { return closedStream{} }

type closedStream struct{}

func (closedStream) Read([]byte) (int, error) { return 0, persist.ErrClosed }
