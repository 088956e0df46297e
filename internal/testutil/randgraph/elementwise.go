package randgraph

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func (b *builder) step(p opr.PostOp, x *graph.Value) *graph.Value {
	return b.apply(opr.Elemwise{Steps: []opr.PostOp{p}}, x)
}

func (b *builder) unary(m opr.Mode, x *graph.Value) *graph.Value { return b.step(opr.Activation(m), x) }

// binary writes the operands of a commutative mode in either order.
func (b *builder) binary(m opr.Mode, x, y *graph.Value) *graph.Value {
	if slices.Contains([]opr.Mode{opr.Add, opr.Mul, opr.Min, opr.Max}, m) && b.oneIn(2) {
		x, y = y, x
	}
	op := opr.ElemwiseOf(m)
	z := b.exact(op, x, y)
	qx, qy := dequantizedFrom(x), dequantizedFrom(y)
	if qx != nil && qy != nil && b.oneIn(4) {
		return b.dequantize(b.exact(opr.ElemwiseMultiType{Elemwise: op, Output: b.encoding(b.span(z))}, qx, qy))
	}
	return b.rounded(z)
}

// with applies m to x and a constant, which is a node of its own or part of the step.
func (b *builder) with(m opr.Mode, x *graph.Value, y *graph.Tensor) *graph.Value {
	if b.oneIn(4) {
		return b.step(opr.PostOp{Mode: m, Value: y}, x)
	}
	return b.binary(m, x, b.constant(y))
}

// activation applies a continuous function to a tensor of any rank.
func (b *builder) activation(x *graph.Value) *graph.Value {
	switch b.IntN(8) {
	case 0, 1, 2:
		return b.unary(pick(b, opr.ReLU, opr.ReLU, opr.ReLU6), x)
	case 3:
		return b.step(opr.PostOp{Mode: pick(b, opr.Clip, opr.HardSigmoid, opr.LeakyReLU), Alpha: pick[float32](b, -0.5, 0.2), Beta: 0.75}, x)
	case 4:
		return b.unary(pick(b, opr.Log, opr.Sqrt), b.positive(x))
	default:
		return b.unary(pick(b, opr.Identity, opr.HardSigmoid, opr.HardSwish, opr.Sigmoid, opr.SiLU, opr.Tanh, opr.GELU,
			opr.GELUTanh, opr.ELU, opr.Softplus, opr.Mish, opr.Erf, opr.Abs, opr.Neg), x)
	}
}

// positive returns something that is safe to divide by.
func (b *builder) positive(x *graph.Value) *graph.Value {
	if b.oneIn(2) {
		x = b.unary(opr.Exp, b.unary(opr.Tanh, x))
	}
	return b.with(opr.Add, b.unary(opr.Abs, x), scalar(0.5))
}

// spelledActivation writes an activation in pieces, or something that is nearly one.
func (b *builder) spelledActivation(x *graph.Value) *graph.Value {
	by := func(m opr.Mode, x *graph.Value, y float32) *graph.Value { return b.with(m, x, scalar(y)) }
	// gated gives x * gate * k, with the factors in any order.
	gated := func(gate *graph.Value, k float32) *graph.Value {
		switch b.IntN(3) {
		case 0:
			return b.binary(opr.Mul, x, by(opr.Mul, gate, k))
		case 1:
			return b.binary(opr.Mul, by(opr.Mul, x, k), gate)
		default:
			return by(opr.Div, b.binary(opr.Mul, x, gate), 1/k)
		}
	}
	switch b.IntN(11) {
	case 0:
		return b.binary(opr.Mul, x, b.unary(pick(b, opr.Sigmoid, opr.Sigmoid, opr.HardSigmoid, opr.Tanh), x))
	case 1:
		return b.binary(opr.Mul, x, b.unary(opr.Sigmoid, by(opr.Mul, x, 1.702)))
	case 2:
		return gated(b.unary(opr.ReLU6, by(opr.Add, x, pick[float32](b, 3, 3, 3, 2))), 1.0/6)
	case 3:
		return by(opr.Div, by(opr.Min, by(opr.Max, by(opr.Add, x, 3), 0), 6), pick[float32](b, 6, 6, 5))
	case 4:
		return gated(by(opr.Add, b.unary(opr.Erf, by(opr.Div, x, pick[float32](b, math.Sqrt2, math.Sqrt2, 1.4))), 1), 0.5)
	case 5:
		cube := pick(b, by(opr.Pow, x, 3), b.binary(opr.Mul, x, b.binary(opr.Mul, x, x)))
		inner := by(opr.Mul, b.binary(opr.Add, x, by(opr.Mul, cube, 0.044715)), 0.7978846)
		return gated(by(opr.Add, b.unary(opr.Tanh, inner), 1), 0.5)
	case 6:
		return b.binary(opr.Mul, x, b.unary(opr.Tanh, b.unary(opr.Softplus, x)))
	case 7:
		negative := b.with(opr.Mul, b.unary(opr.ReLU, b.unary(opr.Neg, x)), b.uniform(-0.5, 0.5, b.partOf(x.Shape)...))
		return b.binary(pick(b, opr.Sub, opr.Add), b.unary(opr.ReLU, x), negative)
	case 8:
		return b.binary(pick(b, opr.Max, opr.Max, opr.Min), x, by(opr.Mul, x, pick[float32](b, 0.1, 1.5)))
	case 9:
		return b.with(opr.PReLU, x, b.uniform(-0.5, 0.5, b.partOf(x.Shape)...))
	default:
		return by(opr.Pow, b.positive(x), pick[float32](b, -1, -0.5, 0.5, 1, 1.5, 2))
	}
}

