//go:build linux

// Command migration moves a backlog from RabbitMQ, and then from Artemis, into a typed JPMQ
// queue and back with `jpmq shovel`. Run it from the root of the repository.
//
// It kills the shovel and both brokers along the way. It fails unless every kill lands in
// the middle of the transfer, no message is lost or changed, and JPMQ holds none twice.
// Before that it tries the ways in which each peer could make the shovel lose or multiply messages.
// And first of all it imports a topology from each, and compares where messages go (topology.go).
// Every process that it starts ends before it does. docs/shovel.md has the result.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

// settings are what the command line decides.
type settings struct {
	count  int
	seed   uint64
	binary string
	peers  []*peer
	only   string
}

func main() {
	log.SetFlags(log.Ltime)
	s, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "migration:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "migration:", err)
		os.Exit(1)
	}
}

func parseFlags() (*settings, error) {
	s := &settings{}
	flag.IntVar(&s.count, "count", 100_000, "how many messages to move, beside those that break the type")
	flag.Uint64Var(&s.seed, "seed", 1, "chooses the messages and the moments of the kills")
	flag.StringVar(&s.binary, "jpmq", "", "the jpmq `binary` (default: build it)")
	names := flag.String("brokers", "rabbitmq,artemis", "the brokers to migrate from")
	flag.StringVar(&s.only, "only", "", "run just one `part`: topology or backlog")
	flag.Parse()

	if flag.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if s.count < 1 || s.count > 1_000_000 {
		return nil, errors.New("-count must be from 1 to 1000000")
	}
	if s.only != "" && s.only != "topology" && s.only != "backlog" {
		return nil, errors.New("-only must be topology or backlog")
	}
	for name := range strings.SplitSeq(*names, ",") {
		if knownPeers[name] == nil {
			return nil, fmt.Errorf("%q is neither rabbitmq nor artemis", name)
		}
		s.peers = append(s.peers, knownPeers[name])
	}
	if _, err := os.Stat("interop/migration"); err != nil {
		return nil, fmt.Errorf("run this from the root of the repository: %w", err)
	}
	return s, nil
}

func run(ctx context.Context, s *settings) error {
	// Not the system's temporary folder, which may be in memory.
	work, err := filepath.Abs(".tools/migration")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	if work, err = os.MkdirTemp(work, "run-"); err != nil {
		return err
	}
	if s.binary == "" {
		s.binary = filepath.Join(work, "jpmq")
		if _, err := peers.Output(ctx, "go", "build", "-o", s.binary, "./cmd/jpmq"); err != nil {
			return errors.Join(err, os.RemoveAll(work))
		}
	}

	var report string
	for _, part := range []struct {
		name, head string
		run        func(ctx context.Context, p *peer, dir string, random *rand.Rand) (rows string, err error)
	}{{"topology", topologyHead, s.compareTopology}, {"backlog", tableHead, s.moveBacklog}} {
		if s.only != "" && s.only != part.name {
			continue
		}
		report += "\n" + part.head
		for _, p := range s.peers {
			dir := filepath.Join(work, part.name, p.name)
			rows, err := part.run(ctx, p, dir, rand.New(rand.NewPCG(s.seed, 0)))
			if err != nil {
				return fmt.Errorf("the %s of %s, seed %d: %w\nThe logs and the data are in %s", part.name, p.name, s.seed, err, dir)
			}
			report += rows
		}
	}
	fmt.Print(report)
	return os.RemoveAll(work)
}

func (s *settings) moveBacklog(ctx context.Context, p *peer, dir string, random *rand.Rand) (rows string, err error) {
	t := &trip{settings: s, peer: p, dir: dir, random: random, backlog: newBacklog(s.count, random)}
	return t.run(ctx)
}
