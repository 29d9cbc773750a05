package gateway

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jpmq/jpmq/amqp"
)

var (
	protocolHeader = []byte("AMQP\x00\x01\x00\x00")
	emptyFrame     = []byte("\x00\x00\x00\x08\x02\x00\x00\x00")
	openFrame      = []byte("\x00\x00\x00\x11\x02\x00\x00\x00\x00\x53\x10\xc0\x04\x01\xa1\x01a")
)

func TestAConnectionNeedsACloseFromItsOpenToItsClose(t *testing.T) {
	var s frameScanner
	for i, step := range []struct {
		frame      []byte
		needsClose bool
	}{{protocolHeader, false}, {emptyFrame, false}, {openFrame, true}, {emptyFrame, true}, {closeFrame(amqp.ConnectionForced, "bye"), false}} {
		if whole, ok := s.scan(step.frame[:len(step.frame)-1]); whole != 0 || !ok {
			t.Errorf("part of frame %d gave %d and %v", i, whole, ok)
		}
		if whole, ok := s.scan(step.frame); whole != len(step.frame) || !ok || s.needsClose() != step.needsClose {
			t.Errorf("frame %d gave %d and %v, and left %+v", i, whole, ok, s)
		}
	}
}

// However the bytes are split into reads, the scanner must come to the same result.
func FuzzFrameScanner(f *testing.F) {
	f.Add(slices.Concat(protocolHeader, openFrame, emptyFrame, closeFrame(amqp.ConnectionForced, "bye")), uint8(4))
	f.Add(slices.Concat(protocolHeader, openFrame, openFrame[:12]), uint8(0))
	f.Add(slices.Concat(emptyFrame, make([]byte, headerSize)), uint8(9))
	f.Add([]byte("\xff\xff\xff\xff\xff\x00\x00\x00"), uint8(1))

	f.Fuzz(func(t *testing.T, data []byte, readSize uint8) {
		var atOnce, inParts frameScanner
		want, wantOK := atOnce.scan(data)
		var passed, held []byte
		ok := true
		for read := range slices.Chunk(data, 1+int(readSize)) {
			held = append(held, read...)
			var whole int
			whole, ok = inParts.scan(held)
			passed, held = append(passed, held[:whole]...), held[whole:]
			if !ok {
				break
			}
		}
		if !bytes.Equal(passed, data[:want]) || ok != wantOK || inParts != atOnce {
			t.Fatalf("in parts: %d bytes, %v, %+v; at once: %d bytes, %v, %+v", len(passed), ok, inParts, want, wantOK, atOnce)
		}
	})
}
