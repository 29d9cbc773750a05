package persist

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// minSize is the least MaxSize that leaves room beside the reserve.
const minSize = 1 << 20

// Options configure a store. The zero value is ready to use.
type Options struct {
	// MaxSize bounds the file, reserve included. Zero leaves it to the disk.
	MaxSize int64
	// OnCommit, if set, hears of each commit of proposals: how many records it wrote
	// or deleted, and how long it took with its sync. It must not block.
	OnCommit func(records int, took time.Duration)
}

// A Store is an open store. It is safe for concurrent use.
type Store struct {
	// Invariants:
	//
	//  1. At most one goroutine, the committer, serves the queue; running says whether
	//     there is one. It alone uses the writer, begins write transactions and calls
	//     the proposals' callbacks, so those run in order.
	//  2. Only the committer changes the index, and it holds indexMu to do so. It may
	//     read without that lock, but for index.recent, which every lookup changes.
	//  3. The index may be ahead of the disk, and lastID never is. So a reader that loads
	//     lastID before it begins finds every record up to it that is not deleted.
	//  4. err is set once, before failed is closed. No transaction begins after that.
	//  5. closing is never unset. A proposal queued after it gets ErrClosed, and one queued
	//     before it has its answer by the time that drained is closed.
	//  6. mu, indexMu, spoolMu and space.mu are never held together, nor during a
	//     callback or a sync.

	dir    string
	id     uint64
	db     *bolt.DB
	logger *abortLogger
	file   *os.File  // beside bbolt's own descriptor
	lock   io.Closer // nil if the caller holds the folder's lock
	space  space
	lastID atomic.Uint64

	onCommit func(records int, took time.Duration)

	indexMu sync.Mutex
	index   *index
	writer  writer

	mu      sync.Mutex // guards queue, closing and running
	wake    sync.Cond
	queue   queue
	closing bool
	running bool // a goroutine is serving the queue
	drained chan struct{}
	close   func() error

	spoolMu sync.Mutex // held while a spool has a name
	exports atomic.Int32

	err    atomic.Pointer[error]
	failed chan struct{}
}

// Open creates or verifies the store in dir, and calls replay for every live
// record in order of id. data is valid during the call. If Open fails, what
// was replayed must be discarded.
func Open(dir string, o Options, replay func(id uint64, kind byte, data []byte) error) (_ *Store, err error) {
	if o.MaxSize != 0 && o.MaxSize < minSize {
		return nil, fmt.Errorf("--max-store-size is %d bytes, and must be at least %d", o.MaxSize, minSize)
	}
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()

	// What an interrupted creation or compaction left may be large.
	if err := removeDraft(dir); err != nil {
		return nil, err
	}
	_ = os.Remove(filepath.Join(dir, spoolName)) // empty, if a kill left it at all
	path := filepath.Join(dir, fileName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createDraft(dir); err != nil {
			return nil, err
		}
		if err := publishDraft(dir); err != nil {
			return nil, err
		}
	}
	// Whoever renamed the file into place may have been killed before this sync.
	if err := syncDir(dir); err != nil {
		return nil, err
	}
	s, err := openFile(path, o, replay)
	if err != nil {
		return nil, err
	}
	s.lock = lock
	s.space.grow(0) // own the reserve before anything else fills the disk
	return s, nil
}

// openFile verifies and opens a store's file, whose folder the caller has locked.
func openFile(path string, o Options, replay visitor) (_ *Store, err error) {
	s := &Store{dir: filepath.Dir(path), logger: new(abortLogger), drained: make(chan struct{}), failed: make(chan struct{})}
	s.file, err = os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	defer func() {
		if err != nil {
			s.file.Close()
		}
	}()
	// A deletions process may have left a commit that is visible but not durable.
	// Nothing may be built on it, or replayed from it, until it is.
	if err := s.file.Sync(); err != nil {
		return nil, fmt.Errorf("cannot sync the store: %w", err)
	}
	found, err := verify(s.file, replay)
	if err != nil {
		return nil, err
	}
	s.db, err = openBolt(path, s.logger)
	if err != nil {
		return nil, err
	}
	s.id, s.index, s.onCommit = found.store, found.index, o.OnCommit
	s.writer = writer{store: s, head: found.head, commit: found.commit}
	s.lastID.Store(found.head.lastID)
	s.space.init(s.file, o.MaxSize, found.fileSize)
	s.space.update(s.db, found.pages, s.index)

	s.wake.L = &s.mu
	s.close = sync.OnceValue(s.shutDown)
	s.running = true
	go func() {
		defer close(s.drained)
		s.runCommitter()
	}()
	return s, nil
}

// LastID returns the highest id ever stored, whether or not it was deleted since.
func (s *Store) LastID() uint64 { return s.lastID.Load() }

// Propose queues a batch. It never blocks, and never calls done itself. It
// does not keep or change b.
//
// Batches apply atomically and in order, and all that are waiting share one
// commit. An empty batch is a barrier, and costs no commit.
//
// done may be nil. It is called after the sync, in order of proposal, from one
// goroutine. It may call Propose and Read, but not Close. Its error is nil;
// or [ErrFull], only for a Refusable batch, none of which was applied; or
// [ErrClosed]; or the error that stopped the store.
func (s *Store) Propose(b *Batch, done func(err error)) { s.propose(b, 0, done) }

func (s *Store) propose(b *Batch, reclaim int64, done func(err error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.queue.push(b, done)
	if reclaim > 0 {
		p.reclaim, p.refusable = reclaim, true
	}
	if s.closing {
		p.err = ErrClosed
	}
	if !s.running { // closed, but done is still owed its answer
		s.running = true
		go s.runCommitter()
	}
	s.wake.Signal()
}

// Room returns [ErrFull] if a Refusable batch of that many bytes would
// probably be refused now. It promises nothing.
func (s *Store) Room(bytes int64) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.space.checkRoom(bytes)
}

// Size returns the size of the store's file in bytes.
func (s *Store) Size() int64 {
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	return s.space.size * pageSize
}

// Failed returns a channel that is closed when the store stops for good.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err returns the error that stopped the store, or nil.
func (s *Store) Err() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

// fail stops the store, and returns the first error that did.
func (s *Store) fail(cause error) error {
	err := fmt.Errorf("the store in %s has stopped: %w", s.dir, cause)
	first := s.err.CompareAndSwap(nil, &err)
	if first {
		close(s.failed)
	}
	return s.Err()
}

// Close commits what was proposed before it, waits for readers, and releases
// the folder. If the store had stopped, it returns that error.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.mu.Lock()
	s.closing = true
	s.wake.Signal()
	s.mu.Unlock()
	<-s.drained

	err := errors.Join(s.Err(), s.db.Close(), s.file.Close())
	if s.lock != nil {
		s.lock.Close()
	}
	return err
}

func (s *Store) isClosing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closing
}

func (s *Store) isLive(id uint64) bool {
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	c, slot, ok := s.index.find(id)
	return ok && !c.isDead(slot)
}
