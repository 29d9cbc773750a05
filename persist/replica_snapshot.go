package persist

import (
	"errors"
	"io"
	"sync"

	"github.com/jpmq/jpmq/internal/replica"
)

// A liveSnapshot implements [replica.Snapshot]. A goroutine holds its read transaction.
type liveSnapshot struct {
	store *replicaStore
	head  head
	size  int64

	requests chan io.Writer // closed to end the transaction
	results  chan error
	close    func()
}

func (r *replicaStore) Snapshot() (replica.Snapshot, error) {
	s := &liveSnapshot{store: r, requests: make(chan io.Writer), results: make(chan error)}
	begun := make(chan struct{})
	ended := make(chan error, 1)
	go func() {
		ended <- r.readCheckpointed(func(reader *Reader) error { return s.serve(reader, begun) })
	}()
	select {
	case err := <-ended:
		return nil, s.stopIfDamaged(err)
	case <-begun:
	}
	s.close = sync.OnceFunc(func() {
		close(s.requests)
		<-ended //nolint:errcheck // each request has had its own result
	})
	return s, nil
}

// serve reads only the head before it closes begun, since the caller may be holding up entries.
func (s *liveSnapshot) serve(reader *Reader, begun chan<- struct{}) error {
	dir := s.store.dir
	seg, err := reader.floor(headKey)
	if err == nil {
		s.head, err = parseHead(seg.payload)
	}
	if err != nil {
		return damaged(dir, err)
	}
	s.store.indexMu.Lock()
	s.size = exportHeader + s.store.index.liveBytes
	s.store.indexMu.Unlock()
	close(begun)

	for to := range s.requests {
		s.results <- catchFaults(dir, func() error {
			found, err := reader.scan()
			if err != nil {
				return err
			}
			return found.writeExport(to, dir)
		})
	}
	return nil
}

// stopIfDamaged stops a copy that cannot refill another, so that a sound one takes over.
func (s *liveSnapshot) stopIfDamaged(err error) error {
	if errors.Is(err, ErrDamaged) {
		return s.store.fail(err)
	}
	return err
}

func (s *liveSnapshot) Position() replica.Position {
	return replica.Position{Index: s.head.applied, Term: s.head.term}
}

func (s *liveSnapshot) Size() int64 { return s.size }

func (s *liveSnapshot) Stream(to io.Writer) error {
	s.requests <- to
	return s.stopIfDamaged(<-s.results)
}

func (s *liveSnapshot) Close() { s.close() }
