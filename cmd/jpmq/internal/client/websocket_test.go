package client

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func TestWebSocketTakesAPathAndKeepsFramesSmall(t *testing.T) {
	type request struct {
		uri  string
		body []byte
	}
	sent, got := bytes.Repeat([]byte("0123456789"), 30_000), make(chan request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen := request{uri: r.RequestURI}
		defer func() { got <- seen }()
		ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"amqp"}})
		if err != nil {
			return
		}
		defer func() { _ = ws.CloseNow() }()
		ws.SetReadLimit(65_536)
		for err == nil && len(seen.body) < len(sent) {
			var frame []byte
			_, frame, err = ws.Read(r.Context())
			seen.body = append(seen.body, frame...)
		}
	}))
	defer server.Close()

	cfg := Config{URL: strings.Replace(server.URL, "http", "ws", 1), WebSocketPath: "$servicebus/web%2Fsocket?a=b@c", Timeout: time.Minute}
	to, err := parseURL(cfg)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := to.dial(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if n, err := conn.Write(sent); n != len(sent) || err != nil {
		t.Errorf("wrote %d bytes: %v", n, err)
	}
	if seen := <-got; seen.uri != "/$servicebus/web%2Fsocket?a=b@c" || !bytes.Equal(seen.body, sent) {
		t.Errorf("the server got %d bytes at %s", len(seen.body), seen.uri)
	}
}
