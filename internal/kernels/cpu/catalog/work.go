package catalog

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The model core issues two vector multiply-adds, two loads and one store in a cycle, and a
// multiply-add takes four cycles to finish.
const (
	issueWidth = 2
	latency    = 4
)

// Cycles estimates the stage's time on the model core, with its data in the first cache.
func (s *Stage) Cycles() float64 {
	if s.ISA == asm.Go {
		return s.portableCycles()
	}
	outputs := s.vectorsIn(&s.Out)
	finish := outputs * (s.postInstructions()/issueWidth + 0.1)
	switch op := s.Op.(type) {
	case task.Conv:
		if s.Family == Depthwise {
			return s.windowCycles(op.Window) + finish
		}
		return s.denseCycles(op) + finish
	case task.Pool:
		return s.windowCycles(op.Window) + finish
	case task.MatMul:
		return s.productCycles() + 2*s.vectorsIn(&s.In[1]) + outputs
	case task.Map:
		compact := s.Compact()
		if axes, transposes := Transposition(&compact); transposes {
			shape := compact.Out.Shape
			for _, axis := range axes {
				shape[axis] = task.RoundUp(shape[axis], s.Lanes)
			}
			return float64(shape.Size()/s.Lanes) * (2.2 + 2*s.conversions())
		}
		return s.vectorsIn(&compact.Out) * (1 + (s.postInstructions()+s.conversions())/issueWidth)
	case task.Copy:
		turned, order := Turned(s.Task)
		perVector := 2 + 0.3*s.gatherLoads(op, order[task.C]) + (s.postInstructions()+s.conversions())/issueWidth
		return s.vectorsIn(&turned.Out) * perVector * (1 + 0.25*s.spread(&turned.Out))
	case task.Pack:
		return 1.5 * float64(s.Out.Bytes()) / float64(4*s.Lanes)
	case task.Reduce:
		return s.reduceCycles(op)
	case task.Warp:
		return warpCycles*float64(s.Out.Shape.Size()/s.Out.Shape[task.C]) + 4*outputs + finish
	default:
		return outputs*(4+4*s.conversions()) + finish
	}
}

// warpCycles is what it takes to find one pixel's taps.
const warpCycles = 30

func (s *Stage) vectorsIn(v *task.View) float64 {
	shape := v.Shape
	shape[task.C] = task.CeilDiv(v.Padded(), s.Lanes)
	vectors := float64(shape.Size())
	if v.Block == 1 && v.Shape[task.C]%s.Lanes != 0 {
		vectors *= 1 + float64(s.Lanes)/50 // many straddle two cache lines
		if s.ISA.Family() != asm.AVX512 {
			vectors += vectors / float64(shape[task.C]) / 2 // the last is moved in pieces
		}
	}
	return vectors
}

// conversions counts the instructions that make a float of a loaded vector.
func (s *Stage) conversions() float64 {
	if s.In[0].DType.IsByte() {
		return 2
	}
	return 0
}

func (s *Stage) postInstructions() float64 {
	count := 0.0
	for _, step := range s.Post {
		if n := float64(len(recipe.Of(step).Instructions)); n > 6 {
			count += 1.2 * n // long chains do not keep every port busy
		} else {
			count += 0.6 * n
		}
		if step.Operand != 0 && s.In[step.Operand].DType.IsByte() {
			count += 3
		}
	}
	if s.Out.DType.IsByte() {
		count += 2.5
		if s.slidesWindow() && s.Out.Block != s.Lanes { // no two results lie together, so each is narrowed alone
			count += 1.5
		}
	}
	return count
}

