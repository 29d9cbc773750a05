package cluster

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/fault"
)

// The formats of what nodes say to each other and of the entries that they replicate.
// Two nodes work together if their ranges overlap.
const (
	oldestFormat = 1
	newestFormat = 1
)

const (
	greetingTimeout = 5 * time.Second
	maxMessage      = 256 << 10
)

// A purpose is what a connection between nodes is for.
type purpose string

const (
	forStatus   purpose = "status"
	forRaft     purpose = "raft"
	forSnapshot purpose = "snapshot"
	forClient   purpose = "client"
)

// A greeting opens every connection between nodes.
type greeting struct {
	OldestFormat int      `json:"oldest_format"`
	NewestFormat int      `json:"newest_format"`
	Cluster      string   `json:"cluster"`
	From         Peer     `json:"from"`
	To           string   `json:"to"`
	URLs         []string `json:"urls,omitempty"` // for its clients
	Purpose      purpose  `json:"purpose"`
	Client       *Client  `json:"client,omitempty"`
}

// A welcome answers a greeting.
type welcome struct {
	Refusal string   `json:"refusal,omitempty"`
	Report  report   `json:"report"`
	URLs    []string `json:"urls,omitempty"`
}

// A refusal is a peer's reason for turning a connection down.
type refusal struct {
	peer   Peer
	reason string
}

func (r refusal) Error() string { return fmt.Sprintf("%s refuses: %s", r.peer, fault.Clip(r.reason)) }

// writeMessage writes a length, and then JSON.
func writeMessage(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	return err
}

// readMessage reads no further than the message's end.
func readMessage(r io.Reader, message any) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxMessage {
		return errors.New("the other end is no jpmq node, or only one of the two uses TLS")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return json.Unmarshal(data, message)
}

// dial connects to a peer and greets it. ctx bounds only that.
func (n *Node) dial(ctx context.Context, to Peer, g greeting) (net.Conn, report, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	if err := n.cfg.checkProtected(to.Address); err != nil {
		return nil, report{}, err
	}
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", to.Address)
	if err != nil {
		return nil, report{}, err
	}
	conn := raw
	if n.tls != nil {
		host, _, _ := net.SplitHostPort(to.Address) // it has been dialed
		conn = tls.Client(conn, n.tls.Client(host))
	}
	g.OldestFormat, g.NewestFormat = oldestFormat, newestFormat
	g.Cluster, g.From, g.To, g.URLs = n.state.get().Cluster, n.self, to.Name, n.urls

	keep := context.AfterFunc(ctx, func() { raw.Close() })
	var w welcome
	err = writeMessage(conn, g)
	if err == nil {
		err = readMessage(conn, &w)
	}
	if kept := keep(); !kept {
		err = context.Cause(ctx)
	}
	if err == nil && w.Refusal != "" {
		err = refusal{to, w.Refusal}
	}
	if err != nil {
		raw.Close()
		return nil, report{}, err
	}
	n.clientURLs.Store(to.Name, w.URLs)
	return conn, w.Report, nil
}

func (n *Node) servePeer(raw net.Conn) {
	conn := raw
	if n.tls != nil {
		conn = tls.Server(raw, n.tls.Server())
	}
	take, err := n.answerGreeting(conn, raw)
	if err != nil {
		// A prober that gave up, or a health check, has nothing to say.
		if _, network := errors.AsType[net.Error](err); !network && !errors.Is(err, io.EOF) {
			n.warn("refused a peer", zap.Stringer("from", raw.RemoteAddr()), zap.String("reason", fault.Clip(err.Error())))
		}
		raw.Close()
		return
	}
	take(conn)
}

