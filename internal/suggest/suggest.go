// Package suggest words the error for a name that is not known.
package suggest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Lists longer than this would bury the message.
const longestList = 8

// Unknown returns an error that names the nearest known name, or lists them all if they are few.
func Unknown[S ~string](what string, name S, known []S) error {
	names := make([]string, len(known))
	for i, k := range known {
		names[i] = string(k)
	}
	nearest, distance := Nearest(string(name), names)
	switch {
	case len(names) == 0:
		return fmt.Errorf("unknown %s %q", what, name)
	case len(names) <= longestList && distance > len(name)/3:
		list := strconv.Quote(strings.Join(names, ", ")) // a name from a file may hold a line break
		return fmt.Errorf("unknown %s %q: want one of %s", what, name, list[1:len(list)-1])
	default:
		return fmt.Errorf("unknown %s %q: did you mean %q?", what, name, nearest)
	}
}

// Nearest returns the known name that takes the fewest edits to reach, ignoring case.
func Nearest(name string, known []string) (nearest string, distance int) {
	const longest = 64 // bounds the quadratic comparison
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), longest)]) }
	for i, k := range known {
		if d := levenshtein.ComputeDistance(fold(name), fold(k)); i == 0 || d < distance {
			nearest, distance = k, d
		}
	}
	return nearest, distance
}
