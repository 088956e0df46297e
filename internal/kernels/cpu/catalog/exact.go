package catalog

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The task types here work on integers, indices or tables that vectors of floats cannot hold,
// and have only a portable kernel. Their costs are in cycles.

// perResult is the cost of a typed loop that takes so long for each element of the output.
func perResult(cycles float64) func(s *Stage) float64 {
	return func(s *Stage) float64 {
		const lineCycles = 60
		line := s.Out.Shape[task.W]
		if s.Out.Block == 1 { // lines merge
			line = max(line, s.Compact().Out.Shape[task.C])
		}
		return (cycles + lineCycles/float64(line)) * float64(s.Out.Shape.Size())
	}
}

// perOperand is the cost of one that takes so long for each element of its first input.
func perOperand(cycles float64) func(s *Stage) float64 {
	return func(s *Stage) float64 { return cycles*float64(s.In[0].Shape.Size()) + 80*float64(s.Out.Shape.Size()) }
}

func loopCost(s *Stage) float64 {
	const callCycles = 20
	return s.Op.(task.Loop).Cycles*float64(s.Out.Shape.Size()) + callCycles*float64(s.Out.Shape[task.H])
}

func arithmeticCost(s *Stage) float64 {
	op := s.Op.(task.Arithmetic)
	costly := slices.Contains([]string{"mod", "fmod", "pow"}, op.Func)
	switch {
	case costly && s.Out.DType.IsFloat():
		return perResult(120)(s)
	case costly || op.Unary != nil || op.Func == "div":
		return perResult(20)(s)
	}
	return perResult(2.5)(s)
}

func trigCost(s *Stage) float64 {
	name := s.Op.(task.Trig).Func
	if s.Out.DType == formats.Float32 && (name == "sin" || name == "cos") {
		return perResult(14)(s)
	}
	return perResult(40)(s)
}

// indexCycles is what it takes to find the elements that the indices point to, and to move them.
func indexCycles(indices *task.View) float64 {
	const perIndex, perElement = 12, 0.3
	return perIndex*float64(indices.Bytes()/indices.DType.Size()) + perElement*float64(indices.Shape.Size())
}

func lookupCost(s *Stage) float64 {
	indices := s.In[1]
	indices.Strides[task.C] = 1 // each is read again for each plane
	return indexCycles(&indices)
}

func scatterCost(s *Stage) float64 { return lookupCost(s) + float64(s.Out.Bytes())/16 }

// topKCost takes the elements to come in random order, so that about k ln(n/k) enter the heap.
func topKCost(s *Stage) float64 {
	n, k := float64(s.In[0].Shape[task.H]), float64(s.Out.Shape[task.H])
	return (5*n + 15*k*(2+math.Log(n/k))*math.Log2(k+1)) * float64(s.Out.Shape.Size()) / k
}

func interpolateCost(s *Stage) float64 {
	const rowCycles = 10
	taps, width := float64(s.Op.(task.Interpolate).Taps), float64(s.Out.Shape[task.W])
	return (1.2*taps + (rowCycles+taps)/width) * float64(s.Out.Shape.Size())
}

func exactMatMulCost(s *Stage) float64 {
	return 2 * float64(s.In[0].Shape[task.C]) * float64(s.Out.Shape.Size())
}

// roiAlignCost takes a bin to have 2x2 points unless it says. Channels that lie apart cost a cache line each.
func roiAlignCost(s *Stage) float64 {
	const pointCycles = 60
	points, perChannel := float64(cmp.Or(s.Op.(task.RoiAlign).Points, 2)), 6.0
	if !s.In[0].Adjacent(task.C) {
		perChannel *= 3
	}
	return s.portableCycles(points * points * (perChannel + pointCycles/float64(s.Out.Shape[task.C])))
}
