package wal

import (
	"encoding/binary"
	"hash/crc32"
	"sync"
)

// PageSize is the unit of a log's size. Each append starts a page, so the system never
// writes a page again that holds an acknowledged entry.
const PageSize = 4096

const (
	sectorSize     = 512
	sectorHeader   = 16 // checksum, frame number, ordinal
	sectorPayload  = sectorSize - sectorHeader
	sectorsPerPage = PageSize / sectorSize
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A stamp says whose a sector is.
type stamp struct {
	frame   uint64 // 0 for a blank sector
	ordinal uint32 // within the frame
	health  health
}

type health byte

const (
	bad      health = iota
	repaired        // one bit was flipped
	sound
)

func (s stamp) is(frame uint64, ordinal int64) bool {
	return s.health != bad && s.frame == frame && int64(s.ordinal) == ordinal
}

// sectorChecksum starts from the sector's position in the file, to show a misplaced write.
func sectorChecksum(sector []byte, position int64) uint32 {
	return crc32.Update(uint32(position)+1, castagnoli, sector[4:sectorSize])
}

// seal fills in the header of a sector whose payload is in place.
func seal(sector []byte, position int64, frame uint64, ordinal uint32) {
	le.PutUint64(sector[4:], frame)
	le.PutUint32(sector[12:], ordinal)
	le.PutUint32(sector, sectorChecksum(sector, position))
}

// unseal checks a sector, and mends it in place if just one bit is wrong.
func unseal(sector []byte, position int64) stamp {
	state := sound
	if syndrome := le.Uint32(sector) ^ sectorChecksum(sector, position); syndrome != 0 {
		bit, ok := flippedBits()[syndrome]
		if !ok {
			return stamp{}
		}
		sector[bit/8] ^= 1 << (bit % 8)
		state = repaired
	}
	return stamp{frame: le.Uint64(sector[4:]), ordinal: le.Uint32(sector[12:]), health: state}
}

// flippedBits maps the difference between the stored and the computed checksum to the one
// bit that causes it. Over a sector, CRC-32C takes five flipped bits to imitate another one.
var flippedBits = sync.OnceValue(func() map[uint32]int {
	bits := make(map[uint32]int, 8*sectorSize)
	sector := make([]byte, sectorSize)
	clean := sectorChecksum(sector, 0)
	for bit := range 8 * sectorSize {
		sector[bit/8] = 1 << (bit % 8)
		bits[le.Uint32(sector)^sectorChecksum(sector, 0)^clean] = bit
		sector[bit/8] = 0
	}
	return bits
})
