//go:build linux

package durability

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/persist"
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
	from, ids := killedBrokersFolder(t)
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

// The folder is that of a released broker that was killed. Its recovery deletes some records.
func TestPowerLossDuringAnUpgrade(t *testing.T) {
	t.Parallel()
	from := t.TempDir()
	packed, err := os.Open("../../broker/testdata/format1/jpmq.db.gz")
	check(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	check(t, err)
	file, err := io.ReadAll(unpacked)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(from, storeName), file, 0o600))

	original, upgraded := recordsOf(t, from), folderWith(t, file)
	p, _ := serve(t, nil, upgraded)
	p.stop()
	kept := recordsOf(t, upgraded)
	maps.DeleteFunc(kept, func(id uint64, data string) bool { return original[id] != data })
	if len(kept) < len(original)*3/4 {
		t.Fatalf("an upgrade keeps only %d of %d records", len(kept), len(original))
	}

	verify := func(dir string) {
		got := recordsOf(t, dir)
		for id, data := range kept {
			if got[id] != data {
				t.Fatalf("record %d is lost or changed", id)
			}
		}
	}
	cutAtEachCall(t, from, func(dir string) []string { return serveArgs(dir) }, func(p *process) { p.address() }, func(dir string) {
		verify(dir)
		p, _ := serve(t, nil, dir)
		p.stop()
		verify(dir)
	})
}

func recordsOf(t *testing.T, dir string) map[uint64]string {
	records := map[uint64]string{}
	report, err := persist.Check(dir, func(id uint64, kind byte, data []byte) error {
		records[id] = string(kind) + string(data)
		return nil
	})
	check(t, err)
	if len(report.Damage) > 0 {
		t.Fatalf("the store is damaged: %+v", report.Damage)
	}
	return records
}

// A stop checkpoints the log, and then removes it.
func TestPowerLossDuringAStop(t *testing.T) {
	t.Parallel()
	from, ids := killedBrokersFolder(t)
	cutAtEachCall(t, from, func(dir string) []string { return serveArgs(dir) }, func(p *process) {
		if p.address() != "" {
			_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have been killed
			p.wait()
		}
	}, func(dir string) {
		p, c := serve(t, nil, dir)
		c.wantQueue(t, "q", ids...)
		c.wantQueue(t, "gone")
		p.kill()
	})
}

// killedBrokersFolder has messages of the queue "q" in both its file and its log. The
// queue "gone" has messages in the file, and their removals in the log.
func killedBrokersFolder(t *testing.T) (dir string, ids []string) {
	dir = t.TempDir()
	p, c := serve(t, nil, dir)
	ids = c.fill("q", "m", scale(100, 1000), 1000)
	gone := c.fill("gone", "g", 100, 1000)
	p.stop()
	p, c = serve(t, nil, dir)
	c.wantQueue(t, "gone", gone...)
	ids = append(ids, c.fill("q", "n", 20, 1000)...)
	check(t, c.err)
	p.kill()
	p.wait()
	return dir, ids
}

// A message too long for the log goes to the file in several transactions.
func TestPowerLossWhileStoringALongMessage(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	for round := range scale(6, 12) {
		d := newDisk(t, t.TempDir())
		var countdown atomic.Int64
		p, c := serve(t, func(p *process, c call) answer {
			if c.name == storeName && c.sync && countdown.Add(-1) == 0 {
				p.kill()
			}
			return d.serve(p, c)
		}, d.dir)
		ids := c.fill("q", "old", 10, 100)
		check(t, c.err)
		countdown.Store(int64(4 + round))
		accepted := c.expect(c.send("q", "", newItem("long", 12*mib))...)
		p.kill()
		p.wait()
		d.losePower(random, 0.5)

		p, c = serve(t, nil, d.dir)
		got := idsOf(c.drain("q"))
		if !slices.Equal(got, append(ids, "long")) && (accepted || !slices.Equal(got, ids)) {
			t.Errorf("round %d: accepted is %v, and the queue holds %q (%v)", round, accepted, got, c.err)
		}
		c.wantQueue(t, "q", c.fill("q", "new", 3, 100_000)...)
		p.stop()
		jpmq(t, 0, "check", d.dir)
	}
}

