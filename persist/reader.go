package persist

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// maxIdleBuffer is the most memory that a buffer keeps between uses.
const maxIdleBuffer = 16 << 20

// recycle empties a buffer for its next use, or lets it go if it is huge.
func recycle[T any](b []T) []T {
	if uintptr(cap(b))*unsafe.Sizeof(b[0]) > maxIdleBuffer {
		return nil
	}
	return b[:0]
}

// A Reader sees the records that the store had when [Store.Read] was called. It
// is for one goroutine.
type Reader struct {
	store  *Store
	lastID uint64 // every record up to here is in entries or the snapshot, unless it was deleted

	entries []*entry // of the overlay
	entry   *entry   // the one that served the last Get

	// The transaction begins when it is first needed: a consumer that keeps up needs none.
	tx       *bolt.Tx
	beginErr error
	snapshot

	// The chunk that served the last Get.
	chunk     []byte
	directory directory
	borrowed  bool // chunk is in joined, which the next chunk overwrites

	// Chunks that served before. A short queue's records leave in any order, but lie in few.
	recent  [Lookahead]cachedChunk
	loads   int
	touched byte

	joined []byte // a chunk that is stored in several segments
	copies []byte // records that must outlive joined
}

// A cachedChunk lies whole in the file's mapping.
type cachedChunk struct {
	first, last uint64
	chunk       []byte
	directory   directory
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// Read runs fn in a read transaction. Many may run at once. fn should be
// short, because freed pages are not reused until it returns, and must not
// call Read or wait for a proposal.
func (s *Store) Read(fn func(r *Reader) error) error {
	s.readMu.RLock()
	defer s.readMu.RUnlock()
	if err := s.Err(); err != nil {
		return err
	}
	if s.closed {
		return ErrClosed
	}
	r := readers.Get().(*Reader)
	r.store, r.lastID = s, s.LastID()
	var epoch int
	r.entries, epoch = s.overlay.pin()
	defer func() {
		if r.tx != nil {
			_ = r.tx.Rollback() // it fails only on a closed transaction
		}
		s.overlay.unpin(epoch)
		*r = Reader{joined: recycle(r.joined), copies: recycle(r.copies)}
		readers.Put(r)
	}()
	err := catchFaults(s.dir, func() error { return fn(r) })
	return cmp.Or(r.beginErr, err)
}

// begin takes the snapshot of the file, unless it has been taken.
func (r *Reader) begin() error {
	if r.tx != nil || r.beginErr != nil {
		return r.beginErr
	}
	r.tx, r.beginErr = r.store.begin(false)
	if r.beginErr != nil {
		return r.beginErr
	}
	r.beginErr = catchFaults(r.store.dir, func() (err error) {
		r.snapshot, err = takeSnapshot(r.tx)
		if err != nil {
			return damaged(r.store.dir, err)
		}
		return nil
	})
	return r.beginErr
}

// fromOverlay returns a record that the overlay has, even if it is dead.
func (r *Reader) fromOverlay(id uint64) (record, bool) {
	e := r.entry
	if e == nil || len(e.slots) == 0 || id < e.slots[0].id || id > e.lastID {
		e = searchEntries(r.entries, id)
		r.entry = e
	}
	if e == nil {
		return record{}, false
	}
	s := e.find(id)
	if s == nil {
		return record{}, false
	}
	return e.record(s), true
}

// Get returns a record's data, valid until the function given to [Store.Read]
// returns. It is fastest in ascending order of ids.
//
// A record can be read from its proposal's callback until its deletion is
// proposed; after that Get may give [ErrNotFound]. One that fails its checksum,
// or cannot be reached, gives [ErrDamaged].
func (r *Reader) Get(id uint64) ([]byte, error) {
	if rec, ok := r.fromOverlay(id); ok {
		return rec.data, nil
	}
	if err := r.begin(); err != nil {
		return nil, err
	}
	data, err := r.get(id)
	if err != nil { // a damaged directory that is cached may claim the ids of other chunks
		r.directory, r.loads = nil, 0
		data, err = r.get(id)
	}
	if err != nil {
		return nil, r.explain(id, err)
	}
	return data, nil
}

// explain turns a failure to read a record into [ErrNotFound] or [ErrDamaged].
func (r *Reader) explain(id uint64, err error) error {
	if err == nil {
		return nil
	}
	// A damaged key looks like a record that is not there; the index can tell.
	if id > r.lastID || !r.store.isLive(id) {
		return ErrNotFound
	}
	err = damaged(r.store.dir, fmt.Errorf("record %d: %w", id, err))
	if r.store.replica != nil { // the others have the record, so one of them should serve it
		return r.store.fail(err)
	}
	return err
}

var (
	errDirectory = errors.New("a chunk's directory is unreadable")
	errUnlisted  = errors.New("it is missing from its chunk")
	errChecksum  = errors.New("it fails its checksum")
)

func (r *Reader) get(id uint64) (data []byte, err error) {
	defer func() {
		// The mapping faults, or has changed since its bounds were checked.
		if recover() != nil {
			r.directory, err = nil, errFault
		}
	}()
	if d := r.directory; d == nil || id < d.first() || id > d.last() {
		if err := r.load(id); err != nil {
			return nil, err
		}
	}
	slot, ok := r.directory.search(id)
	if !ok {
		return nil, errUnlisted
	}
	rec, ok := r.directory.record(r.chunk, slot, r.store.id)
	if !ok {
		return nil, errChecksum
	}
	if !r.borrowed {
		return rec.data, nil
	}
	r.growCopies(len(rec.data))
	start := len(r.copies)
	r.copies = append(r.copies, rec.data...)
	return r.copies[start:len(r.copies):len(r.copies)], nil
}

// load moves to the chunk that would hold id.
func (r *Reader) load(id uint64) error {
	r.directory, r.borrowed = nil, false
	for i := range min(r.loads, len(r.recent)) {
		if c := &r.recent[i]; c.first <= id && id <= c.last {
			r.chunk, r.directory = c.chunk, c.directory
			return nil
		}
	}
	seg, err := r.floor(makeKey(classChunk, id, math.MaxUint32))
	if err != nil {
		return err
	}
	switch {
	case seg.key.class() != classChunk:
		return errSegmentMissing
	case seg.length == seg.total:
		r.chunk = seg.payload
	case seg.total <= maxChunk:
		r.joined, err = r.appendBlob(r.joined[:0], seg.key)
		r.chunk, r.borrowed = r.joined, true
	default: // one long record: join it where it can stay
		r.growCopies(seg.total)
		start := len(r.copies)
		r.copies, err = r.appendBlob(r.copies, seg.key)
		r.chunk = r.copies[start:]
	}
	if err != nil {
		return err
	}
	d, ok := parseDirectory(r.chunk)
	if !ok {
		return errDirectory
	}
	r.directory = d
	if seg.length == seg.total {
		r.cacheChunk(r.chunk, d)
	}
	return nil
}

func (r *Reader) cacheChunk(chunk []byte, d directory) {
	r.recent[r.loads%len(r.recent)] = cachedChunk{d.first(), d.last(), chunk, d}
	r.loads++
}

// growCopies starts a new buffer if need be. What was handed out keeps the old one.
func (r *Reader) growCopies(n int) {
	if cap(r.copies)-len(r.copies) < n {
		r.copies = make([]byte, 0, max(n, min(2*cap(r.copies), maxIdleBuffer)))
	}
}
