package persist

import (
	"context"
	"io"
	"time"

	"github.com/jpmq/jpmq/internal/replica"
)

// A leader implements [replica.Leader]. Its proposals share the store's queue and committer.
type leader struct {
	store  *replicaStore
	commit replica.Commit
	spell  context.Context // it ends with the leader, and keeps the cause
	end    context.CancelCauseFunc
}

func (r *replicaStore) Lead(commit replica.Commit) replica.Leader {
	r.endFollowing()
	l := &leader{store: r, commit: commit}
	l.spell, l.end = context.WithCancelCause(context.Background())
	return l
}

func (l *leader) End(cause error) { l.end(cause) }
func (l *leader) Err() error      { return context.Cause(l.spell) }

func (l *leader) LastID() uint64 { return l.store.LastID() }
func (l *leader) Size() int64    { return l.store.Size() }

func (l *leader) Room(bytes int64) error  { return l.store.Room(bytes + l.store.space.margin()) }
func (l *leader) Secure(cost int64) error { return l.store.Secure(cost + l.store.space.margin()) }

func (l *leader) Export(ctx context.Context) (*Export, error) { return l.store.Export(ctx) }

// Propose is [Store.Propose], but refuses no batch for lack of room: the caller must Secure it.
func (l *leader) Propose(b *Batch, done func(error))   { l.store.propose(l, b, 0, done) }
func (l *leader) Reclaim(cost int64, done func(error)) { l.store.propose(l, &Batch{}, cost, done) }

// Read fails once the leader has ended, since the next one may give its ids to other records.
func (l *leader) Read(fn func(*Reader) error) error {
	if err := l.Err(); err != nil {
		return err
	}
	return l.store.Read(fn)
}

func (l *leader) Stream(id uint64) io.Reader { return leaderStream{l, l.store.Stream(id)} }

type leaderStream struct {
	leader *leader
	record io.Reader
}

func (s leaderStream) Read(p []byte) (int, error) {
	if err := s.leader.Err(); err != nil {
		return 0, err
	}
	return s.record.Read(p)
}

// decide is [Store.decide] for proposals of which the first is l's.
func (l *leader) decide(waiting []proposal) int {
	group, size := l.leadingGroup(waiting)
	err := l.Err()
	if err == nil {
		err = l.replicate(group, size)
	}
	if err != nil {
		l.End(err)
	}
	for p := range applicable(group) {
		if err != nil {
			p.err = l.Err()
		} else if p.reclaim > 0 {
			p.err = l.store.reclaim(p.reclaim+l.store.space.margin(), urgent)
		}
	}
	return len(group)
}

// leadingGroup returns the leading proposals of l that make one entry. The first may have any size.
func (l *leader) leadingGroup(waiting []proposal) ([]proposal, entrySize) {
	most := min(l.store.usualLogSize()/8, maxGroup)
	size := entrySize{}.plus(&waiting[0])
	n := 1
	for ; n < len(waiting) && waiting[n].leader == l; n++ {
		more := size.plus(&waiting[n])
		if more.weight() > most {
			break
		}
		size = more
	}
	return waiting[:n], size
}

// replicate commits an entry even for barriers: only that proves that l still leads.
func (l *leader) replicate(group []proposal, size entrySize) error {
	s, start := l.store, time.Now()
	if err := checkRecords(group, s.LastID()); err != nil {
		return err
	}
	payload := appendPayload(make([]byte, 0, size.payload()+replica.Spare), group, s.LastID())
	if err := l.commit(payload); err != nil {
		return err
	}
	if s.onCommit != nil && size.changes > 0 {
		s.onCommit(size.changes, time.Since(start))
	}
	return nil
}
