package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/lists"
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
	return b.prepareDense(s, allTaps(s.Op.(task.Conv))).emit
}

// allTaps lists the rows and the columns of a filter.
func allTaps(op task.Conv) [2][]int {
	return [2][]int{lists.Count(op.Rows()), lists.Count(op.Window[1].Kernel)}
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
		d.eachBlock(d.stage, &image, d.MC, byPixel, func(box task.Box, first bool) {
			// Weights that the last block left in L2 need no prefetching.
			cold := first || d.panels.bytes > d.Caches.L2/2
			cycles := d.cycles * float64(box.Shape().Size()) / float64(d.Out.Shape.Size())
			for _, channels := range box[axisC].Split(int(cycles/d.LongestCall)+1, d.alignment[axisC]) {
				part := image.Tile(box.With(axisC, channels))
				weights := d.offset + d.panels.all[part.Origin[axisC]/d.panels.width].offset
				d.callGEMM(d.stage, d.panels, &part, part.Op.(task.Conv).Window, address{constants, weights}, cold)
			}
		})
	})
}

// asOneRow makes all the pixels of a pointwise convolution one long row, as far as its views allow.
func asOneRow(tile task.Task) task.Task {
	sameShape := func(axis int) bool { return tile.In[0].Shape[axis] == tile.Out.Shape[axis] }
	if tile.Op.(task.Conv).Window == task.Point && sameShape(axisH) && sameShape(axisW) {
		if merged, ok := tile.Merged(axisH, axisW); ok {
			tile = merged
			if !tile.IsVolume() {
				tile, _ = tile.Merged(axisN, axisW)
			}
		}
	}
	return tile
}

// eachBlock splits an image into boxes of about so many pixels or tiles: whole rows, or parts of one. Their calls must
// differ only as eachAlike allows, but for the first box's.
func (b *Builder) eachBlock(s *stage, image *task.Task, pixels int, tile [2]int, emit func(box task.Box, first bool)) {
	whole := task.Whole(image.Out.Shape)
	height, width := task.CeilDiv(whole[axisH].Len(), tile[0]), task.CeilDiv(whole[axisW].Len(), tile[1])
	if height*width <= pixels {
		emit(whole, true)
		return
	}
	pieces := func(extent, size int) int { return max((extent+size/2)/size, 1) }
	columns := whole[axisW].Split(pieces(width, pixels), s.MR*tile[1])
	b.eachPiece(image, 0, whole[axisH].Split(pieces(height, max(pixels/width, 1)), tile[0]), func(rows span) {
		b.eachPiece(image, 1, columns, func(columns span) {
			emit(whole.With(axisH, rows).With(axisW, columns), rows.From == 0 && columns.From == 0)
		})
	})
}

// byPixel is the tile of a block that is of pixels.
var byPixel = [2]int{1, 1}
