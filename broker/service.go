package broker

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/api"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/server"
)

// A service is the queue core and its two front ends. A single broker has one for life, and
// a node of a cluster has a new one each time that it leads.
type service struct {
	store cluster.Log
	core  *core.Core
	users *auth.Directory
	amqp  *server.Server
}

// coreConfig has no OpenLog.
func (b *Broker) coreConfig() core.Config {
	return core.Config{
		Clock:        alarm.SystemClock{},
		Log:          b.log,
		Limits:       b.cfg.Limits.ofCore(),
		NoAutoCreate: b.cfg.NoAutoCreate,
		OnViewBuilt:  b.metrics.ObserveViewBuild,
	}
}

func (b *Broker) newAMQP(s *service) *server.Server {
	cfg, limits := &b.cfg, b.cfg.Limits
	return server.New(server.Config{
		Core: s.core, Users: s.users, Log: b.log, TraceFrames: cfg.TraceFrames, Version: cfg.Version,
		SpoolDir: cfg.DataDir, StoreSize: limits.StoreSize,
		MessageSize: limits.MessageSize, PendingBytes: limits.PendingBytes, Connections: limits.Connections, Links: limits.Links,
		HandshakeTimeout: limits.HandshakeTimeout, IdleTimeout: limits.IdleTimeout, TransactionTimeout: limits.TransactionTimeout,
	})
}

// apiConfig is the part that needs no service.
func (b *Broker) apiConfig(users *auth.Directory) api.Config {
	limits := b.cfg.Limits
	cfg := api.Config{
		Users: users, Metrics: b.metrics, Cluster: b.node, Log: b.log, Version: b.cfg.Version,
		MessageSize: limits.MessageSize, DefinitionSize: limits.DefinitionSize, Timeout: limits.IdleTimeout,
	}
	if w := b.web; w != nil {
		cfg.Policy, cfg.Hosts = b.policy(w.listener.Listener), append([]string{w.listener.Host()}, b.cfg.HTTPHosts...)
	}
	return cfg
}

func (b *Broker) newAPI(s *service) http.Handler {
	cfg := b.apiConfig(s.users)
	cfg.Core, cfg.AMQP, cfg.Backup, cfg.StoreSize = s.core, s.amqp, b.Backup, s.store.Size
	cfg.Metrics = b.metrics.With(s.core, s.store, s.amqp)
	return api.New(cfg)
}

// closers are what is left to close, in order of opening.
type closers []func() error

func (c *closers) add(f func() error) { *c = append(*c, f) }

// close returns the first error.
func (c closers) close() (err error) {
	for _, closer := range slices.Backward(c) {
		err = cmp.Or(err, closer())
	}
	return err
}
