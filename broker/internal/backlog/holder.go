package backlog

// SetHolder notes who holds an entry, or with nil that nobody does any more.
func (b *Backlog) SetHolder(slot uint32, holder any) {
	x := b.entries.editExtra(slot)
	x.holder = holder
	if x.empty() {
		b.entries.dropExtra(slot)
	}
}

// Holder returns what SetHolder was last given for an entry.
func (b *Backlog) Holder(slot uint32) any { return b.entries.extra(slot).holder }
