package api

import (
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

// everything is a name that only a pattern of nothing but stars matches.
const everything = ""

type overviewJSON struct {
	Version     string             `json:"version"`
	Started     time.Time          `json:"started"`
	Clustered   bool               `json:"clustered"`
	User        string             `json:"user"`
	Connections int                `json:"connections"`
	StoreBytes  int64              `json:"store_bytes"`
	StoreFull   bool               `json:"store_full"`
	Views       int                `json:"views"`
	ViewBytes   int64              `json:"view_bytes"`
	Rights      rightsJSON[string] `json:"rights"`
}

func (a *api) overview(r *request) (any, error) {
	views := a.Core.ViewUsage()
	o := overviewJSON{
		Version: a.Version, Started: a.started.UTC(), Clustered: a.Cluster != nil, Connections: a.AMQP.ConnectionCount(),
		StoreBytes: a.StoreSize(), StoreFull: a.Core.StoreFull(), Views: views.Count, ViewBytes: views.Bytes, Rights: r.reach(),
	}
	if name := r.by.User(); name != auth.Anonymous {
		o.User = name
	}
	return o, nil
}

func (a *api) metrics(r *request) (any, error) {
	return responder(func(w http.ResponseWriter) error {
		_ = r.control.SetWriteDeadline(time.Now().Add(a.Timeout)) // fails only on a closed connection
		a.Metrics.Handler(r.by).ServeHTTP(w, r.Request)
		return nil
	}), nil
}

func (a *api) backup(r *request) (any, error) {
	for _, right := range []auth.Right{auth.Send, auth.Receive, auth.Define} {
		if !r.by.Rights.May(right, everything) {
			return nil, errorf(forbidden, "a backup holds every message and user, and user %s lacks the %s right on *", source.Quote(r.by.User()), right)
		}
	}
	return responder(func(w http.ResponseWriter) error {
		setMediaType(w, "application/octet-stream")
		out := a.paced(w)
		switch err := a.Backup(r.Context(), out); {
		case err == nil:
			r.audit("sent a backup")
			return nil
		case out.started:
			r.audit("abandoned a backup", zap.Error(err))
			panic(http.ErrAbortHandler) // so that the client cannot take what it has for the whole
		case errors.Is(err, persist.ErrLocked):
			return errorf(tooManyRequests, "%w", err)
		default:
			return errorf(internal, "%w", err)
		}
	}), nil
}
