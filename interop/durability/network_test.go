//go:build linux

package durability

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// A network carries all that nodes say to each other, through a proxy in front of each.
// It knows who calls from the greeting that opens a connection.
type network struct {
	t *testing.T

	mu      sync.Mutex
	changed sync.Cond
	cuts    map[route]cut
	calls   map[*peerCall]bool
	slow    bool // refills dawdle, so that faults can meet them
}

type route struct{ from, to string }

type cut uint8

const (
	// stalled holds the bytes that go this way until it heals, as lost packets do.
	stalled cut = iota + 1
	// rejected ends the connections that were opened this way, as a firewall does.
	rejected
)

// A peerCall is one connection between nodes.
type peerCall struct {
	route
	caller, callee net.Conn
	forSnapshot    bool
	bytes          int // that the caller has sent since its greeting
}

func (c *peerCall) hangUp() {
	c.caller.Close()
	c.callee.Close()
}

func (c *peerCall) isRefilling() bool {
	const longestOffer = 2000
	return c.forSnapshot && c.bytes > longestOffer
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, cuts: map[route]cut{}, calls: map[*peerCall]bool{}}
	n.changed.L = &n.mu
	t.Cleanup(n.heal)
	return n
}

// proxy returns the address at which others are to call the node that listens at target.
func (n *network) proxy(name, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(n.t, err)
	n.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.connect(caller, name, target)
		}
	}()
	return listener.Addr().String()
}

func (n *network) connect(caller net.Conn, name, target string) {
	defer caller.Close()
	c := &peerCall{route: route{to: name}, caller: caller}
	greeting, err := c.readGreeting()
	if err != nil {
		return
	}
	n.awaitRoute(c.route) // even a dead node's refusal cannot cross a partition
	if c.callee, err = net.Dial("tcp", target); err != nil {
		return
	}
	defer c.callee.Close()
	if !n.admit(c) {
		return
	}
	defer n.forget(c)
	if _, err := c.callee.Write(greeting); err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { n.carry(c, c.callee, caller, c.route) })
	both.Go(func() { n.carry(c, caller, c.callee, route{c.to, c.from}) })
	both.Wait()
}

func (c *peerCall) readGreeting() ([]byte, error) {
	raw := make([]byte, 4)
	if _, err := io.ReadFull(c.caller, raw); err != nil {
		return nil, err
	}
	raw = append(raw, make([]byte, uint16(binary.BigEndian.Uint32(raw)))...)
	if _, err := io.ReadFull(c.caller, raw[4:]); err != nil {
		return nil, err
	}
	var greeting struct {
		From    struct{ Name string }
		Purpose string
	}
	err := json.Unmarshal(raw[4:], &greeting)
	c.from, c.forSnapshot = greeting.From.Name, greeting.Purpose == "snapshot"
	return raw, err
}

func (n *network) admit(c *peerCall) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cuts[c.route] == rejected {
		return false
	}
	n.calls[c] = true
	return true
}

func (n *network) forget(c *peerCall) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.calls, c)
}

func (n *network) carry(c *peerCall, to, from net.Conn, way route) {
	buffer := make([]byte, 16<<10)
	for {
		size, err := from.Read(buffer)
		n.awaitRoute(way)
		if way == c.route {
			time.Sleep(n.note(c, size))
		}
		if _, writeErr := to.Write(buffer[:size]); writeErr != nil || err != nil && err != io.EOF { //nolint:errorlint // as io.Reader has it
			c.hangUp()
			return
		}
		if err != nil {
			_ = to.(*net.TCPConn).CloseWrite() // the other way hears of any failure
			return
		}
	}
}

// note counts a caller's bytes, and returns how long to hold them back.
func (n *network) note(c *peerCall, size int) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	was := c.isRefilling()
	c.bytes += size
	if n.slow && !was && c.isRefilling() {
		return 500 * time.Millisecond
	}
	return 0
}

func (n *network) awaitRoute(way route) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[way] == stalled {
		n.changed.Wait()
	}
}

// cut cuts one way between two nodes.
func (n *network) cut(from, to string, how cut) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[route{from, to}] = how
	for c := range n.calls {
		if n.cuts[c.route] == rejected {
			c.hangUp()
		}
	}
	n.changed.Broadcast()
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	n.slow = false
	n.changed.Broadcast()
}

func (n *network) slowRefills() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.slow = true
}

// refilling returns the name of a node that is being sent a snapshot, or "".
func (n *network) refilling() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.calls {
		if c.isRefilling() {
			return c.to
		}
	}
	return ""
}
