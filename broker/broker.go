// Package broker runs a JPMQ broker inside a Go program.
//
//	b, err := broker.Start(broker.Config{DataDir: "data"})
//	if err != nil { ... }
//	defer b.Close()
//	err = b.Define("DEFINE QUEUE jobs; END;")
//
// Clients then connect to b.URL() with any AMQP 1.0 library. The package only
// wires the parts together: the store, the queue core, users, listeners and the
// AMQP and HTTP front ends.
package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/listen"
	"github.com/jpmq/jpmq/broker/internal/metrics"
	"github.com/jpmq/jpmq/broker/internal/token"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Broker is a running broker. Its methods may be called concurrently.
type Broker struct {
	cfg     Config
	log     *zap.Logger
	urls    []string
	metrics *metrics.Metrics
	web     *webServer      // nil without Config.HTTP
	tokens  *token.Provider // nil without Config.OIDCIssuer
	node    *cluster.Node   // nil without Config.Cluster

	service atomic.Pointer[service] // nil while a node does not lead
	failed  <-chan struct{}

	closers closers
	closed  sync.Once
	err     error // of closing
}

// Start recovers the store, applies the definition files and listens. A node of a cluster
// only listens, and does the rest whenever it becomes the leader.
func Start(cfg Config) (_ *Broker, err error) {
	if cfg.DataDir == "" {
		return nil, errors.New("a broker needs a data folder")
	}
	if cfg.Limits, err = cfg.Limits.complete(); err != nil {
		return nil, err
	}
	if len(cfg.Listen) == 0 {
		cfg.Listen = []string{"127.0.0.1:0"}
	}
	b := &Broker{cfg: cfg, log: cmp.Or(cfg.Logger, zap.NewNop()), metrics: metrics.New(cfg.Version)}
	if err := b.followProvider(); err != nil {
		return nil, err
	}
	start := b.startSingle
	if cfg.Cluster.isSet() {
		start = b.startNode
	}
	// If a broker runs here already, that its folder is in use says more than that its port is.
	webErr := b.listenHTTP()
	if err := start(webErr); err != nil {
		_ = b.Close() // err is the one that matters
		return nil, err
	}
	return b, nil
}

// openListeners opens and checks all or none, so that a start that is refused has
// served nobody.
func (b *Broker) openListeners(check func(address string, _ auth.Policy) error) (listeners []*listen.Listener, _ error) {
	for _, address := range b.cfg.Listen {
		l, err := listen.Open(address, b.listenConfig())
		if err == nil {
			listeners = append(listeners, l)
			err = check(address, b.policy(l))
		}
		if err != nil {
			for _, l := range listeners {
				l.Close()
			}
			return nil, err
		}
	}
	for _, l := range listeners {
		b.urls = append(b.urls, l.URL())
		b.log.Info("listening", zap.String("url", l.URL()))
	}
	return listeners, nil
}

func (b *Broker) listenConfig() listen.Config {
	cfg := &b.cfg
	return listen.Config{
		CertFile: cfg.TLSCert, KeyFile: cfg.TLSKey, ClientCAFile: cfg.TLSClientCA,
		Origins: cfg.WebSocketOrigins, HandshakeTimeout: cfg.Limits.HandshakeTimeout, Log: b.log,
	}
}

func (b *Broker) policy(l *listen.Listener) auth.Policy {
	return auth.Policy{Loopback: l.Loopback(), AllowAnonymous: b.cfg.AllowAnonymous}
}

// URL returns the address of the first listener, with its real port.
func (b *Broker) URL() string { return b.urls[0] }

// URLs returns the addresses of all listeners, in the order of Config.Listen.
func (b *Broker) URLs() []string { return slices.Clone(b.urls) }

// HTTPURL returns the address of the console, with its real port. It is empty without Config.HTTP.
func (b *Broker) HTTPURL() string {
	if b.web == nil {
		return ""
	}
	return b.web.listener.URL()
}

// serving returns the service, unless this is a node that does not lead.
func (b *Broker) serving() (*service, error) {
	if s := b.service.Load(); s != nil {
		return s, nil
	}
	return nil, journal.ErrNotLeader
}

// Define applies a text of definitions, all or none, and returns when they are on disk.
// In a cluster only the leader can.
func (b *Broker) Define(text string) error {
	s, err := b.serving()
	if err != nil {
		return err
	}
	_, err = s.core.Define(context.Background(), &access.Client{}, source.New("", text))
	return err
}

// Failed is closed if the store stops, as after a failed sync. The broker then
// acknowledges nothing more, and Close returns the cause.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

// Close disconnects all clients, returns their unsettled messages to the queues, and
// closes the store. A cluster's leader first hands over to another node.
func (b *Broker) Close() error {
	b.closed.Do(func() {
		if b.web != nil { // the first to open, but its requests use all the rest
			b.web.close()
		}
		b.err = b.closers.close()
	})
	return b.err
}