// taps returns the average number of taps that fall on the input.
func (s *Stage) taps(w task.Window) float64 {
	taps := 1.0
	for i, slide := range w {
		extent := s.Out.Shape[task.H+i]
		inside := task.Span{To: s.In[0].Shape[task.H+i]}
		lost := 2*slide.Kernel - slide.Within(0, inside).Len() - slide.Within(extent-1, inside).Len()
		mean := max(float64(slide.Kernel)-float64(lost)/float64(max(extent, 2)), 1) / float64(slide.Period())
		taps *= min(mean, float64(max(inside.To, maxKernel))) // a vast window meets little but padding
	}
	return taps
}

func (s *Stage) windowCycles(w task.Window) float64 {
	width := s.Out.Shape[task.W]
	columns := float64(width) / float64(task.CeilDiv(width, s.Columns))
	taps, kernel := s.taps(w), float64(w[1].Kernel)
	rows := taps / kernel * float64(w[1].Period())
	inputs := rows * min(kernel, float64(w[1].Stride)/float64(w[1].Period()*w[1].Period())+(kernel-1)/columns)
	if s.Looped {
		inputs = taps
	}
	in := s.In[0]
	in.Shape = s.Out.Shape
	loads, products := inputs+taps/columns, taps/float64(min(s.Group, w[0].Kernel))
	perVector := max(products+inputs*s.conversions()/2, loads)/issueWidth + 2/columns
	return max(s.vectorsIn(&s.Out), s.vectorsIn(&in)) * perVector * (1 + max(0.3*s.spread(&in), 0.45*s.spread(&s.Out)))
}

// spread rates, from 0 to 1, how far apart the vectors of neighbouring pixels lie.
// Far apart, they take more cache lines, and compete for the same sets.
func (s *Stage) spread(v *task.View) float64 {
	const far = 256
	return min(max(float64((v.Strides[task.W]-s.Lanes)*v.DType.Size()), 0)/far, 1)
}

// gatherLoads samples how many loads fill one vector.
func (s *Stage) gatherLoads(op task.Copy, axis int) float64 {
	extent := s.Out.Shape[axis]
	first := extent / 2 / s.Lanes * s.Lanes
	loads, input, start, previous := 0.0, -1, 0, 0
	for i := first; i < min(first+s.Lanes, extent); i++ {
		source := 0
		if axis == op.Joined {
			source = op.Source(i)
		}
		offset := op.Offset(source, axis, i)
		switch {
		case offset < 0:
		case source != input || offset < start || offset >= start+s.Lanes:
			loads, input, start = loads+1, source, offset
		case offset != previous+1:
			loads += 0.1
		}
		previous = offset
	}
	return max(2*loads-2, 0)
}

func (s *Stage) reduceCycles(op task.Reduce) float64 {
	compact := s.Compact()
	in, passes := &compact.In[0], 1.0
	perVector := 0.8 + s.conversions()
	if op.Kind == task.Softmax || op.Kind == task.LogSoftmax || op.Kind == task.Normalize {
		passes, perVector = 2, 18+s.postInstructions()/issueWidth
	}
	cycles := s.vectorsIn(in) * perVector
	if compact.Op.(task.Reduce).Axes[task.C] {
		cycles += 12 * passes * float64(in.Shape.Size()/in.Shape[task.C])
	}
	return cycles
}

func (s *Stage) portableCycles() float64 {
	perElement := 4 + 2*s.postInstructions()
	switch op := s.Op.(type) {
	case task.Conv:
		perProduct := 1.0
		if s.Family == Depthwise {
			perProduct = 2.5
		}
		perElement += perProduct * s.taps(op.Window) * float64(op.Inputs/op.Groups)
	case task.Pool:
		perElement += 2.5 * s.taps(op.Window)
	case task.MatMul:
		perElement += 2 * float64(s.In[0].Shape[task.C])
	case task.Table:
		perElement = 1
	case task.Reduce:
		return 12 * float64(s.In[0].Shape.Size())
	case task.Resize:
		perElement += 6
	case task.Warp:
		perElement += 6 + warpCycles/float64(s.Out.Shape[task.C])
	}
	return perElement * float64(s.Out.Shape.Size())
}
