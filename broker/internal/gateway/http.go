package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/api"
	"github.com/jpmq/jpmq/broker/internal/cluster"
)

// HTTP returns a handler that takes each request to the broker.
func (g *Gateway) HTTP(door api.Door) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		client := cluster.Client{
			HTTP: true, Address: r.RemoteAddr, Scheme: "http", Via: g.node.Name(), Hosts: door.Hosts,
			Loopback: door.Policy.Loopback, AllowAnonymous: door.Policy.AllowAnonymous,
		}
		if r.TLS != nil {
			client.Scheme = "https"
			if len(r.TLS.VerifiedChains) > 0 {
				client.Certificate = r.TLS.PeerCertificates[0].Raw
			}
		}
		switch w, leader, err := g.route(r.Context(), client); {
		case err != nil:
			api.Unavailable(out, err.Error())
		case leader == nil:
			w.service.HTTP.ServeHTTP(out, r)
		default:
			g.proxy(w, leader, out, r)
		}
	})
}

// UnlessServing returns a handler that uses standby only while this node has no service.
func (g *Gateway) UnlessServing(standby http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if w := g.way(); w.service != nil && g.leads(w) {
			w.service.HTTP.ServeHTTP(out, r)
		} else {
			standby.ServeHTTP(out, r)
		}
	})
}

// proxy passes one request on. When the way ends, the old leader has a moment to answer:
// the request may be the one that made it step down.
func (g *Gateway) proxy(w *way, leader net.Conn, out http.ResponseWriter, r *http.Request) {
	defer leader.Close()
	defer context.AfterFunc(w.ctx, func() { _ = leader.SetDeadline(time.Now().Add(lastWords)) })()
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", w.leader.Address
			p.Out.URL.RawQuery = p.In.URL.RawQuery // or a malformed parameter would be dropped, and not refused
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return leader, nil },
			DisableKeepAlives: true, DisableCompression: true,
		},
		ErrorHandler: func(out http.ResponseWriter, _ *http.Request, _ error) {
			api.Unavailable(out, "the cluster's leader was lost during the request, which may or may not have taken effect")
		},
		ErrorLog: g.requests.server.ErrorLog,
	}
	proxy.ServeHTTP(patientWriter{out, g.cfg.IdleTimeout}, r)
}

// A patientWriter lets an answer take any time, as long as it moves.
type patientWriter struct {
	http.ResponseWriter
	timeout time.Duration
}

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.timeout)) // the write reports a closed connection
	return w.ResponseWriter.Write(p)
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A requestServer serves the requests that standbys pass on. It is its own listener.
type requestServer struct {
	server   http.Server
	incoming chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

// A passedConn carries the request of a standby's client.
type passedConn struct {
	net.Conn
	client  cluster.Client
	service *Service
}

type passedKey struct{}

func startRequestServer(g *Gateway) *requestServer {
	s := &requestServer{incoming: make(chan net.Conn), closed: make(chan struct{})}
	errorLog, _ := zap.NewStdLogAt(g.cfg.Log, zap.DebugLevel) // the level is a valid one
	s.server = http.Server{
		Handler: s, ErrorLog: errorLog,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, passedKey{}, conn)
		},
		ReadHeaderTimeout: g.cfg.HandshakeTimeout, ReadTimeout: g.cfg.IdleTimeout,
	}
	g.running.Go(func() { _ = s.server.Serve(s) }) // only close ends it
	return s
}

func (s *requestServer) take(conn net.Conn, client cluster.Client, service *Service) {
	select {
	case s.incoming <- &passedConn{conn, client, service}:
	case <-s.closed:
		conn.Close()
	}
}

// ServeHTTP makes a request look as it did at the standby.
func (*requestServer) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	passed := r.Context().Value(passedKey{}).(*passedConn) //nolint:forcetypeassert // see take
	client := passed.client
	certificate, err := certificateOf(client)
	if err != nil {
		api.Unavailable(out, err.Error())
		return
	}
	r = api.Door{Policy: policyOf(client), Hosts: client.Hosts}.Mark(r)
	r.RemoteAddr = client.Address
	if client.Scheme == "https" {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
		if certificate != nil {
			chain := []*x509.Certificate{certificate}
			r.TLS.PeerCertificates, r.TLS.VerifiedChains = chain, [][]*x509.Certificate{chain}
		}
	}
	passed.service.HTTP.ServeHTTP(out, r)
}

// Accept implements [net.Listener].
func (s *requestServer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (s *requestServer) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

// Addr implements [net.Listener].
func (*requestServer) Addr() net.Addr { return &net.TCPAddr{} }

func (s *requestServer) close() {
	_ = errors.Join(s.Close(), s.server.Close()) // neither can fail
}
