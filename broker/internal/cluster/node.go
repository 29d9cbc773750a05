package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/listen"
	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/persist"
)

// A Node is one broker's part in a cluster. It is safe for concurrent use.
type Node struct {
	cfg      Config
	self     Peer
	log      *zap.Logger
	raftLog  hclog.Logger
	repeats  repeatFilter
	tls      *listen.MutualTLS // nil without TLS
	listener net.Listener

	broker     Broker
	urls       []string
	clientURLs sync.Map // of every node that was heard from, by name

	folder  replica.Folder
	state   *stateFile
	hasData bool // the folder came with a single broker's store

	member  atomic.Pointer[member] // nil while the node joins, starts or is refilled
	caller  atomic.Pointer[Peer]   // a member that has called while this node had no cluster
	waiting atomic.Pointer[string] // why it has no cluster yet
	refills chan refill

	stranger atomic.Pointer[stranger] // the latest

	changeMu sync.Mutex
	changed  chan struct{}

	ctx     context.Context // its cause is errStopping, or the failure
	stop    context.CancelCauseFunc
	failed  chan struct{}
	failure atomic.Pointer[error]
	running sync.WaitGroup
	close   func() error
}

// Open locks a node's folder, and takes its address.
func Open(cfg Config) (_ *Node, err error) {
	self, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	n := &Node{
		cfg: cfg, self: self, log: cfg.Log,
		refills: make(chan refill), changed: make(chan struct{}), failed: make(chan struct{}),
	}
	n.raftLog = newRaftLogger(n.log)
	if err := n.loadTLS(); err != nil {
		return nil, err
	}
	n.folder, err = replica.Lock(cfg.Dir, cfg.Store)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			n.folder.Close()
		}
	}()
	if err := n.loadState(); err != nil {
		return nil, err
	}
	n.listener, err = net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for peers: %w", err)
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	return n, nil
}

// Start founds, joins or resumes the node's cluster in the background. urls are where
// clients reach this node.
func (n *Node) Start(broker Broker, urls []string) {
	n.broker, n.urls = broker, urls
	n.clientURLs.Store(n.self.Name, urls)
	n.running.Go(func() {
		listen.AcceptAll(n.ctx, n.listener, n.log, func(conn net.Conn) {
			n.running.Go(func() { n.servePeer(conn) })
		})
	})
	n.running.Go(func() {
		if err := n.run(); err != nil {
			n.fail(n.suggestRoom(err))
		}
	})
}

// Name returns the node's name.
func (n *Node) Name() string { return n.self.Name }

// Address returns where its peers reach it.
func (n *Node) Address() string { return n.self.Address }

func (n *Node) loadTLS() (err error) {
	c := &n.cfg
	if !c.usesTLS() {
		return nil
	}
	if c.CertFile == "" || c.KeyFile == "" || c.CAFile == "" {
		return errors.New("TLS between peers needs all of --peer-cert, --peer-key and --peer-ca")
	}
	n.tls, err = listen.NewMutualTLS(listen.Config{CertFile: c.CertFile, KeyFile: c.KeyFile, ClientCAFile: c.CAFile, Log: n.log})
	return err
}

func (n *Node) loadState() error {
	n.state = &stateFile{folder: n.folder}
	err := n.state.load()
	if errors.Is(err, persist.ErrDamaged) && len(n.cfg.Peers) > 1 {
		n.log.Error("the node's state is damaged, so it joins its cluster anew", zap.Error(err))
		err = n.state.update(func(s *state) { *s = state{Node: n.self.Name, Abstaining: true} })
	}
	if err != nil {
		return err
	}
	s := n.state.get()
	if s.Node != "" && s.Node != n.self.Name {
		return fmt.Errorf("%s belongs to node %s, and this is --node %s", n.cfg.Dir, s.Node, n.self.Name)
	}
	if s.Recovering {
		return fmt.Errorf("the recovery of %s was cut short; run jpmq cluster recover on it again", n.cfg.Dir)
	}
	if members := s.Members.peers(); len(members) > 0 && !slices.Equal(members, n.cfg.Peers) {
		n.log.Warn("--peers differs from the cluster's members, which count; change those with jpmq cluster", zap.Stringers("members", members))
	}
	n.hasData = s.Node == "" && n.folder.HasStore()
	return nil
}

// run is the only goroutine that opens, closes or replaces the store.
func (n *Node) run() error {
	if err := n.join(); err != nil {
		return err
	}
	for n.ctx.Err() == nil {
		m, err := n.startMember()
		if err != nil {
			return err
		}
		select {
		case r := <-n.refills:
			m.stopRaft()
			err = n.refill(m.store, r)
		case <-m.store.Failed():
			m.stopRaft()
			err = m.store.Close()
		case <-n.ctx.Done():
			m.stopRaft()
			err = m.store.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Leader returns the node that this one takes for the leader, which may be itself.
func (n *Node) Leader() (Peer, bool) {
	m := n.member.Load()
	if m == nil {
		return Peer{}, false
	}
	address, id := m.raft.LeaderWithID()
	return Peer{string(id), string(address)}, id != ""
}

// LeaderChanged returns a channel that is closed when Leader may next give another result.
func (n *Node) LeaderChanged() <-chan struct{} {
	n.changeMu.Lock()
	defer n.changeMu.Unlock()
	return n.changed
}

func (n *Node) leaderChanged() {
	n.changeMu.Lock()
	defer n.changeMu.Unlock()
	close(n.changed)
	n.changed = make(chan struct{})
}

// WhyNoLeader explains to a client why this node cannot serve it.
func (n *Node) WhyNoLeader() string {
	if n.waiting.Load() != nil {
		return fmt.Sprintf("node %s has not joined its cluster yet; jpmq cluster says why", n.self.Name)
	}
	if _, listed := n.state.get().Members.find(n.self.Name); !listed {
		return fmt.Sprintf("node %s is no longer a member of its cluster", n.self.Name)
	}
	return fmt.Sprintf("node %s has no leader: an election is under way, or it cannot reach a majority of its cluster", n.self.Name)
}

// wait notes why the node does not serve yet.
func (n *Node) wait(why string) {
	if old := n.waiting.Swap(&why); old == nil || *old != why {
		n.log.Warn("waiting", zap.String("reason", why))
	}
}

// warn logs what may go on happening many times a second.
func (n *Node) warn(message string, fields ...zap.Field) {
	if n.repeats.allows(message) {
		n.log.Warn(message, fields...)
	}
}

func (n *Node) pollInterval() time.Duration { return n.cfg.ElectionTimeout / 4 }

// sleep reports whether it slept for all of d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Stopping reports whether the node is being closed, or has failed.
func (n *Node) Stopping() bool { return n.ctx.Err() != nil }

// Failed is closed if the node stops for good. Close then returns the cause.
func (n *Node) Failed() <-chan struct{} { return n.failed }

// Err returns the error that stopped the node, or nil.
func (n *Node) Err() error {
	if err := n.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (n *Node) fail(err error) {
	if first := n.failure.CompareAndSwap(nil, &err); first {
		n.stop(err)
		close(n.failed)
	}
}

// Close hands over the leadership if it can, and stops the node.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	if m := n.member.Load(); m != nil && m.leadsIn(m.raft.CurrentTerm()) {
		if err := m.handOver(n.ctx, true); err != nil && len(m.roster()) > 1 {
			n.log.Warn("stopping without a successor", zap.Error(err))
		}
	}
	n.stop(errStopping)
	n.listener.Close()
	n.running.Wait()
	n.folder.Close()
	return n.Err()
}
