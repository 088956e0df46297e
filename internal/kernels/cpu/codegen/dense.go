package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Dense and grouped convolution is an implicit GEMM, with no im2col buffer. The weights are packed
// once, in panels. These loops run when the program is built, and leave a list of calls:
//
//	for each image
//		for each cache block of MC pixels   // whole rows, or one long row for a 1x1
//			for each run of panels		  // one run, unless the call would be too long
//				call the routine of gemm.go

// dense is a convolution whose weights have their place.
type dense struct {
	*Builder
	*stage
	panels *panels
	offset int
}

func init() { register(newDense, "pointwise", "direct") }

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
	s.limitsOwnCalls = true
	s.alignChannels(s.NR * s.Lanes)
	d := &dense{Builder: b, stage: s}
	d.panels, d.offset = b.packFilter(s, s.Op.(task.Conv), taps)
	return d
}

func (d *dense) emit(tile task.Task) {
	images(asOneRow(tile), func(image task.Task) {
		for i, box := range d.cacheBlocks(image.Out.Shape) {
			// Weights that the last block left in L2 need no prefetching.
			cold := i == 0 || d.panels.bytes > d.Caches.L2/2
			cycles := d.cycles * float64(box.Shape().Size()) / float64(d.Out.Shape.Size())
			for _, channels := range box[axisC].Split(int(cycles/d.LongestCall)+1, d.alignment[axisC]) {
				part := image.Tile(box.With(axisC, channels))
				first := d.offset + d.panels.all[part.Origin[axisC]/d.panels.width].offset
				d.callGEMM(d.stage, d.panels, &part, part.Op.(task.Conv).Window, address{constants, first}, cold)
			}
		}
	})
}

// asOneRow makes all the pixels of a pointwise convolution one long row, as far as its views allow.
func asOneRow(tile task.Task) task.Task {
	sameShape := func(axis int) bool { return tile.In[0].Shape[axis] == tile.Out.Shape[axis] }
	if tile.Op.(task.Conv).Window == task.Point && sameShape(axisH) && sameShape(axisW) {
		if merged, ok := tile.Merged(axisH, axisW); ok {
			tile, _ = merged.Merged(axisN, axisW)
		}
	}
	return tile
}

// cacheBlocks splits an image into boxes of about MC pixels: whole rows, or parts of one.
func (s *stage) cacheBlocks(shape index) (boxes []task.Box) {
	whole := task.Whole(shape)
	pieces := func(extent, size int) int { return max((extent+size/2)/size, 1) }
	for _, rows := range whole[axisH].Split(pieces(shape[axisH], max(s.MC/shape[axisW], 1)), 1) {
		for _, columns := range whole[axisW].Split(pieces(shape[axisW], s.MC), s.MR) {
			boxes = append(boxes, whole.With(axisH, rows).With(axisW, columns))
		}
	}
	return boxes
}
