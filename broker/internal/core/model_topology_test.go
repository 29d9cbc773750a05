package core_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// The model's rules for queues that a topic feeds, and for the options on consumers and room.

// topologyRules are the part of a definition that those take.
type topologyRules struct {
	from             *predicate // the WHERE of FROM t
	single, affinity bool
	ackTimeout       int64
	whenFull         string
}

// addTopology leaves out what would make the order of dead letters a race.
func (r *rules) addTopology(rng *rand.Rand, name string) {
	if name == "morgue" {
		return
	}
	if name != "t" && rng.IntN(2) == 0 {
		typ := ""
		if r.typed && rng.IntN(2) == 0 {
			typ = "Refund" // whose SPs fit both types
		}
		r.from = new(randomSP(rng, typ))
	}
	r.single = rng.IntN(6) == 0
	r.affinity = r.groupBy.text != "" && rng.IntN(2) == 0
	if r.deadLetter == discard {
		r.ackTimeout = sometimes[int64](rng, 2, 1000, 4000)
	}
	if name != "t" && r.deadLetter != "morgue" && r.maxMessages+r.maxBytes > 0 {
		r.whenFull = sometimes(rng, 2, "drop_oldest", "drop_lowest")
	}
}

func (r topologyRules) clauses() (text string) {
	if r.from != nil {
		text = strings.TrimSuffix("FROM t WHERE "+r.from.text, " WHERE ") + "; "
	}
	text += fmt.Sprintf("SET single_consumer = %v; SET group_affinity = %v; ", r.single, r.affinity)
	if r.ackTimeout > 0 {
		text += fmt.Sprintf("SET ack_timeout = '%dms'; ", r.ackTimeout)
	}
	if r.whenFull != "" {
		text += fmt.Sprintf("SET when_full = '%s'; ", r.whenFull)
	}
	return text
}

// feed returns what a queue makes of a message that its topic took, or nil.
func (w *model) feed(d *destination, published item) *item {
	passes := func(m *item) bool { return d.from.eval == nil || d.from.eval(m) }
	m := published
	m.in = d.piles[0]
	valid := true
	if m.typ == "" && d.typed {
		decidedByEnvelope := strings.HasPrefix(d.from.text, "@pr")
		if decidedByEnvelope && !passes(&m) {
			return nil
		}
		m.typ, valid = m.shape, m.naming == bySubject && !m.broken
	}
	if !valid {
		return w.stillborn(d, published)
	}
	if !passes(&m) {
		return nil
	}
	d.rank(&m)
	w.shape(d, &m)
	return &m
}

// stillborn returns the dead letter of a message that a fed queue cannot take.
func (w *model) stillborn(d *destination, published item) *item {
	if d.deadLetter == discard {
		return nil
	}
	to := w.deadLetterQueue(d)
	m := &item{
		letter: published.letter, in: to.piles[0], priority: published.priority, enqueued: w.now, expires: math.MaxInt64,
		reason: "invalid", from: d.name, body: published.body,
	}
	if !to.generated || !d.inMemory {
		m.storedBody = m.body
	}
	return m
}

func (r rules) holds(items []*item) bool {
	bytes := 0
	for _, m := range items {
		bytes += m.size
	}
	return (r.maxMessages == 0 || len(items) <= r.maxMessages) && (r.maxBytes == 0 || bytes <= r.maxBytes)
}

func (w *model) dropOverflow() {
	for _, p := range w.piles() {
		for p.whenFull != "" && !p.holds(p.items) {
			free := filter(p.items, func(m *item) bool { return !m.held })
			if len(free) == 0 {
				break
			}
			victim := free[0]
			if p.whenFull == "drop_lowest" {
				victim = slices.MaxFunc(free, selection{}.compare)
			}
			w.bury(victim, "when_full: dropped to make room")
		}
	}
}

// present returns the consumers of a pile that have not ended, or still hold something.
func (x *trial) present(p *pile) []*taker {
	all := slices.Clone(x.takers)
	for _, h := range x.holds {
		all = append(all, h.taker)
	}
	return filter(all, func(k *taker) bool { return k.from == p && !k.request.Copy })
}

func (x *trial) standsBy(k *taker) bool {
	return k.from.single && slices.ContainsFunc(x.present(k.from), func(other *taker) bool { return other.number < k.number })
}

// endClaims frees the groups of consumers that are gone.
func (x *trial) endClaims() {
	for _, p := range x.w.piles() {
		for group, owner := range p.claims {
			if !p.affinity || !slices.Contains(x.present(p), owner) {
				delete(p.claims, group)
			}
		}
	}
}

func (k *taker) claim(m *item) {
	p := k.from
	if !p.affinity || m.groupKey == nil {
		return
	}
	if p.claims == nil {
		p.claims = map[any]*taker{}
	}
	p.claims[m.groupKey] = k
}

// inOrder reports whether no message was passed over for a worse one with the same fair_by key.
// One that waited for an older message of its group was not to be had.
func (k *taker) inOrder(delivered, left []*item) bool {
	all := slices.Concat(delivered, left)
	for i, m := range delivered {
		for j := i + 1; j < len(all); j++ {
			inGroup := func(earlier *item) bool { return earlier.groupKey != nil && earlier.groupKey == all[j].groupKey }
			if m.fairKey() == all[j].fairKey() && k.compare(m, all[j]) > 0 && !slices.ContainsFunc(all[i:j], inGroup) {
				return false
			}
		}
	}
	return true
}

func (h *hold) deadline() int64 {
	if p := h.taker.from; p.ackTimeout > 0 && !p.deleted {
		return h.since + p.ackTimeout
	}
	return math.MaxInt64
}

func (x *trial) timeOut() {
	late := filter(x.holds, func(h *hold) bool { return h.deadline() <= x.w.now })
	for _, h := range late {
		x.log("%s times out on %d", h.taker.name, h.item.id)
		if h.txn != nil {
			h.txn.timedOut = append(h.txn.timedOut, h.Delivery)
		}
		if x.conclude(h, decision{verdict: core.Lost}) {
			x.w.putBack(h.item)
		}
	}
	for _, h := range late {
		if slices.Contains(x.takers, h.taker) {
			x.checkCode(h.taker.name, h.taker.ended(), fault.Exhausted)
			x.detach(h.taker, false)
		}
	}
}

// nextEvent is that of the model, or an earlier ack_timeout.
func (x *trial) nextEvent(limit int64) int64 {
	for _, h := range x.holds {
		limit = min(limit, h.deadline())
	}
	return x.w.nextEvent(limit)
}

// plainReason leaves out of a dead letter's reason why a message was invalid.
func plainReason(reason string) string {
	if strings.HasPrefix(reason, "invalid: ") {
		return "invalid"
	}
	return reason
}

func (w *model) deadLetterQueue(of *destination) *destination {
	name := cmp.Or(of.deadLetter, of.name+".dead")
	to := w.place(name)
	if to == nil {
		to = w.addQueue(name, rules{})
		to.generated = true
	}
	return to
}
