//go:build linux

package durability

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

// The little that the tests know of docs/disk-format.md.
const (
	storeName     = "jpmq.db"
	draftName     = "jpmq.db.new"
	logName       = "jpmq.wal"
	pageSize      = 4096
	segmentHeader = 45
)

// A segment starts at a segment's header, and runs on past its end.
type segment []byte

func (s segment) commit() uint64 { return binary.LittleEndian.Uint64(s[16:]) }
func (s segment) class() byte    { return s[32] }
func (s segment) number() uint64 { return binary.BigEndian.Uint64(s[33:]) }

func (s segment) payload() []byte { return s[segmentHeader:][:binary.LittleEndian.Uint32(s[28:])] }

// A commitWatch tells from the calls of one process whether the commit under way
// is compacting, by the layout in docs/disk-format.md: it then writes a chunk
// that starts no later than one of an earlier commit.
type commitWatch struct {
	compacting, ending bool
	seen, finished     struct{ commit, chunk uint64 } // the highest of each
}

// see takes a call that is about to be made.
func (w *commitWatch) see(c call) {
	if c.name != storeName {
		return
	}
	if w.ending && !c.sync {
		*w = commitWatch{seen: w.seen, finished: w.seen}
	}
	const metaPages = 2 * pageSize
	w.ending = w.ending || !c.sync && c.offset < metaPages
	for s := range segments(c.data) {
		w.seen.commit = max(w.seen.commit, s.commit())
		if s.class() == 'c' {
			w.seen.chunk = max(w.seen.chunk, s.number())
			w.compacting = w.compacting || s.commit() > w.finished.commit && s.number() <= w.finished.chunk
		}
	}
}

// A phase is what a call is part of. They are named for the ledger's tally.
type phase = string

const (
	inAppend     phase = "kills inside an append to blank pages of the log"
	inRecycling  phase = "kills inside an append over old pages of the log"
	inLogSetUp   phase = "kills while the log was created, tidied or grown"
	inCheckpoint phase = "kills inside a checkpoint"
	inCompaction phase = "kills inside a checkpoint or commit that was compacting"
)

// A phaseWatch tells the phase of each call of one process.
type phaseWatch struct {
	commits commitWatch
	logs    map[int]phase // of the last write to the log, by descriptor
}

// see takes a call that is about to be made. It returns "" for one on neither the file nor the log.
func (w *phaseWatch) see(c call) phase {
	w.commits.see(c)
	switch {
	case c.name == storeName && w.commits.compacting:
		return inCompaction
	case c.name == storeName:
		return inCheckpoint
	case c.name != logName:
		return ""
	}
	if w.logs == nil {
		w.logs = map[int]phase{}
	}
	if !c.sync {
		w.logs[c.fd] = logPhase(c)
	}
	return cmp.Or(w.logs[c.fd], inLogSetUp)
}

func logPhase(write call) phase {
	frame := func(sector []byte) uint64 { return binary.LittleEndian.Uint64(sector[4:]) }
	if frame(write.data) == 0 {
		return inLogSetUp
	}
	old := make([]byte, 12)
	if f, err := os.Open(write.file); err == nil { // the process may have been killed
		_, _ = f.ReadAt(old, write.offset)
		f.Close()
	}
	if frame(old) == 0 {
		return inAppend
	}
	return inRecycling
}

// revertToFormat1 gives a store that has no log the head that format 1 would have.
func revertToFormat1(t *testing.T, dir string) {
	db, err := bbolt.Open(filepath.Join(dir, storeName), 0, &bbolt.Options{NoFreelistSync: true})
	check(t, err)
	defer db.Close()
	check(t, db.Update(func(tx *bbolt.Tx) error {
		const headLength = 48
		bucket, key := tx.Bucket([]byte("jpmq")), append([]byte{'h'}, make([]byte, 12)...)
		s := bytes.Clone(bucket.Get(key)[:segmentHeader+headLength])
		binary.LittleEndian.PutUint64(s[16:], uint64(tx.ID()))
		binary.LittleEndian.PutUint32(s[24:], headLength)
		binary.LittleEndian.PutUint32(s[28:], headLength)
		setChecksum(s[4:segmentHeader])
		setVersion(s[segmentHeader:], 1)
		return bucket.Put(key, s)
	}))
}

func setVersion(head []byte, version uint32) {
	binary.LittleEndian.PutUint32(head[4:], version)
	setChecksum(head)
}

func setChecksum(b []byte) {
	binary.LittleEndian.PutUint32(b, crc32.Checksum(b[4:], crc32.MakeTable(crc32.Castagnoli)))
}

var segmentMagic = []byte("JPMQ")

// segments yields what looks like a segment in part of a store's file.
func segments(data []byte) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for rest := data; ; rest = rest[len(segmentMagic):] {
			i := bytes.Index(rest, segmentMagic)
			if i < 0 || len(rest)-i < segmentHeader {
				return
			}
			if rest = rest[i:]; !yield(rest) {
				return
			}
		}
	}
}
