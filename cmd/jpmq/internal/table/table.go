// Package table lays out rows for a terminal. Whatever a cell holds, it stays text, on
// its own row and in its own column. text/tabwriter would give every code point one place.
package table

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/jpmq/jpmq/internal/printable"
)

// A Column describes one column of rows of type R.
type Column[R any] struct {
	Title string
	// Cell may return "", which shows as a dash.
	Cell func(R) string
	// Right aligns it as numbers are.
	Right bool
	// Optional leaves it out if all its cells are empty.
	Optional bool
}

var oneLine = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// Format returns a line of titles, and a line for each row.
func Format[R any](rows []R, columns ...Column[R]) string {
	lines := make([]string, 1+len(rows))
	for _, column := range columns {
		cells := []string{column.Title}
		for _, row := range rows {
			cells = append(cells, oneLine.Replace(printable.Text(column.Cell(row))))
		}
		if column.Optional && !slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "" }) {
			continue
		}
		for i, cell := range align(cells, column.Right) {
			lines[i] += cell + "  "
		}
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// align pads cells to one width. One that is too long for a screen sticks out, so that it
// cannot make every row as long.
func align(cells []string, right bool) []string {
	const widestAligned = 80
	widest := 0
	for i := range cells {
		if cells[i] == "" {
			cells[i] = "-"
		}
		if n := uniseg.StringWidth(cells[i]); n <= widestAligned {
			widest = max(widest, n)
		}
	}
	for i, cell := range cells {
		if padding := strings.Repeat(" ", max(0, widest-uniseg.StringWidth(cell))); right {
			cells[i] = padding + cell
		} else {
			cells[i] = cell + padding
		}
	}
	return cells
}
