package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// notify writes one line to standard error.
func notify(cmd *cobra.Command, message string) {
	cmd.PrintErrln("layoutopt:", words.Printable(message))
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
	fmt.Fprintln(&p.text, strings.Join(lists.Map(cells, words.Printable), "\t"))
}

func (p *page) write(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, p.text.String()); err != nil {
		return err
	}
	return columns.Flush()
}
