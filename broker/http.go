package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/api"
	"github.com/jpmq/jpmq/broker/internal/listen"
)

// A webServer answers health checks from the broker's first moment, so that a long
// recovery is not taken for a hang, and everything else once the broker is ready.
type webServer struct {
	listener *listen.HTTPListener
	server   http.Server
	ready    atomic.Pointer[readiness]

	cancel  context.CancelFunc
	running sync.WaitGroup // Serve, and each connection
	open    atomic.Int64   // connections
}

type readiness struct {
	handler http.Handler
	failure func() error           // of the store
	leader  func() (string, error) // nil for a single broker
}

// mostWebConnections keeps HTTP clients from using up the descriptors that AMQP needs.
const mostWebConnections = 1024

// lastWords is how long a request that a stop cuts short has to say how far it got.
const lastWords = time.Second

func (b *Broker) listenHTTP() error {
	for _, name := range b.cfg.HTTPHosts {
		if err := listen.CheckHostName(name); err != nil {
			return err
		}
	}
	if b.cfg.HTTP == "" {
		return nil
	}
	l, err := listen.OpenHTTP(b.cfg.HTTP, b.listenConfig())
	if err != nil {
		return fmt.Errorf("cannot serve HTTP (choose another address with --http, or --http off): %w", err)
	}
	closing, cancel := context.WithCancel(context.Background())
	w := &webServer{listener: l, cancel: cancel}
	errorLog, _ := zap.NewStdLogAt(b.log, zap.DebugLevel) // the level is a valid one
	w.server = http.Server{
		Handler: w, ConnState: w.track, ErrorLog: errorLog,
		BaseContext:       func(net.Listener) context.Context { return closing },
		ReadHeaderTimeout: b.cfg.Limits.HandshakeTimeout, ReadTimeout: b.cfg.Limits.IdleTimeout, IdleTimeout: b.cfg.Limits.IdleTimeout,
	}
	w.running.Go(func() {
		if err := w.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			b.log.Error("stopped serving HTTP", zap.Error(err))
		}
	})
	b.web = w
	return nil
}

// serveHTTP opens the API, the metrics and the console.
func (b *Broker) serveHTTP(ready readiness) {
	if w := b.web; w != nil {
		w.ready.Store(&ready)
		b.log.Info("serving HTTP", zap.String("http", w.listener.Addr().String()), zap.String("console", w.listener.URL()))
	}
}

func (w *webServer) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	ready := w.ready.Load()
	switch check := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"; {
	case ready == nil && r.URL.Path != "/healthz":
		api.Unavailable(out, "the broker is starting")
	case !check:
		ready.handler.ServeHTTP(out, r)
	case ready != nil && ready.failure() != nil:
		api.Unavailable(out, "the store has stopped")
	case r.URL.Path == "/readyz" && ready.leader != nil:
		ready.tellLeader(out)
	default:
		fmt.Fprintln(out, "ok")
	}
}

func (r *readiness) tellLeader(out http.ResponseWriter) {
	leader, err := r.leader()
	if err != nil {
		api.Unavailable(out, err.Error())
		return
	}
	fmt.Fprintf(out, "ok\nleader %s\n", leader)
}

func (w *webServer) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if w.running.Add(1); w.open.Add(1) > mostWebConnections {
			conn.Close()
		}
	case http.StateClosed:
		w.open.Add(-1)
		w.running.Done()
	}
}

// close ends every request, and waits until none can touch the broker any more.
func (w *webServer) close() {
	w.cancel()
	grace, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	if w.server.Shutdown(grace) != nil {
		_ = w.server.Close() // an error is about a listener that is of no use now
	}
	w.running.Wait()
}
