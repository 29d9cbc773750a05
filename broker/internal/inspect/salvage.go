package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// The store is built in a folder of this name inside the new one, since until
// it is repaired, a broker that opened it would discard the affected messages.
const workshopName = "salvage.tmp"

// Salvage is like Check, and copies the users and all that is intact to newDir,
// which must be new or empty. If it fails, it leaves no store there.
func Salvage(dir, newDir string, report io.Writer) error {
	if err := checkVacant(newDir); err != nil {
		return err
	}
	p, err := examine(dir)
	if err != nil {
		return err
	}
	workshop := filepath.Join(newDir, workshopName)
	err = p.build(workshop)
	if err == nil {
		// Users first: a store without them could let anyone in.
		err = auth.Copy(dir, newDir)
	}
	if err == nil {
		err = moveUp(workshop)
	}
	if err := errors.Join(err, os.RemoveAll(workshop)); err != nil {
		return fmt.Errorf("cannot salvage into %s: %w", newDir, err)
	}
	return p.write(report, newDir)
}

func checkVacant(dir string) error {
	if dir == "" {
		return errors.New("the folder to salvage into has no name")
	}
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, f := range files {
		if f.Name() != "lost+found" { // as at the root of a new disk
			return fmt.Errorf("%s is not empty; salvage into a new folder", dir)
		}
	}
	return nil
}

// build makes the salvaged store in dir, and proves that a broker can recover it.
func (p *plan) build(dir string) error {
	originals := map[uint64][]byte{} // of the affected entries
	_, err := persist.Salvage(p.dir, dir, func(id uint64, kind byte, data []byte) bool {
		switch {
		case p.omitted[id] && kind == record.KindEntry:
			originals[id] = bytes.Clone(data)
		case kind == record.KindFile && p.definitionsInDoubt(), kind == record.KindRun && !p.sound():
			return false
		}
		return !p.omitted[id]
	})
	if err != nil {
		return err
	}
	store, err := persist.Open(dir, persist.Options{}, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(p.repair(store, originals), store.Close()); err != nil {
		return err
	}
	return rehearse(func(replay journal.Replay) (uint64, error) {
		report, err := persist.Check(dir, replay)
		if err != nil {
			return 0, err
		}
		if len(report.Damage) > 0 {
			return 0, fmt.Errorf("the copy is damaged too (%s); try another disk", report.Damage[0].Cause)
		}
		return report.LastID, nil
	})
}

// repair adds the shelters, a new entry for each affected message that is intact, and
// any user that keeps the broker closed.
func (p *plan) repair(store *persist.Store, originals map[uint64][]byte) error {
	batch := persist.Batch{Refusable: true}
	id := store.LastID()
	shelters := map[uint64]uint64{}
	for _, old := range slices.Sorted(maps.Keys(p.shelters)) {
		id++
		shelters[old] = id
		batch.Put(id, record.KindNode, record.Encode(record.Node{ID: id, Name: p.shelters[old], Origin: record.Automatic}))
	}
	for _, c := range p.affected {
		if c.fate == bodyLost {
			continue
		}
		id++
		e := record.Entry{
			Seq: id, Body: c.body, Size: p.body(c.body).size, Flags: record.Acquired,
			Priority: message.DefaultPriority, Enqueued: time.Now().UnixMilli(),
		}
		if c.fate != entryLost {
			var err error
			if e, err = record.DecodeEntry(c.id, originals[c.id]); err != nil {
				return fmt.Errorf("record %d changed during the salvage: %w", c.id, err)
			}
		}
		if c.fate != typeLost {
			e.Queue, e.Group, e.LastValue = shelters[c.queue], nil, nil
		}
		if !p.hasType(e.Type) {
			e.Type = 0
		}
		batch.Put(id, record.KindEntry, e.Append(nil, id))
	}
	if p.users.closeDoor {
		batch.Put(id+1, record.KindUser, auth.ClosedDoor())
	}
	done := make(chan error, 1)
	store.Propose(&batch, func(err error) { done <- err })
	return <-done
}

// moveUp moves the files of dir, which are synced, to its parent, durably.
func moveUp(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	parent := filepath.Dir(dir)
	for _, f := range files {
		if err := os.Rename(filepath.Join(dir, f.Name()), filepath.Join(parent, f.Name())); err != nil {
			return err
		}
	}
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	folder, err := os.Open(parent)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
