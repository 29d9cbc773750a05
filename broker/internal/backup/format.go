package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"time"
)

// A backup is a header, the users file, the store's records, and the SHA-256 of
// those three.
const (
	magic   = "JPMQ backup\n"
	version = 2

	headerSize = len(magic) + 4 + 3*8 + 4
	maxPart    = 1 << 60
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// The header has a checksum of its own, so that damage is not mistaken for a newer
// version or a short download. Later versions will keep its size, its version
// field and its checksum.
type header struct {
	version        uint32
	taken          int64 // in milliseconds since 1970
	users, records int64 // lengths
}

func (h header) encode() []byte {
	b := le.AppendUint32([]byte(magic), h.version)
	for _, v := range [...]int64{h.taken, h.users, h.records} {
		b = le.AppendUint64(b, uint64(v))
	}
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// parseHeader is given a stream's first headerSize bytes, or all of a shorter one.
func parseHeader(b []byte) (header, error) {
	switch {
	case len(b) == 0:
		return header{}, errors.New("it is empty")
	case bytes.HasPrefix(b, []byte("\x1f\x8b")):
		return header{}, errors.New("it is compressed with gzip; unpack it first")
	case !bytes.HasPrefix(b, []byte(magic[:min(len(magic), len(b))])):
		return header{}, errors.New("it is not a jpmq backup")
	case len(b) < headerSize:
		return header{}, fmt.Errorf("it is cut short: it has only %d bytes", len(b))
	case le.Uint32(b[headerSize-4:]) != crc32.Checksum(b[:headerSize-4], castagnoli):
		return header{}, errors.New("it is damaged: its header fails its checksum")
	}
	b = b[len(magic):]
	h := header{le.Uint32(b), int64(le.Uint64(b[4:])), int64(le.Uint64(b[12:])), int64(le.Uint64(b[20:]))}
	switch {
	case h.version > version:
		return header{}, fmt.Errorf("it is a backup of version %d, and this jpmq reads version %d; upgrade jpmq", h.version, version)
	case h.version == 0 || uint64(h.users) > maxPart || uint64(h.records) > maxPart:
		return header{}, errors.New("it is damaged: its header is malformed")
	}
	return h, nil
}

func (h header) size() int64 { return int64(headerSize) + h.users + h.records + sha256.Size }

// A reader yields the users and the records of a backup. None of that is to be
// trusted until finish has accepted it.
type reader struct {
	header
	source  io.Reader
	content io.LimitedReader
	sum     hash.Hash
	err     error // the first of source, other than its end
}

func newReader(source io.Reader) (*reader, error) {
	start, err := io.ReadAll(io.LimitReader(source, int64(headerSize)))
	if err != nil {
		return nil, err
	}
	r := &reader{source: source, sum: sha256.New()}
	if r.header, err = parseHeader(start); err != nil {
		return nil, err
	}
	r.sum.Write(start)
	r.content = io.LimitedReader{R: source, N: r.users + r.records}
	return r, nil
}

func (r *reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.content.Read(p)
	r.sum.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// finish reads the rest, and checks the whole.
func (r *reader) finish() (Info, error) {
	if _, err := io.Copy(io.Discard, r); err != nil {
		return Info{}, err
	}
	tail, err := io.ReadAll(io.LimitReader(r.source, sha256.Size+1))
	if err != nil {
		return Info{}, err
	}
	switch missing := r.content.N + int64(sha256.Size-len(tail)); {
	case missing > 0:
		return Info{}, fmt.Errorf("it is cut short: it has %d bytes of %d", r.size()-missing, r.size())
	case !bytes.HasPrefix(tail, r.sum.Sum(nil)):
		return Info{}, errors.New("it is damaged: it fails its checksum")
	case missing < 0:
		return Info{}, fmt.Errorf("it is damaged: it goes on past its end at %d bytes", r.size())
	}
	return Info{Taken: time.UnixMilli(r.taken).UTC(), Size: r.size()}, nil
}

// Verify reads a backup to its end, and checks that it is whole and unchanged.
func Verify(source io.Reader) (Info, error) {
	r, err := newReader(source)
	if err != nil {
		return Info{}, err
	}
	return r.finish()
}
