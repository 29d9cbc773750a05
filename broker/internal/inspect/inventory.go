package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// An inventory lists the intact records of a store, without the messages' bytes.
type inventory struct {
	dir string
	persist.Report
	lastLost uint64 // no record after this one is lost

	// A transaction is committed by erasing its markers. If erasures are lost, a marker may
	// be of one that was confirmed, so the records that it covers are kept.
	markers        []uint64
	markersInDoubt bool
	uncommitted    record.CommitFilter

	bodies      []body // ascending
	entries     []entry
	definitions []*definition
	userNames   []string
}

type body struct {
	id      uint64
	size    uint32
	claimed bool
}

// An entry is the part of a record.Entry that decides its fate, or describes it.
type entry struct {
	id, queue, seq, body uint64
	enqueued             int64
	typ                  uint16
}

func takeInventory(dir string) (*inventory, error) {
	inv := &inventory{dir: dir}
	report, err := persist.Check(dir, inv.add)
	if err == nil && report.RemovalsLost && len(inv.markers) > 0 {
		inv = &inventory{dir: dir, markersInDoubt: true}
		report, err = persist.Check(dir, inv.add)
	}
	if err != nil {
		return nil, err
	}
	report.Damage = append(report.Damage, inv.Damage...)
	inv.Report = *report
	for _, d := range inv.Damage {
		inv.lastLost = max(inv.lastLost, d.Last)
	}
	return inv, nil
}

func (inv *inventory) add(id uint64, kind byte, data []byte) error {
	if kind == record.KindUncommitted {
		inv.markers = append(inv.markers, id)
	}
	discard, err := inv.uncommitted.Discards(id, kind, data)
	if discard && !inv.markersInDoubt {
		kind = record.KindUncommitted
	}
	switch kind {
	case record.KindUncommitted: // the broker's recovery discards it too
	case record.KindBody:
		inv.bodies = append(inv.bodies, body{id: id, size: uint32(len(data))})
	case record.KindEntry:
		err = inv.addEntry(id, data)
	case record.KindType, record.KindNode, record.KindView, record.KindDefaults, record.KindSubscription:
		d := &definition{rawRecord: rawRecord{id, kind, bytes.Clone(data)}}
		if err = d.decode(); err == nil {
			inv.definitions = append(inv.definitions, d)
		}
	case record.KindUser:
		err = inv.addUser(data)
	case record.KindDedup:
		_, err = record.DecodeDedup(data)
	case record.KindSuperseded:
		_, err = record.DecodeSuperseded(data)
	case record.KindFile:
		_, err = record.Decode[record.File](data)
	case record.KindRun:
		_, err = record.Decode[record.Run](data)
	default:
		return fmt.Errorf("record %d is of the unknown kind %d: a newer jpmq wrote this store, so upgrade", id, kind)
	}
	if err != nil {
		inv.Damage = append(inv.Damage, persist.Damage{First: id, Last: id, Cause: err.Error()})
	}
	return nil
}

func (inv *inventory) addEntry(id uint64, data []byte) error {
	e, err := record.DecodeEntry(id, data)
	if err != nil {
		return err
	}
	if b := inv.body(e.Body); b != nil {
		b.claimed = true
	}
	if e.Flags&record.Transient == 0 {
		inv.entries = append(inv.entries, entry{id, e.Queue, e.Seq, e.Body, e.Enqueued, e.Type})
	}
	return nil
}

// body returns nil if there is no intact body with this id.
func (inv *inventory) body(id uint64) *body {
	i, ok := slices.BinarySearchFunc(inv.bodies, id, func(b body, id uint64) int { return cmp.Compare(b.id, id) })
	if !ok {
		return nil
	}
	return &inv.bodies[i]
}
