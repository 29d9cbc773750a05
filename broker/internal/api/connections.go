package api

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/server"
	"github.com/jpmq/jpmq/typesys/source"
)

type connectionJSON struct {
	ID uint64 `json:"id"`
	clientJSON
	Opened    time.Time `json:"opened"`
	Consumers int       `json:"consumers"`
	Producers int       `json:"producers"`
	MayClose  bool      `json:"may_close"`
}

func (a *api) visibleConnections(r *request) []server.Connection {
	open := a.AMQP.Connections()
	if r.by.May(auth.Receive, everything) {
		return open
	}
	return slices.DeleteFunc(open, func(c server.Connection) bool { return c.Identity() != r.by.Identity() })
}

func (a *api) listConnections(r *request) (any, error) {
	consumers, producers := a.Core.Links()
	return mapped(a.visibleConnections(r), func(c server.Connection) connectionJSON {
		return connectionJSON{c.ID, describeClient(&c.Client), c.Opened.UTC(), consumers[c.ID], producers[c.ID], r.mayClose(&c.Client)}
	}), nil
}

// mayClose reports whether the caller may close a client's connection. Tokens of one name
// can differ in their scopes, so the name alone gives a token no right.
func (r *request) mayClose(other *access.Client) bool {
	user, _ := r.by.Rights.(*auth.Principal)
	hasToken := user != nil && user.HasToken()
	return !hasToken && other.Identity() == r.by.Identity() || r.hasEveryRight()
}

// longestReason keeps the whole text within the smallest frame that a client may ask for.
const longestReason = 200

func (a *api) disconnect(r *request) (any, error) {
	id, reason := r.id("connection", r.PathValue("id")), r.query.Get("reason")
	if len(reason) > longestReason {
		r.faultf("the reason has %d bytes; the limit is %d", len(reason), longestReason)
	}
	if r.err != nil {
		return nil, r.err
	}
	errNotOpen := errorf(notFound, "you can see no open connection with the id %d", id)
	open := a.visibleConnections(r)
	i := slices.IndexFunc(open, func(c server.Connection) bool { return c.ID == id })
	if i < 0 {
		return nil, errNotOpen
	}
	owner := &open[i].Client
	if !r.mayClose(owner) {
		return nil, errorf(forbidden, "user %s may close only their own connections, and none with a token; any other takes all three rights on *", source.Quote(r.by.User()))
	}

	told := "an operator closed the connection"
	if reason != "" {
		told += ": " + reason
	}
	found, err := a.AMQP.Disconnect(r.Context(), id, told)
	if !found {
		return nil, errNotOpen
	}
	r.audit("closed a connection", zap.Uint64("connection", id), zap.String("of", owner.User()), ifGiven("reason", reason))
	return nil, err
}
