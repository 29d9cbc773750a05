// Package token checks the OAuth 2 and OpenID Connect tokens of one provider.
//
// A token passes only if a key that the provider has published lately signed it, for
// this audience, and it is in date. Nothing about it is sent to the provider, so logins
// go on through a short outage, and none is ever let in for want of an answer.
package token

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

const (
	maxSize = 16 << 10
	// clockSkew is how far the provider's clock may be ahead of ours.
	clockSkew = 30 * time.Second
)

// ErrUnavailable says that a token could not be checked, and a retry may work.
var ErrUnavailable = errors.New("the token cannot be checked, because the identity provider does not answer: try again shortly")

// algorithms are those with a public key. A shared secret would let a verifier forge tokens.
var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// Claims are what a good token says.
type Claims struct {
	User    string
	Scopes  []string
	Expires time.Time
}

// Verify checks a token. If no known key signed it, Verify waits for the provider's
// present keys, until ctx ends at the latest. With the error for an expired token comes its user.
func (p *Provider) Verify(ctx context.Context, raw string) (Claims, error) {
	if len(raw) > maxSize {
		return Claims{}, fmt.Errorf("the token has more than %d bytes", maxSize)
	}
	signature := &signatureCheck{provider: p}
	config := &oidc.Config{ClientID: p.cfg.Audience, SupportedSigningAlgs: algorithms, SkipExpiryCheck: true} // readClaims checks the times
	verified, err := oidc.NewVerifier(p.cfg.Issuer, signature, config).Verify(ctx, raw)
	if signature.unchecked != nil {
		return Claims{}, signature.unchecked
	}
	if err != nil {
		return Claims{}, err
	}
	return p.readClaims(verified)
}

func (p *Provider) readClaims(t *oidc.IDToken) (Claims, error) {
	var known struct {
		Scope     scopes      `json:"scope"`
		Scp       scopes      `json:"scp"`
		NotBefore json.Number `json:"nbf"`
	}
	var all map[string]any
	if err := errors.Join(t.Claims(&known), t.Claims(&all)); err != nil {
		return Claims{}, fmt.Errorf("the token's claims are malformed: %w", err)
	}
	if start, err := known.NotBefore.Float64(); err == nil && start > float64(time.Now().Add(clockSkew).Unix()) {
		return Claims{}, errors.New("the token is not valid yet")
	}
	user, _ := all[p.cfg.UserClaim].(string)
	if user == "" {
		return Claims{}, fmt.Errorf("the token has no text in its claim %q (--oidc-user-claim)", p.cfg.UserClaim)
	}
	if t.Expiry.Before(time.Now()) {
		return Claims{User: user}, fmt.Errorf("the token expired at %s", t.Expiry.UTC().Format(time.RFC3339))
	}
	return Claims{User: user, Scopes: append(known.Scope, known.Scp...), Expires: t.Expiry}, nil
}

// scopes come as one text with spaces between, or from some providers as a list.
type scopes []string

func (s *scopes) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = strings.Fields(text)
	return nil
}

// A signatureCheck is the oidc.KeySet of one token.
type signatureCheck struct {
	provider  *Provider
	unchecked error // why there is no verdict, which the library would flatten to text
}

func (s *signatureCheck) VerifySignature(ctx context.Context, raw string) ([]byte, error) {
	if payload, err := s.provider.trustedKeys().VerifySignature(ctx, raw); err == nil {
		return payload, nil
	}
	if s.unchecked = s.provider.awaitFetch(ctx); s.unchecked != nil {
		return nil, s.unchecked
	}
	return s.provider.trustedKeys().VerifySignature(ctx, raw)
}
