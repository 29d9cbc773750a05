// Package gateway takes the clients that come to one node of a cluster to the broker,
// wherever that runs: here, or on the leader. A client needs no change, and the leader
// sees its true address and certificate.
//
// AMQP is passed on frame by frame (relay.go), so that the gateway can close a connection
// properly when the leader is lost. HTTP is passed on request by request (http.go). While
// there is no leader, clients wait for an election, and are then told why (refuse.go).
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/server"
)

const (
	// electionPatience is how long after losing its leader a node keeps clients waiting.
	// From then on it refuses them at once, so that they try another.
	electionPatience = 3 * time.Second
	// retryPause follows a failure to reach the leader.
	retryPause = 50 * time.Millisecond
	// lastWords is how long either end gets to finish once the other has.
	lastWords = 2 * time.Second
)

// Config is what a gateway needs.
type Config struct {
	Node *cluster.Node
	Log  *zap.Logger
	// Connections bounds the AMQP clients that wait here or are passed on.
	Connections                   int
	HandshakeTimeout, IdleTimeout time.Duration
}

// A Service is the broker that this node runs while it leads.
type Service struct {
	AMQP *server.Server
	HTTP http.Handler
}

// A Gateway routes one node's clients. It is safe for concurrent use.
type Gateway struct {
	cfg      Config
	node     *cluster.Node
	clients  atomic.Int64 // see Config.Connections
	requests *requestServer

	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	current *way
}

// A way is where clients go, until its context ends.
type way struct {
	ctx     context.Context
	end     context.CancelFunc
	since   time.Time
	leader  cluster.Peer // zero if there is none
	service *Service     // nil unless this node is serving
}

// New returns a gateway with no listeners.
func New(cfg Config) *Gateway {
	g := &Gateway{cfg: cfg, node: cfg.Node}
	g.closing, g.close = context.WithCancel(context.Background())
	g.current = g.newWay(cluster.Peer{}, nil)
	g.requests = startRequestServer(g)
	g.running.Go(g.followLeader)
	return g
}

func (g *Gateway) newWay(leader cluster.Peer, service *Service) *way {
	w := &way{since: time.Now(), leader: leader, service: service}
	w.ctx, w.end = context.WithCancel(g.closing)
	return w
}

func (g *Gateway) way() *way {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.current
}

func (g *Gateway) followLeader() {
	for {
		changed := g.node.LeaderChanged()
		leader, _ := g.node.Leader()
		g.mu.Lock()
		if old := g.current; old.leader != leader {
			g.current = g.newWay(leader, old.service)
			old.end()
		}
		g.mu.Unlock()
		select {
		case <-changed:
		case <-g.closing.Done():
			return
		}
	}
}

// Offer sends clients to a service of this node. With nil it stops doing so.
func (g *Gateway) Offer(service *Service) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.current
	if g.follows(old) { // the clients that are passed on stay
		same := *old
		same.service, g.current = service, &same
		return
	}
	g.current = g.newWay(old.leader, service)
	old.end()
}

func (g *Gateway) leads(w *way) bool { return w.leader.Name == g.node.Name() }

func (g *Gateway) follows(w *way) bool { return w.leader.Name != "" && !g.leads(w) }

// Ready returns the name of the leader, or why a client could not be served now.
func (g *Gateway) Ready() (leader string, err error) {
	w := g.way()
	if g.follows(w) || g.leads(w) && w.service != nil {
		return w.leader.Name, nil
	}
	return "", g.whyNot(w)
}

func (g *Gateway) whyNot(w *way) error {
	switch {
	case g.closing.Err() != nil:
		return fmt.Errorf("node %s is shutting down", g.node.Name())
	case g.follows(w):
		return fmt.Errorf("node %s cannot reach its leader, %s", g.node.Name(), w.leader.Name)
	case g.leads(w):
		return fmt.Errorf("node %s is taking up or handing over the leadership", g.node.Name())
	}
	return errors.New(g.node.WhyNoLeader())
}

// route waits for a way to the broker. Unless that is this node's own service, it also
// returns a connection to the leader.
func (g *Gateway) route(ctx context.Context, client cluster.Client) (*way, net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.HandshakeTimeout)
	defer cancel()
	for {
		w := g.way()
		var again <-chan time.Time
		switch {
		case ctx.Err() != nil || g.closing.Err() != nil:
			return nil, nil, g.whyNot(w)
		case g.follows(w):
			if conn, err := g.dial(ctx, w, client); err == nil {
				return w, conn, nil
			}
			again = time.After(retryPause)
		case !g.leads(w):
			patience := electionPatience - time.Since(w.since)
			if patience <= 0 {
				return nil, nil, g.whyNot(w)
			}
			again = time.After(patience)
		case w.service != nil:
			return w, nil, nil
		}
		select {
		case <-w.ctx.Done():
		case <-again:
		case <-ctx.Done():
		}
	}
}

// dial gives up as soon as there is another way: a leader that hangs would never answer.
func (g *Gateway) dial(ctx context.Context, w *way, client cluster.Client) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.ctx, cancel)()
	return g.node.Forward(ctx, w.leader, client)
}

// Admit implements [cluster.Broker].
func (g *Gateway) Admit(ctx context.Context, client cluster.Client) (take func(net.Conn), err error) {
	for {
		w := g.way()
		switch {
		case !g.leads(w) || ctx.Err() != nil || g.closing.Err() != nil:
			return nil, errors.New("it is not serving as the leader")
		case w.service != nil && client.HTTP:
			return func(conn net.Conn) { g.requests.take(conn, client, w.service) }, nil
		case w.service != nil:
			return func(conn net.Conn) { g.serveHere(w.service, conn, client) }, nil
		}
		select {
		case <-w.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// Close ends the connections that wait or are passed on. The caller has closed the listeners.
func (g *Gateway) Close() {
	g.close()
	g.requests.close()
	g.running.Wait()
}
