// Package words puts counts and names into messages.
package words

import (
	"fmt"
	"strings"
	"unicode"
)

// Plural returns a count with its noun, as in "1 node" and "2 nodes".
func Plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// Printable keeps text from a file from breaking a line or steering a terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return '?'
	}, s)
}

// Bytes returns a number of bytes as in "1.5 GiB".
func Bytes(bytes float64) string {
	units := []string{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for len(units) > 1 && bytes >= 1024 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", bytes, units[0])
}
