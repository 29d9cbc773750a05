package broker

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/api"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/gateway"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/listen"
	"github.com/jpmq/jpmq/internal/replica"
)

// A member is a broker's part in a cluster. It implements [cluster.Broker].
type member struct {
	*gateway.Gateway
	broker    *Broker
	files     []definitionFile
	listeners []*listen.Listener

	standbyAPI atomic.Pointer[http.Handler] // with the last users that this node knew
}

// ServeHTTP serves while the node does not lead.
func (m *member) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*m.standbyAPI.Load()).ServeHTTP(w, r)
}

func (m *member) setUsers(records map[uint64][]byte) error {
	users, err := m.broker.openUsers(followedUsers(records))
	if err != nil {
		return err
	}
	cfg := m.broker.apiConfig(users)
	m.standbyAPI.Store(new(api.NewStandby(cfg, m.HTTP(api.Door{Policy: cfg.Policy, Hosts: cfg.Hosts}))))
	return nil
}

// followedUsers is the [auth.Store] of a standby.
type followedUsers map[uint64][]byte

func (u followedUsers) UserRecords() map[uint64][]byte { return u }

func (followedUsers) SetUserRecords([][]byte, bool) error { return journal.ErrNotLeader }

func (m *member) StandBy(founding bool) cluster.Standby {
	if !founding {
		m.setUsersFileAside()
	}
	return &standby{Standby: core.NewStandby(m.broker.coreConfig()), member: m}
}

// setUsersFileAside keeps a file that was not the founder's from overruling the cluster's
// users in a backup, or after a recovery.
func (m *member) setUsersFileAside() {
	path := filepath.Join(m.broker.cfg.DataDir, auth.FileName)
	if err := os.Rename(path, path+".unused"); !errors.Is(err, os.ErrNotExist) {
		m.broker.log.Warn("the cluster has users of its own, so those of this folder do not count", zap.String("file", path+".unused"), zap.Error(err))
	}
}

// A standby implements [cluster.Standby].
type standby struct {
	*core.Standby
	member   *member
	caughtUp bool
}

func (s *standby) Apply(c replica.Change) error {
	if err := s.Standby.Apply(c); err != nil || !s.caughtUp {
		return err
	}
	return s.followUsers()
}

func (s *standby) CaughtUp() error {
	s.caughtUp = true
	return s.followUsers()
}

func (s *standby) followUsers() error {
	if users, changed := s.ChangedUsers(); changed {
		return s.member.setUsers(users)
	}
	return nil
}

func (s *standby) Lead(ctx context.Context, spell *cluster.Spell) error {
	c, err := s.Promote(spell.Log)
	if err != nil {
		return err
	}
	err = s.member.serve(ctx, spell, &service{store: spell.Log, core: c})
	if closeErr := c.Close(); !errors.Is(closeErr, journal.ErrNotLeader) {
		err = errors.Join(err, closeErr)
	}
	return err
}

// serve returns when ctx has ended, and the clients are gone.
func (m *member) serve(ctx context.Context, spell *cluster.Spell, s *service) (err error) {
	b := m.broker
	if s.users, err = b.openUsers(s.core); err != nil {
		return err
	}
	if spell.Founding { // before any other node can lead without them
		if err := s.users.Import(b.cfg.DataDir); err != nil {
			return err
		}
	}
	if !spell.Ready(ctx) {
		return nil
	}
	// A file that would stop one leader would stop each in turn.
	if err := b.apply(ctx, s.core, m.files); err != nil && ctx.Err() == nil {
		b.log.Error("serving without a file of definitions, and those after it", zap.Error(err))
	}
	for _, l := range m.listeners {
		if err := s.users.CheckListener(l.URL(), b.policy(l)); err != nil {
			b.log.Warn("nobody can log in at a listener", zap.Error(err))
		}
	}
	s.amqp = b.newAMQP(s)
	b.service.Store(s)
	m.Offer(&gateway.Service{AMQP: s.amqp, HTTP: until(ctx, b.newAPI(s))})

	<-ctx.Done()
	err = m.setUsers(s.core.UserRecords())
	m.Offer(nil)
	b.service.Store(nil)
	s.amqp.Close(context.Cause(ctx))
	return err
}

// until cancels a handler's requests when ctx ends.
func until(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		next.ServeHTTP(w, r.WithContext(request))
	})
}
