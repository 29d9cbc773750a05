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

	"github.com/jpmq/jpmq/internal/files"
	"github.com/jpmq/jpmq/internal/wal"
)

// minSize is the least MaxSize that leaves room beside the reserve.
const minSize = 1 << 20

// Options configure a store. The zero value is ready to use.
type Options struct {
	// MaxSize bounds the file and the log together, reserve included. Zero leaves it to the disk.
	MaxSize int64
	// OnCommit, if set, hears of each commit of proposals: how many records it wrote
	// or deleted, and how long it took with its sync. It must not block.
	OnCommit func(records int, took time.Duration)
	// OnLog, if set, hears when the store finds no room for its log, and so commits more
	// slowly, and when it has made one after all. It must not block.
	OnLog func(present bool)
	// LazyKind, from 1 to 15, is a kind of record whose data the replay does not need. Open
	// may then give it none, and leave a long record of that kind unchecked until it is read.
	LazyKind byte
}

// A Store is an open store. It is safe for concurrent use.
type Store struct {
	// Invariants:
	//
	//  1. At most one goroutine, the committer, serves the queue; running says whether there
	//     is one. It alone appends to the log, adds to the overlay and moves lastID. It hands
	//     the proposals' callbacks to one completer, so those run in order.
	//  2. The holder of writerMu alone uses the writer, begins write transactions, takes
	//     checkpoints and sets log. That is mostly the checkpointer.
	//  3. Only the writer changes the index, and it holds indexMu to do so. It may
	//     read without that lock, but for index.recent, which every lookup changes.
	//  4. The index may be ahead of the disk, and lastID never is. So a reader that loads
	//     lastID before it begins finds every record up to it that is not deleted.
	//  5. The log is released only up to the mark of a head that is synced.
	//  6. err is set once, before failed is closed. No transaction begins after that.
	//  7. closing is never unset. A proposal queued after it gets ErrClosed, and one queued
	//     before it has its answer by the time that drained is closed.
	//  8. Only writerMu is held during a sync, and no lock during a callback. After it
	//     comes readMu, and then any one of the others.

	dir    string
	id     uint64
	db     *bolt.DB
	logger *abortLogger
	file   *os.File  // beside bbolt's own descriptor
	lock   io.Closer // nil if the caller holds the folder's lock
	space  space
	lastID atomic.Uint64

	onCommit func(records int, took time.Duration)
	onLog    func(present bool)
	replica  *replicaStore // nil unless it is one copy of a replicated store

	log         atomic.Pointer[wal.Log] // nil while there is no room for one
	maxLog      int64                   // in bytes
	logTooSmall atomic.Bool
	overlay     overlay
	throttle    throttle

	writerMu   sync.Mutex // guards writer, triedLog and lastFilled
	writer     writer
	triedLog   time.Time // the last attempt to create a log
	lastFilled time.Time // when the log was last half full

	checkpointerWake chan struct{}
	stopCheckpointer func()

	indexMu sync.Mutex
	index   *index

	mu      sync.Mutex // guards queue, closing and running
	wake    sync.Cond
	queue   queue
	closing bool
	running bool // a goroutine is serving the queue
	drained chan struct{}
	close   func() error

	readMu sync.RWMutex // shared by readers; guards closed
	closed bool

	spoolMu sync.Mutex // held while a spool has a name
	exports atomic.Int32

	err    atomic.Pointer[error]
	failed chan struct{}
}

// Open creates or verifies the store in dir, and calls replay for every live
// record in order of id. data is valid during the call. If Open fails, what
// was replayed must be discarded. A store of format 1 is upgraded after its replay.
func Open(dir string, o Options, replay func(id uint64, kind byte, data []byte) error) (_ *Store, err error) {
	lock, err := claimDir(dir, o.MaxSize)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()

	if err := refuseMember(dir); err != nil {
		return nil, err
	}
	if err := prepareFolder(dir); err != nil {
		return nil, err
	}
	s, err := openFile(filepath.Join(dir, fileName), o, replay)
	if err != nil {
		return nil, err
	}
	if err := s.ensureLog(); err != nil {
		_ = s.closeFiles()
		return nil, err
	}
	if s.log.Load() == nil {
		s.reportLog(false)
	}
	s.lock = lock
	s.space.grow(0) // own the reserve before anything else fills the disk
	s.start()
	return s, nil
}

func checkMaxSize(size int64) error {
	if size != 0 && size < minSize {
		return fmt.Errorf("--max-store-size is %d bytes, and must be at least %d", size, minSize)
	}
	return nil
}

