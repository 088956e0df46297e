package catalog

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Generated code adds offsets to a pointer as int32s: within a row for a Resize, and anywhere for a Warp.

func resizeFits(p *Pipeline, s Stage) bool {
	in := &s.In[0]
	return vectorizes(&s.Task, 0, s.Lanes) && in.At(task.Index{task.W: in.Shape[task.W]}) < math.MaxInt32 && !s.resizeTablesTooLarge() && p.add(s)
}

func warpFits(p *Pipeline, s Stage) bool {
	return s.In[0].Vectors(s.Lanes) && s.Out.Vectors(s.Lanes) && s.In[0].Span() < math.MaxInt32 && p.add(s)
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
	return s.vectorsIn(&s.Out)*(4+4*s.conversions()) + s.epilogueCycles()
}

// warpCycles is what it takes to find one pixel's taps.
const warpCycles = 30

func warpCost(s *Stage) float64 {
	return warpCycles*float64(s.Out.Shape.Size()/s.Out.Shape[task.C]) + 4*s.vectorsIn(&s.Out) + s.epilogueCycles()
}

func warpPortableCost(s *Stage) float64 {
	return s.portableCycles(6 + warpCycles/float64(s.Out.Shape[task.C]))
}
