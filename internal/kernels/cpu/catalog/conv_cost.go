package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

func convCost(s *Stage) float64 {
	op := s.Op.(task.Conv)
	if s.Family == Depthwise {
		return s.windowCycles(op.Window) + s.epilogueCycles()
	}
	if s.IsWinograd() {
		return s.winogradCycles(op) + s.epilogueCycles()
	}
	if s.Family == AMX {
		return s.amxCycles(op)
	}
	return s.denseCycles(op) + s.epilogueCycles()
}

func convPortableCost(s *Stage) float64 {
	op, perProduct := s.Op.(task.Conv), 1.0
	if s.Family == Depthwise {
		perProduct = 2.5
	}
	return s.portableCycles(perProduct * s.taps(op.Window) * float64(op.Inputs/op.Groups))
}

func packCost(s *Stage) float64 { return 1.5 * float64(s.Out.Bytes()) / float64(4*s.Lanes) }

// manyChannels is the most that a sum can take from blocks as fast as from one pixel.
const manyChannels = 512

func (s *Stage) denseCycles(op task.Conv) float64 {
	products := s.gemmCycles()
	switch in := &s.In[0]; {
	case s.PhasesFitLanes():
		return products/float64(op.Taps()) + float64(s.Out.Shape.Size())/2
	case !in.Adjacent(task.C) && in.Shape[task.C] > 8:
		products *= 1.2 // every channel is a stream of its own
	case in.Block > 1 && in.Block < 16 && op.Window[1].Stride > 1 && !op.Window[1].Transposed:
		products *= 1.09 // it skips part of each cache line
	case in.Block > 1 && in.Shape[task.C] > manyChannels:
		products *= 1.02
	}
	return products
}
