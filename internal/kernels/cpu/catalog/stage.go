package catalog

import (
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

	// Step holds the stages of one step of a Recurrent.
	Step []Stage `digest:"-"`

	traits asm.Traits
	// row is its family's in the table. A pointer would keep alike stages from having one digest.
	row int
}

// start returns false if the choice's family does not suit the task.
func (s *Stage) start(t task.Task, c Choice) bool {
	*s = Stage{Task: t, Choice: c, Lanes: 1, KR: 1}
	for row := range candidates(&s.Task, c.Family) {
		s.Task, s.row = columnAsRow(t), row
		return c.Family != ""
	}
	return false
}

func (s *Stage) family() *family { return &families[s.row] }

// prepare sets what does not depend on the knobs, or returns false if no generator will do.
func (s *Stage) prepare() bool {
	f := s.family()
	if f.fits == nil {
		return false
	}
	s.traits = s.ISA.Traits()
	s.Lanes, s.KR = s.traits.Lanes, 1
	first := 0
	if f.broadcasts || s.IsWinograd() && s.In[0].DType.IsByte() { // whose bytes are packed, and then laid out to suit
		first = 1
	}
	_, reduces := s.Op.(task.Reduce)
	if !s.All(0, func(v *task.View) bool {
		return v.DType == formats.Float32 || v.DType.IsByte() || v.DType == formats.Int32 && s.Raw() || v == &s.Out && reduces ||
			v.DType == formats.Float16 && s.traits.Float16 || v.DType == formats.BFloat16 && s.traits.BFloat16
	}) || !s.All(first, func(v *task.View) bool {
		for v.Block > 1 && v.Block%s.Lanes != 0 {
			s.Lanes /= 2
		}
		return s.Lanes >= 4
	}) {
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
	s.Signed = s.In[0].DType == formats.Int8
	if f.prepare != nil && !f.prepare(s) {
		return false
	}
	if _, ok := s.Window(); ok {
		return s.windowOperandsFit()
	}
	return len(s.In)-s.Sources() <= task.MaxOperands+max(4-s.Sources(), 0) // a routine has room for four sources too
}

func (s *Stage) windowOperandsFit() bool {
	operands := 0
	for _, v := range s.In[1:] {
		varies := func(axis int) bool { return v.Strides[axis] != 0 && v.Shape[axis] > 1 }
		if v.Data == nil || varies(task.N) || varies(task.H) || varies(task.W) || v.Strides[task.C] == 0 {
			operands++ // constants for each channel share one register
		}
	}
	return operands <= task.MaxWindowOperands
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
