package cluster

import (
	"context"
	"net"
)

// A Client is what a node has found out about a client that came to it.
type Client struct {
	HTTP    bool   `json:"http"` // or else AMQP
	Address string `json:"address"`
	Via     string `json:"via"` // that node
	// Certificate, in DER, has been verified.
	Certificate []byte `json:"certificate,omitempty"`

	// These are of the listener that the client came to.
	Scheme         string   `json:"scheme"`
	Loopback       bool     `json:"loopback"`
	AllowAnonymous bool     `json:"allow_anonymous"`
	Hosts          []string `json:"hosts,omitempty"`
}

// Forward opens a connection that the leader hands to its [Broker]. ctx bounds only the opening.
func (n *Node) Forward(ctx context.Context, leader Peer, client Client) (net.Conn, error) {
	conn, _, err := n.dial(ctx, leader, greeting{Purpose: forClient, Client: &client})
	if err != nil || client.HTTP {
		return conn, err
	}
	return uplink{conn}, nil
}

// admit is the leader's side of Forward.
func (m *member) admit(ctx context.Context, client Client) (take func(net.Conn), err error) {
	serve, err := m.node.broker.Admit(ctx, client)
	if err != nil || client.HTTP {
		return serve, err
	}
	return func(conn net.Conn) { serve(newDownlink(m.standbys.heard(client.Via), conn)) }, nil
}

// ClientURLs returns where each member serves AMQP. One that this node has not heard from has no URLs.
func (n *Node) ClientURLs() map[string][]string {
	urls := map[string][]string{}
	for _, s := range n.state.get().Members {
		heard, _ := n.clientURLs.Load(s.Name)
		urls[s.Name], _ = heard.([]string)
	}
	return urls
}
