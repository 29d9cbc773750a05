package broker

import (
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/gateway"
	"github.com/jpmq/jpmq/broker/internal/listen"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/internal/replica"
)

// ClusterConfig makes a broker one node of a cluster. See docs/cluster.md.
type ClusterConfig struct {
	// Node is this node's name.
	Node string
	// Peers lists every node, this one too, as NAME=HOST:PORT.
	Peers []string
	// PeerListen is where to listen for peers, if not at this node's entry in Peers.
	PeerListen string
	// PeerCert, PeerKey and PeerCA are the PEM files for mutual TLS, which peers beyond loopback need.
	PeerCert, PeerKey, PeerCA string
	// Advertise holds the URLs at which clients reach this node, if not those of its listeners.
	Advertise []string
	// ElectionTimeout is the least silence after which a leader is replaced. It may be zero.
	ElectionTimeout time.Duration
}

func (c *ClusterConfig) isSet() bool {
	return c.Node+c.PeerListen+c.PeerCert+c.PeerKey+c.PeerCA != "" || len(c.Peers)+len(c.Advertise) > 0 || c.ElectionTimeout != 0
}

// startNode listens, and leaves the node to find its cluster. webErr is from listening for HTTP.
func (b *Broker) startNode(webErr error) error {
	files, err := b.readFiles()
	if err != nil {
		return err
	}
	if err := b.openNode(); err != nil {
		return err
	}
	if webErr != nil {
		return webErr
	}
	listeners, err := b.openListeners(func(string, auth.Policy) error { return nil }) // only a leader knows the users
	if err != nil {
		return err
	}
	limits := b.cfg.Limits
	g := gateway.New(gateway.Config{
		Node: b.node, Log: b.log, Connections: limits.Connections, HandshakeTimeout: limits.HandshakeTimeout, IdleTimeout: limits.IdleTimeout,
	})
	b.closers.add(func() error {
		for _, l := range listeners {
			l.Close()
		}
		err := b.node.Close() // its clients hear of the handover before the gateway goes
		g.Close()
		return err
	})
	urls, err := b.advertisedURLs()
	if err != nil {
		return err
	}

	m := &member{Gateway: g, broker: b, files: files, listeners: listeners}
	if err := m.setUsers(nil); err != nil {
		return err
	}

	b.metrics.WatchCluster(b.node)
	b.node.Start(m, urls)
	for _, l := range listeners {
		g.ServeAMQP(l, b.policy(l))
	}
	b.serveHTTP(readiness{handler: g.UnlessServing(m), failure: b.node.Err, leader: g.Ready})
	return nil
}

func (b *Broker) openNode() (err error) {
	c := &b.cfg.Cluster
	cfg := cluster.Config{
		Dir: b.cfg.DataDir, Name: c.Node, Listen: c.PeerListen, ElectionTimeout: c.ElectionTimeout, Log: b.log,
		CertFile: c.PeerCert, KeyFile: c.PeerKey, CAFile: c.PeerCA,
		Store: replica.Options{MaxSize: b.cfg.Limits.StoreSize, OnCommit: b.metrics.ObserveCommit, LazyKind: record.KindBody},
	}
	if _, cfg.HasUsers, err = auth.CheckFile(cfg.Dir); err != nil {
		return err
	}
	for _, text := range c.Peers {
		peer, err := cluster.ParsePeer(text)
		if err != nil {
			return fmt.Errorf("--peers: %w", err)
		}
		cfg.Peers = append(cfg.Peers, peer)
	}
	if b.node, err = cluster.Open(cfg); err != nil {
		return err
	}
	b.closers.add(b.node.Close)
	b.failed = b.node.Failed()
	return nil
}

// advertisedURLs takes a listener on every interface to be at the host by which peers know the node.
func (b *Broker) advertisedURLs() (urls []string, _ error) {
	addresses := b.cfg.Cluster.Advertise
	if len(addresses) == 0 {
		addresses = b.urls
	}
	ownHost, _, _ := net.SplitHostPort(b.node.Address()) // it has been checked
	for _, address := range addresses {
		u, err := listen.ParseURL(address)
		if err != nil {
			return nil, fmt.Errorf("--advertise: %w", err)
		}
		if u.Hostname() == "" || net.ParseIP(u.Hostname()).IsUnspecified() {
			u = &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(ownHost, u.Port())}
		}
		urls = append(urls, u.String())
	}
	return urls, nil
}

// A Survivor is the data folder of a node whose cluster has lost its majority for good.
type Survivor struct {
	Node    string
	Members []string // as NAME=HOST:PORT
	// Refilling says that the node was still being filled by the others, so that it may lack much.
	Refilling bool
}

// RecoverNode makes the folder of a stopped node a single broker's, which can found a new
// cluster. It changes nothing unless confirm returns nil. What the cluster acknowledged
// without this node is lost, and the other nodes' folders must never be served again.
func RecoverNode(dataDir string, confirm func(Survivor) error) error {
	return cluster.Recover(dataDir, func(s cluster.Survivor) error { return confirm(Survivor(s)) })
}
