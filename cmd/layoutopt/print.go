package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// notify writes one line to standard error.
func notify(cmd *cobra.Command, message string) { cmd.PrintErrln("layoutopt:", printable(message)) }

// printable keeps text from a file from breaking a line or steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return '?'
	}, text)
}

func writeJSON[Record any](w io.Writer, record Record) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(record)
}

// page is text whose adjacent rows are aligned in columns.
type page struct{ text strings.Builder }

// row adds a line. With one cell or none, it also ends the table above it.
func (p *page) row(cells ...string) {
	for i, cell := range cells {
		if i > 0 {
			p.text.WriteByte('\t')
		}
		p.text.WriteString(printable(cell))
	}
	p.text.WriteByte('\n')
}

func (p *page) write(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, p.text.String()); err != nil {
		return err
	}
	return columns.Flush()
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