// prepareFolder leaves a locked folder with a store's file that is durable, and no leftovers.
func prepareFolder(dir string) error {
	// What an interrupted creation or compaction left may be large.
	if err := removeDraft(dir); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(dir, spoolName)) // empty, if a kill left it at all
	if _, err := os.Lstat(filepath.Join(dir, fileName)); errors.Is(err, fs.ErrNotExist) {
		if err := createStore(dir); err != nil {
			return err
		}
	}
	// Whoever renamed the file into place may have been killed before this sync.
	return files.SyncDir(dir)
}

// openFile verifies and opens a store's file, whose folder the caller has locked, with
// any log that it names. The caller must start the store.
func openFile(path string, o Options, replay visitor) (*Store, error) {
	return openFileAs(nil, path, o, replay)
}

// openFileAs is openFile for the store of r, unless that is nil.
func openFileAs(r *replicaStore, path string, o Options, replay visitor) (_ *Store, err error) {
	s := &Store{
		dir: filepath.Dir(path), logger: new(abortLogger), onCommit: o.OnCommit, onLog: o.OnLog,
		checkpointerWake: make(chan struct{}, 1), drained: make(chan struct{}), failed: make(chan struct{}),
	}
	if r != nil {
		s.replica, r.Store = r, s
	}
	s.file, err = os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	defer func() {
		if err != nil {
			_ = s.closeFiles()
		}
	}()
	// A killed process may have left a commit that is visible but not durable.
	// Nothing may be built on it, or replayed from it, until it is.
	if err := s.file.Sync(); err != nil {
		return nil, fmt.Errorf("cannot sync the store: %w", err)
	}
	found, err := s.verify(o.LazyKind, replay)
	if err != nil {
		return nil, err
	}
	s.db, err = openBolt(path, s.logger)
	if err != nil {
		return nil, err
	}
	s.id, s.index = found.store, found.index
	s.writer = writer{store: s, head: found.head, commit: found.commit}
	s.lastID.Store(s.overlay.last.lastID)
	s.maxLog = logAllowance(o.MaxSize, found.fileSize)
	s.space.init(s.file, o.MaxSize, s.maxLog, found.fileSize)
	if err := s.db.View(s.writer.observe); err != nil {
		return nil, err
	}
	s.writer.removeUnfinished(found.unfinished)
	if err := s.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// verify replays the file and its log, and fails at any sign of damage.
func (s *Store) verify(lazyKind byte, replay visitor) (found *scan, err error) {
	err = withImage(s.file, func(im image) error {
		found, err = scanLazily(im, lazyKind)
		if err != nil {
			return fmt.Errorf("%s: %w", s.file.Name(), err)
		}
		if len(found.corruptions) > 0 {
			return damaged(s.dir, found.corruptions[0])
		}
		if err := s.recoverLog(found.head); err != nil {
			return err
		}
		return found.replayWith(&s.overlay, replay, func(id uint64) error {
			return damaged(s.dir, fmt.Errorf("record %d fails its checksum", id))
		})
	})
	return found, err
}

// start starts the committer and the checkpointer.
func (s *Store) start() {
	s.wake.L = &s.mu
	s.close = sync.OnceValue(s.shutDown)
	s.running = true
	go func() {
		defer close(s.drained)
		s.runCommitter()
	}()

	stop, stopped := make(chan struct{}), make(chan struct{})
	s.stopCheckpointer = func() {
		close(stop)
		<-stopped
	}
	go func() {
		defer close(stopped)
		s.runCheckpointer(stop)
	}()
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
func (s *Store) Propose(b *Batch, done func(err error)) { s.propose(nil, b, 0, done) }

func (s *Store) propose(l *leader, b *Batch, reclaim int64, done func(err error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.queue.push(b, done)
	p.leader = l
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
	return s.space.checkRoom(min(bytes, 1<<60) + s.overlay.owed.Load())
}

// Size returns the size of the store's file and its log in bytes.
func (s *Store) Size() int64 {
	size := s.space.bytes()
	if log := s.log.Load(); log != nil {
		size += log.Size()
	}
	return size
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

// Close commits what was proposed before it, moves all that the log holds to the file,
// waits for readers, and releases the folder. If the store had stopped, it returns that error.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.mu.Lock()
	s.closing = true
	s.wake.Signal()
	s.mu.Unlock()
	<-s.drained
	s.stopCheckpointer()

	s.writerMu.Lock()
	defer s.writerMu.Unlock()
	var logErr error
	if s.replica == nil {
		logErr = s.endLog()
	} else {
		s.checkpointAll()
	}
	s.readMu.Lock()
	defer s.readMu.Unlock()
	s.closed = true
	err := errors.Join(s.Err(), logErr, s.closeFiles())
	if s.lock != nil {
		s.lock.Close()
	}
	return err
}

// closeFiles closes those that are open.
func (s *Store) closeFiles() (err error) {
	if log := s.log.Load(); log != nil {
		err = log.Close()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return errors.Join(err, s.file.Close())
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
