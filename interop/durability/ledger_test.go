//go:build linux

package durability

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A certainty is what a client knows of a change that it may have asked for.
type certainty uint8

const (
	notAsked certainty = iota
	inDoubt            // the broker died before it answered
	confirmed
)

// An account is what the clients know of one message.
type account struct {
	sent, removed certainty
	deliveries    int
	leftOver      int         // deliveries in the final drain
	returned      bool        // it was seen where its removal had been confirmed
	removals      int         // that are confirmed
	moves         []*transfer // that asked to consume it
	left          []string    // the queues that the broker has confirmed taking it out of, for another
	changed       time.Time   // when the last outcome or move was confirmed

	notBefore time.Time
	failures  uint32 // that are confirmed
}

// A transfer happens whole or not at all. It is a transaction, which consumes some
// messages and sends two, or a publish, which gives a copy to several subscriptions.
type transfer struct {
	inputs, outputs []string
}

// A ledger records what the clients asked, were told and received, across all
// lives of a broker. Ids are unique across queues.
type ledger struct {
	progress atomic.Int64 // confirmations so far

	mu         sync.Mutex
	accounts   map[string]*account
	transfers  []*transfer
	unexpected []string
	breaches   []string
	tally      map[string]int
	serial     int
	leeway     leeway
}

// A leeway is what a cluster may do, and a single broker may not. The zero value allows nothing.
type leeway struct {
	// overtaking says that a send in doubt may take effect after later ones: it may be stuck in a partition.
	overtaking bool
	// horizon, unless it is zero, is when the oldest of the clients' connections began. Its
	// leader knew of all that was confirmed by then, and may have been deposed since.
	horizon time.Time
	// skewed says that a leader's clock may be wrong, and full that it may have no room to store a failure.
	skewed, full bool
}

func (l *ledger) allow(change func(*leeway)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.leeway)
}

// isSettled reports whether whoever delivers a message now must know of all that was confirmed about it.
func (l *ledger) isSettled(a *account) bool {
	return l.leeway.horizon.IsZero() || a.changed.Before(l.leeway.horizon)
}

func newLedger() *ledger {
	return &ledger{accounts: map[string]*account{}, tally: map[string]int{}}
}

// open starts the account of a message that has not been sent yet.
func (l *ledger) open(prefix string, size int) item {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	it := newItem(fmt.Sprint(prefix, "-", l.serial), size)
	it.Rank = l.serial
	l.accounts[it.ID] = &account{}
	return it
}

// split replaces the account of a message that has not been sent yet by one for each copy.
func (l *ledger) split(id string, copies []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.accounts, id)
	for _, id := range copies {
		l.accounts[id] = &account{}
	}
}

func (l *ledger) edit(id string, change func(*account)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[id]; a != nil {
		change(a)
	}
}

func (l *ledger) count(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally[what]++
}

func (l *ledger) breach(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.breaches = append(l.breaches, fmt.Sprintf(format, args...))
}

func (l *ledger) sent(id string, c certainty) {
	l.edit(id, func(a *account) { a.sent = max(a.sent, c) })
	if c == confirmed {
		l.progress.Add(1)
	}
}

func (l *ledger) removed(id string, c certainty) {
	l.edit(id, func(a *account) {
		a.removed = max(a.removed, c)
		if c == confirmed {
			a.removals++
			a.changed = time.Now()
		}
	})
}

// left records that the broker has confirmed a message's death in a queue, or its move from there.
func (l *ledger) left(queue, id string) {
	l.edit(id, func(a *account) {
		if !l.leeway.full {
			a.left, a.changed = append(a.left, queue), time.Now()
		}
	})
}

// failed records that the broker has confirmed a message's nth failure.
func (l *ledger) failed(id string, n uint32, due time.Time) {
	l.edit(id, func(a *account) {
		if !l.leeway.full && !l.leeway.skewed {
			a.failures, a.notBefore, a.changed = n, due, time.Now()
		}
	})
}

// refused records that the broker has said no to the only attempt to send a message.
func (l *ledger) refused(id string) {
	l.edit(id, func(a *account) { a.sent = notAsked })
	l.count("messages refused")
}

func (l *ledger) seenIn(queue, id string) {
	l.edit(id, func(a *account) { a.returned = a.returned || l.isSettled(a) && slices.Contains(a.left, queue) })
}

