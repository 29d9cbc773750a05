//go:build linux

package durability

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// A promise is something that the broker says only once a change is on disk.
type promise struct {
	name string
	// hear returns the moment that the broker has said it. The queue "q" holds "old".
	hear func(c *client)
	// want is what "q" must then hold after a power loss.
	want []string
}

var promises = []promise{
	{"accepted", func(c *client) {
		c.expect(c.send("q", "", newItem("new", 100))...)
	}, []string{"old", "new"}},

	{"delivery", func(c *client) {
		l := c.attach(receiverOf("q"))
		c.next(l)
		c.post("q", "", message.Builder{Data: newItem("new", 100).encode()})
		c.next(l)
	}, []string{"old", "new"}},

	{"coordinator's commit reply", func(c *client) {
		c.expect(c.discharge(replaceOld(c, c.attach(receiverOf("q"))), true))
	}, []string{"new"}},

	{"delivery of a transaction's send", func(c *client) {
		l := c.attach(receiverOf("q"))
		c.post(coordinator, "", message.Builder{Value: amqp.TxnRequest{Discharge: true, TxnID: replaceOld(c, l)}.Body()})
		c.next(l)
	}, []string{"new"}},

	{"$txn commit reply", func(c *client) {
		control := func(subject string, tags ...any) {
			b := message.Builder{AppProperties: codec.Map{{Key: "jpmq_txn", Value: txnName}, {Key: "jpmq_sends", Value: int64(1)}}, Value: tags}
			b.Properties[message.Subject] = subject
			c.expect(c.answer(c.post("$txn", "", b)))
		}
		old := c.next(c.attach(receiverOf("q")))
		control("begin")
		c.expect(c.answer(c.post("q", "", message.Builder{
			DeliveryAnnotations: codec.Map{{Key: codec.Symbol("x-opt-jpmq-txn"), Value: txnName}},
			Data:                newItem("new", 100).encode(),
		})))
		control("commit", old.tag)
	}, []string{"new"}},

	{"second settlement", func(c *client) {
		a := receiverOf("q")
		a.ReceiverSettleMode = amqp.SettleSecond
		if old := c.next(c.attach(a)); c.err == nil {
			old.delivery.Settle(amqp.Accepted())
			c.answer(old.delivery)
		}
	}, nil},

	{"settled delivery", func(c *client) {
		a := receiverOf("q")
		a.SenderSettleMode = amqp.SendSettled
		c.next(c.attach(a))
	}, nil},

	{"answer to a move", func(c *client) {
		c.attach(receiverOf("moved")) // which creates it
		c.fail(requestMove(context.Background(), c.api, "q", "{}", 1))
	}, nil},

	{"answer to a detach", func(c *client) { c.drain("q") }, nil},
}

// replaceOld returns an open transaction that consumes "old" and sends "new".
func replaceOld(c *client, l *amqp.Link) (txn string) {
	old, txn := c.next(l), c.declare()
	if c.expect(c.send("q", txn, newItem("new", 100))...) {
		old.delivery.Settle(amqp.Accepted().InTransaction(txn))
	}
	return txn
}

// survivors cuts the power as soon as the promise is heard, and returns what is left
// when nothing that was not synced survives. Syncs are slow, so a promise that
// does not wait for one arrives well before it.
func (pr promise) survivors(t *testing.T, skipSyncs bool) []string {
	d := newDisk(t, t.TempDir())
	p, c := serve(t, d.serve, d.dir)
	c.expect(c.send("q", "", newItem("old", 100))...)
	if d.setLatency(100 * time.Millisecond); skipSyncs {
		d.deafen()
	}
	pr.hear(c)
	p.kill()
	check(t, c.err)
	p.wait()
	d.losePower(seeded(t), 0)

	_, c = serve(t, nil, d.dir)
	ids := idsOf(c.drain("q"))
	check(t, c.err)
	return ids
}

func TestNothingIsPromisedBeforeItsSync(t *testing.T) {
	for _, pr := range promises {
		t.Run(pr.name, func(t *testing.T) {
			t.Parallel()
			if got := pr.survivors(t, false); !slices.Equal(got, pr.want) {
				t.Errorf("after a power loss the queue holds %q, want %q", got, pr.want)
			}
			if got := pr.survivors(t, true); slices.Equal(got, pr.want) {
				t.Error("this test cannot fail: it passes with the syncs skipped")
			}
		})
	}
}

// cutAtEachCall runs jpmq on a copy of a folder again and again, and cuts the power at
// its first write or sync, then its second, and so on. finish waits for the work
// to be done, and the last cut comes after it.
func cutAtEachCall(t *testing.T, from string, args func(dir string) []string, finish func(*process), verify func(dir string)) {
	random := seeded(t)
	for n, cut := 1, true; cut; n++ {
		for _, chance := range []float64{0, 0.5} {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(from)))
			d := newDisk(t, dir)
			p := launch(t, d.killingAt(n), args(dir)...)
			finish(p)
			cut = p.killed.Load()
			p.kill()
			p.wait()
			d.losePower(random, chance)
			verify(dir)
		}
		if !cut {
			t.Logf("cut the power at each of %d calls", n-1)
		}
	}
}