// A kill can leave a checkpoint that is written but not synced. If the next broker reused
// the pages which that freed, in the file or in the log, a power loss would leave neither state.
func TestPowerLossWhileRecoveringFromAKill(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	for round := range scale(16, 160) {
		d := newDisk(t, t.TempDir())
		var armed atomic.Bool
		var watch commitWatch
		p, c := serve(t, func(p *process, c call) answer {
			if watch.see(c); watch.ending && c.name == storeName && c.sync && armed.Load() {
				p.kill()
			}
			return d.serve(p, c)
		}, d.dir)
		ids := c.fill("q", "old", 10, 100)
		check(t, c.err)
		armed.Store(true)
		for c.err == nil {
			c.fill("traffic", "t", 10, 5000)
		}
		p.wait()

		p = launch(t, d.killingAt(1+round%8*(1+round%5)), serveArgs(d.dir)...)
		if c, err := dial(p.address()); err == nil {
			for c.err == nil {
				c.fill("traffic", "t", 10, 5000)
			}
			c.close()
		}
		p.wait()
		d.losePower(random, 0.5)
		p, c = serve(t, nil, d.dir)
		c.wantQueue(t, "q", ids...)
		p.kill()
	}
}

// A kill can also leave an append that is whole but not synced. The next broker delivers it,
// and a delivery promises that the send is on disk.
func TestWhatRecoveryFindsIsSynced(t *testing.T) {
	t.Parallel()
	d := newDisk(t, t.TempDir())
	var written bool
	p, c := serve(t, func(p *process, c call) answer {
		written = written || bytes.Contains(c.data, []byte("unsynced"))
		if written && c.sync {
			p.kill()
		}
		return d.serve(p, c)
	}, d.dir)
	c.send("q", "", newItem("unsynced", 100))
	p.wait()

	p = launch(t, func(p *process, c call) answer {
		if !c.sync { // the first that builds on what it found
			p.kill()
		}
		return d.serve(p, c)
	}, serveArgs(d.dir)...)
	p.wait()
	d.losePower(seeded(t), 0)
	_, c = serve(t, nil, d.dir)
	c.wantQueue(t, "q", "unsynced")
}

// After a failed sync Linux drops the dirty pages, and reports success from then
// on. So a broker that tried again would acknowledge what is not on disk.
func TestFailedWriteOrSyncStopsTheBroker(t *testing.T) {
	for _, tc := range []struct {
		name  string
		sync  bool
		nth   int64
		errno unix.Errno
	}{
		{logName, true, 1, unix.EIO}, {logName, true, 9, unix.ENOSPC}, {logName, false, 1, unix.EIO}, {logName, false, 7, unix.ENOSPC},
		{storeName, true, 1, unix.EIO}, {storeName, true, 2, unix.EIO}, {storeName, true, 3, unix.ENOSPC}, {storeName, false, 1, unix.EIO},
	} {
		t.Run(fmt.Sprintf("%s/sync=%v/%d", tc.name, tc.sync, tc.nth), func(t *testing.T) {
			d := newDisk(t, t.TempDir())
			var countdown atomic.Int64
			p, c := serve(t, func(p *process, c call) answer {
				if c.name == tc.name && c.sync == tc.sync && countdown.Load() > 0 && countdown.Add(-1) == 0 {
					d.deafenFile(c.name)
					return tc.errno
				}
				return d.serve(p, c)
			}, d.dir)
			accepted := c.fill("q", "before", 10, 100)
			check(t, c.err)
			countdown.Store(tc.nth)
			for round := 0; round < 2000 && c.err == nil; round++ {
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
