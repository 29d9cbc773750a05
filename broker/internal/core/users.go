package core

import (
	"maps"

	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// usersInReserve is the most that all users may cost, if they are to draw on the store's
// reserve. That is an eighth of the least reserve, and about 150 users.
const usersInReserve = 64 << 10

// mostOverdraft is how much changes to existing users may add to them all while the store is full.
const mostOverdraft = 8 << 10

// UserRecords implements auth.Store.
func (c *Core) UserRecords() map[uint64][]byte {
	c.lock()
	defer c.unlock()
	return maps.Clone(c.users)
}

// SetUserRecords implements auth.Store.
func (c *Core) SetUserRecords(records [][]byte, useReserve bool) error {
	if err := c.space.withRoom(func() error { return c.writeUsers(records, useReserve) }); err != nil {
		return err
	}
	return c.Sync()
}

func (c *Core) writeUsers(records [][]byte, useReserve bool) error {
	stored := make(map[string]uint64, len(c.users))
	var before int64
	for id, data := range c.users {
		stored[string(data)] = id
		before += journal.Cost(len(data))
	}
	next := make(map[uint64][]byte, len(records))
	var added [][]byte
	var cost, total int64
	for _, data := range records {
		total += journal.Cost(len(data))
		if id, ok := stored[string(data)]; ok {
			next[id] = data
			continue
		}
		added = append(added, data)
		cost += journal.Cost(len(data))
	}
	if useReserve && total <= usersInReserve {
		cost = 0
	}
	// Taking a right away is how an operator stops the sender that fills the store.
	overdraft := c.usersOverdraft + total - before
	isModest := len(records) <= len(c.users) && cost <= usersInReserve && overdraft <= mostOverdraft
	switch err := c.space.admit(cost); {
	case err == nil && cost > 0:
		c.usersOverdraft = 0
	case err == nil:
	case journal.IsFull(err) && isModest:
		c.usersOverdraft = max(0, overdraft)
	default:
		return err
	}
	for id := range c.users {
		if next[id] == nil {
			c.journal.Erase(id)
		}
	}
	for _, data := range added {
		next[c.journal.Put(record.KindUser, data)] = data
	}
	c.users = next
	return nil
}
