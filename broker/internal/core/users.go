package core

// UserRecords implements auth.Store.
func (c *Core) UserRecords() map[uint64][]byte {
	c.lock()
	defer c.unlock()
	return c.journal.UserRecords()
}

// SetUserRecords implements auth.Store.
func (c *Core) SetUserRecords(records [][]byte, useReserve bool) error {
	write := func() error { return c.journal.WriteUsers(records, useReserve, c.space.admit) }
	if err := c.space.withRoom(write); err != nil {
		return err
	}
	return c.Sync()
}
