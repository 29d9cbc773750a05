package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/replica"
)

// A leader sends an offer. The peer answers with a verdict, and if that wants the
// snapshot, takes it in pieces and gives a second verdict.
type offer struct {
	Term         uint64           `json:"term"`
	At           replica.Position `json:"at"`
	Size         int64            `json:"size"`
	Members      roster           `json:"members"`
	MembersIndex uint64           `json:"members_index"`
}

type verdict struct {
	Term  uint64 `json:"term"`
	Wants bool   `json:"wants"`
	Holds bool   `json:"holds"` // all up to the offer's position, durably
}

func (m *member) sendSnapshot(to Peer, request *raft.InstallSnapshotRequest, snapshot replica.Snapshot) (v verdict, err error) {
	conn, _, err := m.node.dial(m.streams.ctx, to, greeting{Purpose: forSnapshot})
	if err != nil {
		return v, err
	}
	link := patientConn{m.streams.own(conn, func() {})}
	defer link.Close()
	err = writeMessage(link, offer{
		Term: request.Term, At: snapshot.Position(), Size: snapshot.Size(),
		Members: rosterOf(raft.DecodeConfiguration(request.Configuration)), MembersIndex: request.ConfigurationIndex,
	})
	if err == nil {
		err = readMessage(link, &v)
	}
	if err != nil || !v.Wants {
		return v, err
	}
	m.node.log.Info("refilling a node", zap.String("node", to.Name), zap.Int64("bytes", snapshot.Size()))
	if err := snapshot.Stream(pieceWriter{link}); err != nil {
		return v, err
	}
	snapshot.Close()
	if err := writePiece(link, nil); err != nil {
		return v, err
	}
	err = readMessage(link, &v)
	return v, err
}

// A refill is an offer that the node's main goroutine is to take.
type refill struct {
	offer
	link net.Conn
	done chan struct{}
}

func (n *Node) receiveSnapshot(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(n.ctx, func() { conn.Close() })()
	r := refill{link: patientConn{conn}, done: make(chan struct{})}
	m := n.member.Load()
	if err := readMessage(r.link, &r.offer); err != nil || m == nil {
		return
	}
	if v := n.judge(m.store, r.offer); !v.Wants {
		_ = writeMessage(r.link, v) // the leader will offer again
		return
	}
	select {
	case n.refills <- r:
		<-r.done
	case <-n.ctx.Done():
	}
}

// judge wants no snapshot whose last entry the store has. The entries after that may
// have been acknowledged, and a refill would drop them.
func (n *Node) judge(store replica.Store, o offer) verdict {
	v := verdict{Term: n.state.get().Term}
	if o.Term < v.Term {
		return v
	}
	e, err := store.Entry(o.At.Index)
	v.Holds = err == nil && e.Term == o.At.Term || o.At.Index <= store.Applied()
	v.Wants = !v.Holds
	return v
}

// refill closes a store whose Raft has stopped, and replaces it. A transfer that breaks
// off is no error: the node goes on with what it had.
func (n *Node) refill(store replica.Store, r refill) error {
	defer close(r.done)
	v := n.judge(store, r.offer) // entries may have come meanwhile
	if err := store.Close(); err != nil {
		return err
	}
	if err := writeMessage(r.link, v); err != nil || !v.Wants {
		return nil //nolint:nilerr // the leader will offer again
	}
	n.log.Info("being refilled by the leader", zap.Int64("bytes", r.Size))

	// The old store stays while there is room, so that the node can still vote if the leader fails.
	crowded := errors.Is(n.folder.CheckRoom(r.Size), replica.ErrNoRoom)
	err := n.state.update(func(s *state) {
		s.Term, s.Abstaining = max(s.Term, r.Term), s.Abstaining || crowded
		if r.MembersIndex >= s.MembersIndex {
			s.Members, s.MembersIndex = r.Members, r.MembersIndex
		}
	})
	if err == nil && crowded {
		err = n.folder.Discard()
	}
	if err != nil {
		return err
	}
	pieces := &pieceReader{from: r.link}
	err = n.folder.Restore(pieces, r.At)
	if pieces.broken != nil {
		n.log.Warn("a refill broke off", zap.Error(pieces.broken))
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot be refilled: %w", err)
	}
	_ = writeMessage(r.link, verdict{Term: r.Term, Holds: true}) // the leader will offer again
	return nil
}

// A patientConn lets a transfer take any time, as long as it moves. While it does not,
// the leader's file reuses no space.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(rpcTimeout)) // the read reports a closed connection
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(rpcTimeout))
	return c.Conn.Write(p)
}

// A piece is a length, a checksum and that many bytes. An empty one ends the snapshot,
// whose own format has no end.
const (
	pieceHeader = 8
	maxPiece    = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pieceChecksum covers the length too, so that zeros are no piece.
func pieceChecksum(length, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(length, castagnoli), castagnoli, data)
}

func writePiece(w io.Writer, data []byte) error {
	header := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	header = binary.BigEndian.AppendUint32(header, pieceChecksum(header, data))
	_, err := (&net.Buffers{header, data}).WriteTo(w)
	return err
}

type pieceWriter struct{ to io.Writer }

func (w pieceWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, maxPiece) {
		if err := writePiece(w.to, piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// A pieceReader gives [io.EOF] only after the empty piece.
type pieceReader struct {
	from   io.Reader
	piece  bytes.Buffer
	ended  bool
	broken error
}

func (r *pieceReader) Read(p []byte) (int, error) {
	if r.piece.Len() == 0 && !r.ended && r.broken == nil {
		r.broken = r.next()
	}
	if r.broken != nil {
		return 0, fmt.Errorf("the snapshot broke off: %v", r.broken) //nolint:errorlint // it must not match io.EOF
	}
	return r.piece.Read(p)
}

func (r *pieceReader) next() error {
	var header [pieceHeader]byte
	if _, err := io.ReadFull(r.from, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxPiece {
		return errors.New("a piece is too long")
	}
	if _, err := io.CopyN(&r.piece, r.from, int64(size)); err != nil {
		return err
	}
	if pieceChecksum(header[:4], r.piece.Bytes()) != binary.BigEndian.Uint32(header[4:]) {
		return errors.New("a piece fails its checksum")
	}
	r.ended = size == 0
	return nil
}
