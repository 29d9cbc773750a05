package interop

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// TestJMSReconnectInTransaction shows the two faults of Qpid JMS that the manual warns of,
// and that the options of the relay example avoid both.
func TestJMSReconnectInTransaction(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	qpidJMS.need(t)
	b := ownBroker(t, t.TempDir())
	for _, c := range []struct{ reconnects, prefetch, during, want string }{
		{"library", "1000", "idle", "1 2 2 3 3"},
		{"library", "0", "sending", "2 3"},
		{"program", "1000", "idle", "1 2 3"},
		{"program", "1000", "sending", "1 2 3"},
	} {
		name := c.reconnects + "." + c.during
		t.Run(name, func(t *testing.T) {
			proxy := cutOnce(t, b.hostPort("amqp"), "cut here")
			output(t, append(java("JmsInterrupted"), "amqp://"+proxy, name, c.reconnects, c.prefetch, c.during)...)
			bodies := output(t, jpmq(), "browse", name+".out", "--url", b.url())
			moved := strings.Fields(strings.ReplaceAll(bodies, `"`, ""))
			slices.Sort(moved)
			if got := strings.Join(moved, " "); got != c.want {
				t.Errorf("moved %s, want %s", got, c.want)
			}
		})
	}
}

// cutOnce returns the address of a proxy to target, which drops the first connection whose client sends marker.
func cutOnce(t *testing.T, target, marker string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var cut atomic.Bool
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			return // the client reports it
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		var sent []byte
		for chunk := make([]byte, 4096); ; {
			n, err := client.Read(chunk)
			sent = append(sent, chunk[:n]...)
			if err != nil || bytes.Contains(sent, []byte(marker)) && !cut.Swap(true) {
				return
			}
			if _, err := server.Write(chunk[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client)
		}
	}()
	return listener.Addr().String()
}
