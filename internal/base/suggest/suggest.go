// Package suggest says what was probably meant by a name that is not known, or a shape that does not fit.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Lists longer than this would bury the message.
const longestList = 8

// Unknown returns an error that names the nearest known name, or lists them all if they are few.
func Unknown[S ~string](what string, name S, known []S) error {
	names := lists.Map(known, func(k S) string { return string(k) })
	nearest, distance := Nearest(string(name), names)
	switch {
	case len(names) == 0:
		return fmt.Errorf("unknown %s %q", what, name)
	case len(names) <= longestList && distance > len(name)/3:
		list := strconv.Quote(strings.Join(names, ", ")) // a name from a file may hold a line break
		return fmt.Errorf("unknown %s %q: want one of %s", what, name, list[1:len(list)-1])
	case distance > len(name)/3:
		nearest = cmp.Or(completed(string(name), names), Akin(string(name), names), nearest)
	case distance > 1:
		nearest = cmp.Or(completed(string(name), names), nearest)
	}
	return fmt.Errorf("unknown %s %q: did you mean %q?", what, name, nearest)
}

// completed returns the shortest of the known names that name is a part of, or nothing. Exporters'
// names are long paths, which people abbreviate and tables print as "…" and their end.
func completed(name string, known []string) (shortest string) {
	const leastLetters = 4
	part := strings.TrimPrefix(name, "…")
	if len(part) < leastLetters {
		return ""
	}
	for _, k := range known {
		if strings.Contains(k, part) && (shortest == "" || len(k) < len(shortest)) {
			shortest = k
		}
	}
	return shortest
}

// Akin returns the nearest of the known names whose stem occurs in name, or nothing. It serves for
// a name from another framework, such as MaxPool for Pooling, which is many edits away.
func Akin(name string, known []string) string {
	const stem = 4
	nearest, _ := Nearest(name, slices.DeleteFunc(slices.Clone(known), func(k string) bool {
		return len(k) < stem || !strings.Contains(lowered(name), lowered(k[:stem]))
	}))
	return nearest
}

// Nearest returns the known name that takes the fewest edits to reach, ignoring case.
func Nearest(name string, known []string) (nearest string, distance int) {
	for i, k := range known {
		d := levenshtein.ComputeDistance(lowered(name), lowered(k))
		if i == 0 || d < distance {
			nearest, distance = k, d
		}
	}
	return nearest, distance
}

func lowered(s string) string {
	const longest = 64 // bounds the quadratic comparison
	return strings.ToLower(s[:min(len(s), longest)])
}