// answerGreeting returns who is to take the connection.
func (n *Node) answerGreeting(conn, raw net.Conn) (take func(net.Conn), err error) {
	ctx, cancel := context.WithTimeout(n.ctx, greetingTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	var g greeting
	if err := readMessage(conn, &g); err != nil {
		return nil, err
	}
	if err := n.checkGreeting(g); err != nil {
		_ = writeMessage(conn, welcome{Refusal: err.Error()}) // the refusal matters more
		return nil, err
	}
	if g.Cluster != "" && n.state.get().Cluster == "" {
		n.caller.Store(&g.From)
	}
	if _, listed := n.state.get().Members.find(g.From.Name); listed {
		n.clientURLs.Store(g.From.Name, g.URLs)
	}
	if take, err = n.taker(ctx, g); err != nil { // it will pass, and is not worth a warning
		return hangUp, writeMessage(conn, welcome{Refusal: err.Error()})
	}
	return take, writeMessage(conn, welcome{Report: n.report(), URLs: n.urls})
}

func hangUp(conn net.Conn) { conn.Close() }

func (n *Node) taker(ctx context.Context, g greeting) (take func(net.Conn), err error) {
	m := n.member.Load()
	switch {
	case g.Purpose == forStatus:
		return hangUp, nil
	case m == nil:
		return nil, errors.New("it is joining, starting or being refilled")
	case g.Purpose == forRaft:
		return m.streams.offer, nil
	case g.Purpose == forSnapshot:
		return n.receiveSnapshot, nil
	case g.Purpose == forClient:
		return m.admit(ctx, *g.Client)
	}
	return nil, fmt.Errorf("it takes no connection for %.100q", g.Purpose)
}

func (n *Node) checkGreeting(g greeting) error {
	own := n.state.get().Cluster
	switch {
	case g.NewestFormat < oldestFormat || g.OldestFormat > newestFormat:
		return fmt.Errorf("node %s has formats %d to %d, and node %s has %d to %d; upgrade the older",
			g.From.Name, g.OldestFormat, g.NewestFormat, n.self.Name, oldestFormat, newestFormat)
	case g.To != n.self.Name:
		return fmt.Errorf("this is node %s, and not %s; check --node and --peers", n.self.Name, g.To)
	case own != "" && g.Cluster != own && (g.Cluster != "" || g.Purpose != forStatus):
		if g.Cluster != "" && g.From.check() == nil {
			n.stranger.Store(&stranger{g.From, time.Now()})
		}
		return fmt.Errorf("node %s is of cluster %q, and node %s of cluster %q", g.From.Name, g.Cluster, n.self.Name, own)
	case g.Purpose == forClient && g.Client == nil:
		return errors.New("the greeting describes no client")
	}
	return nil
}

// A report is what a node says of itself.
type report struct {
	Cluster    string `json:"cluster"`
	Term       uint64 `json:"term"`
	Abstaining bool   `json:"abstaining"`
	Members    roster `json:"members"`

	// Until it has a cluster.
	Peers    []Peer `json:"peers,omitempty"`
	HasData  bool   `json:"has_data,omitempty"`
	HasUsers bool   `json:"has_users,omitempty"`

	// While its Raft runs.
	Running bool   `json:"running"`
	Leads   bool   `json:"leads"`
	Last    uint64 `json:"last"`
	Applied uint64 `json:"applied"`
}

func (n *Node) report() report {
	s := n.state.get()
	r := report{Cluster: s.Cluster, Term: s.Term, Abstaining: s.Abstaining, Members: s.Members}
	if s.Cluster == "" {
		r.Peers, r.HasData, r.HasUsers = n.cfg.Peers, n.hasData, n.cfg.HasUsers
	}
	if m := n.member.Load(); m != nil {
		r.Running, r.Last, r.Applied = true, m.raft.LastIndex(), m.raft.AppliedIndex()
		r.Leads = m.leadsIn(s.Term)
		if latest := m.roster(); len(latest) > 0 {
			r.Members = latest
		}
	}
	return r
}

// An answer is a peer's report, or why there is none.
type answer struct {
	report
	err error
}

// canVote reports whether the peer is there, and would take part in an election.
func (a answer) canVote() bool { return a.err == nil && a.Running && !a.Abstaining }

func (n *Node) ask(ctx context.Context, p Peer) answer {
	if p.Name == n.self.Name {
		return answer{report: n.report()}
	}
	ctx, cancel := context.WithTimeout(ctx, max(time.Second, 2*n.cfg.ElectionTimeout))
	defer cancel()
	conn, r, err := n.dial(ctx, p, greeting{Purpose: forStatus})
	if err == nil {
		conn.Close()
	}
	return answer{r, err}
}

// askAll returns the answers by name.
func (n *Node) askAll(ctx context.Context, peers []Peer) map[string]answer {
	answers := make([]answer, len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() { answers[i] = n.ask(ctx, p) })
	}
	asking.Wait()
	byName := map[string]answer{}
	for i, p := range peers {
		byName[p.Name] = answers[i]
	}
	return byName
}
