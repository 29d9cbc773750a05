package token

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"go.uber.org/zap"
)

const (
	// refreshEvery bounds how long a key is trusted after the provider withdrew it.
	refreshEvery = time.Minute
	// trustFor bounds that while the provider cannot be asked.
	trustFor = time.Hour
	// leastPause between two fetches keeps forged tokens from flooding the provider.
	leastPause = time.Second
)

// Config says whose tokens count.
type Config struct {
	Issuer, Audience string
	UserClaim        string // "sub" if empty
	Log              *zap.Logger
	Transport        http.RoundTripper // nil for the default
}

// A Provider follows the keys of an issuer. It is safe for concurrent use.
//
// It does not use oidc.RemoteKeySet, which keeps a withdrawn key for as long as
// no token names a new one, and fetches once for every forged token.
type Provider struct {
	cfg    Config
	client *http.Client
	wanted chan struct{} // somebody waits for next

	mu        sync.Mutex
	keys      []crypto.PublicKey
	fetchedAt time.Time
	next      *fetch // the one that has not started yet

	stop    context.CancelFunc
	stopped chan struct{}
}

type fetch struct {
	done chan struct{}
	err  error
}

// Follow starts to fetch an issuer's keys, until [Provider.Close]. It does not wait for
// them, so that a provider that is down does not keep a broker from starting.
func Follow(cfg Config) (*Provider, error) {
	if cfg.Issuer == "" || cfg.Audience == "" {
		return nil, errors.New("logins by token need both --oidc-issuer and --oidc-audience")
	}
	if err := checkURL(cfg.Issuer); err != nil {
		return nil, fmt.Errorf("--oidc-issuer %w", err)
	}
	cfg.UserClaim = cmp.Or(cfg.UserClaim, "sub")
	ctx, stop := context.WithCancel(context.Background())
	p := &Provider{
		cfg: cfg, client: newClient(cfg.Transport), wanted: make(chan struct{}, 1),
		next: &fetch{done: make(chan struct{})}, stop: stop, stopped: make(chan struct{}),
	}
	go p.run(ctx)
	return p, nil
}

// Close ends the fetching.
func (p *Provider) Close() {
	p.stop()
	<-p.stopped
	p.client.CloseIdleConnections()
}

func (p *Provider) run(ctx context.Context) {
	defer close(p.stopped)
	var trouble error
	for first := true; ; first = false {
		err := p.refresh(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && trouble == nil:
			p.cfg.Log.Error("cannot fetch the identity provider's keys", zap.String("issuer", p.cfg.Issuer), zap.Error(err))
		case err == nil && (first || trouble != nil):
			p.cfg.Log.Info("fetched the identity provider's keys", zap.String("issuer", p.cfg.Issuer))
		}
		trouble = err
		if !p.rest(ctx) {
			return
		}
	}
}

// rest waits until the next fetch is due or wanted, and reports false if ctx ends first.
func (p *Provider) rest(ctx context.Context) bool {
	due := time.After(refreshEvery)
	select {
	case <-time.After(leastPause):
	case <-ctx.Done():
		return false
	}
	select {
	case <-due:
	case <-p.wanted:
	case <-ctx.Done():
		return false
	}
	return true
}

func (p *Provider) refresh(ctx context.Context) error {
	p.mu.Lock()
	f := p.next
	p.next = &fetch{done: make(chan struct{})}
	p.mu.Unlock()
	defer close(f.done)

	keys, err := fetchKeys(ctx, p.client, p.cfg.Issuer)
	if err != nil {
		f.err = ErrUnavailable
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys, p.fetchedAt = keys, time.Now()
	return nil
}

// awaitFetch waits for a fetch that starts after the call, and so sees any key that signed a token in hand.
func (p *Provider) awaitFetch(ctx context.Context) error {
	p.mu.Lock()
	f := p.next
	p.mu.Unlock()
	select {
	case p.wanted <- struct{}{}:
	default:
	}
	select {
	case <-f.done:
		return f.err
	case <-p.stopped:
		return ErrUnavailable
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Provider) trustedKeys() *oidc.StaticKeySet {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.fetchedAt) > trustFor {
		return &oidc.StaticKeySet{}
	}
	return &oidc.StaticKeySet{PublicKeys: p.keys}
}
