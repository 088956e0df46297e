package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// levels returns the whole numbers that results are rounded and saturated to, if they are.
func (s *stage) levels() span {
	if s.Out.DType.IsByte() {
		return s.Out.Levels()
	}
	return s.Levels
}

// resultsFitInt32 reports whether the stage quantizes results that surely fit an int32.
func (s *stage) resultsFitInt32() bool { return s.levels().Len() > 0 && s.bound() < 1<<30 }

// bound returns a limit on the size of a stage's results. It is infinite, or not a number, unless
// they come from bytes by steps whose growth is plain.
func (s *stage) bound() float64 {
	bound := viewBound(&s.In[0])
	_, maps := s.Op.(task.Map)
	_, resizes := s.Op.(task.Resize)
	if s.Integers() {
		bound = -math.MinInt32
	} else if !maps && !resizes { // only these stay within the range of their input
		return math.Inf(1)
	}
	for _, step := range s.Post {
		y := math.Abs(float64(step.Alpha))
		if step.Operand != 0 {
			y = viewBound(&s.In[step.Operand])
		}
		switch step.Func {
		case "add", "sub":
			bound += y
		case "mul":
			bound *= y
		case "round":
			bound++
		case "clip":
			if !math.IsInf(bound, 1) { // else it may be a NaN, which passes
				clip := func(x float64) float64 { return math.Abs(min(max(x, float64(step.Alpha)), float64(step.Beta))) }
				bound = max(clip(-bound), clip(bound))
			}
		default:
			return math.Inf(1)
		}
		if bound > 1e30 {
			return math.Inf(1)
		}
	}
	return bound
}

func viewBound(v *task.View) (bound float64) {
	switch {
	case v.DType.IsByte() && v.Scale == 0:
		return 255
	case v.DType.IsByte():
		return 255 * float64(v.Scale)
	case v.Data == nil:
		return math.Inf(1)
	}
	for _, x := range raw.Slice[float32](v.Data) {
		bound = max(bound, math.Abs(float64(x)))
	}
	return bound
}
