package core_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// The model is the contract at its plainest: a queue is a slice in order of
// arrival, and every question is answered by filtering and sorting it.
type model struct {
	now      int64
	arrivals int
	places   []*destination
	full     bool // the disk
}

// A destination is a queue or topic.
type destination struct {
	name string
	rules
	topic     bool
	generated bool
	piles     []*pile // a queue's one, or a topic's subscriptions
}

// A pile is the messages of one queue or subscription.
type pile struct {
	*destination
	items    []*item
	staged   []*item
	seen     map[any]firstSeen
	entering selection
	request  link // that made the subscription
	fleeting bool // ends with its consumers
	deleted  bool
	claims   map[any]*taker // by group
}

type firstSeen struct {
	at     int64
	stored bool
}

// An item is a message in one pile.
type item struct {
	*letter
	in                     *pile
	typ                    string
	priority               float64
	arrival                int
	enqueued, due, expires int64
	groupKey, lastValueKey any
	dedupKey               any
	body                   *int // stands for its bytes
	storedBody             *int // shared by the items that share it on disk; nil in memory
	failures               uint32
	held, superseded       bool
	acquired, lost         bool
	flagged                bool  // acquired, and not only because of a crash
	onDisk                 *item // what a restart would bring back instead, while it is unsaved
	largest                int   // of the sends with its last-value key, since none was staged
	reason, from, note     string
}

func (m *item) String() string { return fmt.Sprintf("%+v", m.sight(m.enqueued)) }

func (m *item) dead() bool { return m.reason != "" }

func (m *item) sight(now int64) sight {
	s := sight{id: m.id, typ: m.typ, priority: "NULL", count: m.failures, first: !m.acquired, reason: m.reason, from: m.from, note: m.note}
	if !math.IsNaN(m.priority) {
		s.priority = fmt.Sprint(m.priority)
	}
	if m.ttl > 0 && !m.dead() {
		s.ttl = uint32(m.expires - now)
	}
	s.lapsed = m.shown(now).lapsed
	return s
}

// shown returns the message as consumers get it.
func (m *item) shown(now int64) *letter {
	if m.dead() && 0 < m.expiresAt && m.expiresAt <= now {
		return m.afterLapse
	}
	return m.letter
}

// isolated reports whether the message's next delivery must have its link to itself.
func (m *item) isolated() bool {
	p := m.in
	return m.lost && p.maxDeliveries > 0 && int(m.failures)+1 >= p.maxDeliveries && (!m.dead() || p.deadLetter != "")
}

func (w *model) place(name string) *destination {
	for _, d := range w.places {
		if d.name == name {
			return d
		}
	}
	return nil
}

func (w *model) addQueue(name string, r rules) *destination {
	d := &destination{name: name, rules: r}
	d.piles = []*pile{{destination: d}}
	w.places = append(w.places, d)
	return d
}

func (w *model) piles() (all []*pile) {
	for _, d := range w.places {
		all = append(all, d.piles...)
	}
	return all
}

func without[T comparable](list []T, gone T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == gone })
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

func (p *pile) all() []*item { return slices.Concat(p.items, p.staged) }

func (p *pile) delete() {
	p.deleted, p.items = true, nil
	p.piles = without(p.piles, p)
}

func (p *pile) sorted(s selection, keep func(*item) bool) []*item {
	return slices.SortedFunc(slices.Values(filter(p.items, func(m *item) bool { return s.matches(m) && keep(m) })), s.compare)
}

func (w *model) waiting(m *item) bool { return !m.held && m.due <= w.now }

func (w *model) eligible(m *item) bool {
	claimed := m.in.claims[m.groupKey] != nil
	next := slices.IndexFunc(m.in.items, func(other *item) bool { return other.groupKey == m.groupKey && (!claimed || !other.held) })
	return w.waiting(m) && (m.groupKey == nil || m.in.items[next] == m)
}

// classify gives a message its type and priority, or reports that it does not fit.
func (r rules) classify(m *item) bool {
	m.typ = ""
	if m.naming == byLink || m.naming == byProperty || m.naming == bySubject && r.typed {
		m.typ = m.shape
	}
	r.rank(m)
	return m.typ == "" && !r.typed || m.typ != "" && !m.broken
}

