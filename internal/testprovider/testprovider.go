// Package testprovider is an OpenID Connect provider for tests. It signs whatever it is asked to.
package testprovider

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// Audience is that of its tokens.
const Audience = "jpmq"

// Claims are those of a token.
type Claims = map[string]any

// A Provider publishes one key at a time.
type Provider struct {
	Issuer   string
	Down     atomic.Bool // it answers 503
	Requests atomic.Int64

	t     testing.TB
	mu    sync.Mutex
	key   *rsa.PrivateKey
	keyID string
}

// New returns a provider that listens nowhere. It is a handler, and a transport to itself.
func New(t testing.TB, issuer string) *Provider {
	p := &Provider{t: t, Issuer: issuer}
	p.Rotate()
	return p
}

// Start serves a provider on loopback until the test ends.
func Start(t testing.TB) *Provider {
	server := httptest.NewUnstartedServer(nil)
	p := New(t, "http://"+server.Listener.Addr().String())
	server.Config.Handler = p
	server.Start()
	t.Cleanup(server.Close)
	return p
}

// Rotate withdraws the key and publishes a new one.
func (p *Provider) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		p.t.Fatal(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key, p.keyID = key, rand.Text()
}

// Token returns a token for the user "ann" that is good for a day, but for the given claims. A nil leaves one out.
func (p *Provider) Token(changes Claims) string {
	claims := Claims{"iss": p.Issuer, "aud": Audience, "sub": "ann", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(claims)
	if err != nil {
		p.t.Fatal(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return oidctest.SignIDToken(p.key, p.keyID, oidc.RS256, string(payload))
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Requests.Add(1)
	if p.Down.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	p.mu.Lock()
	server := oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: p.keyID, Algorithm: oidc.RS256}}}
	p.mu.Unlock()
	server.SetIssuer(p.Issuer)
	server.ServeHTTP(w, r)
}

// RoundTrip answers without a socket, so that a test can run in virtual time.
func (p *Provider) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}
