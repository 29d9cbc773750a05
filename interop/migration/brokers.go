//go:build linux

package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/jpmq/jpmq/internal/freeport"
	"github.com/jpmq/jpmq/interop/internal/peers"
)

// The backlog starts in a peer's firstQueue, goes to JPMQ's and ends in the peer's lastQueue.
const (
	firstQueue  = "orders"
	lastQueue   = "returned"
	rejectQueue = "rejected"
)

const definitions = `
DEFINE MESSAGETYPE Purchase;
  NODE purchase; id: INTEGER; customer: STRING; total: REAL; note: STRING; END;
  ROOT purchase;
END;
DEFINE QUEUE ` + firstQueue + `; ACCEPT Purchase; SET dedup_by = id; SET dedup_window = '1h'; END;
DEFINE QUEUE ` + rejectQueue + `; END;
` + pitfallQueues

// A peer is a broker to migrate from.
type peer struct {
	name     string
	prefix   string // of a queue's address
	install  func(context.Context) (version string, err error)
	create   func(context.Context, *server) error
	pitfalls []pitfall
	topology *topology
}

var knownPeers = map[string]*peer{
	"rabbitmq": {"RabbitMQ", "/queues/", peers.InstallRabbitMQ, createRabbitMQ, rabbitPitfalls, &rabbitTopology},
	"artemis":  {"Artemis", "", peers.InstallArtemis, createArtemis, artemisPitfalls, &artemisTopology},
}

func createRabbitMQ(ctx context.Context, s *server) (err error) {
	queues := map[string]string{
		firstQueue: "quorum", lastQueue: "quorum", cutOverQueue: "quorum", ttlQueue: "classic", rejectQueue: "classic", streamQueue: "stream",
	}
	fanout := peers.Fanout{Name: fanoutQueue, MaxLengths: map[string]int{roomyQueue: 1000, fullQueue: 1}}
	s.launch, s.helper, err = peers.CreateRabbitMQ(ctx, s.Site, queues, fanout)
	return err
}

// createArtemis leaves lastQueue for the shovel's link to create, as it has to get that right.
func createArtemis(ctx context.Context, s *server) (err error) {
	s.launch, _, err = peers.CreateArtemis(ctx, s.Site, "2G", "--queues", strings.Join([]string{firstQueue, cutOverQueue, ttlQueue, identifiedQueue}, ","))
	return err
}

func (s *settings) createJPMQ(_ context.Context, at *server) error {
	file := filepath.Join(at.Dir, "orders.jpmq")
	at.launch = peers.JPMQ(at.Site, s.binary, file)
	return os.WriteFile(file, []byte(definitions), 0o644)
}

// A server is a broker that can be killed and started again on its data.
type server struct {
	peers.Site
	name, prefix    string
	launch          peers.Launch
	process, helper *peers.Process
}

// setUp creates and starts the broker. Call stop even if it fails.
func (s *server) setUp(ctx context.Context, parent string, create func(context.Context, *server) error) (err error) {
	s.Dir = filepath.Join(parent, s.name)
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	if s.Port, err = freeport.Next(); err != nil {
		return err
	}
	if err := create(ctx, s); err != nil {
		return err
	}
	return s.start(ctx)
}

func (s *server) start(ctx context.Context) (err error) {
	if s.process, err = s.launch(); err != nil {
		return err
	}
	return s.process.AwaitListener(ctx, s.Address())
}

func (s *server) stop() {
	for _, p := range []*peers.Process{s.process, s.helper} {
		if p != nil {
			p.Kill()
		}
	}
}