func (r rules) rank(m *item) {
	header := float64(m.header)
	if r.ignoreHeader {
		header = 4
	}
	switch pcf := r.pcf[m.typ].eval; {
	case m.explicit != nil:
		m.priority = m.explicit.(float64)
	case header != 0 && header != 4 || pcf == nil:
		m.priority = header
	case pcf(m) == nil:
		m.priority = math.NaN()
	default:
		m.priority = pcf(m).(float64)
	}
}

func keyOf(v value, m *item) any {
	if v.eval == nil {
		return nil
	}
	return v.eval(m)
}

// accepted is not a Code, so it can stand for no error.
const accepted fault.Code = -1

// stage promises a letter room in each pile that it enters, or gives the refusal.
func (w *model) stage(d *destination, l *letter) ([]*item, fault.Code) {
	m := item{letter: l, enqueued: w.now, due: w.now + l.delay, body: new(int)}
	if l.durable && d.inMemory {
		return nil, fault.Precondition
	}
	if !d.classify(&m) {
		return nil, fault.Invalid
	}
	w.shape(d, &m)
	var copies []*item
	for _, p := range d.piles {
		if m.in = p; p.entering.matches(&m) {
			copies = append(copies, new(m))
		}
	}
	for _, fed := range filter(w.places, func(other *destination) bool { return d.topic && other.from != nil }) {
		if c := w.feed(fed, m); c != nil {
			copies = append(copies, c)
		}
	}
	if slices.ContainsFunc(copies, func(c *item) bool { return !c.dead() && !w.fits(c) }) {
		return nil, fault.Exhausted
	}
	for _, c := range copies {
		c.largest = c.size
		for _, other := range filter(c.in.staged, c.sameValue) {
			c.largest = max(c.largest, other.largest)
			other.largest = c.largest
		}
		c.in.staged = append(c.in.staged, c)
	}
	return copies, accepted
}

// shape gives a ranked message the keys and times of a destination.
func (w *model) shape(d *destination, m *item) {
	m.groupKey, m.dedupKey, m.lastValueKey = keyOf(d.groupBy, m), keyOf(d.dedupBy, m), keyOf(d.lastValueBy, m)
	if m.moved {
		m.dedupKey = nil
	}
	m.expires = cmp.Or(max(m.expiresAt, 0), math.MaxInt64)
	if m.ttl > 0 {
		m.expires = min(m.expires, w.now+m.ttl)
	}
	if d.ttl > 0 {
		m.expires = min(m.expires, m.due+d.ttl)
	}
	m.storedBody = m.body
	if d.inMemory {
		m.storedBody = nil
	}
}

func (w *model) repeats(m *item) bool {
	first, ok := m.in.seen[m.dedupKey]
	return ok && w.now < first.at+modelWindow
}

func (m *item) sameValue(other *item) bool {
	return m.lastValueKey != nil && other.lastValueKey == m.lastValueKey
}

func (w *model) fits(m *item) bool {
	p := m.in
	if p.whenFull != "" {
		return w.repeats(m) || p.holds(append(filter(p.items, func(other *item) bool { return other.held }), m))
	}
	count, bytes := 0, 0
	byKey := map[any]int{} // of those that replace each other, the largest counts
	for _, other := range p.all() {
		switch {
		case other.lastValueKey == nil || other.held:
			count, bytes = count+1, bytes+other.size
		case slices.Contains(p.staged, other):
			byKey[other.lastValueKey] = max(byKey[other.lastValueKey], other.largest)
		default:
			byKey[other.lastValueKey] = max(byKey[other.lastValueKey], other.size)
		}
	}
	for _, size := range byKey {
		count, bytes = count+1, bytes+size
	}
	replaced, replaces := byKey[m.lastValueKey]
	growth := m.size - replaced
	tooMany := p.maxMessages > 0 && count >= p.maxMessages && !replaces
	tooLarge := p.maxBytes > 0 && bytes+growth > p.maxBytes && growth > 0
	return w.repeats(m) || !tooMany && !tooLarge
}

func unstage(items ...*item) {
	for _, m := range items {
		m.in.staged = without(m.in.staged, m)
	}
}

