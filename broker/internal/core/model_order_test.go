package core_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/core"
)

// fairKey returns a message's key under its pile's fair_by. Without the option all have the same.
func (m *item) fairKey() any { return keyOf(m.in.fairBy, m) }

// heads returns those of some sorted messages that are the first of their fair_by key.
func (p *pile) heads(sorted []*item) []*item {
	seen := map[any]bool{}
	return filter(sorted, func(m *item) bool {
		first := !seen[m.fairKey()]
		seen[m.fairKey()] = true
		return first
	})
}

// checkTurns verifies that no fair_by key is served twice while another has been waiting throughout.
func (x *trial) checkTurns(k *taker, got, rest []*item) {
	all := slices.Concat(got, rest)
	if len(filter(x.takersOf(k.from), func(other *taker) bool { return !other.request.Copy })) > 1 {
		k.passedOver = nil // consumers that ask for the same take their turns together
		return
	}
	for i, m := range got {
		k.noteWaiting(all[i:])
		for key, served := range k.passedOver {
			if served[m.fairKey()] && key != m.fairKey() {
				x.t.Fatalf("%s got the key %v twice while %v waited: %v, leaving %v", k.name, m.fairKey(), key, got, rest)
			}
			served[m.fairKey()] = true
		}
		delete(k.passedOver, m.fairKey())
	}
}

// noteWaiting keeps track of exactly the keys that some messages have.
func (k *taker) noteWaiting(waiting []*item) {
	next := map[any]map[any]bool{}
	for _, m := range waiting {
		olderOfGroup := func(other *item) bool { return other.groupKey == m.groupKey && other.arrival < m.arrival }
		if m.groupKey != nil && slices.ContainsFunc(waiting, olderOfGroup) { // under group_affinity it comes after that
			continue
		}
		next[m.fairKey()] = map[any]bool{}
		maps.Copy(next[m.fairKey()], k.passedOver[m.fairKey()])
	}
	k.passedOver = next
}

// reviewTurns forgets the keys that no longer wait for a taker. It follows each step.
func (x *trial) reviewTurns() {
	for _, k := range x.takers {
		if k.from.fairBy.text == "" || len(x.takersOf(k.from)) > 1 {
			k.passedOver = nil
		} else {
			k.noteWaiting(x.candidates(k))
		}
	}
}

func (x *trial) forgetTurns() {
	for _, k := range x.takers {
		k.passedOver = nil
	}
}

func (x *trial) stepRerank() {
	x.setFull(false)
	d, dryRun := x.somewhere(), x.rng.IntN(4) == 0
	x.log("rerank %s, dry run: %v", d.name, dryRun)
	var want core.Reranked
	changed := map[*pile]bool{}
	for _, p := range d.piles {
		for _, m := range p.items {
			anew := *m
			switch d.classify(&anew); {
			case m.held || m.dead():
				want.Skipped++
			case cmp.Compare(anew.priority, m.priority) == 0:
				want.Unchanged++
			case dryRun:
				want.Changed++
			default:
				want.Changed++
				m.priority, changed[p] = anew.priority, true
			}
		}
	}
	got, err := x.Rerank(x.t.Context(), x.client, d.name, dryRun)
	if x.must(err); got != want {
		x.t.Fatalf("the counts are %+v, want %+v", got, want)
	}
	x.expectEnd(func(k *taker) bool { return k.request.Copy && changed[k.from] })
}
