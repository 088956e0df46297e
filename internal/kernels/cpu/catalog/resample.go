package catalog

import (
	"math"
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func resize() family {
	return family{name: "resample", op: reflect.TypeFor[task.Resize](), fits: resizeFits, cycles: resizeCost, portableCycles: portableCost(6), calls: rowCalls}
}

func warp[Op task.Warp | task.GridSample]() family {
	return family{name: "resample", op: reflect.TypeFor[Op](), fits: warpFits, cycles: warpCost, portableCycles: warpPortableCost, calls: rowCalls}
}

func rowCalls(s *Stage) int { return s.Out.Shape[task.N] * s.Out.Shape[task.H] }

// Generated code adds offsets to a pointer as int32s: within a row for a Resize, and anywhere for a Warp.

func resizeFits(p *Pipeline, s Stage) bool {
	in := &s.In[0]
	return s.samplesByLanes(0) && in.At(task.Index{task.W: in.Shape[task.W]}) < math.MaxInt32 && !s.resizeTablesTooLarge() && p.add(s)
}

func warpFits(p *Pipeline, s Stage) bool {
	return s.samplesByLanes(len(s.In)) && s.In[0].Span() < math.MaxInt32 && p.add(s)
}

// samplesByLanes decides whether a resampler takes vectors of channels or, from planes, one lane of each.
// It returns false if it can do neither. The inputs from the first on must suit as the source does.
func (s *Stage) samplesByLanes(first int) bool {
	if s.In[0].Vectors(s.Lanes) && vectorizes(&s.Task, first, s.Lanes) {
		return true
	}
	s.Planar, s.Lanes = true, 4
	return s.In[0].Block == 1 && s.All(first, func(v *task.View) bool { return v.Block == 1 && v.Shape[task.C] == s.Out.Shape[task.C] })
}

// blendCycles is what a resampler's blending and epilogue take, at so many cycles for each vector.
func (s *Stage) blendCycles(perVector float64) float64 {
	if s.Planar {
		return float64(s.Out.Shape.Size()) * (perVector + 0.5 + s.postInstructions()/issueWidth)
	}
	return s.vectorsIn(&s.Out)*perVector + s.epilogueCycles()
}

// resizeTablesTooLarge reports whether a Resize's tables would be large, and far larger than its output.
// It has one for each fraction at which a row is sampled.
func (s *Stage) resizeTablesTooLarge() bool {
	const tapBytes, smallTables, far = 56, 64 << 20, 4
	op, shape := s.Op.(task.Resize), s.Out.Shape
	rows, most := shape[task.H], max(far*shape.Size()*s.Out.DType.Size(), smallTables)/tapBytes/shape[task.W]
	if rows <= most {
		return false
	}
	fractions := map[float32]bool{}
	for y := range min(rows, manyCalls) {
		fractions[op.Source(0, y).Fraction] = true
	}
	return len(fractions) > most
}

func resizeCost(s *Stage) float64 {
	return s.blendCycles(4 + 4*s.conversions())
}

// warpCycles is what it takes to find one pixel's taps.
const warpCycles = 16

func warpCost(s *Stage) float64 {
	return warpCycles*float64(s.Out.Shape.Size()/s.Out.Shape[task.C]) + s.blendCycles(4)
}

func warpPortableCost(s *Stage) float64 {
	return s.portableCycles(6 + warpCycles/float64(s.Out.Shape[task.C]))
}