func (l *ledger) delivered(id string, failures uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[id]
	if a == nil || a.sent == notAsked {
		l.unexpected = append(l.unexpected, id)
		return
	}
	a.deliveries++
	if !l.isSettled(a) {
		return
	}
	a.returned = a.returned || a.removed == confirmed
	if early := a.notBefore.UnixMilli() - time.Now().UnixMilli(); early > 0 && !l.leeway.skewed {
		l.breaches = append(l.breaches, fmt.Sprintf("%s came %d ms early", id, early))
	}
	if failures < a.failures {
		l.breaches = append(l.breaches, fmt.Sprintf("%s has the delivery-count %d after %d failures", id, failures, a.failures))
	}
}

// commit is carryOut for a transaction.
func (l *ledger) commit(tr *transfer, call func() error) error {
	err := l.carryOut(tr, call)
	if err != nil && !isRefusal(err) {
		l.count("commits in doubt")
	}
	return err
}

// carryOut records a transfer around the call that makes it.
func (l *ledger) carryOut(tr *transfer, call func() error) error {
	l.mu.Lock()
	l.transfers = append(l.transfers, tr)
	l.mu.Unlock()
	for _, id := range tr.inputs {
		l.edit(id, func(a *account) { a.moves = append(a.moves, tr) })
	}
	for _, id := range tr.outputs {
		l.sent(id, inDoubt)
	}
	err := call()
	if isRefusal(err) {
		for _, id := range tr.outputs {
			l.refused(id)
		}
	}
	if err != nil {
		return err
	}
	for _, id := range tr.inputs {
		l.removed(id, confirmed)
	}
	for _, id := range tr.outputs {
		l.sent(id, confirmed)
	}
	return nil
}

// arrived counts a transfer's outputs that some consumer got.
func (l *ledger) arrived(tr *transfer) (n int) {
	for _, id := range tr.outputs {
		n += min(l.accounts[id].deliveries, 1)
	}
	return n
}

// The classes of message.
const (
	delivered  = "delivered"
	lost       = "lost"
	duplicated = "duplicated"
	unexpected = "unexpected"
	doubtful   = "in doubt" // its send had no answer, and it never came
	withdrawn  = "rolled back"
)

// class is for when every queue has been drained. A redelivery is no duplicate
// unless the message's removal was confirmed, or it was processed twice.
func (l *ledger) class(a *account) string {
	// A transaction's outputs show whether it took effect, even if its commit is in doubt.
	taken := a.leftOver
	for _, tr := range a.moves {
		taken += min(l.arrived(tr), 1)
	}
	switch {
	case a.sent == notAsked && a.deliveries > 0:
		return unexpected
	case a.sent == notAsked:
		return withdrawn
	case a.returned || taken > 1 || a.removals > 1:
		return duplicated
	case a.sent == inDoubt && a.deliveries == 0:
		return doubtful
	case taken == 0 && a.removed == notAsked:
		return lost
	}
	return delivered
}

// A balance is a ledger's verdict.
type balance struct {
	classes  map[string][]string
	breaches []string
	tally    map[string]int
}

func (l *ledger) balance() balance {
	b := balance{map[string][]string{unexpected: l.unexpected}, l.breaches, l.tally}
	for id, a := range l.accounts {
		class := l.class(a)
		b.classes[class] = append(b.classes[class], id)
		if a.deliveries > 1 && len(a.left) == 0 {
			b.tally["messages delivered again before their removal"]++
		}
	}
	for _, tr := range l.transfers {
		if n := l.arrived(tr); n != 0 && n != len(tr.outputs) {
			b.breaches = append(b.breaches, fmt.Sprintf("half a transaction or publish: only %d of %d came, of %s and others", n, len(tr.outputs), tr.outputs[0]))
		}
	}
	return b
}

// faults lists the broken promises, with a few examples of each.
func (b balance) faults() (faults []string) {
	add := func(what string, cases []string) {
		if len(cases) > 0 {
			faults = append(faults, fmt.Sprintf("%d %s, such as %q", len(cases), what, cases[:min(len(cases), 5)]))
		}
	}
	for _, class := range []string{lost, duplicated, unexpected} {
		add(class, b.classes[class])
	}
	add("breaches", b.breaches)
	return faults
}

func (b balance) String() string {
	var s strings.Builder
	for _, class := range []string{delivered, lost, duplicated, unexpected, doubtful, withdrawn} {
		fmt.Fprintf(&s, "%8d messages %s\n", len(b.classes[class]), class)
	}
	for _, what := range slices.Sorted(maps.Keys(b.tally)) {
		fmt.Fprintf(&s, "%8d %s\n", b.tally[what], what)
	}
	return s.String()
}
