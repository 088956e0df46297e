package formats

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// MaxRank is the most axes that a tensor may have.
const MaxRank = 8

// maxElements leaves room in an int for the widest type, twice over for padding, and in an int64 for sums of sizes.
const maxElements = min(math.MaxInt/(8*2), 1<<51)

// The logical axes of a rank-4 tensor.
const (
	N = iota
	C
	H
	W
)

// Shape holds a tensor's logical extents. No format changes it. In a graph that is made for many sizes an
// extent may be open: it then stands for an expression, and can be copied and compared, but is no number.
type Shape []int

// Validate refuses a shape of too many axes, a negative extent, or a size that could overflow.
func (s Shape) Validate() (err error) {
	defer panics.Catch(&err)
	if len(s) > MaxRank {
		return fmt.Errorf("shape %v has %d axes, over the limit of %d", s, len(s), MaxRank)
	}
	size := 1
	for axis, e := range s {
		if extent.IsOpen(e) {
			continue
		}
		if e < 0 {
			return fmt.Errorf("shape %v has a negative extent", s)
		}
		if len(s) == 4 && axis == C {
			e = max(e, maxBlock) // padding can at most double that
		}
		if e > math.MaxInt32 || max(e, 1) > maxElements/size {
			return fmt.Errorf("shape %v is too large", s)
		}
		size *= max(e, 1)
	}
	return nil
}

// Size returns the number of elements.
func (s Shape) Size() int {
	size := 1
	for _, e := range s {
		size = extent.Mul(size, e)
	}
	return size
}

// IsOpen reports whether any extent is open.
func (s Shape) IsOpen() bool { return extent.AnyOpen(s...) }

// nominal returns s with a number in the place of each open extent.
func (s Shape) nominal() Shape {
	if !s.IsOpen() {
		return s
	}
	s = slices.Clone(s)
	for axis, e := range s {
		s[axis] = extent.Nominal(e)
	}
	return s
}

// Equal reports whether both shapes have the same extents.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// String returns the extents as in 1x3x224x224 or 1x{tokens}, or "scalar".
func (s Shape) String() string {
	if len(s) == 0 {
		return "scalar"
	}
	words := make([]string, len(s))
	for i, e := range s {
		words[i] = strconv.Itoa(e)
		if extent.IsOpen(e) {
			words[i] = "{" + extent.String(e) + "}"
		}
	}
	return strings.Join(words, "x")
}

// Indices yields the position and the index of every element, in row-major order.
// The index is overwritten by the next step.
func (s Shape) Indices() iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(s))
		for position := range s.Size() {
			if !yield(position, index) {
				return
			}
			for axis := len(s) - 1; axis >= 0; axis-- {
				index[axis]++
				if index[axis] < s[axis] {
					break
				}
				index[axis] = 0
			}
		}
	}
}
