// Package listen owns the broker's sockets: plain TCP, TLS, and WebSocket over
// either. Whatever the transport, the caller gets a [net.Conn] that carries a
// stream of AMQP bytes, or of HTTP for an [HTTPListener].
//
// Accept returns as soon as TCP connects. TLS and WebSocket handshakes run in
// the background under a timeout, so a slow client holds up nobody, and counts
// against the caller's connection limit from its first moment.
package listen

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"
)

const defaultHandshakeTimeout = 10 * time.Second

// Config holds the settings of a listener. One Config can serve several: each
// uses the parts that its scheme needs.
type Config struct {
	// CertFile and KeyFile are the PEM files that amqps and wss need. With
	// ClientCAFile, clients may show a certificate, and it must then verify. A
	// change to any of the three takes effect at the next handshake.
	CertFile, KeyFile, ClientCAFile string

	// Origins lists the web pages that may connect over WebSocket (--ws-origin),
	// each as SCHEME://HOST[:PORT], or * for any.
	Origins []string

	// HandshakeTimeout bounds the TLS and WebSocket handshakes together. Zero
	// means 10 seconds.
	HandshakeTimeout time.Duration

	// Log hears of certificate reloads. It may be nil.
	Log *zap.Logger
}

// A Listener is a [net.Listener] for one address.
type Listener struct {
	tcp      net.Listener
	endpoint endpoint
	loopback bool
	timeout  time.Duration
	tls      *tls.Config  // nil without TLS
	origins  originPolicy // for WebSocket
}

// Open listens on HOST:PORT, or on an amqp://, amqps://, ws:// or wss:// URL,
// whose ports default to 5672, 5671, 80 and 443. Port 0 picks a free port.
func Open(address string, cfg Config) (*Listener, error) { return amqpSchemes.open(address, cfg) }

func (s schemeSet) open(address string, cfg Config) (*Listener, error) {
	e, err := s.parse(address)
	if err != nil {
		return nil, err
	}
	l, err := open(e, cfg)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", e, err)
	}
	return l, nil
}

func open(e endpoint, cfg Config) (l *Listener, err error) {
	if cfg.HandshakeTimeout <= 0 {
		cfg.HandshakeTimeout = defaultHandshakeTimeout
	}
	if cfg.Log == nil {
		cfg.Log = zap.NewNop()
	}
	l = &Listener{endpoint: e, timeout: cfg.HandshakeTimeout}
	if e.secure {
		if l.tls, err = newTLSConfig(cfg); err != nil {
			return nil, err
		}
	}
	if e.webSocket {
		if l.origins, err = parseOrigins(cfg.Origins); err != nil {
			return nil, err
		}
	}
	if l.tcp, err = net.Listen(e.network(), e.hostPort()); err != nil {
		return nil, err
	}
	bound := l.tcp.Addr().(*net.TCPAddr)
	l.loopback = bound.IP.IsLoopback()
	l.endpoint.port = bound.Port
	if e.host == "" {
		l.endpoint.host = bound.IP.String()
	}
	return l, nil
}

// URL returns the listener's address with its scheme and real port.
func (l *Listener) URL() string { return l.endpoint.String() }

// Scheme returns that of the listener's URL.
func (l *Listener) Scheme() string { return l.endpoint.scheme }

// Loopback reports whether the listener is bound to loopback only.
func (l *Listener) Loopback() bool { return l.loopback }

// Addr returns the bound TCP address.
func (l *Listener) Addr() net.Addr { return l.tcp.Addr() }

// Close stops listening. Accepted connections stay open.
func (l *Listener) Close() error { return l.tcp.Close() }

// Accept returns the next connection, which the caller must close. Its errors
// are those of TCP: [net.ErrClosed] after Close, and passing ones such as a
// lack of file descriptors.
//
// A plain connection is a [*net.TCPConn], so vectored writes work. Closing any
// other takes a second at most.
func (l *Listener) Accept() (net.Conn, error) {
	raw, err := l.tcp.Accept()
	switch {
	case err != nil:
		return nil, err
	case l.endpoint.webSocket:
		return l.serveWebSocket(raw), nil
	case l.endpoint.secure:
		return l.serveTLS(raw), nil
	default:
		return raw, nil
	}
}

// Handshake waits for the TLS and WebSocket handshakes of a connection from
// Accept, and returns the client's verified certificate, or nil if it has none.
// Call it before wrapping or using the connection. Its error says why the client
// was turned away, and logging that is up to the caller.
func Handshake(ctx context.Context, conn net.Conn) (*x509.Certificate, error) {
	switch c := conn.(type) {
	case *tlsConn:
		return c.handshake.wait(ctx)
	case *webSocketConn:
		return c.handshake.wait(ctx)
	default:
		return nil, nil
	}
}
