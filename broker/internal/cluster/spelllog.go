package cluster

import (
	"fmt"
	"io"

	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/persist"
)

// A spellLog reports a store that has stopped as a loss of leadership. Another node will take
// over, so no client or message is to be blamed.
type spellLog struct {
	leaderLog
	store replica.Store
}

type leaderLog interface {
	Log
	journal.ReplicatedLog
}

// asDeposal leaves an error as it is unless the store has stopped.
func asDeposal(store replica.Store, err error) error {
	if err == nil || store.Err() == nil {
		return err
	}
	return fmt.Errorf("%w: %v", journal.ErrNotLeader, store.Err()) //nolint:errorlint // it must not match persist.ErrDamaged
}

func (l spellLog) Secure(cost int64) error { return asDeposal(l.store, l.leaderLog.Secure(cost)) }

func (l spellLog) Read(fn func(*persist.Reader) error) error {
	return asDeposal(l.store, l.leaderLog.Read(fn))
}

func (l spellLog) Stream(id uint64) io.Reader { return spellStream{l.leaderLog.Stream(id), l.store} }

type spellStream struct {
	record io.Reader
	store  replica.Store
}

func (s spellStream) Read(p []byte) (int, error) {
	n, err := s.record.Read(p)
	return n, asDeposal(s.store, err)
}
