package persist

import (
	"errors"
	"slices"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// A snapshot is the store's tree as one transaction found it.
type snapshot struct {
	image
	root     node
	rootPage uint64 // of the file
	txID     uint64
}

// mapping returns bbolt's mapping of the file, which stays in place until tx ends or starts to commit.
func mapping(tx *bolt.Tx) image {
	address := tx.DB().Info().Data
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), tx.Size())
}

func takeSnapshot(tx *bolt.Tx) (snapshot, error) {
	s := snapshot{
		image:    mapping(tx),
		rootPage: uint64(tx.Cursor().Bucket().Root()),
		txID:     uint64(tx.ID()),
	}
	var err error
	s.root, err = s.storeRoot(s.rootPage)
	return s, err
}

// floor returns the last segment whose key is not above k, or else the first.
func (s *snapshot) floor(k key) (segment, error) {
	e, err := s.seek(s.root, k[:], nil)
	if err != nil {
		return segment{}, err
	}
	seg, _, err := s.segment(e)
	return seg, err
}

var errSegmentMissing = errors.New("a segment is missing")

// appendBlob appends the segments of the blob that k names.
func (s *snapshot) appendBlob(dst []byte, k key) ([]byte, error) {
	for offset := 0; ; {
		seg, err := s.floor(k.at(offset))
		if err != nil {
			return dst, err
		}
		if seg.key != k.at(offset) {
			return dst, errSegmentMissing
		}
		dst = append(slices.Grow(dst, seg.total-offset), seg.payload...)
		offset += seg.length
		if offset == seg.total {
			return dst, nil
		}
	}
}
