package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/typesys/source"
)

type rawRecord struct {
	id   uint64
	kind byte
	data []byte
}

// A definition is the record of a type, a node, a view, DEFAULTS or a subscription.
type definition struct {
	rawRecord
	number uint64 // by which entries know it
	name   string
	title  string // for the report
	key    string // of two definitions with one key, the later replaced the earlier

	flaw error // why it does not load
}

func (d *definition) decode() error {
	switch d.kind {
	case record.KindType:
		t, err := record.Decode[record.Type](d.data)
		d.number, d.name, d.key = uint64(t.ID), t.Name, "type "+t.Name
		d.title = "type " + source.Quote(t.Name)
		return err
	case record.KindNode:
		n, err := record.Decode[record.Node](d.data)
		d.number, d.name, d.key = n.ID, n.Name, "address "+n.Name
		if d.title = "queue " + source.Quote(n.Name); n.Topic {
			d.title = "topic " + source.Quote(n.Name)
		}
		return err
	case record.KindView:
		v, err := record.Decode[record.View](d.data)
		d.name, d.key = v.Name, "address "+v.Name
		d.title = "view " + source.Quote(v.Name)
		return err
	case record.KindDefaults:
		defaults, err := record.Decode[record.Defaults](d.data)
		d.name, d.key = defaults.Pattern, "defaults "+defaults.Pattern
		d.title = "the DEFAULTS of " + source.Quote(defaults.Pattern)
		return err
	default:
		s, err := record.Decode[record.Subscription](d.data)
		d.number, d.name, d.key = d.id, s.Topic+"."+s.Name, fmt.Sprintf("subscription %q %q", s.Client, s.Name)
		d.title = fmt.Sprintf("subscription %s of topic %s", source.Quote(s.Name), source.Quote(s.Topic))
		return err
	}
}

// current leaves out the definitions that were replaced. They are only there
// if the store has lost the log of their removal.
func current(all []*definition) (latest []*definition) {
	seen := map[string]bool{}
	for _, d := range slices.Backward(all) {
		if !seen[d.key] {
			seen[d.key], latest = true, append(latest, d)
		}
	}
	slices.Reverse(latest)
	return latest
}

// markFlaws finds the definitions that do not load, as when a queue accepts a
// type that is lost. It asks the broker's own recovery, so the two cannot disagree.
func markFlaws(definitions []*definition) {
	// A definition needs only those of earlier kinds.
	kinds := []byte{record.KindType, record.KindDefaults, record.KindNode, record.KindView, record.KindSubscription}
	byKind := func(a, b *definition) int {
		return cmp.Compare(slices.Index(kinds, a.kind), slices.Index(kinds, b.kind))
	}
	admit(nil, slices.SortedStableFunc(slices.Values(definitions), byKind))
}

// admit returns sound and those of the candidates that load with it. It
// bisects, because each trial loads everything and most candidates pass.
func admit(sound, candidates []*definition) []*definition {
	all := slices.Concat(sound, candidates)
	err := rehearse(func(replay journal.Replay) (lastID uint64, err error) {
		for _, d := range all {
			lastID, err = max(lastID, d.id), cmp.Or(err, replay(d.id, d.kind, d.data))
		}
		return lastID, err
	})
	switch half := len(candidates) / 2; {
	case err == nil:
		return all
	case half > 0:
		return admit(admit(sound, candidates[:half]), candidates[half:])
	case len(candidates) == 1:
		candidates[0].flaw = err
	}
	return sound
}
