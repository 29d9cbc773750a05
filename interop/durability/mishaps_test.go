//go:build linux

package durability

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/amqp"
)

// Each of these lets one thing go wrong in a cluster, where the ledger piles up many.

func TestALeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	t.Parallel()
	c := startCluster(t, jpmqPath, 3, "--election-timeout", "200ms")
	old := c.anyLeader()
	client := old.connect()
	old.hung.Lock()
	resume := sync.OnceFunc(old.hung.Unlock)
	defer resume()
	client.pulse()
	if client.err == nil || errors.Is(client.err, os.ErrDeadlineExceeded) {
		t.Fatalf("its client got %v, and should have been sent away", client.err)
	}
	c.others(old)[0].connect()
	resume()
	old.connect()
	c.wantSameRecords()
}

func TestADamagedNodeOnAFullDiskNamesWhatToDelete(t *testing.T) {
	t.Parallel()
	c := startCluster(t, jpmqPath, 3)
	n := c.others(c.anyLeader())[0]
	n.halt()
	check(t, os.WriteFile(filepath.Join(n.dir, storeName), []byte("noise"), 0o600))
	var stat unix.Statfs_t
	check(t, unix.Statfs(n.dir, &stat))
	check(t, n.resizeDisk(int64(stat.Blocks-stat.Bfree+4)*int64(stat.Bsize))) //nolint:unconvert // not on every system
	n.starved = true
	n.start()
	n.wait()
	wantText(t, n.output(), "move or delete the damaged store in "+filepath.Join(n.dir, "damaged-"))

	n.removeSetAside()
	n.freeDisk()
	n.start()
	c.wantSameRecords()
}

func TestAMessageThatTheLogHasNoRoomForStopsNoNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, jpmqPath, 3, "--max-store-size", storeLimit, "--election-timeout", "3s")
	for _, n := range c.nodes {
		check(t, n.resizeDisk(24*mib))
	}
	client, large := c.anyLeader().connect(), newItem("large", 8*mib)
	outcomes := client.send("q", "", large)
	check(t, client.err)
	wantFull(t, outcomes[0], amqp.ResourceLimitExceeded, "to replicate a message")

	for _, n := range c.nodes {
		n.freeDisk()
	}
	client.expect(client.send("q", "", large)...)
	client.wantQueue(t, "q", large.ID)
}

func TestOnlyALostClientCountsAFailureAndNotItsLostNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, jpmqPath, 3, "--election-timeout", "1s", "--idle-timeout", "8s")
	for _, mishap := range []struct {
		name     string
		failures uint32
		happen   func(*client, *node)
	}{
		{"client-crashes", 1, func(holder *client, _ *node) { holder.close() }},
		{"client-hangs", 1, func(*client, *node) {}},
		{"node-stops", 0, func(_ *client, n *node) { n.stopping = true; n.signal(syscall.SIGTERM); n.wait() }},
		{"node-is-killed", 0, func(_ *client, n *node) { n.halt() }},
		{"node-hangs", 0, func(_ *client, n *node) { n.signal(syscall.SIGSTOP) }},
	} {
		leader := c.anyLeader()
		standby, queue := c.others(leader)[0], mishap.name
		holder := standby.connect()
		holder.fill(queue, "m", 1, 10)
		holder.next(holder.attach(receiverOf(queue)))
		check(t, holder.err)
		mishap.happen(holder, standby)

		var back []received
		c.await("the message to come back after "+mishap.name, func() bool {
			watcher := leader.connect()
			defer watcher.close()
			back = watcher.browse(queue)
			return len(back) > 0
		})
		if back[0].failures != mishap.failures {
			t.Errorf("%s: %d failures are counted, want %d", mishap.name, back[0].failures, mishap.failures)
		}
		standby.signal(syscall.SIGCONT)
		standby.revive()
	}
}
