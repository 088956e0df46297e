package codegen

import (
	"bytes"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Transposed convolution is split by stride phase, so that no product is taken with an inserted
// zero. Each phase is an ordinary convolution with some of the taps.
//
//	for each band of output rows			   // its phases share cache lines
//		for each phase (y, x) of the stride
//			out[y::stride, x::stride] = dense convolution with that phase's taps
//
// A head of so few channels that most lanes would idle has its phases side by side in the lanes
// instead, as one 1x1 convolution.

func init() { register(newBackward, "backward") }

func newBackward(b *Builder, s *stage) func(task.Task) {
	byPhase := b.byPhase(s.MC, func(taps [2][]int) func(task.Task) { return b.prepareDense(s, taps).emit })
	s.limitsOwnCalls = true
	s.alignChannels(s.NR * s.Lanes)
	if !s.PhasesFitLanes() {
		return byPhase
	}
	op := s.Op.(task.Conv)
	high, wide := op.Window[0].Stride, op.Window[1].Stride
	s.alignment[axisH], s.alignment[axisW] = high, wide
	together := *s
	together.Op = phasesAsChannels(op)
	d := b.prepareDense(&together, [2][]int{{0}, {0}})
	return func(tile task.Task) {
		out := &tile.Out
		if tile.Origin[axisH]%high != 0 || out.Shape[axisH]%high != 0 || out.Shape[axisW] != wide*s.In[0].Shape[axisW] {
			byPhase(tile)
			return
		}
		// Each row of an input pixel's patch of outputs is one block of those channels.
		out.Block = wide * op.Outputs
		out.Shape = index{out.Shape[axisN], high * out.Block, out.Shape[axisH] / high, out.Shape[axisW] / wide}
		out.Strides = index{out.Strides[axisN], out.Strides[axisH], high * out.Strides[axisH], out.Block}
		tile.Op = together.Op
		d.emit(tile)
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

// byPhase returns what emits a transposed convolution in bands of about so many pixels of each phase.
// prepare returns what emits an ordinary one that has some of the kernel's rows and columns.
func (b *Builder) byPhase(pixels int, prepare func(taps [2][]int) func(task.Task)) func(task.Task) {
	phases := map[[2]int]func(task.Task){}
	emit := func(tile task.Task, phase [2]int) {
		op := tile.Op.(task.Conv)
		height := op.Window[0].Kernel
		var taps [2][]int
		key := [2]int{-1, -1}
		for i, slide := range op.Window {
			op.Window[i], taps[i] = slide.Phase(phase[i])
			if len(taps[i]) > 0 {
				key[i] = slices.Min(taps[i])
			}
			tile = tile.Change(1, func(v *task.View) {
				axis := axisH + i
				v.Offset += phase[i] * v.Strides[axis] * v.DType.Size()
				v.Shape[axis], v.Strides[axis] = task.CeilDiv(v.Shape[axis]-phase[i], slide.Stride), v.Strides[axis]*slide.Stride
			})
		}
		if phases[key] == nil {
			var rows []int
			for plane := range op.Planes() {
				for _, ky := range taps[0] {
					rows = append(rows, plane*height+ky)
				}
			}
			phases[key] = prepare([2][]int{rows, taps[1]})
		}
		tile.Op = op
		phases[key](tile)
	}
	return func(tile task.Task) {
		w, whole := tile.Op.(task.Conv).Window, task.Whole(tile.Out.Shape)
		// The phases of a few rows follow each other, since they share cache lines.
		b.eachPiece(&tile, 0, whole[axisH].Chunks(w[0].Stride*max(pixels*w[1].Stride/whole[axisW].Len(), 1)), func(rows span) {
			part := tile.Tile(whole.With(axisH, rows))
			for y := range min(w[0].Stride, rows.Len()) {
				for x := range min(w[1].Stride, whole[axisW].Len()) {
					emit(part, [2]int{y, x})
				}
			}
		})
	}
}
