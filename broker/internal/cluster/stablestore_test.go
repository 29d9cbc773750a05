package cluster

import (
	"errors"
	"testing"

	"github.com/jpmq/jpmq/internal/replica"
)

// A fullFolder fails to save a state while err is set.
type fullFolder struct {
	replica.Folder
	err error
}

func (f *fullFolder) SaveState(state []byte) error {
	if f.err != nil {
		return f.err
	}
	return f.Folder.SaveState(state)
}

func openTestStore(t *testing.T) (replica.Folder, replica.Store) {
	folder, err := replica.Lock(t.TempDir(), replica.Options{LogSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { folder.Close() })
	store, err := folder.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return folder, store
}

func TestATermThatCannotBeSavedStopsTheStoreAndAllVotes(t *testing.T) {
	folder, store := openTestStore(t)
	noSpace := errors.New("no space left")
	disk := &fullFolder{folder, noSpace}
	votes := &stableStore{state: &stateFile{folder: disk}, store: store}

	if err := votes.SetUint64([]byte(termKey), 2); err != nil {
		t.Errorf("Raft would panic at %v", err)
	}
	if err := store.Err(); !errors.Is(err, noSpace) {
		t.Errorf("the store has the error %v", err)
	}
	disk.err = nil
	if err := votes.Set([]byte(voteForKey), []byte("b")); !errors.Is(err, noSpace) {
		t.Errorf("a vote in that term gave %v", err)
	}
}
