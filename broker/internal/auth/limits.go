package auth

import (
	"cmp"
	"errors"
)

// Limits bound what one user has open at a time, over all of that user's connections.
// In a user's own limits a 0 leaves it to the broker's, and there it means no limit.
type Limits struct {
	Connections int `json:"connections,omitempty"`
	Links       int `json:"links,omitempty"`
	Views       int `json:"views,omitempty"` // distinct SP/OF pairs
}

func (l Limits) validate() error {
	if min(l.Connections, l.Links, l.Views) < 0 {
		return errors.New("a user's limit cannot be negative")
	}
	return nil
}

// Limits returns those that apply to the principal now.
func (p *Principal) Limits() Limits {
	var own Limits
	if a := p.directory.current.Load().users[p.name]; a != nil && p.basis != byToken {
		own = a.limits
	}
	usual := p.directory.cfg.Limits
	return Limits{cmp.Or(own.Connections, usual.Connections), cmp.Or(own.Links, usual.Links), cmp.Or(own.Views, usual.Views)}
}
