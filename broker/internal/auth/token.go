package auth

import (
	"context"
	"errors"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/token"
)

// scopePrefix starts the scopes that give rights, such as jpmq.send:orders*.
const scopePrefix = "jpmq."

var (
	errNoTokens     = errors.New("this broker takes no tokens, since it runs without --oidc-issuer: use a password, which over HTTP is Basic")
	errTokenRefused = errors.New("login failed: the token is expired, not for this broker, or not from its provider")
)

// TakesTokens reports whether there is a provider of tokens.
func (d *Directory) TakesTokens() bool { return d.cfg.Tokens != nil }

// LoginToken checks a token that came by other means than SASL, such as an HTTP bearer.
// It may wait for the provider, and fail with [token.ErrUnavailable].
func (d *Directory) LoginToken(ctx context.Context, peer Peer, raw string) (*Principal, error) {
	return attempt{d, peer, "bearer"}.byToken(ctx, "", raw)
}

// byToken skips the throttle: a token cannot be guessed, and a fleet whose
// tokens have expired should not slow the passwords of its host.
func (a attempt) byToken(ctx context.Context, authzid, raw string) (*Principal, error) {
	provider := a.directory.cfg.Tokens
	if provider == nil {
		a.logFailure("", errNoTokens)
		return nil, errNoTokens
	}
	claims, err := provider.Verify(ctx, raw)
	if err == nil {
		err = checkHolder(claims.User, authzid)
	}
	if err != nil {
		a.logFailure(claims.User, err)
		if errors.Is(err, token.ErrUnavailable) || ctx.Err() != nil {
			return nil, token.ErrUnavailable
		}
		return nil, errTokenRefused
	}
	rights, ignored := rightsOf(claims.Scopes)
	p := &Principal{directory: a.directory, name: claims.User, basis: byToken, scopes: rights.compile(), expires: claims.Expires}
	details := []zap.Field{zap.Any("rights", rights), zap.Time("expires", claims.Expires)}
	if len(ignored) > 0 {
		details = append(details, zap.Strings("ignored_scopes", ignored))
	}
	a.logLogin(p, details...)
	return p, nil
}

func checkHolder(name, authzid string) error {
	switch {
	case name == Anonymous:
		return errors.New("that name stands for clients who have not logged in")
	case authzid != "" && authzid != name:
		return errors.New("asked to act as " + quote(authzid))
	}
	return validateName(name)
}

// rightsOf reads the scopes that are meant for us. ignored are those of them that make no sense.
func rightsOf(scopes []string) (rights Rights, ignored []string) {
	lists := map[Right]*[]string{Send: &rights.Send, Receive: &rights.Receive, Define: &rights.Define}
	for _, scope := range scopes {
		rest, ours := strings.CutPrefix(scope, scopePrefix)
		if !ours {
			continue
		}
		right, pattern, _ := strings.Cut(rest, ":")
		if list := lists[Right(right)]; list != nil && validatePattern(pattern) == nil {
			*list = append(*list, pattern)
		} else {
			ignored = append(ignored, scope)
		}
	}
	return rights, ignored
}

// xoauth2 takes the token from "user=NAME\x01auth=Bearer TOKEN\x01\x01". The name is the token's to say.
func (e *Exchange) xoauth2(response string) (*Principal, error) {
	for field := range strings.SplitSeq(response, "\x01") {
		if scheme, raw, _ := strings.Cut(field, " "); strings.EqualFold(scheme, "auth=Bearer") {
			return e.byToken(e.ctx, "", raw)
		}
	}
	return nil, e.refuse(e.ctx, "", errors.New("malformed XOAUTH2 response"))
}
