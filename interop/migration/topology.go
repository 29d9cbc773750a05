//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"golang.org/x/sync/errgroup"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

const (
	topologyMessages = 10_000
	leastQueues      = 20

	topologyHead = `| Topology of | Queues | Notes | Published | In its queues | In JPMQ's | Queues that differ |
|---|--:|--:|--:|--:|--:|--:|
`
)

// A topology is one that a peer is set up with, and the way that its clients use it.
type topology struct {
	importer string
	// create sets the peer up. Once it runs, describe gives the file to import.
	create func(context.Context, *server) (describe func() (string, error), err error)
	// queues returns the addresses of all the queues in that file.
	queues func(file []byte) ([]string, error)
	// expiring are the addresses of those that must end up empty. Every other must hold something.
	expiring []string
	next     func(*rand.Rand) publication
}

// A publication is a message with the address that it is sent to.
type publication struct {
	address, capability string
	relayed             bool // it goes over a link without an address
	properties          map[string]any
	subject             string
	priority            uint8
}

// compareTopology imports a peer's topology, publishes the same messages to both brokers, and compares every queue.
func (s *settings) compareTopology(ctx context.Context, p *peer, dir string, random *rand.Rand) (row string, err error) {
	if _, err := p.install(ctx); err != nil {
		return "", err
	}
	t, foreign, jpmq := p.topology, &server{name: p.name}, &server{name: "JPMQ"}
	defer foreign.stop()
	defer jpmq.stop()
	log.Printf("building a topology on %s", p.name)
	var describe func() (string, error)
	err = foreign.setUp(ctx, dir, func(ctx context.Context, at *server) (err error) {
		describe, err = t.create(ctx, at)
		return err
	})
	if err != nil {
		return "", err
	}
	file, err := describe()
	if err != nil {
		return "", err
	}
	queues, err := t.listQueues(file)
	if err != nil {
		return "", err
	}
	imported, err := peers.Output(ctx, s.binary, "import", t.importer, file)
	if err != nil {
		return "", err
	}
	err = jpmq.setUp(ctx, dir, func(_ context.Context, at *server) error {
		file := filepath.Join(at.Dir, "imported.jpmq")
		at.launch = peers.JPMQ(at.Site, s.binary, file)
		return os.WriteFile(file, []byte(imported), 0o644)
	})
	if err != nil {
		return "", err
	}

	publications := make([]publication, topologyMessages)
	for i := range publications {
		publications[i] = t.next(random)
	}
	log.Printf("publishing %d messages to both, for %d queues", len(publications), len(queues))
	var theirs, ours [][]string
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { theirs, err = foreign.route(ctx, publications, queues); return err })
	group.Go(func() (err error) { ours, err = jpmq.route(ctx, publications, queues); return err })
	if err := group.Wait(); err != nil {
		return "", err
	}
	if err := t.compare(queues, theirs, ours); err != nil {
		return "", err
	}
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d | 0 |\n", p.name, len(queues), bytes.Count([]byte(imported), []byte("-- NOTE:")),
		len(publications), len(slices.Concat(theirs...)), len(slices.Concat(ours...))), nil
}

func (t *topology) listQueues(file string) ([]string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	queues, err := t.queues(text)
	if err == nil && len(queues) < leastQueues {
		err = fmt.Errorf("%s has only %d queues", file, len(queues))
	}
	return queues, err
}

func (t *topology) compare(queues []string, theirs, ours [][]string) error {
	var errs []error
	for i, queue := range queues {
		log.Printf("%6d %6d %s", len(theirs[i]), len(ours[i]), queue)
		switch {
		case !slices.Equal(theirs[i], ours[i]):
			errs = append(errs, fmt.Errorf("%s: the peer has %d messages and JPMQ %d; only the peer has %q, and only JPMQ %q",
				queue, len(theirs[i]), len(ours[i]), firstMissing(theirs[i], ours[i]), firstMissing(ours[i], theirs[i])))
		case (len(theirs[i]) == 0) != slices.Contains(t.expiring, queue):
			errs = append(errs, fmt.Errorf("%s has %d messages at both brokers, so it does not test what it should", queue, len(theirs[i])))
		}
	}
	return errors.Join(errs...)
}

