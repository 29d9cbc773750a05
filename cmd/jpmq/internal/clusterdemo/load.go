package clusterdemo

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/sync/errgroup"

	"github.com/jpmq/jpmq/broker/client"
)

const (
	senders = 30
	// heldBack is how many messages wait for mayFinish, so that no machine is too fast for the kill.
	heldBack = messages / 10
)

// A load sends each number below messages until it is accepted.
type load struct {
	urls      []string
	halfway   chan struct{} // closes when killAfter are accepted
	mayFinish chan struct{}

	mu                 sync.Mutex
	accepted, repeated int
	lastAccepted       time.Time
	longestPause       time.Duration
}

func newLoad(urls []string) *load {
	return &load{urls: urls, halfway: make(chan struct{}), mayFinish: make(chan struct{})}
}

func (l *load) run(ctx context.Context) error {
	var conns []*client.Client
	for i := range senders {
		first := i % len(l.urls)
		conn, err := client.Dial(ctx, slices.Concat(l.urls[first:], l.urls[:first])...)
		if err != nil {
			return err
		}
		defer conn.Close()
		conns = append(conns, conn)
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, conn := range conns {
		group.Go(func() error {
			for number := i; number < messages; number += senders {
				if number >= messages-heldBack {
					<-l.mayFinish
				}
				if err := l.send(ctx, conn, number); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (l *load) send(ctx context.Context, conn *client.Client, number int) error {
	m := &amqp.Message{Properties: &amqp.MessageProperties{MessageID: uint64(number)}, Value: int64(number)}
	for repeats := 0; ; repeats++ {
		err := conn.Enqueue(ctx, queue, m)
		if err == nil {
			l.count(repeats)
			return nil
		}
		mayRepeat := errors.Is(err, client.ErrInDoubt) || errors.Is(err, client.ErrUnavailable)
		if !mayRepeat || ctx.Err() != nil {
			return err
		}
	}
}

func (l *load) count(repeats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accepted > 0 {
		l.longestPause = max(l.longestPause, time.Since(l.lastAccepted))
	}
	l.lastAccepted = time.Now()
	l.repeated += repeats
	l.accepted++
	if l.accepted == killAfter {
		close(l.halfway)
	}
}
