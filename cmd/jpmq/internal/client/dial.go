package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/failover"
)

// Config says where and how to connect.
type Config struct {
	// URL is SCHEME://[USER[:PASSWORD]@]HOST[:PORT], or HOST:PORT for amqp.
	URL string
	// Others are the URLs of more nodes of its cluster, which are tried in turn.
	Others []string
	// Password serves when the URL has a user and no password.
	Password string
	// TLS is for amqps and wss. It may be nil.
	TLS *tls.Config
	// Timeout bounds connecting, and any silence of the broker after that.
	Timeout time.Duration
	// VirtualHost is a virtual host of RabbitMQ, or empty.
	VirtualHost string
	// WebSocketPath, with any query, takes the place of the path of a ws or wss URL.
	WebSocketPath string
	// Side is for a command with two brokers. Errors then advise its own flags and
	// variables: with "from", --from-tls-ca and JPMQ_FROM_PASSWORD.
	Side Side
}

// A Side names one of a command's brokers. It is empty if there is only one.
type Side string

// Flag returns this side's flag of a name such as "tls-ca".
func (s Side) Flag(name string) string {
	if s == "" {
		return "--" + name
	}
	return "--" + string(s) + "-" + name
}

// PasswordVariable returns the name of the environment variable with this side's password.
func (s Side) PasswordVariable() string {
	if s == "" {
		return "JPMQ_PASSWORD"
	}
	return "JPMQ_" + strings.ToUpper(string(s)) + "_PASSWORD"
}

// Brokers checks the configuration, and returns each URL as SCHEME://HOST:PORT, which is safe to show.
func (cfg Config) Brokers() (brokers []string, _ error) {
	endpoints, err := cfg.endpoints()
	for _, e := range endpoints {
		brokers = append(brokers, e.String())
	}
	return brokers, err
}

// URLs returns URL and the others.
func (cfg Config) URLs() []string { return append([]string{cfg.URL}, cfg.Others...) }

func (cfg Config) endpoints() (endpoints []endpoint, _ error) {
	for _, cfg.URL = range cfg.URLs() {
		e, err := parseURL(cfg)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// dialAny returns the first connection that dial makes. All nodes have the same users, so a
// login that one refuses is not tried at the next, where it would count as a further failure.
func dialAny[C any](ctx context.Context, cfg Config, dial func(context.Context, endpoint, Config) (C, error), discard func(C)) (conn C, _ error) {
	endpoints, err := cfg.endpoints()
	if err != nil {
		return conn, err
	}
	return failover.Attempts[C]{
		Nodes:   len(endpoints),
		Try:     func(ctx context.Context, node int) (C, error) { return dial(ctx, endpoints[node], cfg) },
		Discard: discard,
		Final:   func(err error) bool { return errors.Is(err, errLoginFailed) },
	}.First(ctx)
}

// ErrUnreachable matches the error for a broker that may only be down, or between two leaders.
var ErrUnreachable = errors.New("cannot reach")

// A forcedClose is the reason of a broker that ends a connection through no fault of ours.
type forcedClose string

func (f forcedClose) Error() string { return string(f) }

func (forcedClose) Is(target error) bool { return target == ErrUnreachable }

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671", "ws": "80", "wss": "443"}

// An endpoint is a URL with its credentials taken out, so that it can be shown.
type endpoint struct {
	url            url.URL
	user, password string
	side           Side
}

func (e endpoint) String() string { return e.url.Scheme + "://" + e.url.Host }

func (e endpoint) login() *login { return &login{user: e.user, password: e.password, side: e.side} }

func (e endpoint) secure() bool    { return e.url.Scheme == "amqps" || e.url.Scheme == "wss" }
func (e endpoint) webSocket() bool { return e.url.Scheme == "ws" || e.url.Scheme == "wss" }

// parseURL never repeats the URL in an error: in a malformed one, any part may be
// a password.
func parseURL(cfg Config) (endpoint, error) {
	text := cfg.URL
	if !strings.Contains(text, "://") {
		text = "amqp://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return endpoint{}, errors.New("the broker's URL must be SCHEME://[USER[:PASSWORD]@]HOST[:PORT], with characters such as / ? # % in a password percent-encoded")
	}
	port, known := defaultPorts[u.Scheme]
	if !known {
		return endpoint{}, errors.New("the broker's URL must start with amqp://, amqps://, ws:// or wss://")
	}
	password, inURL := u.User.Password()
	e := endpoint{url: *u, user: u.User.Username(), password: cmp.Or(password, cfg.Password), side: cfg.Side}
	e.url.User, e.url.Host = nil, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))

	if cfg.WebSocketPath != "" {
		if err := e.setPath(cfg.WebSocketPath); err != nil {
			return endpoint{}, err
		}
	}
	switch {
	case !e.webSocket() && (strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != ""):
		return endpoint{}, errors.New("nothing may follow the port in an amqp or amqps URL")
	case cfg.TLS != nil && !e.secure():
		return endpoint{}, fmt.Errorf("the %s flags need an amqps:// or wss:// URL, but it is %s", e.side.Flag("tls"), e)
	case e.user == "" && (inURL || e.password != ""):
		return endpoint{}, errors.New("a password needs a user: write the URL as SCHEME://USER@HOST")
	}
	return e, nil
}

// setPath does not repeat the path in an error, since its query may hold a token.
func (e *endpoint) setPath(path string) error {
	if !e.webSocket() {
		return fmt.Errorf("%s needs a ws:// or wss:// URL, but it is %s", e.side.Flag("ws-path"), e)
	}
	u, err := url.ParseRequestURI("/" + strings.TrimPrefix(path, "/"))
	if err != nil {
		return fmt.Errorf("%s must be the path of a URL, such as /ws", e.side.Flag("ws-path"))
	}
	e.url.Path, e.url.RawPath, e.url.RawQuery = u.Path, u.RawPath, u.RawQuery
	return nil
}

func (e endpoint) dial(ctx context.Context, cfg Config) (conn net.Conn, err error) {
	limited, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	switch {
	case e.webSocket():
		conn, err = e.dialWebSocket(limited, cfg.TLS)
	case e.secure():
		conn, err = (&tls.Dialer{Config: cfg.TLS}).DialContext(limited, "tcp", e.url.Host)
	default:
		conn, err = new(net.Dialer).DialContext(limited, "tcp", e.url.Host)
	}
	if err == nil {
		return conn, nil
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("cannot trust %s: %w (%s names the authorities to trust)", e, untrusted, e.side.Flag("tls-ca"))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, fmt.Errorf("cannot connect to %s: the other side does not speak TLS; is the URL's scheme or port wrong?", e)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil, errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w %s: no answer within %v (--timeout)", ErrUnreachable, e, cfg.Timeout)
	case errors.Is(err, syscall.ECONNREFUSED) && e.side == "":
		return nil, fmt.Errorf("%w %s: connection refused; start a broker with `jpmq serve`, or name one with --url", ErrUnreachable, e)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, fmt.Errorf("%w %s: %w", ErrUnreachable, e, failed.Err)
	}
	return nil, fmt.Errorf("cannot connect to %s: %w", e, err)
}
