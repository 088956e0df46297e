package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// compactForm is how a Map or a Reduce is read in its compact form, and what runs it otherwise.
type compactForm struct {
	vectorizes func(compact *task.Task, lanes int) bool
	portable   func(t task.Task) portable.Kernel
}

// eachCompact calls f with each image of the compact form of a Map's or a Reduce's tile.
func (b *Builder) eachCompact(s *stage, form compactForm, tile task.Task, f func(image task.Task)) {
	if t, ok := form.of(tile, s.Lanes); ok {
		images(t, f)
		return
	}
	// Slices of one index leave an axis free for a single lane.
	shortest, shape := -1, tile.Out.Shape
	for axis, extent := range shape {
		blocked := axis == axisC && !tile.All(0, func(v *task.View) bool { return v.Block == 1 })
		if extent > 1 && tile.Divisible(axis) && !blocked && (shortest < 0 || extent < shape[shortest]) {
			shortest = axis
		}
	}
	if shortest < 0 {
		k := form.portable(tile) // the last resort, which no plan is known to need
		b.callGo(k.Bind(tile), b.allocScratch(k.Scratch))
		return
	}
	whole := task.Whole(shape)
	for _, slice := range whole[shortest].Chunks(1) {
		b.eachCompact(s, form, tile.Tile(whole.With(shortest, slice)), f)
	}
}

// of returns a tile in a form that its generator reads. A thin tile can lose the axis that
// vectors ran along, and then takes one lane of an axis whose extent is 1.
func (form compactForm) of(tile task.Task, lanes int) (task.Task, bool) {
	t := tile.Compact()
	if form.vectorizes(&t, lanes) {
		return t, true
	}
	for _, order := range []index{{axisN, axisC, axisH, axisW}, {axisC, axisN, axisH, axisW}, {axisN, axisH, axisC, axisW}, {axisN, axisW, axisC, axisH}} {
		t := tile.CompactAs(order)
		if form.vectorizes(&t, lanes) {
			return t, true
		}
	}
	// Blocks stay along C, so a relayout takes the one lane along H.
	for _, order := range []index{{axisH, axisC, axisN, axisW}, {axisN, axisC, axisW, axisH}} {
		t := tile.Change(0, func(v *task.View) { *v = v.Permuted(order) })
		if tile.Raw() && form.vectorizes(&t, lanes) {
			return t, true
		}
	}
	return tile, false
}
