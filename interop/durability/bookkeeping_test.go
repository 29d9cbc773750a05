//go:build linux

package durability

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jpmq/jpmq/amqp"
)

// The tests here fill a store with small messages, so that rewriting their entries
// would take several times its reserve.

// A fullStore is a broker whose queue q has taken all the room there is.
type fullStore struct {
	*testing.T
	*client
	process *process
	dir     string
	flags   []string
	ids     []string
}

func onEachFullStore(t *testing.T, definitions string, test func(*fullStore)) {
	run := func(t *testing.T, dir string, flags ...string) {
		file := filepath.Join(t.TempDir(), "q.jpmq")
		check(t, os.WriteFile(file, []byte(definitions), 0o600))
		s := &fullStore{T: t, dir: dir, flags: append(flags, file)}
		s.process, s.client = serve(t, nil, dir, s.flags...)
		test(s)
		resume(t, s.client)
		s.process.stop()
	}
	t.Run("at its limit", func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, "--max-store-size", "4MiB")
		if size := storeSize(t, dir); size > 4*mib {
			t.Errorf("the file has grown to %d bytes", size)
		}
	})
	t.Run("on a full disk", func(t *testing.T) { run(t, smallDisk(t)) })
}

func (s *fullStore) fillUp() {
	for round, full := 0, false; !full; round++ {
		var items []item
		for i := range 1000 {
			items = append(items, newItem(fmt.Sprintf("%03d.%03d", round, i), 150))
		}
		outcomes := s.send("q", "", items...)
		check(s.T, s.err)
		for i, outcome := range outcomes {
			if outcome.Kind == amqp.StateAccepted {
				s.ids = append(s.ids, items[i].ID)
				continue
			}
			wantFull(s.T, outcome, amqp.ResourceLimitExceeded, "")
			full = true
		}
	}
}

// restart kills the broker, starts it, stops it cleanly, and starts it again.
func (s *fullStore) restart() {
	s.process.kill()
	s.process.wait()
	s.process, s.client = serve(s.T, nil, s.dir, s.flags...)
	s.process.stop()
	s.process, s.client = serve(s.T, nil, s.dir, s.flags...)
}

// takeAll receives every message of q, gives each the outcome unless that is empty, and detaches.
func (s *fullStore) takeAll(outcome amqp.State) {
	l := s.attach(receiverOf("q"))
	for _, r := range s.fetch(l, len(s.ids)) {
		if outcome.Kind != amqp.StateNone {
			r.delivery.Settle(outcome)
		}
	}
	s.detach(l)
	check(s.T, s.err)
}

// wantEachOnce drains some queues until they have given every accepted message.
func (s *fullStore) wantEachOnce(queues ...string) {
	s.Helper()
	var got []string
	await(s.T, "the messages", func() bool {
		for _, q := range queues {
			got = append(got, idsOf(s.drain(q))...)
		}
		return len(got) >= len(s.ids) || s.err != nil
	})
	check(s.T, s.err)
	slices.Sort(got)
	if !slices.Equal(got, s.ids) {
		s.Errorf("got %d messages, want each of %d once", len(got), len(s.ids))
	}
}

func TestBacklogExpiresInAFullStore(t *testing.T) {
	onEachFullStore(t, "DEFINE QUEUE q; SET ttl = '2s'; END;", func(s *fullStore) {
		s.fillUp()
		l := s.attach(browserOf("q.dead"))
		l.SetCredit(uint32(len(s.ids)))
		s.until(func() bool { return len(s.inbox[l]) == len(s.ids) })
		check(s.T, s.err)
		s.restart()
		s.wantEachOnce("q.dead")
	})
}

func TestBacklogIsRejectedInAFullStore(t *testing.T) {
	onEachFullStore(t, "DEFINE QUEUE q; END;", func(s *fullStore) {
		s.fillUp()
		s.takeAll(amqp.Rejected(amqp.Errorf(amqp.InternalError, "%0200d", 0)))
		if n := len(s.browse("q.dead")); n != len(s.ids) {
			s.Errorf("%d dead letters, want %d", n, len(s.ids))
		}
		s.restart()
		s.wantEachOnce("q", "q.dead") // a rejection that found no room is undone
	})
}

func TestBacklogIsTakenAndLeftInAFullStore(t *testing.T) {
	onEachFullStore(t, "DEFINE QUEUE q; END;", func(s *fullStore) {
		s.fillUp()
		s.takeAll(amqp.State{})
		s.takeAll(amqp.State{Kind: amqp.StateModified, DeliveryFailed: true})
		s.restart()
		s.wantEachOnce("q")
	})
}

func TestFullStoreIsPurged(t *testing.T) {
	onEachFullStore(t, "DEFINE QUEUE q; END;", func(s *fullStore) {
		s.fillUp()
		s.takeAll(amqp.Rejected(nil))
		wantText(s.T, jpmq(s.T, 0, "purge", "q.dead", "--yes", "--http", s.process.awaitListener(listeningForHTTP)), fmt.Sprint(len(s.ids)))
		s.restart()
		s.wantQueue(s.T, "q")
		s.wantQueue(s.T, "q.dead")
	})
}

func TestDeadLettersFromMemoryKeepToTheStoresLimit(t *testing.T) {
	const definitions = "DEFINE QUEUE q; SET durable = FALSE; SET dead_letter = 'kept'; END; DEFINE QUEUE kept; END;"
	onEachFullStore(t, definitions, func(s *fullStore) {
		s.ids = s.fill("q", "m", 120, 100_000)
		s.takeAll(amqp.Rejected(nil))
		s.wantEachOnce("kept")
	})
}
