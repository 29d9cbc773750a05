package cluster

import (
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/raft"

	"github.com/jpmq/jpmq/internal/replica"
)

// A Survivor describes the folder of a stopped node.
type Survivor struct {
	Node      string
	Members   []string
	Refilling bool
}

// Recover makes a node's folder a single broker's, if confirm agrees. It keeps the entries that
// the node did not know to be committed: they may have been acknowledged.
func Recover(dir string, confirm func(Survivor) error) error {
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	folder, err := replica.Lock(dir, replica.Options{})
	if err != nil {
		return err
	}
	defer folder.Close()
	file := &stateFile{folder: folder}
	if err := file.load(); err != nil {
		return err
	}
	s := file.get()
	if s.Node == "" {
		return fmt.Errorf("%s is not the folder of a cluster's node, and can be served as it is", dir)
	}
	if !folder.HasStore() {
		return fmt.Errorf("node %s has no store in %s; recover another node, or restore a backup", s.Node, dir)
	}
	survivor := Survivor{Node: s.Node, Refilling: s.Abstaining}
	for _, p := range s.Members.peers() {
		survivor.Members = append(survivor.Members, p.String())
	}
	if err := confirm(survivor); err != nil {
		return err
	}

	// What follows applies entries that the cluster may have dropped. If it is cut short, the
	// node must not be able to return there.
	if err := file.update(func(s *state) { s.Recovering = true }); err != nil {
		return err
	}
	store, err := folder.Open()
	if err != nil {
		return err
	}
	if err := errors.Join(applyWholeLog(store), store.Close()); err != nil {
		return err
	}
	return folder.RemoveState()
}

func applyWholeLog(store replica.Store) error {
	logs, machine := &logStore{store: store}, &fsm{store: store}
	_, last := store.Bounds()
	for index := store.Applied() + 1; index <= last.Index; index++ {
		var entry raft.Log
		if err := logs.GetLog(index, &entry); err != nil {
			return err
		}
		if entry.Type == raft.LogCommand {
			machine.Apply(&entry) // a fault stops the store
		} else if err := store.Apply(index, nil); err != nil {
			return err
		}
	}
	return store.Err()
}
