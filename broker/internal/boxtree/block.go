package boxtree

import (
	"math"
	"slices"

	"github.com/jpmq/jpmq/internal/column"
)

// The words of a stored row. Its columns follow these.
const (
	seqWord = iota
	priorityWord
	slotAndKindsWord
	headWords
)

// spareRows is the room that a block gets when it grows. Doubling would waste a quarter of the memory.
const spareRows = 8

// A block holds rows in the order in which they were added, with no pointers unless they have texts.
type block struct {
	words     []uint64
	texts     []string // one for each row, or nil if all are empty
	textBytes int64
}

// A rowSet marks rows of a leaf.
type rowSet [leafRows]bool

func (b *block) len(width int) int { return len(b.words) / (headWords + width) }

func (b *block) size() int64 { return 8*int64(cap(b.words)) + 16*int64(cap(b.texts)) + b.textBytes }

// textSize allows for the allocator's rounding.
func textSize(text string) int64 { return int64(len(text)+15) &^ 15 }

func (b *block) at(i, width int) []uint64 {
	stride := headWords + width
	return b.words[i*stride:][:stride]
}

func kindsOf(words []uint64) column.Kinds { return column.Kinds(words[slotAndKindsWord]) }
func slotOf(words []uint64) uint32        { return uint32(words[slotAndKindsWord] >> 32) }
func priorityOf(words []uint64) float64   { return math.Float64frombits(words[priorityWord]) }

func (b *block) load(i, width int, row *Row) {
	words := b.at(i, width)
	row.Seq, row.Slot, row.Priority = words[seqWord], slotOf(words), priorityOf(words)
	row.Columns.Kinds, row.Columns.Texts = kindsOf(words), ""
	copy(row.Columns.Words[:], words[headWords:])
	if b.texts != nil {
		row.Columns.Texts = b.texts[i]
	}
}

// reserve moves the rows to where there is room for about so many.
func (b *block) reserve(rows, width int) {
	b.words = append(slices.Grow([]uint64(nil), rows*(headWords+width)), b.words...)
}

func (b *block) add(row *Row, width int) {
	if cap(b.words)-len(b.words) < headWords+width {
		rows := b.len(width)
		b.reserve(rows+min(rows+1, spareRows), width)
	}
	b.append(row, width)
}

// append is add with Go's usual growth.
func (b *block) append(row *Row, width int) {
	b.addText(row.Columns.Texts, width)
	b.words = append(b.words, row.Seq, math.Float64bits(row.Priority), uint64(row.Slot)<<32|uint64(row.Columns.Kinds))
	b.words = append(b.words, row.Columns.Words[:width]...)
}

// appendFrom appends row i of another block.
func (b *block) appendFrom(other *block, i, width int) {
	text := ""
	if other.texts != nil {
		text = other.texts[i]
	}
	b.addText(text, width)
	b.words = append(b.words, other.at(i, width)...)
}

// addText adds the text of a row whose words come next.
func (b *block) addText(text string, width int) {
	if b.texts == nil {
		if text == "" {
			return
		}
		b.texts = make([]string, b.len(width))
	}
	b.texts = append(b.texts, text)
	b.textBytes += textSize(text)
}

// remove keeps the order of the other rows, so that a search can tell which are new.
func (b *block) remove(marked *rowSet, width int) (removed int) {
	rows := b.len(width)
	for i := range rows {
		switch {
		case marked[i]:
			removed++
			if b.texts != nil {
				b.textBytes -= textSize(b.texts[i])
			}
		case removed > 0:
			copy(b.at(i-removed, width), b.at(i, width))
			if b.texts != nil {
				b.texts[i-removed] = b.texts[i]
			}
		}
	}
	kept, stride := rows-removed, headWords+width
	b.words = b.words[:kept*stride]
	if b.texts != nil {
		b.texts = slices.Delete(b.texts, kept, rows)
	}
	if cap(b.words) > (kept+2*spareRows)*stride {
		b.reserve(kept, width)
	}
	return removed
}
