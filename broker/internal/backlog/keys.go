package backlog

// joinGroup puts an entry at the end of its group_by chain.
func (b *Backlog) joinGroup(slot uint32) {
	x := b.entries.extra(slot)
	if x.group == "" {
		return
	}
	if b.groups == nil {
		b.groups = map[string]link{}
	}
	x.older = b.groups[x.group]
	if x.older != 0 {
		b.entries.editExtra(x.older.slot()).newer = linkTo(slot)
	}
	b.groups[x.group] = linkTo(slot)
	if c := b.claimOn(slot); c != nil {
		b.markBusy(c)
		b.followClaimed(c, slot)
	}
}

func (b *Backlog) leaveGroup(slot uint32) {
	x := b.entries.extra(slot)
	if x.older != 0 {
		b.entries.editExtra(x.older.slot()).newer = x.newer
	}
	switch {
	case x.newer != 0:
		b.entries.editExtra(x.newer.slot()).older = x.older
		b.unpark(x.newer.slot())
	case x.older != 0:
		b.groups[x.group] = x.older
	case b.groups[x.group] == linkTo(slot): // unless it has no group, or was never activated
		delete(b.groups, x.group)
	}
	if c := b.claimOn(slot); c != nil {
		b.leaveClaimed(c, slot)
	}
}

// takeLastValue makes an entry the one for its last_value_by key, and returns the one that was.
func (b *Backlog) takeLastValue(slot uint32) (superseded uint32, ok bool) {
	key := b.entries.extra(slot).lastValue
	if key == "" {
		return 0, false
	}
	if b.lastValues == nil {
		b.lastValues = map[string]link{}
	}
	old := b.lastValues[key]
	b.lastValues[key] = linkTo(slot)
	b.recountUpdates(key)
	if old == 0 {
		return 0, false
	}
	b.entries.editParticulars(old.slot()).Superseded = true
	return old.slot(), true
}

func (b *Backlog) giveUpLastValue(slot uint32) {
	if key := b.entries.extra(slot).lastValue; b.lastValues[key] == linkTo(slot) {
		delete(b.lastValues, key)
		b.recountUpdates(key)
	}
}

// LastValue returns the Seq of the entry that has a last-value key, or 0, and how many
// sends with that key have room reserved.
func (b *Backlog) LastValue(key string) (seq uint64, reserved int) {
	if l := b.lastValues[key]; l != 0 {
		seq = b.entries.at(l.slot()).Seq
	}
	return seq, int(b.usage.updates[key].Messages)
}
