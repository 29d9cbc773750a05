package record

import "encoding/binary"

// UncommittedSize is the size of a marker of KindUncommitted. A marker says that the
// records after it, up to an id, are part of a transaction that has not been committed.
const UncommittedSize = 8

// EncodeUncommitted fills in a marker.
func EncodeUncommitted(marker []byte, through uint64) { binary.BigEndian.PutUint64(marker, through) }

// DecodeUncommitted returns the last id that a marker covers. A [CommitFilter] must have passed it.
func DecodeUncommitted(marker []byte) (through uint64) { return binary.BigEndian.Uint64(marker) }

// A CommitFilter finds what does not count among records that come in order of id.
type CommitFilter struct {
	through uint64
}

// Discards reports whether a record is a marker, or covered by one.
func (f *CommitFilter) Discards(id uint64, kind byte, data []byte) (bool, error) {
	if kind != KindUncommitted {
		return id <= f.through, nil
	}
	if len(data) != UncommittedSize {
		return true, errMalformed
	}
	f.through = DecodeUncommitted(data)
	return true, nil
}
