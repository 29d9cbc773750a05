package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"
)

func FuzzReadMessage(f *testing.F) {
	var seed bytes.Buffer
	err := writeMessage(&seed, greeting{From: Peer{"a", "127.0.0.1:1"}, Purpose: forClient, Client: &Client{Certificate: []byte{1}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Add(seed.Bytes()[:20])
	f.Add(append(seed.Bytes(), "and then AMQP"...))
	f.Add([]byte("\x16\x03\x01\x02\x00"))
	f.Add([]byte("\x00\x00\x00\x04null"))

	f.Fuzz(func(t *testing.T, data []byte) {
		input := bytes.NewReader(data)
		var g greeting
		if readMessage(input, &g) != nil {
			return
		}
		if read, want := len(data)-input.Len(), 4+int(binary.BigEndian.Uint32(data)); read != want {
			t.Fatalf("read %d bytes for a message of %d", read, want)
		}
		n := &Node{self: Peer{Name: g.To}, state: &stateFile{}}
		if n.checkGreeting(g) == nil && g.Purpose == forClient && g.Client == nil {
			t.Fatal("a greeting for a client passed without one")
		}
	})
}

// A memoryConn reads what was written to it.
type memoryConn struct {
	net.Conn
	bytes.Buffer
}

func (c *memoryConn) Read(p []byte) (int, error)  { return c.Buffer.Read(p) }
func (c *memoryConn) Write(p []byte) (int, error) { return c.Buffer.Write(p) }

func FuzzDownlink(f *testing.F) {
	f.Add([]byte("AMQP frames"), uint8(3), uint16(0))
	f.Add([]byte("AMQP frames"), uint8(200), uint16(6))
	f.Add([]byte("\xff\xff\xff\xff\x00\x00\x00\x00"), uint8(3), uint16(3))

	f.Fuzz(func(t *testing.T, data []byte, chunkSize uint8, cut uint16) {
		relay := func(wire []byte) (got []byte, cutOff bool) {
			conn := new(memoryConn)
			conn.Buffer.Write(wire)
			d := newDownlink(context.Background(), conn)
			got, _ = io.ReadAll(d)
			return got, d.CutOff()
		}
		if got, _ := relay(data); len(got) > len(data) {
			t.Fatalf("%d bytes gave %d", len(data), len(got))
		}

		wire := new(memoryConn)
		for chunk := range slices.Chunk(data, 1+int(chunkSize)) {
			_, _ = uplink{wire}.Write(chunk)
		}
		_ = uplink{wire}.CloseWrite()
		if got, cutOff := relay(wire.Bytes()); cutOff || !bytes.Equal(got, data) {
			t.Fatalf("got %q, want %q; cut off: %v", got, data, cutOff)
		}
		if got, cutOff := relay(wire.Bytes()[:int(cut)%wire.Len()]); !cutOff || !bytes.HasPrefix(data, got) {
			t.Fatalf("a part gave %q of %q; cut off: %v", got, data, cutOff)
		}
	})
}

func FuzzPieceReader(f *testing.F) {
	f.Add([]byte("a snapshot"), uint8(3), uint16(0))
	f.Add([]byte("a snapshot"), uint8(200), uint16(77))
	f.Add([]byte{}, uint8(0), uint16(63))
	f.Add(make([]byte, 2*pieceHeader), uint8(8), uint16(130))

	f.Fuzz(func(t *testing.T, data []byte, pieceSize uint8, place uint16) {
		if got, err := readPieces(data); err == nil && len(got)+pieceHeader > len(data) {
			t.Fatalf("%d bytes gave a snapshot of %d", len(data), len(got))
		}

		stream := inPieces(t, data, 1+int(pieceSize))
		if got, err := readPieces(stream); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("got %q and %v, want %q", got, err, data)
		}
		wantBroken := func(how string, stream []byte) {
			if got, err := readPieces(stream); err == nil || errors.Is(err, io.EOF) || !bytes.HasPrefix(data, got) {
				t.Fatalf("%s gave %q and %v, for %q", how, got, err, data)
			}
		}
		at := int(place/8) % len(stream)
		wantBroken("a cut", stream[:at])
		stream[at] ^= 1 << (place % 8)
		wantBroken("a flipped bit", stream)
	})
}

func inPieces(t *testing.T, data []byte, size int) []byte {
	var stream bytes.Buffer
	for ; len(data) > 0; data = data[min(size, len(data)):] {
		if _, err := (pieceWriter{&stream}).Write(data[:min(size, len(data))]); err != nil {
			t.Fatal(err)
		}
	}
	if err := writePiece(&stream, nil); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func readPieces(stream []byte) ([]byte, error) {
	return io.ReadAll(&pieceReader{from: iotest.HalfReader(bytes.NewReader(stream))})
}
