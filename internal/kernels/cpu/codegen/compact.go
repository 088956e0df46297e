package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// eachCompact calls f with each image of the compact form of a Map's or a Reduce's cut.
func (b *Builder) eachCompact(s *stage, cut task.Task, f func(image task.Task)) {
	if t, ok := vectorForm(cut, s.Lanes); ok {
		images(t, f)
		return
	}
	// Slices of one index leave an axis free for a single lane.
	shortest, shape := -1, cut.Out.Shape
	for axis, extent := range shape {
		blocked := axis == axisC && !cut.All(0, func(v *task.View) bool { return v.Block == 1 })
		if extent > 1 && cut.Divisible(axis) && !blocked && (shortest < 0 || extent < shape[shortest]) {
			shortest = axis
		}
	}
	if shortest < 0 {
		b.callPortable(s, cut)
		return
	}
	whole := task.Whole(shape)
	for _, slice := range whole[shortest].Chunks(1) {
		b.eachCompact(s, cut.Tile(whole.With(shortest, slice)), f)
	}
}

// vectorForm returns a cut in a form that its generator reads. A thin cut can lose the axis that
// vectors ran along, and then takes one lane of an axis whose extent is 1.
func vectorForm(cut task.Task, lanes int) (task.Task, bool) {
	if t := cut.Compact(); catalog.CompactVectorizes(&t, lanes) {
		return t, true
	}
	for _, order := range []index{{axisN, axisC, axisH, axisW}, {axisC, axisN, axisH, axisW}, {axisN, axisH, axisC, axisW}, {axisN, axisW, axisC, axisH}} {
		if t := cut.CompactAs(order); catalog.CompactVectorizes(&t, lanes) {
			return t, true
		}
	}
	// Blocks stay along C, so a relayout takes the one lane along H.
	for _, order := range []index{{axisH, axisC, axisN, axisW}, {axisN, axisC, axisW, axisH}} {
		if t := cut.Change(0, func(v *task.View) { *v = v.Permuted(order) }); cut.Raw() && catalog.CompactVectorizes(&t, lanes) {
			return t, true
		}
	}
	return cut, false
}

// callPortable is the last resort for a cut that its stage's generator cannot read.
func (b *Builder) callPortable(s *stage, cut task.Task) {
	k := portable.New(cut)
	b.callGo(k.Bind(cut), b.borrow(k.Scratch))
	s.substituted = true
}
