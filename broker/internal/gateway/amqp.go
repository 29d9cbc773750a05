package gateway

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/url"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/cluster"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/listen"
)

// maxRefusing is how many clients beyond the limit are kept for long enough to be told so.
const maxRefusing = 128

// ServeAMQP accepts clients in the background, until l is closed.
func (g *Gateway) ServeAMQP(l *listen.Listener, policy auth.Policy) {
	g.running.Go(func() {
		listen.AcceptAll(g.closing, l, g.cfg.Log, func(socket net.Conn) {
			count := int(g.clients.Add(1))
			if count > g.cfg.Connections+maxRefusing {
				g.clients.Add(-1)
				socket.Close()
				return
			}
			client := cluster.Client{
				Address: socket.RemoteAddr().String(), Scheme: l.Scheme(), Via: g.node.Name(),
				Loopback: policy.Loopback, AllowAnonymous: policy.AllowAnonymous,
			}
			g.running.Go(func() {
				defer g.clients.Add(-1)
				g.serveAMQP(socket, client, count <= g.cfg.Connections)
			})
		})
	})
}

func (g *Gateway) serveAMQP(socket net.Conn, client cluster.Client, withinLimit bool) {
	certificate, err := listen.Handshake(g.closing, socket)
	if err != nil {
		g.cfg.Log.Info("handshake failed", zap.String("client", client.Address), zap.String("reason", fault.Clip(err.Error())))
		socket.Close()
		return
	}
	if certificate != nil {
		client.Certificate = certificate.Raw
	}
	if !withinLimit {
		g.refuse(socket, amqp.Errorf(amqp.ResourceLimitExceeded, "node %s is at its limit of %d connections (--max-connections)", client.Via, g.cfg.Connections))
		return
	}
	switch w, leader, err := g.route(g.closing, client); {
	case err != nil:
		g.refuse(socket, amqp.Errorf(amqp.ConnectionForced, "%v", err))
	case leader == nil:
		g.serveHere(w.service, socket, client)
	default:
		g.relay(w, socket, leader)
	}
}

func (g *Gateway) serveHere(service *Service, socket net.Conn, client cluster.Client) {
	certificate, err := certificateOf(client)
	if err != nil {
		g.cfg.Log.Warn("refused a client", zap.String("client", client.Address), zap.Error(err))
		socket.Close()
		return
	}
	peer := auth.Peer{Address: client.Address, Certificate: certificate, Policy: policyOf(client)}
	service.AMQP.Take(socket, peer, g.alternatives(client))
}

func policyOf(client cluster.Client) auth.Policy {
	return auth.Policy{Loopback: client.Loopback, AllowAnonymous: client.AllowAnonymous}
}

// certificateOf returns nil for a client that has none.
func certificateOf(client cluster.Client) (*x509.Certificate, error) {
	if client.Certificate == nil {
		return nil, nil
	}
	certificate, err := x509.ParseCertificate(client.Certificate)
	if err != nil {
		return nil, fmt.Errorf("node %s passed on an unreadable certificate: %w", client.Via, err)
	}
	return certificate, nil
}

// alternatives returns where else a client could connect as it has, or nothing unless that
// is known of every node: Qpid JMS forgets the servers that such a list leaves out.
func (g *Gateway) alternatives(client cluster.Client) (others []*url.URL) {
	for name, urls := range g.node.ClientURLs() {
		if name == client.Via {
			continue
		}
		found := firstUsable(urls, client)
		if found == nil {
			return nil
		}
		others = append(others, found)
	}
	return others
}

func firstUsable(urls []string, client cluster.Client) *url.URL {
	clientHost, _, _ := net.SplitHostPort(client.Address) // it is a socket's
	for _, text := range urls {
		u, err := url.Parse(text)
		if err == nil && u.Scheme == client.Scheme && (!cluster.IsLoopback(u.Hostname()) || cluster.IsLoopback(clientHost)) {
			return u
		}
	}
	return nil
}
