package codegen

import (
	"bytes"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// newBackward splits a transposed convolution by stride phase. Each phase is an ordinary
// convolution with some of the taps, which writes every so many pixels. A head of so few channels
// that they would leave most lanes idle has its phases side by side in the lanes instead.
func newBackward(b *Builder, s *stage) func(task.Task) {
	byPhase := newPhases(b, s)
	if !s.PhasesFitLanes() {
		return byPhase
	}
	op := s.Op.(task.Conv)
	high, wide := op.Window[0].Stride, op.Window[1].Stride
	s.grain[axisH], s.grain[axisW] = high, wide
	together := *s
	together.Op = phasesAsChannels(op)
	d := b.prepareDense(&together, [2][]int{{0}, {0}})
	return func(cut task.Task) {
		out := &cut.Out
		if cut.Origin[axisH]%high != 0 || out.Shape[axisH]%high != 0 || out.Shape[axisW] != wide*s.In[0].Shape[axisW] {
			byPhase(cut)
			return
		}
		// Each row of an input pixel's patch of outputs is one block of those channels.
		out.Block = wide * op.Outputs
		out.Shape = index{out.Shape[axisN], high * out.Block, out.Shape[axisH] / high, out.Shape[axisW] / wide}
		out.Strides = index{out.Strides[axisN], out.Strides[axisH], high * out.Strides[axisH], out.Block}
		cut.Op = together.Op
		d.emit(cut)
	}
}

// phasesAsChannels returns the pointwise convolution that gives all of an input pixel's outputs.
func phasesAsChannels(op task.Conv) task.Conv {
	f, wide := op.Filter, op.Window[1].Stride
	f.Outputs, f.Bias = op.Outputs*op.Taps(), bytes.Repeat(op.Bias, op.Taps())
	f.WeightAt = func(output, input, _, _ int) int {
		phase := output / op.Outputs
		return op.WeightAt(output%op.Outputs, input, phase/wide, phase%wide)
	}
	return task.Conv{Window: task.Point, Filter: f}
}

func newPhases(b *Builder, s *stage) func(task.Task) {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	phases := map[[2]int]*dense{}
	emit := func(cut task.Task, phase [2]int) {
		op := cut.Op.(task.Conv)
		var taps [2][]int
		key := [2]int{-1, -1}
		for i, slide := range op.Window {
			if op.Window[i], taps[i] = slide.Phase(phase[i]); len(taps[i]) > 0 {
				key[i] = slices.Min(taps[i])
			}
			cut = cut.Change(1, func(v *task.View) {
				axis := axisH + i
				v.Offset += phase[i] * v.Strides[axis] * v.DType.Size()
				v.Shape[axis], v.Strides[axis] = task.CeilDiv(v.Shape[axis]-phase[i], slide.Stride), v.Strides[axis]*slide.Stride
			})
		}
		if phases[key] == nil {
			phases[key] = b.prepareDense(s, taps)
		}
		cut.Op = op
		phases[key].emit(cut)
	}
	return func(cut task.Task) {
		w, whole := cut.Op.(task.Conv).Window, task.Whole(cut.Out.Shape)
		// The phases of a few rows follow each other, since they share cache lines.
		for _, rows := range whole[axisH].Chunks(w[0].Stride * max(s.Chunk*w[1].Stride/whole[axisW].Len(), 1)) {
			part := cut.Tile(whole.With(axisH, rows))
			for y := range min(w[0].Stride, rows.Len()) {
				for x := range min(w[1].Stride, whole[axisW].Len()) {
					emit(part, [2]int{y, x})
				}
			}
		}
	}
}
