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
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/listen"
	"github.com/jpmq/jpmq/broker/internal/metrics"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/server"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Broker is a running broker. Its methods may be called concurrently.
type Broker struct {
	cfg   Config
	log   *zap.Logger
	store *persist.Store
	core  *core.Core
	users *auth.Directory
	amqp  *server.Server
	urls  []string

	metrics *metrics.Metrics
	web     *webServer // nil without Config.HTTP

	closers []func() error // in order of opening
	closed  sync.Once
	err     error // of closing
}

// Start recovers the store, applies the definition files and listens.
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
	b := &Broker{cfg: cfg, log: cmp.Or(cfg.Logger, zap.NewNop()), metrics: metrics.New()}
	// If a broker runs here already, that its folder is in use says more than that its port is.
	webErr := b.listenHTTP()
	steps := []func() error{b.openCore, func() error { return webErr }, b.openUsers, b.applyFiles, b.serveAMQP, b.serveHTTP}
	for _, step := range steps {
		if err := step(); err != nil {
			_ = b.Close() // err is the one that matters
			return nil, err
		}
	}
	return b, nil
}

func (b *Broker) onClose(f func() error) { b.closers = append(b.closers, f) }

func (b *Broker) openCore() (err error) {
	limits := b.cfg.Limits
	b.core, err = core.Open(core.Config{
		OpenLog: func(replay journal.Replay) (_ journal.Log, err error) {
			options := persist.Options{MaxSize: limits.StoreSize, OnCommit: b.metrics.ObserveCommit, OnLog: b.noteLog, LazyKind: record.KindBody}
			if b.store, err = persist.Open(b.cfg.DataDir, options, replay); err != nil {
				return nil, err
			}
			b.onClose(b.store.Close)
			return b.store, nil
		},
		Clock:        core.SystemClock{},
		Log:          b.log,
		Limits:       limits.ofCore(),
		NoAutoCreate: b.cfg.NoAutoCreate,
		OnViewBuilt:  b.metrics.ObserveViewBuild,
	})
	if err == nil {
		b.onClose(b.core.Close)
	}
	return err
}

func (b *Broker) noteLog(present bool) {
	if present {
		b.log.Info("the store has its log again")
		return
	}
	b.log.Warn("the store has no room for its log, so it confirms more slowly; free some of the disk, raise --max-store-size, or run jpmq compact")
}

func (b *Broker) applyFiles() error {
	for _, name := range b.cfg.DefinitionFiles {
		text, err := b.readDefinitions(name)
		if err != nil {
			return err
		}
		path, err := filepath.Abs(name)
		if err != nil {
			return err
		}
		_, applied, err := b.core.DefineFile(context.Background(), path, source.New(name, text))
		switch {
		case err != nil:
			return err
		case applied:
			b.log.Info("applied definitions", zap.String("file", name))
		default:
			b.log.Info("skipped definitions that were applied before", zap.String("file", name))
		}
	}
	return nil
}

func (b *Broker) readDefinitions(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// One byte past the limit is enough for the parser to refuse the text.
	text, err := io.ReadAll(io.LimitReader(source.NewReader(f), b.cfg.Limits.DefinitionSize+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(text), nil
}

func (b *Broker) openUsers() (err error) {
	if b.users, err = auth.Open(b.core, b.log); err != nil {
		return err
	}
	stop, err := b.users.Follow(b.cfg.DataDir)
	if err != nil {
		return err
	}
	b.onClose(func() error { stop(); return nil })
	if b.web == nil {
		return nil
	}
	return b.users.CheckListener(b.cfg.HTTP, b.policy(b.web.listener.Listener))
}

func (b *Broker) serveAMQP() error {
	cfg, limits := &b.cfg, b.cfg.Limits
	b.amqp = server.New(server.Config{
		Core: b.core, Users: b.users, Log: b.log, TraceFrames: cfg.TraceFrames, Version: cfg.Version,
		SpoolDir: cfg.DataDir, StoreSize: limits.StoreSize,
		MessageSize: limits.MessageSize, PendingBytes: limits.PendingBytes, Connections: limits.Connections, Links: limits.Links,
		HandshakeTimeout: limits.HandshakeTimeout, IdleTimeout: limits.IdleTimeout, TransactionTimeout: limits.TransactionTimeout,
	})
	closing := make(chan struct{})
	var watcher sync.WaitGroup
	b.onClose(func() error { close(closing); watcher.Wait(); return nil })
	defer watcher.Go(func() {
		select {
		case <-b.store.Failed():
			b.log.Error("the store has stopped, so the broker stops too", zap.Error(b.store.Err()))
		case <-closing:
		}
		b.amqp.Close(b.store.Err())
	})

	listeners, err := b.openListeners()
	for _, l := range listeners {
		b.amqp.Serve(l, b.policy(l))
		b.urls = append(b.urls, l.URL())
		b.log.Info("listening", zap.String("url", l.URL()))
	}
	return err
}

// openListeners opens and checks all or none, so that a start that is refused has
// served nobody.
func (b *Broker) openListeners() (listeners []*listen.Listener, _ error) {
	for _, address := range b.cfg.Listen {
		l, err := listen.Open(address, b.listenConfig())
		if err == nil {
			listeners = append(listeners, l)
			err = b.users.CheckListener(address, b.policy(l))
		}
		if err != nil {
			for _, l := range listeners {
				l.Close()
			}
			return nil, err
		}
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

// Define applies a text of definitions, all or none, and returns when they are on disk.
func (b *Broker) Define(text string) error {
	_, err := b.core.Define(context.Background(), &access.Client{}, source.New("", text))
	return err
}

// Failed is closed if the store stops, as after a failed sync. The broker then
// acknowledges nothing more, and Close returns the cause.
func (b *Broker) Failed() <-chan struct{} { return b.store.Failed() }

// Close disconnects all clients, returns their unsettled messages to the queues, and
// closes the store.
func (b *Broker) Close() error {
	b.closed.Do(func() {
		if b.web != nil { // the first to open, but its requests use all the rest
			b.web.close()
		}
		for _, closer := range slices.Backward(b.closers) {
			b.err = cmp.Or(b.err, closer())
		}
	})
	return b.err
}
