package persist

// A Batch is a set of changes that apply together or not at all. The zero
// value is an empty batch.
type Batch struct {
	// Refusable marks new work, which a full store turns down with [ErrFull].
	// Other batches (removals, small bookkeeping) draw on the reserve.
	Refusable bool

	puts      []record
	dataBytes int // of puts
	deletes   []uint64
}

// Put adds a record. Ids start at 1 and ascend across all proposals, with any
// gaps. data is borrowed until the proposal's callback is called.
func (b *Batch) Put(id uint64, kind byte, data []byte) {
	b.puts = append(b.puts, record{id: id, kind: kind, data: data})
	b.dataBytes += len(data)
}

// Delete removes a record, which may be one that is proposed but not yet
// committed. An unknown id is no error.
func (b *Batch) Delete(id uint64) {
	b.deletes = append(b.deletes, id)
}

// Empty reports whether the batch changes nothing.
func (b *Batch) Empty() bool {
	return len(b.puts) == 0 && len(b.deletes) == 0
}

// Reset makes b like the zero value, but keeps its memory unless that is huge.
func (b *Batch) Reset() {
	clear(b.puts)
	*b = Batch{puts: recycle(b.puts), deletes: recycle(b.deletes)}
}
