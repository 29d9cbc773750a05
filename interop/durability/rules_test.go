//go:build linux

package durability

import (
	"slices"
	"strings"
	"sync"
	"time"

	goamqp "github.com/Azure/go-amqp"
)

// The workers here check that a queue's rules outlive a crash. The ledger sees
// to it that no message comes before its notBefore.

func (w *workload) schedule(s *shift, it *item, m *goamqp.Message) {
	due := time.Now().Add(time.Duration(s.random.Int64N(int64(maxDelay))))
	m.Annotations = goamqp.Annotations{"x-opt-delivery-time": due.UnixMilli()}
	w.edit(it.ID, func(a *account) { a.notBefore = due })
	w.count("scheduled messages")
}

func (w *workload) failFirst(got received) bool { return got.failures == 0 && got.Lane < 2 }

func (w *workload) fail(s *shift, r *goamqp.Receiver, m *goamqp.Message, got received) {
	due := time.Now().Add(retryDelay)
	if r.ModifyMessage(s.ctx, m, &goamqp.ModifyMessageOptions{DeliveryFailed: true}) == nil {
		w.failed(got.ID, got.failures+1, due)
		w.count("retries")
	}
}

// A groupOrder follows the queue with group_by, whose priorities favour the
// newest message, so that one that forgets its group jumps ahead.
type groupOrder struct {
	mu     sync.Mutex
	held   [lanes]string
	newest [lanes]int // the highest rank delivered
}

func (w *workload) consumeGroups(s *shift) error {
	w.groups.mu.Lock()
	w.groups.held = [lanes]string{}
	w.groups.mu.Unlock()
	return w.consume("grouped", w.checkGroup)(s)
}

func (w *workload) checkGroup(got received) (fails bool) {
	g := &w.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	if other := g.held[got.Lane]; other != "" {
		w.breach("%s came while %s of its group was held", got.ID, other)
	}
	// One that comes again may be behind: its removal may not have reached the disk.
	var first bool
	w.edit(got.ID, func(a *account) { first = a.deliveries == 1 && (a.sent == confirmed || !w.leeway.overtaking) })
	if first && got.Rank < g.newest[got.Lane] {
		w.breach("%s came after a later message of its group", got.ID)
	}
	g.held[got.Lane], g.newest[got.Lane] = got.ID, max(g.newest[got.Lane], got.Rank)
	w.count("deliveries in groups")
	return false
}

// release lets a group's next message come. It dawdles, so that groups have backlogs.
func (g *groupOrder) release(it item) {
	if !strings.HasPrefix(it.ID, "grouped") {
		return
	}
	time.Sleep(10 * time.Millisecond)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held[it.Lane] = ""
}

// A lastValue holds the ranks that were sent to the last-value queue under one key.
type lastValue struct {
	tried, confirmed int
	inDoubt          []int
}

// produceValues checks what the last life left of the last values, and replaces them.
func (w *workload) produceValues(s *shift) error {
	c, err := s.dial()
	if err != nil {
		return err
	}
	defer c.close()
	if values := c.browse("latest"); c.err == nil {
		w.checkValues(values)
	}
	for c.err == nil {
		s.pause()
		it := newItem("value", 100)
		it.Lane = s.random.IntN(lanes)
		v := &w.values[it.Lane]
		v.tried++
		if it.Rank = v.tried; c.expect(c.send("latest", "", it)...) {
			v.confirmed = it.Rank
		} else {
			v.inDoubt = append(v.inDoubt, it.Rank)
		}
	}
	return c.err
}

func (w *workload) checkValues(values []received) {
	var ranks [lanes][]int
	for _, got := range values {
		ranks[got.Lane] = append(ranks[got.Lane], got.Rank)
	}
	for lane, v := range w.values {
		got := ranks[lane]
		if len(got) == 0 {
			got = []int{0}
		}
		late := w.leeway.overtaking && slices.Contains(v.inDoubt, got[0])
		if len(got) > 1 || got[0] < v.confirmed && !late || got[0] > v.tried {
			w.breach("key %d has the last values %v, want one from %d to %d", lane, got, v.confirmed, v.tried)
		}
	}
	w.count("checks of the last values")
}
