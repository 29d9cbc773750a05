package broker

import (
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/token"
)

// followProvider starts to fetch the keys that tokens are checked with. A standby does
// too, so that a new leader has them even if the provider is down.
func (b *Broker) followProvider() (err error) {
	cfg := &b.cfg
	if cfg.OIDCIssuer+cfg.OIDCAudience+cfg.OIDCUserClaim == "" {
		return nil
	}
	b.tokens, err = token.Follow(token.Config{Issuer: cfg.OIDCIssuer, Audience: cfg.OIDCAudience, UserClaim: cfg.OIDCUserClaim, Log: b.log})
	if err == nil {
		b.closers.add(func() error { b.tokens.Close(); return nil })
	}
	return err
}

func (b *Broker) openUsers(store auth.Store) (*auth.Directory, error) {
	limits := &b.cfg.Limits
	return auth.Open(auth.Config{
		Store: store, Tokens: b.tokens, Log: b.log,
		Limits: auth.Limits{Connections: limits.UserConnections, Links: limits.UserLinks, Views: limits.UserViews},
	})
}
