package token

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/testprovider"
)

// issuer is never dialled: the tests' transport answers for it.
const issuer = "http://127.0.0.1"

type rig struct {
	*testing.T
	*testprovider.Provider
	follower *Provider
}

// inVirtualTime runs a test with a provider, which is not followed yet.
func inVirtualTime(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(&rig{T: t, Provider: testprovider.New(t, issuer)}) })
}

func (r *rig) follow(transport http.RoundTripper) {
	var err error
	r.follower, err = Follow(Config{Issuer: issuer, Audience: testprovider.Audience, Log: zap.NewNop(), Transport: transport})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(r.follower.Close)
	synctest.Wait()
}

func (r *rig) passes(raw string) Claims {
	r.Helper()
	claims, err := r.follower.Verify(r.Context(), raw)
	if err != nil {
		r.Fatal(err)
	}
	return claims
}

func (r *rig) fails(raw, want string) {
	r.Helper()
	_, err := r.follower.Verify(r.Context(), raw)
	if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrUnavailable) != (want == unavailable) {
		r.Errorf("got %v, want an error with %q", err, want)
	}
}

const unavailable = "does not answer"

func TestClaims(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.follow(r.Provider)
		for _, claims := range []testprovider.Claims{
			{"scope": " a  b"}, {"scope": []string{"a", "b"}}, {"scp": "a b"},
			{"scope": "a", "scp": []string{"b"}, "aud": []string{"other", "jpmq"}, "nbf": time.Now().Unix() + 5},
		} {
			if got := r.passes(r.Token(claims)); got.User != "ann" || !slices.Equal(got.Scopes, []string{"a", "b"}) || time.Until(got.Expires) != 24*time.Hour {
				r.Errorf("%v gives %+v", claims, got)
			}
		}
		r.follower.cfg.UserClaim = "email"
		if got := r.passes(r.Token(testprovider.Claims{"email": "bob@example.com"})); got.User != "bob@example.com" {
			r.Errorf("the user is %q", got.User)
		}
	})
}

func TestBadTokens(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.follow(r.Provider)
		now := time.Now().Unix()
		r.fails(r.Token(testprovider.Claims{"exp": now - 1}), "expired")
		r.fails(r.Token(testprovider.Claims{"exp": nil}), "expired")
		r.fails(r.Token(testprovider.Claims{"nbf": now + 60}), "not valid yet")
		r.fails(r.Token(testprovider.Claims{"aud": "other"}), "audience")
		r.fails(r.Token(testprovider.Claims{"aud": nil}), "audience")
		r.fails(r.Token(testprovider.Claims{"iss": issuer + "/other"}), "different provider")
		r.fails(r.Token(testprovider.Claims{"sub": nil}), "--oidc-user-claim")
		r.fails(r.Token(testprovider.Claims{"scope": 7}), "malformed")
		r.fails(r.Token(testprovider.Claims{"pad": strings.Repeat("x", maxSize)}), "bytes")
		r.fails(testprovider.New(r.T, issuer).Token(nil), "signature")

		encode := base64.RawURLEncoding.EncodeToString
		good, other := strings.Split(r.Token(nil), "."), strings.Split(r.Token(testprovider.Claims{"sub": "root"}), ".")
		r.fails(good[0]+"."+other[1]+"."+good[2], "signature")
		r.fails(encode([]byte(`{"alg":"none"}`))+"."+good[1]+".", "algorithm")
		r.fails(oidctest.SignIDToken(make([]byte, 32), "", "HS256", "{}"), "algorithm")
	})
}

func TestKeysRotate(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.follow(r.Provider)
		first := r.Token(nil)
		r.passes(first)
		r.Rotate()
		second := r.Token(nil)
		r.passes(second)
		r.fails(first, "signature")

		r.Rotate() // and nobody shows a token of the new key
		time.Sleep(refreshEvery + time.Second)
		r.fails(second, "signature")
	})
}

func TestAProviderThatIsDown(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		good := r.Token(nil)
		r.Down.Store(true)
		r.follow(r.Provider)
		r.fails(good, unavailable)
		r.Down.Store(false)
		r.passes(good)

		r.Down.Store(true)
		time.Sleep(trustFor - time.Minute)
		r.passes(good)
		r.fails(testprovider.New(r.T, issuer).Token(nil), unavailable)
		r.fails(r.Token(testprovider.Claims{"exp": time.Now().Unix() - 1}), "expired")
		time.Sleep(2 * time.Minute)
		r.fails(good, unavailable)
	})
}

type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestAProviderThatHangs(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.follow(silence{})
		began := time.Now()
		r.fails(r.Token(nil), unavailable)
		if took := time.Since(began); took >= 10*time.Second {
			r.Errorf("the answer took %v, and so would miss the handshake's timeout", took)
		}
	})
}

func TestForgedTokensShareAFetch(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.follow(r.Provider)
		forged, before := testprovider.New(r.T, issuer).Token(nil), r.Requests.Load()
		var clients sync.WaitGroup
		for range 50 {
			clients.Go(func() { r.fails(forged, "signature") })
		}
		clients.Wait()
		if n := r.Requests.Load() - before; n != 2 {
			r.Errorf("%d requests, want one for discovery and one for the keys", n)
		}
	})
}

func TestOnlyHTTPSCountsBeyondLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"https://login.example/realm": true, "http://localhost:1": true, "http://[::1]:1": true,
		"http://login.example": false, "http://localhost.example": false, "login.example": false, "https://a:b@login.example": false, "": false,
	} {
		if err := checkURL(address); (err == nil) != want {
			t.Errorf("%q gives %v", address, err)
		}
	}
}
