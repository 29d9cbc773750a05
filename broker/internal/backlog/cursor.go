package backlog

// A Cursor walks through a backlog in slices, in no particular order. It meets each entry
// that is there from start to end exactly once, and it ends however many arrive meanwhile.
type Cursor struct {
	next, end      int // slots
	after, through uint64
}

// NewCursor starts a walk through the entries with after < Seq <= through.
func (b *Backlog) NewCursor(after, through uint64) Cursor {
	if b.entries.live == 0 {
		return Cursor{}
	}
	return Cursor{end: len(b.entries.pages) * pageSize, after: after, through: through}
}

// Done reports whether the walk is over.
func (c *Cursor) Done() bool { return c.next >= c.end }

// Scan calls visit for the next entries, until it returns false or a few thousand
// slots have been looked at. visit may remove the entry that it is given.
func (b *Backlog) Scan(c *Cursor, visit func(slot uint32, e Entry) (more bool)) {
	const mostSlots = 4 * pageSize
	for looked := 0; looked < mostSlots && !c.Done(); looked++ {
		number, i := c.next/pageSize, c.next%pageSize
		if number >= len(b.entries.pages) {
			c.next = c.end
			return
		}
		p := &b.entries.pages[number]
		if i >= len(p.entries) || p.newest <= c.after {
			c.next = (number + 1) * pageSize
			continue
		}
		slot := uint32(c.next)
		c.next++
		if e := &p.entries[i]; c.after < e.Seq && e.Seq <= c.through && !visit(slot, Entry{*e, p.particularsAt(i)}) {
			return
		}
	}
}