func TestPowerLossWhileCreatingAStore(t *testing.T) {
	t.Parallel()
	cutAtEachCall(t, t.TempDir(), func(dir string) []string { return serveArgs(dir) }, func(p *process) { p.address() }, func(dir string) {
		p, c := serve(t, nil, dir)
		c.wantQueue(t, "q", c.fill("q", "m", 1, 100)...)
		p.kill()
	})
}

func TestPowerLossDuringOfflineCompaction(t *testing.T) {
	t.Parallel()
	from := t.TempDir()
	p, c := serve(t, nil, from)
	ids := c.fill("q", "m", scale(100, 1000), 1000)
	c.wantQueue(t, "gone", c.fill("gone", "g", 100, 1000)...)
	p.stop()
	cutAtEachCall(t, from, func(dir string) []string { return []string{"compact", dir} }, func(p *process) {
		if p.wait() > 0 {
			t.Fatalf("jpmq compact failed:\n%s", p.output())
		}
	}, func(dir string) {
		p, c := serve(t, nil, dir)
		c.wantQueue(t, "q", ids...)
		c.wantQueue(t, "gone")
		p.kill()
		if _, err := os.Stat(filepath.Join(dir, draftName)); err == nil {
			t.Errorf("the broker left %s behind", draftName)
		}
	})
}

// A kill can leave a commit that is written but not synced. If the next broker
// reused the pages which that commit freed, a power loss would leave neither state.
func TestPowerLossWhileRecoveringFromAKill(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	for round := range scale(16, 160) {
		d := newDisk(t, t.TempDir())
		var armed atomic.Bool
		var watch commitWatch
		p, c := serve(t, func(p *process, c call) answer {
			if watch.see(c); watch.ending && c.sync && armed.Load() {
				p.kill()
			}
			return d.serve(p, c)
		}, d.dir)
		ids := c.fill("q", "old", 10, 100)
		check(t, c.err)
		armed.Store(true)
		c.send("q", "", newItem("unsynced", 100))
		p.wait()

		p = launch(t, d.killingAt(1+round%8), serveArgs(d.dir)...)
		p.address()
		p.kill()
		p.wait()
		d.losePower(random, 0.5)
		p, c = serve(t, nil, d.dir)
		c.wantQueue(t, "q?sp=@message_id <> 'unsynced'", ids...)
		p.kill()
	}
}

// After a failed sync Linux drops the dirty pages, and reports success from then
// on. So a broker that tried again would acknowledge what is not on disk.
func TestFailedWriteOrSyncStopsTheBroker(t *testing.T) {
	for _, tc := range []struct {
		sync  bool
		nth   int64
		errno unix.Errno
	}{{true, 1, unix.EIO}, {true, 2, unix.EIO}, {true, 9, unix.ENOSPC}, {false, 1, unix.EIO}, {false, 7, unix.ENOSPC}} {
		t.Run(fmt.Sprintf("sync=%v/%d", tc.sync, tc.nth), func(t *testing.T) {
			d := newDisk(t, t.TempDir())
			var countdown atomic.Int64
			p, c := serve(t, func(p *process, c call) answer {
				if c.sync == tc.sync && countdown.Load() > 0 && countdown.Add(-1) == 0 {
					d.deafen()
					return tc.errno
				}
				return d.serve(p, c)
			}, d.dir)
			accepted := c.fill("q", "before", 10, 100)
			check(t, c.err)
			countdown.Store(tc.nth)
			for round := 0; round < 100 && c.err == nil; round++ {
				items := []item{newItem(fmt.Sprint("a", round), 100), newItem(fmt.Sprint("b", round), 100)}
				for i, outcome := range c.send("q", "", items...) {
					if outcome.Kind == amqp.StateAccepted {
						accepted = append(accepted, items[i].ID)
					}
				}
			}
			if c.err == nil {
				t.Fatal("the broker goes on")
			}
			c.close()
			if code := p.wait(); code != 1 {
				t.Errorf("got exit code %d, want 1", code)
			}
			wantText(t, p.output(), "a write or sync failed", tc.errno.Error(), "check the disk, then start again")

			d.losePower(seeded(t), 0)
			_, c = serve(t, nil, d.dir)
			// It may hold more: the broker can stop between a sync and its replies.
			stored := idsOf(c.drain("q"))
			check(t, c.err)
			for _, id := range accepted {
				if !slices.Contains(stored, id) {
					t.Errorf("%s was accepted, and is not on disk", id)
				}
			}
		})
	}
}
