package api

import (
	"context"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/console"
	"github.com/jpmq/jpmq/typesys/source"
)

// NewStandby returns the handler of a node that runs no broker. It answers for the node
// itself, with its metrics, its view of the cluster and the console that shows that, and
// passes the rest to leader.
// cfg needs no Core, AMQP, Backup or StoreSize.
func NewStandby(cfg Config, leader http.Handler) http.Handler {
	a := &api{Config: cfg}
	mux := http.NewServeMux()
	mux.Handle("/metrics", a.checkHost(a.endpoint(map[string]route{http.MethodGet: {handle: a.metrics}})))
	mux.Handle(prefix+"/cluster", a.checkHost(a.endpoint(map[string]route{http.MethodGet: {handle: a.getCluster}})))
	mux.Handle("/", a.checkHost(console.Handler()))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; !strings.HasPrefix(path, "/api") || path == prefix+"/cluster" {
			mux.ServeHTTP(w, r)
		} else {
			leader.ServeHTTP(w, r)
		}
	})
}

var errNoCluster = errorf(notFound, "this broker is no node of a cluster; it was started without --node and --peers")

func (a *api) getCluster(r *request) (any, error) {
	if a.Cluster == nil {
		return nil, errNoCluster
	}
	return a.Cluster.Status(r.Context()), nil
}

// mayChangeCluster asks for all rights, since a new node gets a copy of everything.
func (a *api) mayChangeCluster(r *request) error {
	if a.Cluster == nil {
		return errNoCluster
	}
	for _, right := range []auth.Right{auth.Send, auth.Receive, auth.Define} {
		if !r.by.May(right, everything) {
			return errorf(forbidden, "changing the cluster takes all three rights on *, and user %s lacks %s", source.Quote(r.by.User()), right)
		}
	}
	return nil
}

func (a *api) addNode(r *request) (any, error) {
	if err := a.mayChangeCluster(r); err != nil {
		return nil, err
	}
	var node cluster.Peer
	if err := r.decode(a.DefinitionSize, "--max-definition-size", &node); err != nil {
		return nil, err
	}
	if err := a.Cluster.Add(r.Context(), node); err != nil {
		return nil, err
	}
	r.audit("added a node", zap.Stringer("node", node))
	return nil, nil
}

func (a *api) removeNode(r *request) (any, error) {
	if err := a.mayChangeCluster(r); err != nil {
		return nil, err
	}
	if err := a.Cluster.Remove(r.Context(), r.name()); err != nil {
		return nil, err
	}
	r.audit("removed a node", zap.String("node", r.name()))
	return nil, nil
}

func (a *api) stepDown(r *request) (any, error) {
	if err := a.mayChangeCluster(r); err != nil {
		return nil, err
	}
	// Stepping down cancels all requests, and this one must outlast that.
	if err := a.Cluster.StepDown(context.WithoutCancel(r.Context())); err != nil {
		return nil, err
	}
	r.audit("stepped down")
	return nil, nil
}
