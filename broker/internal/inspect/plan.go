package inspect

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A shelter is a plain queue for the messages of one that cannot be restored.
// They do not go back under the old name: that would serve them without the old
// rules, and a queue that holds messages cannot be given its keys again.
const shelterPrefix = "salvaged."

// noQueue stands for the queue of a body that has lost its entry.
const noQueue = 0

// A fate is what the damage means for a message.
type fate uint8

const (
	bodyLost fate = iota
	entryLost
	queueLost
	typeLost
)

// A casualty is a message that the damage affects.
type casualty struct {
	entry
	fate fate
}

// A plan is the diagnosis of a store, and what a salvage does about it.
type plan struct {
	*inventory
	users usersVerdict

	types, queues map[uint64]*definition // by number, flawed ones too
	flawed        []*definition
	addresses     map[string]bool // the keys of the definitions, and of the shelters

	unaffected int
	affected   []casualty
	messageIDs map[uint64]string // by body
	shelters   map[uint64]string // by queue
	omitted    map[uint64]bool   // records that a salvage does not copy as they are

	// unexplained says that some lost record is not known to be part of a message.
	unexplained bool
}

func makePlan(inv *inventory) *plan {
	p := &plan{
		inventory: inv,
		types:     map[uint64]*definition{}, queues: map[uint64]*definition{}, addresses: map[string]bool{},
		messageIDs: map[uint64]string{}, shelters: map[uint64]string{}, omitted: map[uint64]bool{},
	}
	for _, id := range inv.markers {
		p.omitted[id] = inv.markersInDoubt
	}
	p.judgeDefinitions()
	p.judgeEntries()
	p.judgeBodies()
	p.accountForDamage()
	return p
}

func (p *plan) sound() bool {
	return len(p.Damage)+len(p.flawed)+len(p.affected) == 0 && p.users.fileErr == nil
}

func (p *plan) judgeDefinitions() {
	for _, d := range p.definitions {
		p.omitted[d.id] = true
	}
	latest := current(p.definitions)
	markFlaws(latest)
	for _, d := range latest {
		p.addresses[d.key] = true
		switch d.kind {
		case record.KindType:
			p.types[d.number] = d
		case record.KindNode, record.KindSubscription:
			p.queues[d.number] = d
		}
		if d.flaw != nil {
			p.flawed = append(p.flawed, d)
		} else {
			delete(p.omitted, d.id)
		}
	}
}

func loads(d *definition) bool { return d != nil && d.flaw == nil }

func (p *plan) hasType(number uint16) bool { return number == 0 || loads(p.types[uint64(number)]) }

func (p *plan) judgeEntries() {
	latest := map[uint64]uint64{} // by arrival, the record that replaced all others
	if p.RemovalsLost {
		for _, e := range p.entries {
			latest[e.seq] = e.id
		}
	}
	for _, e := range p.entries {
		switch q := p.queues[e.queue]; {
		case latest[e.seq] > e.id:
			p.omitted[e.id] = true
		case q == nil && e.queue > p.lastLost:
			// A queue's record is no older than its number, so this queue was
			// not lost but deleted, while the entry was on its way to the disk.
			p.omitted[e.id] = true
		case p.body(e.body) == nil:
			p.afflict(e, bodyLost)
		case !loads(q):
			p.afflict(e, queueLost)
		case !p.hasType(e.typ):
			p.afflict(e, typeLost)
		default:
			p.unaffected++
		}
	}
}

// judgeBodies finds the bodies that may have lost their entry, which always
// comes later. Others without one were consumed just before the broker stopped.
func (p *plan) judgeBodies() {
	for _, b := range p.bodies {
		if !b.claimed && b.id < p.lastLost {
			p.afflict(entry{queue: noQueue, body: b.id}, entryLost)
		}
	}
}

func (p *plan) afflict(e entry, f fate) {
	p.affected = append(p.affected, casualty{e, f})
	p.omitted[e.id] = true
	p.messageIDs[e.body] = ""
	if (f == entryLost || f == queueLost) && p.shelters[e.queue] == "" {
		p.shelters[e.queue] = p.nameShelter(e.queue)
	}
}

func (p *plan) nameShelter(queue uint64) string {
	base := shelterPrefix + strconv.FormatUint(queue, 10)
	const suffixRoom = ".9999.dead"
	if q := p.queues[queue]; queue == noQueue {
		base = shelterPrefix + "unknown"
	} else if q != nil && defs.CheckName(shelterPrefix+q.name+suffixRoom) == nil {
		base = shelterPrefix + q.name
	}
	name := base
	for n := 2; p.addresses["address "+name]; n++ {
		name = fmt.Sprintf("%s.%d", base, n)
	}
	p.addresses["address "+name] = true
	return name
}

func (p *plan) accountForDamage() {
	explained := map[uint64]bool{}
	for _, c := range p.affected {
		switch c.fate {
		case bodyLost:
			explained[c.body] = true
		case entryLost:
			explained[c.body+1] = true // where a body's first entry is
		}
	}
	p.unexplained = slices.ContainsFunc(p.Damage, func(d persist.Damage) bool {
		return d.Last != 0 && (d.First != d.Last || !explained[d.First])
	})
	for _, d := range p.Damage {
		if d.First == d.Last {
			p.omitted[d.First] = true // it may be whole, but malformed
		}
	}
}

// definitionsInDoubt reports whether a definition is, or may be, lost.
func (p *plan) definitionsInDoubt() bool { return p.unexplained || len(p.flawed) > 0 }
