package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
)

// The messages that a client holds count a failure if it is lost, and none if the node that passes
// it on is. So that the leader can tell, that node sends the client's bytes in chunks, each behind
// its length, and an empty one if the client has gone. The leader's bytes come back as they are.
const chunkHeader = 4

// An uplink is a standby's end of the connection for an AMQP client.
type uplink struct{ net.Conn }

func (u uplink) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if err := u.writeChunk(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite says that the client has gone.
func (u uplink) CloseWrite() error { return u.writeChunk(nil) }

func (u uplink) writeChunk(data []byte) error {
	header := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	_, err := (&net.Buffers{header, data}).WriteTo(u.Conn)
	return err
}

// A downlink is the leader's end.
type downlink struct {
	net.Conn
	stopWatching func() bool

	chunks *bufio.Reader
	left   uint32 // of the present chunk

	clientLeft, broken atomic.Bool
}

// newDownlink returns one that breaks when standby ends.
func newDownlink(standby context.Context, conn net.Conn) *downlink {
	d := &downlink{Conn: conn, chunks: bufio.NewReader(conn)}
	d.stopWatching = context.AfterFunc(standby, func() {
		d.broken.Store(true)
		conn.Close()
	})
	return d
}

func (d *downlink) Close() error {
	d.stopWatching()
	return d.Conn.Close()
}

// CutOff reports whether it is the standby that has failed, and not the client.
func (d *downlink) CutOff() bool { return d.broken.Load() && !d.clientLeft.Load() }

func (d *downlink) Read(p []byte) (int, error) {
	if d.left == 0 {
		if err := d.nextChunk(); err != nil {
			return 0, err
		}
	}
	n, err := d.chunks.Read(p[:min(int64(len(p)), int64(d.left))])
	d.left -= uint32(n)
	return n, d.note(err)
}

func (d *downlink) nextChunk() error {
	if d.clientLeft.Load() {
		return io.EOF
	}
	var header [chunkHeader]byte
	if _, err := io.ReadFull(d.chunks, header[:]); err != nil {
		return d.note(err)
	}
	d.left = binary.BigEndian.Uint32(header[:])
	if d.left == 0 {
		d.clientLeft.Store(true)
		return io.EOF
	}
	return nil
}

func (d *downlink) Write(p []byte) (int, error) {
	n, err := d.Conn.Write(p)
	return n, d.note(err)
}

// CloseWrite lets the standby pass on the end of the leader's bytes.
func (d *downlink) CloseWrite() error {
	if half, ok := d.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// note passes on an error, and remembers one that is not the leader's own doing.
func (d *downlink) note(err error) error {
	if err != nil && !errors.Is(err, net.ErrClosed) && !errors.Is(err, os.ErrDeadlineExceeded) {
		d.broken.Store(true)
	}
	return err
}
