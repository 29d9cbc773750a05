// Package server is the broker's AMQP front end. It turns what the protocol
// engine reports into calls on the queue core, and the core's results into frames.
//
// It tells a client that something is done (an outcome, a commit, a detach, a
// close) only from a callback of the core that says it is on disk.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/listen"
)

// Config is what a server needs. Every limit must be positive.
type Config struct {
	Core        *core.Core
	Users       *auth.Directory
	Log         *zap.Logger
	TraceFrames bool
	Version     string

	// SpoolDir takes the unfinished messages that do not fit in memory, but never
	// more than StoreSize bytes. That limit alone may be 0, for none.
	SpoolDir  string
	StoreSize int64

	MessageSize, PendingBytes     int64
	Connections, Links            int
	HandshakeTimeout, IdleTimeout time.Duration

	// TransactionTimeout is how long a transaction may stay open once it is not empty, or 0 for ever.
	TransactionTimeout time.Duration
}

// A Server serves AMQP connections.
type Server struct {
	cfg       Config
	container string
	budget    *budget
	lastID    atomic.Uint64 // of a connection

	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	listeners  []net.Listener
	conns      map[*conn]struct{}
	admitted   int // the conns within the limit
	containers map[string]claim
	usages     map[string]*usage // by the user's identity
}

// A claim is the connections that use one container id.
type claim struct {
	count int
	sole  bool
}

// New returns a server with no listeners.
func New(cfg Config) *Server {
	s := &Server{cfg: cfg, container: "jpmq-" + rand.Text()[:8], conns: map[*conn]struct{}{}, containers: map[string]claim{}, usages: map[string]*usage{}}
	s.budget = newBudget(&cfg)
	s.closing, s.close = context.WithCancel(context.Background())
	s.running.Go(s.followUsers)
	return s
}

// Serve accepts connections in the background until Close, which closes l.
func (s *Server) Serve(l net.Listener, policy auth.Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, l)
	s.running.Go(func() {
		listen.AcceptAll(s.closing, l, s.cfg.Log, func(socket net.Conn) {
			s.Take(socket, auth.Peer{Address: socket.RemoteAddr().String(), Policy: policy}, nil)
		})
	})
}

// maxRefusing is how many connections beyond the limit are kept for long enough
// to be told why they are refused.
const maxRefusing = 128

// Take serves one connection in the background. Its client is told of failover, the other
// places where it could connect.
func (s *Server) Take(socket net.Conn, peer auth.Peer, failover []*url.URL) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil || len(s.conns) >= s.cfg.Connections+maxRefusing {
		socket.Close()
		return
	}
	c := newConn(s, socket, peer)
	c.failover = failover
	if c.admitted = s.admitted < s.cfg.Connections; c.admitted {
		s.admitted++
	}
	s.conns[c] = struct{}{}
	s.running.Go(func() {
		c.run()
		s.release(c)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// claim enters a connection's container id, unless one of the connections with
// that id wants to be its only one.
func (s *Server) claim(c *conn, container string, sole bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.containers[container]
	if old.count > 0 && (sole || old.sole) {
		return false
	}
	s.containers[container] = claim{old.count + 1, sole}
	c.claimed, c.opened = true, time.Now()
	return true
}

// release frees a connection's place and container id. It comes before the answer
// to a close, so that the client can connect again at once.
func (s *Server) release(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.admitted {
		s.admitted--
	}
	if c.claimed {
		id := c.client.Container
		if old := s.containers[id]; old.count > 1 {
			s.containers[id] = claim{old.count - 1, old.sole}
		} else {
			delete(s.containers, id)
		}
	}
	s.uncountConnection(c)
	if c.tokenExpiry != nil {
		c.tokenExpiry.Stop()
	}
	c.admitted, c.claimed = false, false
}

// A Connection describes an open connection.
type Connection struct {
	access.Client
	Opened time.Time
}

// ConnectionCount returns how many Connections would list.
func (s *Server) ConnectionCount() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if c.claimed {
			n++
		}
	}
	return n
}

// Connections lists the open connections, oldest first.
func (s *Server) Connections() []Connection {
	var open []Connection
	s.mu.Lock()
	for c := range s.conns {
		if c.claimed {
			open = append(open, Connection{c.client, c.opened})
		}
	}
	s.mu.Unlock()
	slices.SortFunc(open, func(a, b Connection) int { return cmp.Compare(a.ID, b.ID) })
	return open
}

// closeTimeout is how long a peer gets to take our last frames and answer them.
const closeTimeout = 2 * time.Second

// handoverTimeout replaces it when another node is to lead, since every client waits
// meanwhile. Proton, for one, does not answer amqp:connection:forced.
const handoverTimeout = 200 * time.Millisecond

// Close ends every connection and waits for them. Clients are told the cause, if
// there is one.
func (s *Server) Close(cause error) {
	reason := amqp.Errorf(amqp.ConnectionForced, "the broker is shutting down")
	if cause != nil {
		reason = storeStopped(cause)
	}
	s.mu.Lock()
	s.close()
	for _, l := range s.listeners {
		l.Close()
	}
	for c := range s.conns {
		c.post(func() { c.afterSync(func() { c.engine.Close(reason) }) })
	}
	s.mu.Unlock()

	timeout := closeTimeout
	if errors.Is(cause, journal.ErrNotLeader) {
		timeout = handoverTimeout
	}
	deadline := time.AfterFunc(timeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for c := range s.conns {
			go c.abort()
		}
	})
	defer deadline.Stop()
	s.running.Wait()
}
