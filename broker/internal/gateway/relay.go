package gateway

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/jpmq/jpmq/amqp"
)

// relay passes bytes between a client and the leader, until either leaves or the way ends.
// A client that the leader has not said goodbye to gets a close from here.
func (g *Gateway) relay(w *way, client, leader net.Conn) {
	defer client.Close()
	defer leader.Close()
	hangUp := sync.OnceValue(func() *time.Timer {
		return time.AfterFunc(lastWords, func() {
			client.Close()
			leader.Close()
		})
	})
	defer func() { hangUp().Stop() }()
	defer context.AfterFunc(w.ctx, func() {
		hangUp()
		_ = leader.SetDeadline(time.Now()) // it fails only on a closed connection
	})()

	var inbound sync.WaitGroup
	defer inbound.Wait()
	inbound.Go(func() {
		g.copyToLeader(leader, client)
		hangUp()
		closeWrite(leader)
		// Closing with unread input would reset the connection, and could take our last frames with it.
		_, _ = io.Copy(io.Discard, client)
	})

	var frames frameScanner
	clientErr := copyFrames(client, leader, &frames)
	if clientErr == nil && frames.needsClose() {
		_, _ = client.Write(closeFrame(amqp.ConnectionForced, g.whyCutOff())) // there is nobody else to tell
	}
	hangUp()
	closeWrite(client)
	if clientErr != nil { // a reset could reach the leader ahead of the news that the client has gone
		_, _ = io.Copy(io.Discard, leader)
	}
}

func (g *Gateway) whyCutOff() string {
	if g.node.Stopping() {
		return "the node is shutting down, and what was not acknowledged is in doubt"
	}
	return "the cluster's leader has changed or cannot be reached, and what was not acknowledged is in doubt; connect again"
}

// copyToLeader also ends when the client has been silent for longer than the leader allows.
func (g *Gateway) copyToLeader(leader, client net.Conn) {
	var buffer readBuffer
	for {
		_ = client.SetReadDeadline(time.Now().Add(max(g.cfg.IdleTimeout, g.cfg.HandshakeTimeout) + lastWords))
		readErr := buffer.fill(client)
		if _, err := leader.Write(buffer.data); err != nil || readErr != nil {
			return
		}
		buffer.discard(len(buffer.data))
	}
}

// copyFrames passes on only whole frames. It returns the client's error, or nil when the leader has ended.
func copyFrames(client, leader net.Conn, frames *frameScanner) error {
	var buffer readBuffer
	for ended := false; !ended; {
		ended = buffer.fill(leader) != nil
		whole, ok := frames.scan(buffer.data)
		if whole > 0 {
			if _, err := client.Write(buffer.data[:whole]); err != nil {
				return err
			}
		}
		buffer.discard(whole)
		ended = ended || !ok
	}
	return nil
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		conn.Close()
	}
}

// A readBuffer is small for a quiet connection, and grows while reads fill it.
type readBuffer struct {
	data   []byte
	filled bool // by the last read
}

const (
	smallRead = 4 << 10
	largeRead = 256 << 10
)

func (b *readBuffer) fill(from io.Reader) error {
	if len(b.data) == cap(b.data) || b.filled && cap(b.data) < largeRead {
		b.data = append(make([]byte, 0, max(smallRead, 2*cap(b.data))), b.data...)
	}
	n, err := from.Read(b.data[len(b.data):cap(b.data)])
	b.data = b.data[:len(b.data)+n]
	b.filled = len(b.data) == cap(b.data)
	return err
}

func (b *readBuffer) discard(n int) {
	if n > 0 {
		b.data = b.data[:copy(b.data, b.data[n:])]
	}
}
