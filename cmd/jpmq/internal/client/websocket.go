package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/coder/websocket"
)

// largestWebSocketFrame is as much as Artemis takes by default. An AMQP frame may span several.
const largestWebSocketFrame = 64 << 10

func (e endpoint) dialWebSocket(ctx context.Context, security *tls.Config) (net.Conn, error) {
	var raw net.Conn
	transport := &http.Transport{
		TLSClientConfig: security,
		DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
			raw, err = new(net.Dialer).DialContext(ctx, network, address)
			return raw, err
		},
	}
	ws, _, err := websocket.Dial(ctx, e.url.String(), &websocket.DialOptions{
		Subprotocols: []string{"amqp"},
		HTTPClient: &http.Client{
			Transport: transport,
			// Credentials go only to the host that the user named.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	if request, ok := errors.AsType[*url.Error](err); ok { // its text repeats the URL's query
		err = fmt.Errorf("WebSocket handshake: %w", request.Err)
	}
	if err != nil {
		return nil, err
	}
	return webSocketConn{websocket.NetConn(context.WithoutCancel(ctx), ws, websocket.MessageBinary), raw}, nil
}

// A webSocketConn closes at once. AMQP has had its own closing handshake by then, and
// WebSocket's would wait many seconds for a broker that has stalled.
type webSocketConn struct {
	net.Conn
	raw net.Conn
}

func (c webSocketConn) Close() error {
	err := c.raw.Close()
	c.Conn.Close()
	return err
}

// Write keeps each WebSocket frame within [largestWebSocketFrame].
func (c webSocketConn) Write(p []byte) (written int, err error) {
	for frame := range slices.Chunk(p, largestWebSocketFrame) {
		n, err := c.Conn.Write(frame)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
