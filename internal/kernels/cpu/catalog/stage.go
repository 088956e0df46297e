package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Stage is a task that one generator, or the portable code, can run as it stands.
type Stage struct {
	task.Task
	Choice
	// Lanes is the width of its vectors.
	Lanes int
	// Temps is the number of registers that its post-ops need beside the values.
	Temps int
	// KR is how many input channels one lane multiplies at a time: with a dot product 2 or 4 bytes, or
	// 2 of bfloat16, else 1.
	KR int
	// Signed says that those bytes were int8 before any packing.
	Signed bool
	// Planar says that a resampler's channels lie apart, so that each takes a vector's first lane.
	Planar bool
	// Levels, if not empty, has results rounded and saturated to these numbers, though Out is of floats.
	Levels task.Span

	traits asm.Traits
}

// Limits that keep a routine within its general registers, and its code budget.
const (
	maxKernel = 64
	maxPhases = 8
)

// prepare settles what does not depend on the knobs, or returns false if no generator will do.
func (s *Stage) prepare() bool {
	s.traits = s.ISA.Traits()
	s.Lanes, s.KR = s.traits.Lanes, 1
	first := 0
	if s.isGEMM() {
		first = 1 // read a scalar at a time
	}
	if s.IsWinograd() && s.In[0].DType.IsByte() {
		first = 1 // packed, and then laid out to suit
	}
	if !s.All(0, func(v *task.View) bool {
		return v.DType == formats.Float32 || v.DType.IsByte() || v.DType == formats.Int32 && s.Raw() || v == &s.Out && s.Family == Reduce ||
			v.DType == formats.Float16 && s.traits.Float16 || v.DType == formats.BFloat16 && s.traits.BFloat16
	}) || !s.All(first, func(v *task.View) bool {
		for v.Block > 1 && v.Block%s.Lanes != 0 {
			s.Lanes /= 2
		}
		return s.Lanes >= 4
	}) {
		return false
	}
	if s.Family == AMX && (!s.traits.AMX || s.Lanes != asm.TmmWords) {
		return false
	}
	s.Temps = 2
	for _, step := range s.Post {
		r := recipe.SizeOf(step)
		if r.Scalar {
			return false
		}
		s.Temps = max(s.Temps, r.Temps+1+min(step.Operand, 1))
	}
	if op, convolves := s.Op.(task.Conv); convolves {
		s.KR, s.Signed = s.kr(op), s.In[0].DType == formats.Int8
	}
	switch in := s.In[0].DType; {
	case s.Family == MatMul && in.IsByte() && s.traits.Quads:
		s.KR, s.Signed = 4, in == formats.Int8
	case s.Family == MatMul && in.IsByte(), s.Family == Attention && in == formats.BFloat16:
		s.KR = 2
	}
	if w, slides := s.Window(); slides {
		return s.windowFits(w)
	}
	return len(s.In)-s.Sources() <= task.MaxOperands+max(4-s.Sources(), 0) // a routine has room for four sources too
}

// isGEMM reports whether the stage runs on a GEMM microkernel.
func (s *Stage) isGEMM() bool {
	return slices.Contains([]Family{Pointwise, Direct, Backward, AMX, MatMul, Attention}, s.Family)
}

func (s *Stage) windowFits(w task.Window) bool {
	operands := 0
	for _, v := range s.In[1:] {
		varies := func(axis int) bool { return v.Strides[axis] != 0 && v.Shape[axis] > 1 }
		if v.Data == nil || varies(task.N) || varies(task.H) || varies(task.W) || v.Strides[task.C] == 0 {
			operands++ // constants for each channel share one register
		}
	}
	return operands <= task.MaxWindowOperands && max(w[0].Kernel, w[1].Kernel) <= maxKernel && max(w[0].Period(), w[1].Period()) <= maxPhases
}

// kr picks the dot product. A depthwise kernel without one sums in float32, which is exact
// for so few bytes.
func (s *Stage) kr(op task.Conv) int {
	switch {
	case s.In[0].DType == formats.BFloat16 && s.isGEMM():
		return 2
	case !s.In[0].DType.IsByte():
		return 1
	case s.IsWinograd():
		return 2 // the transforms outgrow a byte
	case s.traits.Quads && op.Narrow && (s.Family != Depthwise || !op.Window[0].Transposed):
		return 4
	case s.Family == Depthwise:
		return 1
	}
	return 2
}

// SumsIntegers reports whether the stage's accumulators are int32.
func (s *Stage) SumsIntegers() bool { return s.KR > 1 && s.In[0].DType != formats.BFloat16 }

// Flips reports whether the input's top bits must be inverted, to give its bytes the sign that the dot product takes.
func (s *Stage) Flips() bool { return s.KR == 4 && s.Signed != s.traits.SignedQuads }

// vectorizes reports whether Out, and the inputs from the first on, can be read a vector of channels
// at a time. Constants do not count, since they are laid out to suit.
func vectorizes(t *task.Task, first, lanes int) bool {
	return t.All(first, func(v *task.View) bool { return v.Data != nil || v.Vectors(lanes) })
}
