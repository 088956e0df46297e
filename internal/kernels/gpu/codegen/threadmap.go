package codegen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A threadMap gives each thread a tile. It numbers the tiles of a box in the order of a view's memory,
// so that accesses coalesce. A tile's number is read as mixed-radix digits, the fastest first.
type threadMap struct {
	digits []digit
	// reach is the box, grown to whole tiles.
	reach task.Box
}

// A digit counts steps along an axis.
type digit struct{ axis, count, step int }

func mapThreads(v *task.View, box task.Box, tile task.Index) threadMap {
	w, steps := threadMap{reach: box}, tile
	for axis, span := range box {
		w.reach[axis].To = span.From + task.RoundUp(span.Len(), tile[axis])
	}
	channels := w.reach[task.C].Len()
	together := min(v.Block, channels)
	if together%tile[task.C] == 0 && channels%together == 0 {
		w.digits, steps[task.C] = []digit{{task.C, together / tile[task.C], tile[task.C]}}, together
	}
	for _, axis := range byStride(v) {
		w.digits = append(w.digits, digit{axis, w.reach[axis].Len() / steps[axis], steps[axis]})
	}
	w.digits = slices.DeleteFunc(w.digits, func(d digit) bool { return d.count == 1 })
	return w
}

// byStride returns the axes from the innermost out. A blocked C is placed by its step between blocks.
func byStride(v *task.View) []int {
	axes := []int{task.W, task.H, task.C, task.N}
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(v.Strides[a], v.Strides[b]) })
	return axes
}

func (w threadMap) count() int {
	count := 1
	for _, d := range w.digits {
		count *= d.count
	}
	return count
}

// String returns the expression for the first index of tile i, which must be unsigned and in range.
func (w threadMap) String() string {
	var terms [4]string
	for axis, span := range w.reach {
		terms[axis] = fmt.Sprint(span.From)
	}
	below := 1
	for i, d := range w.digits {
		value := fmt.Sprintf("(i) / %d", below)
		if i+1 < len(w.digits) {
			value += fmt.Sprintf(" %% %d", d.count)
		}
		terms[d.axis] += fmt.Sprintf(" + %s * %d", value, d.step)
		below *= d.count
	}
	return "place(" + strings.Join(terms[:], ", ") + ")"
}
