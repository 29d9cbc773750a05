package persist

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

func openBolt(path string, logger bolt.Logger) (*bolt.DB, error) {
	o := bolt.Options{
		Timeout:         lockTimeout,
		PageSize:        pageSize,
		NoFreelistSync:  true,
		FreelistType:    bolt.FreelistMapType,
		InitialMmapSize: initialMapping,
		Logger:          logger,
	}
	db, err := bolt.Open(path, 0o600, &o)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, locked(filepath.Dir(path))
	}
	if err != nil { // address space may be rationed
		o.InitialMmapSize = 0
		db, err = bolt.Open(path, 0o600, &o)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	db.AllocSize = 0 // the store grows the file itself
	return db, nil
}

var metaBuffers = sync.Pool{New: func() any { return new([pageSize + metaEnd]byte) }}

// begin starts a transaction. Without a readable meta page bbolt would panic
// while it holds its locks, and so hang every other user; so look first.
func (s *Store) begin(writable bool) (*bolt.Tx, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	if err := s.checkMeta(); err != nil {
		return nil, err
	}
	tx, err := s.db.Begin(writable)
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil, ErrClosed
	}
	return tx, err
}

func (s *Store) checkMeta() error {
	buf := metaBuffers.Get().(*[pageSize + metaEnd]byte)
	defer metaBuffers.Put(buf)
	// A read that stalls across two commits can see both pages half written.
	for range 3 {
		if _, err := s.file.ReadAt(buf[:], 0); errors.Is(err, fs.ErrClosed) {
			return ErrClosed
		} else if errors.Is(err, io.EOF) {
			return s.fail(damaged(s.dir, errFault))
		} else if err != nil {
			return s.fail(err)
		}
		for i := range 2 {
			if _, ok := image(buf[:]).meta(i); ok {
				return nil
			}
		}
		time.Sleep(time.Millisecond)
	}
	return s.fail(damaged(s.dir, errors.New("both meta pages fail their checksums")))
}

// An abortLogger is a bbolt logger that abandons a failing commit at once.
//
// When a commit fails, bbolt logs the error and then rebuilds its freelist by
// walking the whole file in a goroutine of its own. On the failing disk that
// caused the error, that walk can crash the process beyond any recover. The
// store stops after a failed commit, and has no use for the freelist.
type abortLogger struct {
	armed atomic.Bool
}

// commitAborted is the panic by which Errorf leaves the commit.
type commitAborted struct{ err error }

// commit commits tx. After an error the caller must roll it back.
func (l *abortLogger) commit(tx *bolt.Tx) (err error) {
	l.armed.Store(true)
	defer func() {
		l.armed.Store(false)
		r := recover()
		if aborted, ok := r.(commitAborted); ok {
			err = aborted.err
		} else if r != nil {
			panic(r)
		}
	}()
	return tx.Commit()
}

func (l *abortLogger) Errorf(format string, args ...any) {
	armed := l.armed.Swap(false)
	if armed {
		panic(commitAborted{fmt.Errorf(format, args...)})
	}
}

func (*abortLogger) Debug(...any)            {}
func (*abortLogger) Debugf(string, ...any)   {}
func (*abortLogger) Info(...any)             {}
func (*abortLogger) Infof(string, ...any)    {}
func (*abortLogger) Warning(...any)          {}
func (*abortLogger) Warningf(string, ...any) {}
func (*abortLogger) Error(...any)            {}

func (*abortLogger) Fatal(v ...any)                 { panic(fmt.Sprint(v...)) }
func (*abortLogger) Fatalf(format string, v ...any) { panic(fmt.Sprintf(format, v...)) }
func (*abortLogger) Panic(v ...any)                 { panic(fmt.Sprint(v...)) }
func (*abortLogger) Panicf(format string, v ...any) { panic(fmt.Sprintf(format, v...)) }
