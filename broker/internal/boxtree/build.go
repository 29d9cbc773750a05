package boxtree

// A Builder collects the rows of the messages that are there before a tree is. Building
// from all of them at once is quicker than inserting each, and gives even cuts.
type Builder struct {
	width      int
	partitions map[string]*pile
	rows       int
}

// NewBuilder returns a builder for rows of so many columns.
func NewBuilder(width int) *Builder { return &Builder{width: width, partitions: map[string]*pile{}} }

// Len returns the number of rows.
func (b *Builder) Len() int { return b.rows }

// Add collects a row, and returns the bytes that it takes.
func (b *Builder) Add(key []byte, row *Row) (size int64) {
	p := b.partitions[string(key)]
	if p == nil {
		p = new(pile)
		b.partitions[string(key)] = p
		size += partitionBytes + int64(len(key))
	}
	p.add(row, b.width)
	b.rows++
	return size + 8*int64(headWords+b.width) + textSize(row.Columns.Texts)
}

// Merge takes over the rows of another builder, which must not be used again.
func (b *Builder) Merge(other *Builder) {
	for key, theirs := range other.partitions {
		if own := b.partitions[key]; own != nil {
			own.merge(theirs)
		} else {
			b.partitions[key] = theirs
		}
	}
	b.rows += other.rows
}

// Split moves a partition to a builder of its own, unless it has more than so many rows.
func (b *Builder) Split(key string, mostRows int) (part *Builder, ok bool) {
	part = NewBuilder(b.width)
	if p := b.partitions[key]; p != nil {
		part.partitions[key], part.rows = p, p.rows
	}
	if part.rows > mostRows {
		return nil, false
	}
	delete(b.partitions, key)
	b.rows -= part.rows
	return part, true
}

// Build empties the builder into a new tree. Its work is not bounded, so call it without
// a lock. It calls pause every few milliseconds, and gives up with the error of that.
func (b *Builder) Build(pause func() error) (*Tree, error) {
	t := New(b.width)
	pace := pacer{pause: pause}
	for key, p := range b.partitions {
		delete(b.partitions, key)
		d := t.newDivider(p.join(b.width), t.epoch)
		d.pace = &pace
		t.addPartition(key, d.run(0))
		if pace.err != nil {
			return nil, pace.err
		}
	}
	t.rows, b.rows = b.rows, 0
	return t, nil
}

// A pile holds the rows of one partition in blocks of a fixed size, so that growing copies none.
type pile struct {
	earlier []block
	last    block
	rows    int
}

func (p *pile) add(row *Row, width int) {
	const blockRows = 256
	if p.last.len(width) == blockRows {
		p.earlier, p.last = append(p.earlier, p.last), block{}
		p.last.reserve(blockRows, width)
	}
	p.last.append(row, width)
	p.rows++
}

func (p *pile) merge(other *pile) {
	p.earlier = append(p.earlier, other.earlier...)
	p.earlier = append(p.earlier, other.last)
	p.rows += other.rows
}

// join empties the pile into one block.
func (p *pile) join(width int) *block {
	all := &p.last
	if len(p.earlier) > 0 {
		all.reserve(p.rows, width)
	}
	for i := range p.earlier {
		for row := range p.earlier[i].len(width) {
			all.appendFrom(&p.earlier[i], row, width)
		}
	}
	p.earlier = nil
	return all
}
