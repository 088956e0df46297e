package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// dense runs an ordinary convolution as products.
type dense struct {
	*Builder
	*stage
	panels *panels
	offset int
}

func newDense(b *Builder, s *stage) func(task.Task) {
	op := s.Op.(task.Conv)
	all := func(n int) []int {
		taps := make([]int, n)
		for i := range taps {
			taps[i] = i
		}
		return taps
	}
	return b.prepareDense(s, [2][]int{all(op.Window[0].Kernel), all(op.Window[1].Kernel)}).emit
}

func (b *Builder) prepareDense(s *stage, taps [2][]int) *dense {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	d := &dense{Builder: b, stage: s}
	d.panels, d.offset = b.packFilter(s, s.Op.(task.Conv), taps)
	return d
}

func (d *dense) emit(cut task.Task) {
	op := cut.Op.(task.Conv)
	sameShape := func(axis int) bool { return cut.In[0].Shape[axis] == cut.Out.Shape[axis] }
	if op.Window == task.Point && sameShape(axisH) && sameShape(axisW) {
		// All the pixels make one long row, as far as the views allow.
		if merged, ok := cut.Merged(axisH, axisW); ok {
			cut, _ = merged.Merged(axisN, axisW)
		}
	}
	images(cut, func(image task.Task) {
		for i, box := range d.chunks(image.Out.Shape) {
			// Weights that the last chunk left in the second cache need no prefetching.
			cold := i == 0 || d.panels.bytes > d.Caches.L2/2
			cycles := d.cycles * float64(box.Shape().Size()) / float64(d.Out.Shape.Size())
			for _, channels := range box[axisC].Split(int(cycles/d.LongestCall)+1, d.grain[axisC]) {
				part := image.Tile(box.With(axisC, channels))
				first := d.offset + d.panels.all[part.Origin[axisC]/d.panels.width].offset
				d.callProduct(d.stage, d.panels, &part, part.Op.(task.Conv).Window, address{constants, first}, cold)
			}
		}
	})
}

// chunks cuts an image into boxes of about Chunk pixels: whole rows, or parts of one.
func (s *stage) chunks(shape index) (boxes []task.Box) {
	whole := task.Whole(shape)
	pieces := func(extent, size int) int { return max((extent+size/2)/size, 1) }
	for _, rows := range whole[axisH].Split(pieces(shape[axisH], max(s.Chunk/shape[axisW], 1)), 1) {
		for _, columns := range whole[axisW].Split(pieces(shape[axisW], s.Chunk), s.Columns) {
			boxes = append(boxes, whole.With(axisH, rows).With(axisW, columns))
		}
	}
	return boxes
}
