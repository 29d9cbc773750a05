package journal

import (
	"maps"

	"github.com/jpmq/jpmq/broker/internal/record"
)

// usersInReserve is the most that all users may cost, if they are to draw on the store's
// reserve. That is an eighth of the least reserve, and about 150 users.
const usersInReserve = 64 << 10

// mostOverdraft is how much changes to existing users may add to them all while the store is full.
const mostOverdraft = 8 << 10

// UserRecords returns a copy of the users' records, by id.
func (j *Journal) UserRecords() map[uint64][]byte { return maps.Clone(j.users) }

// WriteUsers makes records the only users' records, and writes those that are new. It asks
// admit for room, but a small change to existing users goes ahead even in a full store.
// With useReserve, a few users need no room.
func (j *Journal) WriteUsers(records [][]byte, useReserve bool, admit func(cost int64) error) error {
	stored := make(map[string]uint64, len(j.users))
	var before int64
	for id, data := range j.users {
		stored[string(data)] = id
		before += Cost(len(data))
	}
	next := make(map[uint64][]byte, len(records))
	var added [][]byte
	var cost, total int64
	for _, data := range records {
		total += Cost(len(data))
		if id, ok := stored[string(data)]; ok {
			next[id] = data
			continue
		}
		added = append(added, data)
		cost += Cost(len(data))
	}
	if useReserve && total <= usersInReserve {
		cost = 0
	}
	// Taking a right away is how an operator stops the sender that fills the store.
	overdraft := j.usersOverdraft + total - before
	isModest := len(records) <= len(j.users) && cost <= usersInReserve && overdraft <= mostOverdraft
	switch err := admit(cost); {
	case err == nil && cost > 0:
		j.usersOverdraft = 0
	case err == nil:
	case IsFull(err) && isModest:
		j.usersOverdraft = max(0, overdraft)
	default:
		return err
	}
	for id := range j.users {
		if next[id] == nil {
			j.Erase(id)
		}
	}
	for _, data := range added {
		next[j.Put(record.KindUser, data)] = data
	}
	j.users = next
	return nil
}
