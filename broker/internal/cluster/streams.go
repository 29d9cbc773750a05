package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// streams is the [raft.StreamLayer] of one member. Closing it cuts all its connections.
type streams struct {
	node     *Node
	ctx      context.Context
	cancel   context.CancelFunc
	incoming chan net.Conn
	hungUp   chan struct{} // an incoming connection has ended
	names    sync.Map      // of the peers, by raft.ServerAddress

	mu     sync.Mutex     // orders Accept and Close
	served sync.WaitGroup // the connections that Raft has accepted and not closed
}

func newStreams(n *Node) *streams {
	s := &streams{node: n, incoming: make(chan net.Conn), hungUp: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// offer hands Raft a connection that has been greeted.
func (s *streams) offer(conn net.Conn) {
	select {
	case s.incoming <- conn:
	case <-s.ctx.Done():
		conn.Close()
	}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	case conn := <-s.incoming:
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ctx.Err() != nil {
			conn.Close()
			return nil, net.ErrClosed
		}
		s.served.Add(1)
		return s.own(conn, s.noteHangUp), nil
	}
}

func (s *streams) noteHangUp() {
	s.served.Done()
	select {
	case s.hungUp <- struct{}{}:
	default:
	}
}

// note says whom to expect at an address, since Dial is given no name.
func (s *streams) note(id raft.ServerID, address raft.ServerAddress) {
	s.names.Store(address, string(id))
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	noted, _ := s.names.Load(address)
	name, _ := noted.(string)
	conn, _, err := s.node.dial(s.ctx, Peer{name, string(address)}, greeting{Purpose: forRaft})
	if err != nil {
		return nil, err
	}
	return s.own(conn, func() {}), nil
}

func (s *streams) Addr() net.Addr { return address(s.node.self.Address) }

func (s *streams) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
	return nil
}

// own ties a connection to the streams' life, and calls closed when its user closes it.
func (s *streams) own(conn net.Conn, closed func()) net.Conn {
	release := context.AfterFunc(s.ctx, func() { conn.Close() })
	return &ownedConn{conn, sync.OnceFunc(func() {
		release()
		closed()
	})}
}

type ownedConn struct {
	net.Conn
	release func()
}

func (c *ownedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// An address is a TCP address as it was given, without a look-up.
type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }
