// Package api is the broker's HTTP front end: the JSON API that openapi.yaml describes,
// and the door to the metrics and the console.
//
// A caller is a user with the rights that it has over AMQP, and the queue core checks
// them. Like the AMQP front end, this one reports a change only once it is on disk.
package api

import (
	"context"
	_ "embed"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/console"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/metrics"
	"github.com/jpmq/jpmq/broker/internal/server"
	"github.com/jpmq/jpmq/typesys/source"
)

//go:embed openapi.yaml
var openAPI []byte

const prefix = "/api/v1"

// Config is what the API needs.
type Config struct {
	Core      *core.Core
	AMQP      *server.Server
	Users     *auth.Directory
	Metrics   *metrics.Metrics
	Cluster   *cluster.Node // nil for a single broker
	Backup    func(context.Context, io.Writer) error
	StoreSize func() int64
	Log       *zap.Logger
	Version   string

	Policy auth.Policy
	Hosts  []string // that it answers to, besides localhost and IP addresses

	MessageSize, DefinitionSize int64
	// Timeout is how long a client may stall in sending a request or taking an answer.
	Timeout time.Duration
}

type api struct {
	Config
	started time.Time
	// Browses, purges and moves, and large bodies take turns, so that callers cannot crowd out the links.
	scans, changes, uploads turns
	plans                   plans
}

// A route is one operation of openapi.yaml.
type route struct {
	method, path string
	params       string // of the query, with spaces between
	handle       handler
}

// A handler returns what to answer with: a responder, nil for no content, or else a value for JSON.
type handler func(*request) (any, error)

func (a *api) routes() []route {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	return []route{
		{get, "/overview", "", a.overview},
		{get, "/definitions", "", a.listDefinitions},
		{post, "/definitions", "dry_run", a.applyDefinitions},
		{get, "/definitions/export", "", a.exportDefinitions},
		{get, "/types", "", a.listTypes},
		{del, "/types/{name}", "dry_run", a.dropType},
		{del, "/defaults/{name}", "dry_run", a.dropDefaults},
		{get, "/queues", "", a.listQueues},
		{get, "/queues/{name}", "", a.getQueue},
		{del, "/queues/{name}", "subscription dry_run discard detach plan", a.dropQueue},
		{get, "/queues/{name}/messages", "subscription type sp of state consumer transaction dead_reason dead_from limit after $name", a.browse},
		{post, "/queues/{name}/messages", "", a.send},
		{post, "/queues/{name}/purge", "subscription $name", a.purge},
		{post, "/queues/{name}/move", "subscription to $name", a.move},
		{post, "/queues/{name}/rerank", "dry_run", a.rerank},
		{get, "/plans/{id}", "", a.getPlan},
		{del, "/plans/{id}", "", a.cancelPlan},
		{post, "/explain", "$name", a.explain},
		{get, "/connections", "", a.listConnections},
		{del, "/connections/{id}", "reason", a.disconnect},
		{get, "/transactions", "", a.listTransactions},
		{get, "/consumers", "queue", a.listConsumers},
		{get, "/rejections", "queue", a.listRejections},
		{get, "/cluster", "", a.getCluster},
		{post, "/cluster/nodes", "", a.addNode},
		{del, "/cluster/nodes/{name}", "", a.removeNode},
		{post, "/cluster/step-down", "", a.stepDown},
		{get, "/users", "", a.listUsers},
		{post, "/users", "confirm", a.addUser},
		{put, "/users/{name}", "confirm", a.replaceUser},
		{del, "/users/{name}", "confirm", a.removeUser},
		{get, "/backup", "", a.backup},
		{get, "/openapi.yaml", "", func(*request) (any, error) { return document{"application/yaml", openAPI}, nil }},
	}
}

// New returns the handler of everything but the health checks.
func New(cfg Config) http.Handler {
	a := &api{Config: cfg, started: time.Now(), scans: make(turns, 2), changes: make(turns, 2), uploads: make(turns, 4)}
	byPath := map[string]map[string]route{"/metrics": {http.MethodGet: {handle: a.metrics}}}
	for _, r := range a.routes() {
		if byPath[prefix+r.path] == nil {
			byPath[prefix+r.path] = map[string]route{}
		}
		byPath[prefix+r.path][r.method] = r
	}
	mux := http.NewServeMux()
	for pattern, methods := range byPath {
		mux.Handle(pattern, a.endpoint(methods))
	}
	mux.HandleFunc("/api", a.unknownRoute)
	mux.HandleFunc("/api/", a.unknownRoute)
	mux.Handle("/", console.Handler())
	return a.checkHost(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect, and so let an unset variable in /queues/$Q/purge name another route.
		if p := r.URL.EscapedPath(); strings.HasPrefix(p, "/api/") && p != path.Clean(p) {
			a.unknownRoute(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}))
}

func (a *api) unknownRoute(w http.ResponseWriter, r *http.Request) {
	a.fail(w, errorf(notFound, "there is no route %s %s; %s/openapi.yaml lists them", r.Method, source.Quote(r.URL.Path), prefix))
}

func (a *api) endpoint(methods map[string]route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		route, ok := methods[r.Method]
		if !ok {
			allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
			w.Header().Set("Allow", allowed)
			a.fail(w, errorf(methodNotAllowed, "%s takes only %s", source.Quote(r.URL.Path), allowed))
			return
		}
		req, err := a.admit(w, r, strings.Fields(route.params))
		var result any
		if err == nil {
			result, err = req.serve(route.handle)
		}
		if err == nil {
			err = a.answer(w, result)
		}
		if err != nil {
			a.fail(w, err)
		}
	}
}

// turns is a semaphore.
type turns chan struct{}

// take waits for a turn, which lasts until the request's handler returns.
func (t turns) take(r *request) error {
	select {
	case t <- struct{}{}:
		r.turns = append(r.turns, t)
		return nil
	case <-r.Context().Done():
		return r.Context().Err()
	}
}
