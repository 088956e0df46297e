package catalog

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// StrassenProducts is how many GEMMs of half the size along each axis take the place of eight.
const StrassenProducts = 7

// leastStrassenChannels is the fewest, in or out, for which the products saved can outweigh the sums.
const leastStrassenChannels = 32

func suitsStrassen(t *task.Task, op task.Conv) bool {
	return op.Window == task.Point && op.Groups == 1 && min(op.Inputs, op.Outputs) >= leastStrassenChannels &&
		t.In[0].DType == formats.Float32 && t.Out.DType.IsFloat() &&
		t.In[0].Shape.Size()/op.Inputs == t.Out.Shape.Size()/op.Outputs && t.Out.Shape[task.H]*t.Out.Shape[task.W] > 1
}

// halvesFit reports whether each half of the input's channels, and of each two panels, is whole vectors and blocks.
func (s *Stage) halvesFit() bool {
	whole := func(v *task.View, channels int) bool { return channels%(2*max(v.Block, s.Lanes)) == 0 }
	return whole(&s.In[0], s.In[0].Shape[task.C]) &&
		s.All(1, func(v *task.View) bool { return whole(v, s.Out.Shape[task.C]) && whole(v, 2*s.NR*s.Lanes) })
}

// strassenCycles includes the sums of the input's quarters, those of the products that the GEMMs
// do not hide, and fetching three quarters more weights and seven routines.
func (s *Stage) strassenCycles() float64 {
	const coldCode = 15000
	moreWeights := float64(s.WeightBytes()) * 3 / StrassenProducts
	return StrassenProducts*s.gemmCycles() + 3*s.vectorsIn(&s.In[0]) + 1.5*s.vectorsIn(&s.Out) + moreWeights/float64(2*s.Lanes) + coldCode
}
