package report

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// table aligns columns of text: the first few to the left, and the figures after them to the right.
type table struct {
	textColumns int
	rows        [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) String() string {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			width := widths[i]
			if i < t.textColumns {
				width = -width
			}
			cells[i] = fmt.Sprintf("%*s", width, cell)
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return text.String()
}