// firstMissing returns the first of some sorted bodies that others lack, or "".
func firstMissing(bodies, others []string) string {
	for _, body := range bodies {
		if _, found := slices.BinarySearch(others, body); !found {
			return body
		}
	}
	return ""
}

// route publishes, and returns the sorted bodies in each queue. It cannot tell one broker from another.
func (s *server) route(ctx context.Context, publications []publication, queues []string) ([][]string, error) {
	conn, err := goamqp.Dial(ctx, "amqp://"+s.Address(), &goamqp.ConnOptions{SASLType: goamqp.SASLTypeAnonymous()})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := publish(ctx, conn, publications); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	// No event says that a broker has expired all that is due. The topologies' times to live are 100 ms.
	time.Sleep(3 * time.Second)
	bodies := make([][]string, len(queues))
	group, ctx := errgroup.WithContext(ctx)
	for i, queue := range queues {
		group.Go(func() (err error) {
			if bodies[i], err = takeAll(ctx, conn, queue); err != nil {
				return fmt.Errorf("%s: reading %s: %w", s.name, queue, err)
			}
			return nil
		})
	}
	return bodies, group.Wait()
}

// takeAll ends after a quiet spell, since Artemis does not answer every drain.
func takeAll(ctx context.Context, conn *goamqp.Conn, queue string) (bodies []string, err error) {
	const quiet = 10 * time.Second
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	receiver, err := session.NewReceiver(ctx, queue, &goamqp.ReceiverOptions{Credit: 500})
	for err == nil {
		patience, cancel := context.WithTimeout(ctx, quiet)
		var m *goamqp.Message
		m, err = receiver.Receive(patience, nil)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			slices.Sort(bodies)
			return bodies, nil
		}
		if err == nil {
			bodies, err = append(bodies, string(m.GetData())), receiver.AcceptMessage(ctx, m)
		}
	}
	return nil, err
}

// publish sends with a stock client, one message at a time, since what a full queue drops depends on their order.
func publish(ctx context.Context, conn *goamqp.Conn, publications []publication) error {
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	senders := map[string]*goamqp.Sender{}
	for i, p := range publications {
		m := &goamqp.Message{
			Header:     &goamqp.MessageHeader{Durable: true, Priority: p.priority},
			Properties: &goamqp.MessageProperties{}, ApplicationProperties: p.properties,
			Data: [][]byte{fmt.Appendf(nil, "%05d to %s with %v", i, p.address, p.properties)},
		}
		if p.subject != "" {
			m.Properties.Subject = &p.subject
		}
		target, options := p.address, &goamqp.SenderOptions{}
		if p.relayed {
			target, m.Properties.To = "", &p.address
		} else if p.capability != "" {
			options.TargetCapabilities = []string{p.capability}
		}
		if senders[target] == nil {
			if senders[target], err = session.NewSender(ctx, target, options); err != nil {
				return fmt.Errorf("attaching to %q: %w", target, err)
			}
		}
		if err := senders[target].Send(ctx, m, nil); err != nil {
			return fmt.Errorf("sending to %s: %w", p.address, err)
		}
	}
	return nil
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// someProperties leaves out each of them now and then, since filters differ most easily over what is absent.
func someProperties(random *rand.Rand) map[string]any {
	properties := map[string]any{}
	for _, property := range []struct {
		name  string
		value any
	}{
		{"region", pick(random, "eu", "us", "asia", "l'est")},
		{"amount", int64(random.IntN(1000))},
		{"tier", int32(random.IntN(3))},
		{"weight", float64(random.IntN(400)) / 4},
		{"urgent", random.IntN(2) == 0},
		{"sku", pick(random, "A_1", "AB1", "B-20", "c.3")},
	} {
		if random.IntN(5) > 0 {
			properties[property.name] = property.value
		}
	}
	return properties
}
