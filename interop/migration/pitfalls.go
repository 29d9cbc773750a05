//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/interop/internal/peers"
)

// A pitfall is a way in which a peer could make the shovel lose or multiply messages.
// Each has queues of its own, and a few messages.
type pitfall struct {
	name  string
	check func(*trip, context.Context) error
}

const few = 5

// The queues of the pitfalls, at the peer and at JPMQ.
const (
	cutOverQueue    = "cutover"
	ttlQueue        = "mortal"
	streamQueue     = "stream"
	fanoutQueue     = "fanout" // at RabbitMQ, an exchange
	roomyQueue      = "roomy"
	fullQueue       = "full"
	identifiedQueue = "identified"
	largeQueue      = "large"
	pitfallQueues   = `
DEFINE QUEUE ` + cutOverQueue + `; SET dedup_by = @message_id; SET dedup_window = '1h'; END;
DEFINE QUEUE ` + ttlQueue + `; END;
DEFINE QUEUE ` + streamQueue + `; END;
DEFINE QUEUE ` + fanoutQueue + `; END;
DEFINE QUEUE ` + identifiedQueue + `; END;
DEFINE QUEUE ` + largeQueue + `; END;
`
)

var (
	rabbitPitfalls = []pitfall{
		{"a second cut-over", (*trip).checkSecondCutOver}, {"a ttl", (*trip).checkTTL},
		{"a stream", (*trip).checkStream}, {"an exchange with a full queue", (*trip).checkExchange},
	}
	artemisPitfalls = []pitfall{
		{"a second cut-over", (*trip).checkSecondCutOver}, {"a ttl", (*trip).checkTTL},
		{"going back with duplicate ids", (*trip).checkDuplicateIDs}, {"large messages over WebSocket", (*trip).checkWebSocket},
	}
)

func (t *trip) checkSecondCutOver(ctx context.Context) error {
	old, current := t.foreign.url(cutOverQueue), t.jpmq.url(cutOverQueue)
	return inTurn(
		func() error { return t.foreign.fill(ctx, cutOverQueue, samples(nil)) },
		func() error { return t.shovel(ctx, old, current, 0, "moved 5 messages") },
		func() error { return t.shovel(ctx, current, old, 0, "moved 5 messages") },
		func() error { return t.shovel(ctx, old, current, 1, "moved 0 messages; 5 held back") },
		func() error { return t.foreign.holds(ctx, cutOverQueue, few) },
	)
}

func (t *trip) checkTTL(ctx context.Context) error {
	const ttl, stay = time.Minute, 3 * time.Second
	created := time.Now()
	messages := samples(func(i int, b *message.Builder) {
		b.Header.HasTTL, b.Header.TTL = true, uint32(ttl.Milliseconds())
		if i%2 == 0 {
			b.Properties[message.CreationTime] = created
		} else {
			b.Properties[message.AbsoluteExpiryTime] = created.Add(ttl)
		}
	})
	if err := t.foreign.fill(ctx, ttlQueue, messages); err != nil {
		return err
	}
	time.Sleep(stay)
	// So that little time passes at JPMQ, which takes that off too.
	if err := t.shovel(ctx, t.foreign.url(ttlQueue), t.jpmq.url(ttlQueue), 0, "moved 5 messages", "--wait", "300ms"); err != nil {
		return err
	}
	moved, err := t.jpmq.read(ctx, ttlQueue, false)
	if err != nil || len(moved) != few {
		return cmp.Or(err, fmt.Errorf("%d of %d messages arrived", len(moved), few))
	}
	for _, encoded := range moved {
		var m message.Message
		if err := m.Parse(encoded); err != nil {
			return err
		}
		// It would be too short if the peer had taken its time off too.
		if left := time.Duration(m.Header.TTL) * time.Millisecond; left > ttl-stay || left < ttl-time.Since(created) {
			return fmt.Errorf("a ttl of %v is %v after %v at the source", ttl, left, stay)
		}
	}
	return nil
}

