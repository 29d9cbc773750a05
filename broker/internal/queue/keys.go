package queue

import "github.com/jpmq/jpmq/broker/internal/record"

// joinGroup puts an entry at the end of its group_by chain. Only an entry with
// nothing older in its chain is eligible.
func (q *queue) joinGroup(slot uint32) {
	a := q.entries.peek(q.entries.at(slot))
	if a.group == "" {
		return
	}
	if q.groups == nil {
		q.groups = map[string]link{}
	}
	if a.older = q.groups[a.group]; a.older != 0 {
		q.linked(a.older).newer = linkTo(slot)
	}
	q.groups[a.group] = linkTo(slot)
}

func (c *Core) leaveGroup(q *queue, a *aside) {
	if a.group == "" {
		return
	}
	if a.older != 0 {
		q.linked(a.older).newer = a.newer
	}
	switch {
	case a.newer != 0:
		q.linked(a.newer).older = a.older
		c.unpark(q, q.entries.at(a.newer.slot()))
	case a.older != 0:
		q.groups[a.group] = a.older
	default:
		delete(q.groups, a.group)
	}
}

func (q *queue) linked(l link) *aside {
	return q.entries.edit(q.entries.at(l.slot()))
}

// supersede makes an entry the one for its last_value_by key.
//
// The older entry's removal follows the new one's record to the disk. After a
// crash between the two, recovery activates both and so ends up here again.
func (c *Core) supersede(q *queue, slot uint32) {
	key := q.entries.peek(q.entries.at(slot)).lastValue
	if key == "" {
		return
	}
	if q.latest == nil {
		q.latest = map[string]link{}
	}
	if old := q.latest[key]; old != 0 {
		if e := q.entries.at(old.slot()); e.state == held {
			a := q.entries.edit(e)
			a.superseded = true
			if e.rec != 0 {
				a.marker = c.put(record.KindSuperseded, record.Superseded(e.seq))
			}
		} else {
			c.remove(q, old.slot())
		}
	}
	q.latest[key] = linkTo(slot)
	q.recount(key)
}

// room is an amount of a queue's max_messages and max_bytes.
type room struct{ count, bytes int64 }

func (r room) plus(o room) room  { return room{r.count + o.count, r.bytes + o.bytes} }
func (r room) minus(o room) room { return room{r.count - o.count, r.bytes - o.bytes} }

// updates are the sends with one last-value key that are on their way. Of them and
// the entry that they replace only one will remain, so together they need the room
// of the largest.
type updates struct {
	room
	largest int64 // since there were none
	surplus room  // the key's part of queue.surplus
}

// replaceable returns the room of a key's entry, unless a consumer holds it.
func (q *queue) replaceable(key string) room {
	if old := q.latest[key]; old != 0 {
		if e := q.entries.at(old.slot()); e.state != held {
			return room{1, int64(e.size)}
		}
	}
	return room{}
}

// roomOf returns the room that a last-value key has already. A send with that key
// takes it over, so a full queue still takes updates.
func (q *queue) roomOf(key string) room {
	r := q.replaceable(key)
	if u, ok := q.coming[key]; ok {
		return room{1, max(r.bytes, u.largest)}
	}
	return r
}

// expect counts one more (n = 1) or one less (-1) send as on its way.
func (q *queue) expect(r *record.Entry, n int) {
	if len(r.LastValue) == 0 {
		return
	}
	if q.coming == nil {
		q.coming = map[string]updates{}
	}
	key, size := string(r.LastValue), int64(r.Size)
	u := q.coming[key]
	u.room, u.largest = u.plus(room{int64(n), int64(n) * size}), max(u.largest, size)
	if u.count == 0 {
		q.surplus = q.surplus.minus(u.surplus)
		delete(q.coming, key)
		return
	}
	q.coming[key] = u
	q.recount(key)
}

// recount brings the queue's surplus up to date after a change to a key's entry or updates.
func (q *queue) recount(key string) {
	u, ok := q.coming[key]
	if !ok {
		return
	}
	surplus := u.plus(q.replaceable(key)).minus(q.roomOf(key))
	q.surplus = q.surplus.minus(u.surplus).plus(surplus)
	u.surplus = surplus
	q.coming[key] = u
}
