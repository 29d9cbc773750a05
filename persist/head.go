package persist

import (
	"errors"
	"fmt"
)

const formatVersion = 1

var headKey = makeKey(classHead, 0, 0)

// The head sums up the store. Every commit rewrites it.
type head struct {
	applied    uint64 // how many batches have been applied
	lastID     uint64
	floor      uint64 // no chunk starts below this id
	chunks     digest
	tombstones digest
}

// A digest counts blobs and adds up their checksums. It shows a blob that is
// missing, or that has come back from a free page.
type digest uint64

func (d *digest) add(blob []byte)    { *d += 1<<32 + digest(le.Uint32(blob)) }
func (d *digest) remove(blob []byte) { *d -= 1<<32 + digest(le.Uint32(blob)) }

func (h head) append(dst []byte) []byte {
	start := len(dst)
	dst = le.AppendUint32(dst, 0)
	dst = le.AppendUint32(dst, formatVersion)
	for _, v := range [...]uint64{h.applied, h.lastID, h.floor, uint64(h.chunks), uint64(h.tombstones)} {
		dst = le.AppendUint64(dst, v)
	}
	setChecksum(dst[start:])
	return dst
}

func parseHead(b []byte) (head, error) {
	if len(b) < 8 || !checksumMatches(b) {
		return head{}, errors.New("the head fails its checksum")
	}
	if v := le.Uint32(b[4:]); v > formatVersion {
		return head{}, unknownFormat(v)
	}
	if len(b) != 48 || le.Uint32(b[4:]) != formatVersion {
		return head{}, errors.New("the head is malformed")
	}
	return head{
		applied: le.Uint64(b[8:]), lastID: le.Uint64(b[16:]), floor: le.Uint64(b[24:]),
		chunks: digest(le.Uint64(b[32:])), tombstones: digest(le.Uint64(b[40:])),
	}, nil
}

func unknownFormat(version uint32) error {
	return fmt.Errorf("%w: it is format %d, and this jpmq reads format %d; upgrade jpmq", ErrFormat, version, formatVersion)
}