// partOf returns a shape that broadcasts to another, most often with only its second axis.
func (b *builder) partOf(shape formats.Shape) formats.Shape {
	part, anyAxes := slices.Clone(shape), b.oneIn(3)
	for axis := range part {
		if anyAxes && b.oneIn(2) || !anyAxes && axis != formats.C {
			part[axis] = 1
		}
	}
	for len(part) > 0 && part[0] == 1 && b.oneIn(2) {
		part = part[1:]
	}
	return part
}

func (b *builder) batchNorm(x *graph.Value) *graph.Value {
	c := x.Shape[formats.C]
	return b.apply(opr.Elemwise{Steps: []opr.PostOp{
		{Mode: opr.Mul, Value: b.uniform(pick[float32](b, 0.5, -1.5), 1.5, c, 1, 1)},
		{Mode: opr.Add, Value: b.uniform(-0.5, 0.5, c, 1, 1)},
	}}, x)
}

// epilogue adds what tends to follow a convolution, in the usual order or not.
func (b *builder) epilogue(x *graph.Value) *graph.Value {
	for range b.IntN(3) {
		x = pick(b, (*builder).batchNorm, (*builder).batchNorm, (*builder).activation, (*builder).activation, (*builder).spelledActivation)(b, x)
	}
	return x
}

// arithmetic combines x with a constant or a new input, broadcast and on either side.
func (b *builder) arithmetic(x *graph.Value) *graph.Value {
	part := b.partOf(x.Shape)
	y := b.constant(b.uniform(-2, 2, part...))
	if b.oneIn(2) {
		y = b.input(graph.Float32(part...))
	}
	if len(part) == len(x.Shape) && b.oneIn(4) {
		y = b.exact(opr.Broadcast{Shape: x.Shape}, y)
	}
	if b.oneIn(2) {
		x, y = y, x
	}
	m := pick(b, opr.Add, opr.Sub, opr.Mul, opr.Div, opr.Min, opr.Max)
	if m == opr.Div {
		y = b.positive(y)
	}
	return b.binary(m, x, y)
}

// selection switches between two values where they meet, so a near miss changes little.
func (b *builder) selection(x *graph.Value) *graph.Value {
	y := b.constant(b.uniform(-1, 1, b.partOf(x.Shape)...))
	test := b.exact(opr.Compare{Mode: pick(b, opr.Less, opr.Greater, opr.Equal)}, x, y)
	return b.apply(opr.Where{}, test, y, x)
}

// discrete applies something with jumps, so it suits only a graph's input, which has no rounding error.
func (b *builder) discrete(x *graph.Value) *graph.Value {
	if x.IsQuantized() {
		return b.exact(opr.Reinterpret{Output: graph.Encoding{DType: x.DType}}, x)
	}
	switch b.IntN(4) {
	case 0:
		return b.exact(opr.ElemwiseOf(pick(b, opr.Floor, opr.Ceil, opr.Round)), x)
	case 1:
		return b.exact(opr.Reduce{Mode: pick(b, opr.ArgMax, opr.ArgMin), Axes: []int{b.IntN(4)}, Last: b.oneIn(2)}, x)
	case 2:
		return b.exact(opr.Cast{DType: formats.Int32}, x)
	default:
		return b.exact(opr.TypeCvt{}, b.exact(opr.TypeCvt{Output: graph.Encoding{DType: formats.Float16}}, x))
	}
}
