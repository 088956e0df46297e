package cpu

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels"
)

// newBackward splits a transposed convolution by stride phase. Each phase is an ordinary
// convolution with some of the taps, which writes every so many pixels.
func newBackward(b *Builder, s *stage) func(kernels.Task) {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	phases := map[[2]int]*dense{}
	emit := func(cut kernels.Task, phase [2]int) {
		op := cut.Op.(kernels.Conv)
		var taps [2][]int
		key := [2]int{-1, -1}
		for i, slide := range op.Window {
			if op.Window[i], taps[i] = slide.Phase(phase[i]); len(taps[i]) > 0 {
				key[i] = slices.Min(taps[i])
			}
			cut = cut.Change(1, func(v *kernels.View) {
				axis := axisH + i
				v.Offset += phase[i] * v.Strides[axis] * v.DType.Size()
				v.Shape[axis], v.Strides[axis] = kernels.CeilDiv(v.Shape[axis]-phase[i], slide.Stride), v.Strides[axis]*slide.Stride
			})
		}
		if phases[key] == nil {
			phases[key] = b.prepareDense(s, taps)
		}
		cut.Op = op
		phases[key].emit(cut)
	}
	return func(cut kernels.Task) {
		w, whole := cut.Op.(kernels.Conv).Window, kernels.Whole(cut.Out.Shape)
		// The phases of a few rows follow each other, since they share cache lines.
		for _, rows := range whole[axisH].Chunks(w[0].Stride * max(s.Chunk*w[1].Stride/whole[axisW].Len(), 1)) {
			part := cut.Cut(whole.With(axisH, rows))
			for y := range min(w[0].Stride, rows.Len()) {
				for x := range min(w[1].Stride, whole[axisW].Len()) {
					emit(part, [2]int{y, x})
				}
			}
		}
	}
}