func (t *trip) checkStream(ctx context.Context) error {
	return inTurn(
		func() error { return t.foreign.fill(ctx, streamQueue, samples(nil)) },
		func() error {
			return t.shovel(ctx, t.foreign.url(streamQueue), t.jpmq.url(streamQueue), 1, "it is a stream")
		},
	)
}

func (t *trip) checkExchange(ctx context.Context) error {
	from, to := t.jpmq.url(fanoutQueue), "amqp://"+t.foreign.Address()+"/exchanges/"+fanoutQueue
	return inTurn(
		func() error { return t.jpmq.fill(ctx, fanoutQueue, samples(nil)) },
		// The full queue has room for the first message.
		func() error { return t.shovel(ctx, from, to, 1, "another copy", "--window", "1") },
		func() error { return t.foreign.holds(ctx, roomyQueue, 2) },
		func() error {
			return t.shovel(ctx, from, to, 1, "4 rejected, now at the reject address", "--reject", t.foreign.prefix+rejectQueue)
		},
		func() error { return t.foreign.holds(ctx, roomyQueue, few-1) },
	)
}

func (t *trip) checkDuplicateIDs(ctx context.Context) error {
	messages := samples(func(i int, b *message.Builder) {
		b.AppProperties = codec.Map{{Key: "_AMQ_DUPL_ID", Value: fmt.Sprint("id-", i)}}
	})
	old, current := t.foreign.url(identifiedQueue), t.jpmq.url(identifiedQueue)
	return inTurn(
		func() error { return t.foreign.fill(ctx, identifiedQueue, messages) },
		func() error { return t.shovel(ctx, old, current, 0, "moved 5 messages") },
		func() error { return t.shovel(ctx, current, old, 1, "moved 0 messages; 5 held back") },
		// Artemis keeps the ids for each address, and this one has seen none.
		func() error { return t.shovel(ctx, current, old+".new", 0, "moved 5 messages", "--allow-drops") },
		func() error { return t.foreign.holds(ctx, identifiedQueue+".new", few) },
	)
}

func (t *trip) checkWebSocket(ctx context.Context) error {
	messages := samples(func(_ int, b *message.Builder) { b.Data = make([]byte, 300<<10) })
	old, current := "ws://"+t.foreign.Address()+"/"+largeQueue, t.jpmq.url(largeQueue)
	return inTurn(
		func() error { return t.jpmq.fill(ctx, largeQueue, messages) },
		func() error { return t.shovel(ctx, current, old, 0, "moved 5 messages", "--to-ws-path", "/amqp") },
		func() error { return t.shovel(ctx, old, current, 0, "moved 5 messages") },
		func() error { return t.jpmq.holds(ctx, largeQueue, few) },
	)
}

// samples returns a few durable messages, each of which change may alter.
func samples(change func(int, *message.Builder)) (messages [][]byte) {
	for i := range few {
		b := message.Builder{Header: &message.Header{Durable: true, Priority: message.DefaultPriority}, Data: []byte("{}")}
		b.Properties[message.MessageID] = fmt.Sprint("sample-", i)
		if change != nil {
			change(i, &b)
		}
		messages = append(messages, encode(b))
	}
	return messages
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// shovel runs one to its end, and checks its exit code and something that it says.
func (t *trip) shovel(ctx context.Context, from, to string, code int, words string, flags ...string) error {
	ctx, cancel := context.WithTimeout(ctx, peers.Patience)
	defer cancel()
	cmd := peers.Command(ctx, t.binary, append([]string{"shovel", "--from", from, "--to", to}, flags...)...)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return err
	}
	if got := cmd.ProcessState.ExitCode(); got != code || !strings.Contains(string(output), words) {
		return fmt.Errorf("the shovel from %s to %s ended with code %d, not with %d and %q:\n%s", from, to, got, code, words, output)
	}
	return nil
}

func (s *server) url(queue string) string { return "amqp://" + s.Address() + "/" + s.prefix + queue }

// holds takes a queue's messages, and checks their number.
func (s *server) holds(ctx context.Context, queue string, want int) error {
	messages, err := s.read(ctx, queue, false)
	if err == nil && len(messages) != want {
		return fmt.Errorf("%s has %d messages in %s, not %d", s.name, len(messages), queue, want)
	}
	return err
}
