package broker

import (
	"sync"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// startSingle starts a broker that has its store to itself. webErr is from listening for HTTP.
func (b *Broker) startSingle(webErr error) error {
	store, c, err := b.openCore()
	if err != nil {
		return err
	}
	if webErr != nil {
		return webErr
	}
	s := &service{store: store, core: c}
	if s.users, err = b.followUsers(c); err != nil {
		return err
	}
	if b.web != nil {
		if err := s.users.CheckListener(b.cfg.HTTP, b.policy(b.web.listener.Listener)); err != nil {
			return err
		}
	}
	if err := b.applyFiles(s.core); err != nil {
		return err
	}
	listeners, err := b.openListeners(s.users.CheckListener)
	if err != nil {
		return err
	}

	s.amqp = b.newAMQP(s)
	b.service.Store(s)
	for _, l := range listeners {
		s.amqp.Serve(l, b.policy(l))
	}
	b.closeWithStore(s, store)
	b.serveHTTP(readiness{handler: b.newAPI(s), failure: store.Err})
	return nil
}

func (b *Broker) openCore() (store *persist.Store, c *core.Core, err error) {
	cfg := b.coreConfig()
	cfg.OpenLog = func(replay journal.Replay) (_ journal.Log, err error) {
		options := persist.Options{MaxSize: b.cfg.Limits.StoreSize, OnCommit: b.metrics.ObserveCommit, OnLog: b.noteLog, LazyKind: record.KindBody}
		if store, err = persist.Open(b.cfg.DataDir, options, replay); err != nil {
			return nil, err
		}
		b.closers.add(store.Close)
		b.failed = store.Failed()
		return store, nil
	}
	if c, err = core.Open(cfg); err != nil {
		return nil, nil, err
	}
	b.closers.add(c.Close)
	return store, c, nil
}

func (b *Broker) noteLog(present bool) {
	if present {
		b.log.Info("the store has its log again")
		return
	}
	b.log.Warn("the store has no room for its log, so it confirms more slowly; free some of the disk, raise --max-store-size, or run jpmq compact")
}

// followUsers opens the users, and lets commands on the data folder change them.
func (b *Broker) followUsers(c *core.Core) (*auth.Directory, error) {
	users, err := b.openUsers(c)
	if err != nil {
		return nil, err
	}
	stop, err := users.Follow(b.cfg.DataDir)
	if err != nil {
		return nil, err
	}
	b.closers.add(func() error { stop(); return nil })
	return users, nil
}

// closeWithStore has clients told at once if the store stops.
func (b *Broker) closeWithStore(s *service, store *persist.Store) {
	closing := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-store.Failed():
			b.log.Error("the store has stopped, so the broker stops too", zap.Error(store.Err()))
		case <-closing:
		}
		s.amqp.Close(store.Err())
	})
	b.closers.add(func() error {
		close(closing)
		watcher.Wait()
		return nil
	})
}
