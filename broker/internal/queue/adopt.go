package queue

import (
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// An adoptee is a message of an untyped queue, as its new ACCEPT sees it.
type adoptee struct {
	ref
	typ      uint16
	priority float64
}

// readBacklogs validates and ranks the messages of the untyped queues that gain an
// ACCEPT. The pipeline is paused, so none arrive, but consumers carry on.
func (r *redefinition) readBacklogs() error {
	c := r.core
	r.adoptions = map[*queue][]adoptee{}
	for name, def := range sorted(r.catalog.Queues) {
		var queues []*queue
		c.mu.Lock()
		if n := c.nodes[name]; n != nil && len(n.def.Accepts) == 0 && len(def.Accepts) > 0 && n.def.Topic == def.Topic {
			queues = n.queues()
		}
		c.unlock()
		for _, q := range queues {
			if err := r.readBacklog(q, def); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *redefinition) readBacklog(q *queue, def *defs.Queue) error {
	c := r.core
	c.mu.Lock()
	refs, label := q.entries.refs(), q.String()
	c.unlock()
	slices.SortFunc(refs, ref.compare)

	reader := c.newReader()
	position := 0
	for chunk := range slices.Chunk(refs, roundEntries) {
		var batch []snapshot
		c.mu.Lock()
		for _, next := range chunk {
			if e := q.entries.find(next); e != nil && e.flags&record.Dead == 0 { // dead letters bypass ACCEPT
				batch = append(batch, c.snapshot(q, next.slot))
			}
		}
		c.unlock()
		err := c.store.Read(func(store *persist.Reader) error {
			for i := range batch {
				position++
				a, err := r.examine(reader, store, &batch[i], def)
				switch {
				case errors.Is(err, persist.ErrNotFound): // consumed meanwhile
				case err != nil && !r.by.mayInspect(def.Name):
					return def.At.Errorf("%s cannot adopt its backlog: a message does not fit; seeing why takes the receive right", label)
				case err != nil:
					return def.At.Errorf("%s cannot adopt its backlog: message %d in order of arrival%s does not fit: %v",
						label, position, describeID(&reader.message), c.conceal(r.by, err))
				default:
					r.adoptions[q] = append(r.adoptions[q], a)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *redefinition) examine(reader *reader, store *persist.Reader, s *snapshot, def *defs.Queue) (adoptee, error) {
	if err := reader.parse(store, s, true); err != nil {
		return adoptee{}, err
	}
	t, accept, err := reader.classify(&reader.message, r.schema, def, s.typ.name, s.enqueued)
	if err != nil {
		return adoptee{}, err
	}
	priority, err := reader.rank(def, accept)
	return adoptee{s.ref, t.id, priority}, err
}

// adoptionBytes estimates the records that adopt will write.
func (r *redefinition) adoptionBytes() (n int64) {
	const perEntry = 64
	for _, adoptees := range r.adoptions {
		n += perEntry * int64(len(adoptees))
	}
	return n
}

func (c *Core) adopt(q *queue, adoptees []adoptee) {
	if q.deleted {
		return
	}
	for _, a := range adoptees {
		e := q.entries.find(a.ref)
		if e == nil {
			continue
		}
		q.byType[e.typ]--
		q.byType[a.typ]++
		e.typ, e.priority = a.typ, a.priority
		if e.rec != 0 {
			c.erase(e.rec)
			r := q.entries.describe(q.id, e)
			e.rec = c.putEntry(c.log(), &r)
		}
	}
	c.resetViews(q)
}
