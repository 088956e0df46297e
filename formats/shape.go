package formats

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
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

// Shape holds a tensor's logical extents. No format changes it.
type Shape []int

// Validate refuses a shape of too many axes, a negative extent, or a size that could overflow.
func (s Shape) Validate() (err error) {
	defer panics.Catch(&err)
	if len(s) > MaxRank {
		return fmt.Errorf("shape %v has %d axes, over the limit of %d", s, len(s), MaxRank)
	}
	size := 1
	for axis, extent := range s {
		if extent < 0 {
			return fmt.Errorf("shape %v has a negative extent", s)
		}
		if len(s) == 4 && axis == C {
			extent = max(extent, maxBlock) // padding can at most double that
		}
		if extent > math.MaxInt32 || max(extent, 1) > maxElements/size {
			return fmt.Errorf("shape %v is too large", s)
		}
		size *= max(extent, 1)
	}
	return nil
}

// Size returns the number of elements.
func (s Shape) Size() int {
	size := 1
	for _, extent := range s {
		size *= extent
	}
	return size
}

// Equal reports whether both shapes have the same extents.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// String returns the extents as in 1x3x224x224, or "scalar".
func (s Shape) String() string {
	if len(s) == 0 {
		return "scalar"
	}
	words := make([]string, len(s))
	for i, extent := range s {
		words[i] = strconv.Itoa(extent)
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
