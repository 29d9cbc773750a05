package server

import (
	"cmp"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/listen"
)

const (
	maxFrameSize = 128 << 10

	// An idle connection holds only a small read buffer, and borrows a large one
	// while reads come back full.
	smallRead = 4 << 10
	largeRead = 256 << 10

	// outputTarget is how much is queued for the socket before links stop being fed.
	outputTarget = 256 << 10
	// maxUnreadReplies is how much other output a peer may leave unread before we stop reading too.
	maxUnreadReplies = 4 << 20
	// maxReusedOutput is the largest output buffer that a busy connection reuses.
	maxReusedOutput = 4 << 20

	// slowWrite is how long a write may block before the connection's links give up their turns.
	slowWrite = 100 * time.Millisecond
)

var largeBuffers = sync.Pool{New: func() any { return new([largeRead]byte) }}

// transport is a connection's socket and what its two goroutines tell each other.
type transport struct {
	socket  net.Conn
	written chan struct{}   // the writer has taken the output
	ctx     context.Context // ends with the writer, or when the socket is closed
	cancel  context.CancelFunc

	turnedAway atomic.Bool // the writer came to serve while the reader was at it
}

func newConn(s *Server, socket net.Conn, peer auth.Peer) *conn {
	c := &conn{server: s, core: s.cfg.Core, peer: peer}
	c.log = s.cfg.Log.WithLazy(zap.String("client", c.peer.Address))
	c.socket, c.written, c.wakeup = socket, make(chan struct{}, 1), make(chan struct{}, 1)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.account.wake = c.wakeWriter
	return c
}

func (c *conn) abort() {
	c.cancel()
	c.socket.Close()
}

func (c *conn) run() {
	defer c.abort()
	certificate, err := listen.Handshake(c.server.closing, c.socket)
	if err != nil {
		c.log.Info("handshake failed", zap.String("reason", clip(err.Error())))
		return
	}
	c.peer.Certificate = cmp.Or(c.peer.Certificate, certificate)
	c.engine = amqp.NewConn(c.engineConfig(), time.Now())
	var writer sync.WaitGroup
	writer.Go(c.write)
	c.read()
	writer.Wait()

	// A commit that is still under way may fail, and leave us deliveries to return.
	_ = c.core.Sync() // its callback has been told of any error
	c.input(nil, net.ErrClosed)
	c.server.budget.forget(&c.account)
}

func (c *conn) engineConfig() amqp.Config {
	cfg := &c.server.cfg
	config := amqp.Config{
		MaxFrameSize: maxFrameSize, Pieces: true,
		// What a paused session can still send stays a fraction of the budget.
		Window:         uint32(min(max(cfg.PendingBytes/8/maxFrameSize, 8), 1024)),
		MaxMessageSize: uint64(cfg.MessageSize), MaxMessageSizeHint: "--max-message-size",
		MaxLinks: cfg.Links, MaxLinksHint: "--max-links",
		HandshakeTimeout: cfg.HandshakeTimeout, HandshakeTimeoutHint: "--handshake-timeout",
		IdleTimeout: cfg.IdleTimeout, IdleTimeoutHint: "--idle-timeout",
	}
	for _, name := range cfg.Users.Mechanisms(c.peer) {
		config.Mechanisms = append(config.Mechanisms, codec.Symbol(name))
	}
	if cfg.TraceFrames {
		config.Trace = func(line string) { c.log.Info("frame", zap.String("frame", line)) }
	}
	return config
}

func (c *conn) read() {
	small := make([]byte, smallRead)
	for full := false; ; {
		var large *[largeRead]byte
		buf := small
		if full {
			large = largeBuffers.Get().(*[largeRead]byte)
			buf = large[:]
		}
		// The engine closes a silent peer first, unless the writer is stuck on it too.
		cfg := &c.server.cfg
		setTimeout(max(cfg.IdleTimeout, cfg.HandshakeTimeout)+closeTimeout, c.socket.SetReadDeadline)
		n, err := c.socket.Read(buf)
		done := c.input(buf[:n], err)
		full = n == len(buf)
		if large != nil {
			largeBuffers.Put(large)
		}
		if done {
			break
		}
		if err := c.throttleReads(); err != nil {
			c.input(nil, err)
			c.abort()
			return
		}
	}
	// Closing with unread input would reset the connection, and could take our
	// last frames with it.
	setTimeout(closeTimeout, c.socket.SetReadDeadline)
	_, _ = io.Copy(io.Discard, c.socket) // it ends in an error or EOF, and either will do
}

