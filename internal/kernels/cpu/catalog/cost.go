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

// Cycles estimates the stage's time on the model core, with its data in L1.
func (s *Stage) Cycles() float64 {
	if s.ISA == asm.Go {
		return s.family().portableCycles(s)
	}
	return s.family().cycles(s)
}

// epilogueCycles returns what the post-ops and the stores take.
func (s *Stage) epilogueCycles() float64 {
	return s.vectorsIn(&s.Out) * (s.postInstructions()/issueWidth + 0.1)
}

func (s *Stage) vectorsIn(v *task.View) float64 {
	shape := v.Shape
	shape[task.C] = task.CeilDiv(v.Padded(), s.Lanes)
	vectors := float64(shape.Size())
	if v.Block == 1 && v.Shape[task.C]%s.Lanes != 0 {
		vectors *= 1 + float64(s.Lanes)/50 // many straddle two cache lines
		if s.ISA.Base() != asm.AVX512 {
			vectors += vectors / float64(shape[task.C]) / 2 // the last is moved in pieces
		}
	}
	return vectors
}

// conversions counts the instructions that make a float of a loaded vector.
func (s *Stage) conversions() float64 {
	switch s.In[0].DType.Size() {
	case 1:
		return 2
	case 2:
		return 1
	}
	return 0
}

func (s *Stage) postInstructions() float64 {
	count := 0.0
	for _, step := range s.Post {
		n := float64(recipe.SizeOf(step).Instructions)
		if n > 6 {
			count += 1.2 * n // long chains do not keep every port busy
		} else {
			count += 0.6 * n
		}
		if step.Operand != 0 && s.In[step.Operand].DType.IsByte() {
			count += 3
		}
	}
	if s.Out.DType.Size() == 2 {
		count++
	}
	if s.Out.DType.IsByte() {
		count += 2.5
		if s.slidesWindow() && s.Out.Block != s.Lanes { // no two results lie together, so each is narrowed alone
			count += 1.5
		}
	}
	return count
}

// pixelDistance rates, from 0 to 1, how far apart the vectors of neighbouring pixels lie.
// Far apart, they take more cache lines, and compete for the same sets.
func (s *Stage) pixelDistance(v *task.View) float64 {
	const far = 256
	return min(max(float64((v.Strides[task.W]-s.Lanes)*v.DType.Size()), 0)/far, 1)
}

// portableCycles returns a portable kernel's cycles, if its Op takes so many for each element.
func (s *Stage) portableCycles(perElement float64) float64 {
	const powerCycles = 70
	for _, step := range s.Post {
		if recipe.SizeOf(step).Scalar {
			perElement += powerCycles
		}
	}
	return (4 + 2*s.postInstructions() + perElement) * float64(s.Out.Shape.Size())
}

func portableCost(perElement float64) func(s *Stage) float64 {
	return func(s *Stage) float64 { return s.portableCycles(perElement) }
}
