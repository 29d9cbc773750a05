package listen

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// An endpoint is a parsed listening address.
type endpoint struct {
	scheme    string
	host      string // empty for every interface
	port      int
	secure    bool
	webSocket bool
}

// A schemeSet is the addresses that one kind of listener takes.
type schemeSet struct {
	byName map[string]endpoint
	plain  string // the scheme of a bare HOST:PORT
	forms  string // for errors
}

var amqpSchemes = schemeSet{
	plain: "amqp", forms: "HOST:PORT, or an amqp://, amqps://, ws:// or wss:// URL",
	byName: map[string]endpoint{
		"amqp":  {port: 5672},
		"amqps": {port: 5671, secure: true},
		"ws":    {port: 80, webSocket: true},
		"wss":   {port: 443, secure: true, webSocket: true},
	},
}

func (s schemeSet) parse(address string) (endpoint, error) {
	if strings.Contains(address, "@") { // not repeated, since it may hold a password
		return endpoint{}, errors.New("a listen address takes no user or password: add users with `jpmq user add`")
	}
	bad := func(why string) (endpoint, error) {
		return endpoint{}, fmt.Errorf("listen address %.100q: %s", address, why)
	}
	forms := "want " + s.forms

	text := address
	if !strings.Contains(text, "://") {
		if _, port, err := net.SplitHostPort(text); err != nil || port == "" {
			return bad(forms)
		}
		text = s.plain + "://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return bad(forms)
	}
	e, known := s.byName[u.Scheme]
	if !known {
		return bad(forms)
	}
	if u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		if e.webSocket {
			return bad("nothing may follow the port (a WebSocket listener serves every path)")
		}
		return bad("nothing may follow the port")
	}
	e.scheme, e.host = u.Scheme, u.Hostname()
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil {
			return bad("the port must be from 0 to 65535")
		}
		e.port = int(port)
	}
	return e, nil
}

// ParseURL checks an address as [Open] does, and returns it with its scheme and port.
func ParseURL(address string) (*url.URL, error) {
	e, err := amqpSchemes.parse(address)
	return e.url(), err
}

// network keeps 0.0.0.0 to IPv4, where Go would listen on IPv6 as well.
func (e endpoint) network() string {
	if ip, err := netip.ParseAddr(e.host); err == nil && ip.Is4() {
		return "tcp4"
	}
	return "tcp"
}

func (e endpoint) hostPort() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

func (e endpoint) url() *url.URL { return &url.URL{Scheme: e.scheme, Host: e.hostPort()} }

func (e endpoint) String() string { return e.url().String() }
