package api

import (
	"context"
	"net/http"

	"github.com/jpmq/jpmq/broker/internal/auth"
)

// A Door is what matters about the listener that a request came to.
type Door struct {
	Policy auth.Policy
	Hosts  []string // that it answers to, besides localhost and IP addresses
}

type doorKey struct{}

// Mark says that a request came to this door, and not to the API's own.
func (d Door) Mark(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), doorKey{}, d))
}

func (a *api) doorOf(r *http.Request) Door {
	if d, marked := r.Context().Value(doorKey{}).(Door); marked {
		return d
	}
	return Door{a.Policy, a.Hosts}
}