// input serves the connection after a read, and reports whether it is over.
func (c *conn) input(b []byte, readErr error) (done bool) {
	c.serving.Lock()
	c.mu.Lock()
	if len(b) > 0 {
		c.engine.Input(b, time.Now())
		c.serve()
	}
	if readErr != nil {
		c.engine.Lost(readErr)
		c.serve()
	}
	done = c.done
	urgent := c.hasUrgentOutput()
	c.mu.Unlock()
	c.serving.Unlock()
	if done || urgent || c.turnedAway.Load() {
		c.wakeWriter()
	}
	return done
}

// hasUrgentOutput reports whether the client may be waiting for some of the output. One that
// has asked for a commit waits for that, so the answers to its sends can share a write with it.
func (c *conn) hasUrgentOutput() bool {
	if c.commits > 0 {
		return c.engine.Buffered() > c.stagedBytes
	}
	return c.engine.Buffered() > 0
}

// throttleReads waits while reading more would only pile up replies or unstored messages.
func (c *conn) throttleReads() error {
	for {
		c.mu.Lock()
		unread := c.engine.Buffered()-c.deliveryBytes > maxUnreadReplies
		overdrawn := c.server.budget.overdrawn(&c.account)
		c.readPaused = overdrawn
		c.mu.Unlock()
		if !unread && !overdrawn {
			return nil
		}
		select {
		case <-c.written:
		case <-c.ctx.Done():
			return net.ErrClosed
		case <-time.After(c.server.cfg.IdleTimeout):
			if unread {
				return errNotReading
			}
		}
	}
}

func (c *conn) write() {
	defer c.cancel()
	timer := time.NewTimer(0)
	defer timer.Stop()
	stall := time.AfterFunc(time.Hour, c.suspendConsumers)
	stall.Stop()
	var out []byte
	for idle := false; ; {
		if idle {
			out = nil
		}
		var next time.Time
		var done bool
		out, next, done = c.output(out[:0])
		select {
		case c.written <- struct{}{}:
		default:
		}
		if len(out) > 0 {
			stall.Reset(slowWrite)
			_, err := c.socket.Write(out)
			stall.Stop()
			if err != nil {
				c.abort() // the reader then reports the loss
				return
			}
		}
		if done {
			c.closeWrite()
			return
		}
		if cap(out) > maxReusedOutput {
			out = nil
		}
		// The two output buffers are given up one after the other, once it is quiet.
		const quiet = time.Second
		wait := c.server.cfg.IdleTimeout
		if !next.IsZero() {
			wait = time.Until(next)
		}
		if cap(out) > smallRead {
			wait = min(wait, quiet)
		}
		timer.Reset(wait)
		select {
		case <-c.wakeup:
			idle = false
		case <-timer.C:
			idle = true
		}
	}
}

// output serves the connection unless the reader is at it, and returns what to write.
func (c *conn) output(spare []byte) (out []byte, next time.Time, done bool) {
	c.turnedAway.Store(true) // before the try, or the reader could be through without having seen it
	serving := c.serving.TryLock()
	c.turnedAway.Store(!serving)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalled = false
	if c.readPaused {
		c.engine.ExcuseSilence(time.Now())
	}
	next = c.engine.Tick(time.Now())
	if serving {
		defer c.serving.Unlock()
		c.serve()
		next, done = c.engine.Tick(time.Now()), c.done
		if len(c.ready) > 0 {
			c.wakeWriter() // there is room again once this output is written
		}
	}
	c.deliveryBytes, c.stagedBytes = 0, 0
	return c.engine.TakeOutput(spare), next, done
}

func (c *conn) closeWrite() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		if err := half.CloseWrite(); err == nil {
			setTimeout(closeTimeout, c.socket.SetReadDeadline)
			return
		}
	}
	c.socket.Close()
}

func (c *conn) congested() bool {
	return c.stalled || c.engine.Buffered() >= outputTarget
}

// setTimeout sets a deadline. That fails only on a closed socket, as the next read or write will report.
func setTimeout(d time.Duration, setDeadline func(time.Time) error) {
	_ = setDeadline(time.Now().Add(d))
}
