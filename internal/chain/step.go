package chain

import (
	"math"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// A Step is a post-op that holds its input itself rather than by index, so it can move between nodes.
type Step struct {
	opr.PostOp
	Y *graph.Value
}

// Unary returns a step of one operand.
func Unary(m opr.Mode) Step { return Step{PostOp: opr.Activation(m)} }

// WithValue returns a step whose second operand is a constant.
func WithValue(m opr.Mode, y *graph.Tensor) Step { return Step{PostOp: opr.PostOp{Mode: m, Value: y}} }

// WithScalar returns a step whose second operand is one number.
func WithScalar(m opr.Mode, y float32) Step { return WithValue(m, graph.TensorOf([]float32{y})) }

// WithInput returns a step whose second operand is a value of the graph.
func WithInput(m opr.Mode, y *graph.Value) Step { return Step{opr.PostOp{Mode: m}, y} }

// Clamp returns the plainest step that clamps to a range.
func Clamp(low, high float32) Step {
	switch {
	case low == 0 && math.IsInf(float64(high), 1):
		return Unary(opr.ReLU)
	case low == 0 && high == 6:
		return Unary(opr.ReLU6)
	default:
		return Step{PostOp: opr.PostOp{Mode: opr.Clip, Alpha: low, Beta: high}}
	}
}

// Levels returns the ends of an encoding's range, in steps of its scale.
func Levels(q graph.Encoding) (least, greatest float32) {
	low, high := q.DType.Range()
	return float32(low) - float32(q.ZeroPoint), float32(high) - float32(q.ZeroPoint)
}

// Scalar returns the step's constant operand, if that is one number.
func (s Step) Scalar() (float32, bool) {
	if s.Value == nil || len(s.Value.Shape) > 0 {
		return 0, false
	}
	return graph.Elements[float32](s.Value)[0], true
}

// Factor returns the number that the step multiplies by, or the reciprocal of the one that it divides by.
func (s Step) Factor() (float64, bool) {
	y, single := s.Scalar()
	if s.Mode == opr.Div && !s.Reverse {
		return 1 / float64(y), single
	}
	return float64(y), single && s.Mode == opr.Mul
}

// Scales reports whether the step multiplies by a constant.
func (s Step) Scales() bool { return s.Mode == opr.Mul && s.Value != nil }

// Commutes reports whether the order of the operands is of no account.
func (s Step) Commutes() bool {
	return s.Mode == opr.Add || s.Mode == opr.Mul || s.Mode == opr.Min || s.Mode == opr.Max
}

// PerChannel reports whether a step on an image has no constant that varies but along C.
func (s Step) PerChannel() bool {
	const fromEnd = 3
	if s.Value == nil || s.Value.Shape.Size() == 1 {
		return true
	}
	shape := s.Value.Shape
	return len(shape) >= fromEnd && shape.Size() == shape[len(shape)-fromEnd]
}

// RoundsExactly reports whether every kernel gives the same bits for the step.
func (s Step) RoundsExactly() bool { return lower.RoundsExactly(s.Mode) }
