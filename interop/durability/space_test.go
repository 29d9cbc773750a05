//go:build linux

package durability

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/amqp"
)

const mib = 1 << 20

func storeSize(t *testing.T, dir string) int64 {
	info, err := os.Stat(filepath.Join(dir, storeName))
	check(t, err)
	return info.Size()
}

// smallDisk returns a folder on a file system of 8 MiB.
func smallDisk(t *testing.T) string { return mountDisk(t, 8*mib) }

func mountDisk(t *testing.T, size int) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		lacks(t, "the privilege to mount a tmpfs", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// hog takes all the space that a small disk has left, as another program might.
func hog(t *testing.T, disk string) (path string) {
	path = filepath.Join(disk, "hog")
	if err := os.WriteFile(path, make([]byte, 9*mib), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk: got %v, want ENOSPC", err)
	}
	return path
}

func wantFull(t *testing.T, outcome amqp.State, condition amqp.Condition, reason string) {
	t.Helper()
	if outcome.Kind != amqp.StateRejected || outcome.Error == nil || outcome.Error.Condition != condition {
		t.Fatalf("got %v (%v), want a rejection with %s", outcome.Kind, outcome.Error, condition)
	}
	wantText(t, outcome.Error.Description, "the store is full", reason)
}

// fillUp sends until a whole batch is rejected, and returns the ids of what was accepted.
func fillUp(t *testing.T, c *client, prefix, reason string) (accepted []string) {
	t.Helper()
	for round := range 1000 {
		var items []item
		for i := range 20 {
			items = append(items, newItem(fmt.Sprintf("%s%d.%d", prefix, round, i), 2000))
		}
		before, outcomes := len(accepted), c.send("q", "", items...)
		check(t, c.err)
		for i, outcome := range outcomes {
			if outcome.Kind == amqp.StateAccepted {
				accepted = append(accepted, items[i].ID)
			} else {
				wantFull(t, outcome, amqp.ResourceLimitExceeded, reason)
			}
		}
		if len(accepted) == before {
			return accepted
		}
	}
	t.Fatal("the store never fills up")
	return nil
}

// resume sends until the broker has reclaimed enough to accept, and consumes that message.
func resume(t *testing.T, c *client) {
	t.Helper()
	await(t, "sending to resume", func() bool {
		return c.send("probe", "", newItem("probe", 500_000))[0].Kind == amqp.StateAccepted || c.err != nil
	})
	c.wantQueue(t, "probe", "probe")
}

func TestFullStore(t *testing.T) {
	t.Run("at its limit", func(t *testing.T) {
		dir := t.TempDir()
		fillAndDrain(t, dir, "--max-store-size", "--max-store-size", "4MiB")
		if size := storeSize(t, dir); size > 4*mib {
			t.Errorf("the store has grown to %d bytes", size)
		}
	})
	t.Run("on a full disk", func(t *testing.T) { fillAndDrain(t, smallDisk(t), "no space left") })
}

func fillAndDrain(t *testing.T, dir, reason string, flags ...string) {
	p, c := serve(t, nil, dir, flags...)
	c.fill("input", "in", 1, 100)
	txn := c.declare()
	c.expect(c.send("q", txn, newItem("staged", 500_000))...)
	first := fillUp(t, c, "a", reason)

	// The disk filled up under an open transaction. It must fail whole.
	l := c.attach(receiverOf("input"))
	input := c.next(l)
	check(t, c.err)
	input.delivery.Settle(amqp.Accepted().InTransaction(txn))
	wantFull(t, c.discharge(txn, true), amqp.TransactionRollback, reason)
	c.detach(l)
	c.wantQueue(t, "input", "in00000")

	c.wantQueue(t, "q", first...)
	resume(t, c)
	second := fillUp(t, c, "b", reason)
	if len(second) < len(first)/2 {
		t.Errorf("the store took %d messages when new, and only %d once drained", len(first), len(second))
	}

	p.kill()
	p.wait()
	p, c = serve(t, nil, dir, flags...)
	c.wantQueue(t, "q", second...)
	resume(t, c)
	p.stop()
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	disk := smallDisk(t)
	dir := filepath.Join(disk, "data")
	p, c := serve(t, nil, dir)
	ids := c.fill("q", "m", 200, 2000)
	path := hog(t, disk)
	ids = append(ids, fillUp(t, c, "a", "no space left")...)
	p.stop()

	before := fingerprint(t, dir)
	wantText(t, jpmq(t, 1, "compact", dir), "space")
	wantText(t, jpmq(t, 1, "check", dir, "--salvage", filepath.Join(disk, "new")), "space")
	if after := fingerprint(t, dir); after != before {
		t.Errorf("failed commands changed the folder from\n%s to\n%s", before, after)
	}
	wantText(t, jpmq(t, 1, "check", filepath.Join(disk, "new")), "there is no store")

	_, c = serve(t, nil, dir)
	ids = append(ids, fillUp(t, c, "b", "no space left")...)
	check(t, os.Remove(path))
	resume(t, c)
	c.wantQueue(t, "q", ids...)
}

func TestFileStopsGrowing(t *testing.T) {
	dir := t.TempDir()
	p, c := serve(t, nil, dir)
	rounds := scale(200, 4000)
	var old []string
	var early int64
	for round := range rounds {
		// Each old message lands among others, and would pin their space.
		c.fill("q", "a", 100, 1000)
		if round%(rounds/100) == 0 {
			old = append(old, c.fill("old", fmt.Sprint(round, "-"), 1, 200)...)
		}
		c.fill("q", "b", 100, 1000)
		if n := len(c.drain("q")); n != 200 {
			t.Fatalf("got %d messages, want 200 (%v)", n, c.err)
		}
		if round == rounds/4 {
			early = storeSize(t, dir)
		}
	}
	late := storeSize(t, dir)
	t.Logf("%d MB of traffic: %.1f MiB after the first quarter, and %.1f MiB at the end", rounds/5, float64(early)/mib, float64(late)/mib)
	// The file grows by 1 MiB at a time, and timing moves its high-water mark a little.
	if late > early+2*mib || late > 10*mib {
		t.Error("the file keeps growing")
	}
	c.wantQueue(t, "old", old...)
	p.stop()
}
