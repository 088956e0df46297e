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
