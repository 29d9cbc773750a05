package cluster

import (
	"errors"
	"io"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/persist"
)

func TestAStoppedStoreLooksLikeALossOfLeadership(t *testing.T) {
	_, store := openTestStore(t)
	log := spellLog{store.Lead(nil).(leaderLog), store}
	if _, err := io.ReadAll(log.Stream(1)); !errors.Is(err, persist.ErrNotFound) {
		t.Errorf("a running store gave %v", err)
	}

	store.Stop(persist.ErrDamaged)
	_, streamErr := io.ReadAll(log.Stream(1))
	for _, err := range []error{streamErr, log.Read(func(*persist.Reader) error { return nil })} {
		if !errors.Is(err, journal.ErrNotLeader) || errors.Is(err, persist.ErrDamaged) {
			t.Errorf("a stopped store gave %v", err)
		}
	}
}
