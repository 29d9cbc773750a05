// Package clusterdemo shows a failover. The nodes are real processes, the leader is killed
// while senders are at work, and what was accepted is compared with what comes back.
package clusterdemo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// killAfter is how many of the messages are accepted before the leader is killed.
	killAfter, messages = 2000, 4000
	// patience turns a hang into an error.
	patience = 2 * time.Minute
)

// Run tells the story on out, and leaves nothing behind. program is the path of jpmq.
func Run(ctx context.Context, out io.Writer, program string) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the demo did not end within %v", patience))
	defer cancel()
	dir, err := os.MkdirTemp("", "jpmq-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	c, err := newCluster(program, dir)
	if err != nil {
		return err
	}
	defer c.stop()

	d := &demo{out: out, cluster: c}
	for _, step := range []func(context.Context) error{d.start, d.failOver, d.rejoin, d.check} {
		if err := step(ctx); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	d.say("\nTo run a cluster of your own, see docs/cluster.md.")
	return nil
}

type demo struct {
	out     io.Writer
	cluster *cluster
	killed  *node
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

// show waits until so many nodes vote and have caught up, and prints them all.
func (d *demo) show(ctx context.Context, voters int) error {
	s, err := d.cluster.await(ctx, voters)
	if err != nil {
		return err
	}
	for _, m := range s.Nodes {
		state := m.Role
		if !m.Reachable {
			state = "unreachable"
		}
		d.say("   %s  %s  %s", m.Name, d.cluster.node(m.Name).url, state)
	}
	return nil
}

func (d *demo) start(ctx context.Context) error {
	d.say("1. Start three nodes, each a process with a folder of its own. They elect a leader.\n")
	for _, n := range d.cluster.nodes {
		if err := n.start(); err != nil {
			return err
		}
	}
	return d.show(ctx, 3)
}

func (d *demo) failOver(ctx context.Context) error {
	d.say("\n2. Send %d numbered messages over %d connections, to all nodes. Kill the leader halfway.\n", messages, senders)
	l := newLoad(d.cluster.urls())
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return l.run(working) })
	group.Go(func() error { return d.killLeader(working, l) })
	if err := group.Wait(); err != nil {
		return err
	}
	d.say("   %d accepted, with a longest pause of %v", l.accepted, l.longestPause.Round(time.Millisecond))
	d.say("   %d sends got no answer and were repeated, which dedup_by on the queue makes safe\n", l.repeated)
	return d.show(ctx, 2)
}

func (d *demo) killLeader(ctx context.Context, l *load) error {
	defer close(l.mayFinish)
	select {
	case <-l.halfway:
	case <-ctx.Done():
		return ctx.Err()
	}
	s, err := d.cluster.await(ctx, 1)
	if err != nil {
		return err
	}
	d.killed = d.cluster.node(s.Leader)
	d.killed.kill()
	d.say("   killed node %s, the leader, with no warning", d.killed.name)
	return nil
}

func (d *demo) rejoin(ctx context.Context) error {
	d.say("\n3. Start node %s again. It catches up.\n", d.killed.name)
	if err := d.killed.start(); err != nil {
		return err
	}
	return d.show(ctx, 3)
}

func (d *demo) check(ctx context.Context) error {
	d.say("\n4. Receive all that the queue holds, and compare it with what was accepted.\n")
	received, err := receiveAll(ctx, d.killed.url)
	if err != nil {
		return err
	}
	t := compare(messages, received)
	d.say("   %d received: %d lost, %d duplicated, %d unexpected", len(received), t.lost, t.duplicated, t.unexpected)
	if t != (tally{}) {
		return errors.New("the cluster did not give back what it accepted")
	}
	return nil
}
