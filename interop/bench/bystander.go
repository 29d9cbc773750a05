//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

// bystanderVariable makes this program the bystander of the broker at a URL. It has
// a process of its own, so that its waits do not include the harness's scheduler.
const bystanderVariable = "JPMQ_BENCH_BYSTANDER"

// standBy passes one message at a time through a queue of its own, until its input
// ends. It prints a line when it has warmed up, and then its worst wait.
func standBy(url string) error {
	const queue, warmUp, interval = "bystander", 20, time.Millisecond
	ctx := context.Background()
	conn, err := amqp.Dial(ctx, url, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, queue, nil)
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 100})
	if err != nil {
		return err
	}
	stop := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error ends the input as well
		close(stop)
	}()

	var worst time.Duration
	for trips := 1; ; trips++ {
		start := time.Now()
		if err := roundTrip(ctx, sender, receiver); err != nil {
			return err
		}
		worst = max(worst, time.Since(start))
		if trips == warmUp {
			worst = 0
			fmt.Println("ready")
		}
		select {
		case <-stop:
			fmt.Println(worst)
			return nil
		case <-time.After(interval):
		}
	}
}

func roundTrip(ctx context.Context, sender *amqp.Sender, receiver *amqp.Receiver) error {
	if err := sender.Send(ctx, ofText("hello"), nil); err != nil {
		return err
	}
	m, err := receiver.Receive(ctx, nil)
	if err != nil {
		return err
	}
	return receiver.AcceptMessage(ctx, m)
}

// worstWait runs act beside a bystander, which stays a little longer for any work that act left behind.
func (r *rig) worstWait(act func()) time.Duration {
	self, err := os.Executable()
	if !r.ok(err) {
		return 0
	}
	cmd := peers.Command(r.ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), bystanderVariable+"="+r.url()), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if !r.ok(inErr) || !r.ok(outErr) || !r.ok(cmd.Start()) {
		return 0
	}
	lines := bufio.NewScanner(out)
	if lines.Scan() {
		act()
		r.pause(r.duration / 3)
	}
	in.Close()
	lines.Scan()
	if err := cmd.Wait(); err != nil {
		r.cancel(fmt.Errorf("the bystander failed: %w", err))
	}
	worst, err := time.ParseDuration(strings.TrimSpace(lines.Text()))
	r.ok(err)
	return worst
}