// admit numbers the staged items that are no repeats, and returns them.
func (w *model) admit(items []*item) (fresh []*item) {
	for _, m := range items {
		p := m.in
		if p.deleted || w.repeats(m) {
			unstage(m)
			continue
		}
		if m.dedupKey != nil {
			if p.seen == nil {
				p.seen = map[any]firstSeen{}
			}
			p.seen[m.dedupKey] = firstSeen{w.now, m.storedBody != nil}
		}
		w.arrivals++
		m.arrival = w.arrivals
		fresh = append(fresh, m)
	}
	return fresh
}

func needDisk(items []*item) bool {
	return slices.ContainsFunc(items, func(m *item) bool { return m.storedBody != nil })
}

func enter(fresh []*item) {
	for _, m := range fresh {
		unstage(m)
		for _, old := range filter(m.in.items, m.sameValue) {
			if old.superseded = true; !old.held {
				old.remove()
			}
		}
		m.in.items = append(m.in.items, m)
	}
}

func (m *item) remove() { m.in.items = without(m.in.items, m) }

// bury dead-letters a message, and reports whether it left its pile.
func (w *model) bury(m *item, reason string) bool {
	image := m.image()
	p := m.in
	if m.dead() && p.deadLetter == "" {
		return false
	}
	m.remove()
	if p.deadLetter == discard || p.fleeting {
		return true
	}
	to := w.deadLetterQueue(p.destination)
	w.arrivals++
	dead := &item{
		letter: m.letter, in: to.piles[0], typ: m.typ, priority: m.priority, arrival: w.arrivals, enqueued: m.enqueued,
		expires: math.MaxInt64, storedBody: m.storedBody, failures: m.failures, acquired: m.acquired, flagged: m.acquired,
		reason: reason, from: p.name, note: m.note,
	}
	if dead.storedBody == nil && !to.generated { // a generated queue is in memory if its source is
		dead.storedBody = new(int)
	}
	if w.full && dead.needsRecord() {
		dead.onDisk = image
	}
	dead.in.items = append(dead.in.items, dead)
	return true
}

// needsRecord reports whether a change to the message takes room on the disk.
func (m *item) needsRecord() bool { return m.storedBody != nil && !m.in.fleeting }

// image returns what the disk has of a message.
func (m *item) image() *item {
	if m.onDisk != nil {
		return m.onDisk
	}
	return new(*m)
}

// lends reports whether some unsaved dead letter has its record in the pile.
func (w *model) lends(p *pile) bool {
	return slices.ContainsFunc(w.piles(), func(other *pile) bool {
		return other != p && slices.ContainsFunc(other.items, func(m *item) bool {
			return m.onDisk != nil && m.onDisk.in == p && m.onDisk.storedBody != nil && !m.onDisk.superseded
		})
	})
}

func (w *model) saveAll() {
	for _, p := range w.piles() {
		for _, m := range p.items {
			m.onDisk = nil
		}
	}
}

// grows reports whether an outcome needs room on the disk.
func (w *model) grows(m *item, o decision) bool {
	p := m.in
	if p.deleted || o.verdict == core.Accepted || m.superseded && o.verdict != core.Rejected {
		return false
	}
	exhausted := o.verdict == core.Failed && p.maxDeliveries > 0 && int(m.failures)+1 >= p.maxDeliveries
	if dies := (o.verdict == core.Rejected || exhausted) && (!m.dead() || p.deadLetter != ""); dies {
		toDisk := m.storedBody != nil || p.deadLetter == "morgue"
		return toDisk && p.deadLetter != discard && !p.fleeting
	}
	return m.needsRecord() && (o.verdict != core.Released || !m.flagged || o.note != "" || o.retryIn > 0)
}

// A decision is an outcome as a client gives it.
type decision struct {
	verdict core.Verdict
	notHere bool
	reason  string
	note    string
	retryIn int64
	alone   bool // on its link, for as long as it was held
}

// decide applies an outcome, and reports whether the message is to come back.
func (w *model) decide(m *item, o decision) (returns bool) {
	p := m.in
	switch {
	case p.deleted:
		return false
	case o.verdict == core.Accepted, m.superseded && o.verdict != core.Rejected:
		m.remove()
		return false
	case o.verdict == core.Unsent:
		return true
	}
	if w.full && m.needsRecord() {
		m.onDisk = m.image()
	}
	m.acquired, m.flagged, m.note = true, true, cmp.Or(o.note, m.note)
	if o.verdict != core.Released {
		m.failures++
	}
	m.lost = m.lost || o.verdict == core.Lost
	failed := o.verdict == core.Failed || o.verdict == core.Lost
	switch {
	case o.verdict == core.Rejected:
		return !w.bury(m, "rejected: "+o.reason)
	case failed && (o.verdict == core.Failed || o.alone) && p.maxDeliveries > 0 && int(m.failures) >= p.maxDeliveries &&
		w.bury(m, fmt.Sprintf("max_deliveries: %d deliveries failed", m.failures)):
		return false
	case o.retryIn > 0:
		m.due = w.now + o.retryIn
	case failed:
		m.due = w.now + min(p.retryDelay<<min(m.failures-1, 20), max(p.retryDelay, p.retryDelayMax))
	}
	return true
}

func (w *model) putBack(m *item) {
	switch m.held = false; {
	case m.superseded:
		m.remove()
	case m.expires <= w.now:
		w.bury(m, "expired")
	}
}

func (w *model) expire() {
	var overdue []*item
	for _, p := range w.piles() {
		overdue = append(overdue, filter(p.items, func(m *item) bool { return !m.held && m.expires <= w.now })...)
	}
	slices.SortFunc(overdue, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.expires, b.expires), cmp.Compare(a.arrival, b.arrival))
	})
	for _, m := range overdue {
		w.bury(m, "expired")
	}
}

// nextEvent returns the first time up to limit at which a message falls due or expires.
func (w *model) nextEvent(limit int64) int64 {
	for _, p := range w.piles() {
		for _, m := range p.items {
			for _, t := range []int64{m.due, m.expires} {
				if t > w.now {
					limit = min(limit, t)
				}
			}
		}
	}
	return limit
}

// reopen keeps what outlives the broker.
func (w *model) reopen(crashed bool) {
	for _, p := range w.piles() {
		for _, m := range filter(p.items, func(m *item) bool { return m.onDisk != nil }) {
			m.remove()
			saved := m.onDisk
			saved.superseded = saved.superseded || m.superseded
			saved.in.items = append(saved.in.items, saved)
			slices.SortFunc(saved.in.items, func(a, b *item) int { return cmp.Compare(a.arrival, b.arrival) })
		}
	}
	for _, p := range w.piles() {
		if p.fleeting {
			p.delete()
		}
		p.staged, p.claims = nil, nil
		p.items = filter(p.items, func(m *item) bool { return m.storedBody != nil && !m.superseded })
		for _, m := range p.items {
			m.held, m.acquired = false, m.acquired || crashed
		}
		for key, first := range p.seen {
			if !first.stored {
				delete(p.seen, key)
			}
		}
	}
}

// onDisk counts the entries and bodies that the store must hold.
func (w *model) onDisk() (entries, bodies int) {
	distinct := map[*int]bool{}
	for _, p := range w.piles() {
		for _, m := range p.items {
			if m.storedBody != nil {
				entries++
				distinct[m.storedBody] = true
			}
		}
	}
	return entries, len(distinct)
}

// redefine applies new rules, and reports whether they are allowed and whether
// they ranked a backlog anew.
func (d *destination) redefine(next rules) (ok, adopted bool) {
	var backlog []*item
	for _, p := range d.piles {
		if len(p.all()) == 0 {
			continue
		}
		if next.fixedWhileFull() != d.fixedWhileFull() || d.typed && !next.typed {
			return false, false
		}
		if next.typed && !d.typed {
			misfit := func(m *item) bool { return !next.classify(new(*m)) }
			if len(p.staged) > 0 || slices.ContainsFunc(p.items, misfit) {
				return false, false
			}
			backlog = append(backlog, p.items...)
		}
	}
	for _, m := range backlog {
		next.classify(m)
	}
	if next.dedupBy.text != d.dedupBy.text {
		for _, p := range d.piles {
			p.seen = nil
		}
	}
	d.rules = next
	return true, len(backlog) > 0
}
