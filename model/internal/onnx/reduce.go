package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/opr"
)

// reduction reads a node's axes, calls collapse with them, and drops them unless they are to be kept.
func (c *call) reduction(collapse func(x *value, axes []int) *value) *value {
	x, axes := c.input(0), c.axes(1)
	if len(axes) > 0 || !c.flag("noop_with_empty_axes") {
		axes = slices.Sorted(slices.Values(axesOf(axes, len(x.Shape))))
	}
	return c.dropAxes(collapse(x, axes), axes)
}

func (c *call) dropAxes(y *value, axes []int) *value {
	if c.intAttr("keepdims", 1) != 0 {
		return y
	}
	return c.reshape(y, without(y.Shape, axes)...)
}

func (b *builder) reduce(mode opr.Reduction, x *value, axes []int) *value {
	if len(axes) == 0 {
		return x
	}
	if x.DType.IsByte() && mode == opr.ReduceSum { // which would saturate
		return b.wrap(b.reduce(mode, b.cast(x, formats.Int32), axes), x.DType)
	}
	return b.apply(opr.Reduce{Mode: mode, Axes: axes}, x)
}

func (b *builder) square(x *value) *value { return b.binary(opr.Mul, x, x) }

func (b *builder) normL1(x *value, axes []int) *value {
	return b.reduce(opr.ReduceSum, b.unary(opr.Abs, x), axes)
}

func (b *builder) sumOfSquares(x *value, axes []int) *value {
	return b.reduce(opr.ReduceSum, b.square(x), axes)
}

func (b *builder) normL2(x *value, axes []int) *value {
	return b.unary(opr.Sqrt, b.sumOfSquares(x, axes))
}

func (b *builder) logSum(x *value, axes []int) *value {
	return b.unary(opr.Log, b.reduce(opr.ReduceSum, x, axes))
}

func reduce(mode opr.Reduction) translator {
	return func(c *call) *value {
		return c.reduction(func(x *value, axes []int) *value { return c.reduce(mode, x, axes) })
	}
}

func reduceL1(c *call) *value { return c.reduction(c.normL1) }

func reduceL2(c *call) *value { return c.reduction(c.inFloats(c.normL2)) }

func reduceSumSquare(c *call) *value { return c.reduction(c.sumOfSquares) }

func reduceLogSum(c *call) *value { return c.reduction(c.inFloats(c.logSum)) }

func reduceLogSumExp(c *call) *value { return c.reduction(c.inFloats(c.logSumExp)) }

// inFloats has a reduction take integers as float64, and truncate only its result.
func (b *builder) inFloats(collapse func(*value, []int) *value) func(*value, []int) *value {
	return func(x *value, axes []int) *value {
		if x.DType.IsFloat() {
			return collapse(x, axes)
		}
		return b.cast(collapse(b.cast(x, formats.Float64), axes), x.DType)
	}
}

func (b *builder) logSumExp(x *value, axes []int) *value {
	// The greatest is taken out, so that no exponential overflows. It must be finite, as infinity less itself is NaN.
	finite := math.MaxFloat32
	if x.DType == formats.Float64 {
		finite = math.MaxFloat64
	}
	greatest := b.withNumber(opr.Min, b.withNumber(opr.Max, b.reduce(opr.ReduceMax, x, axes), -finite), finite)
	return b.binary(opr.Add, b.logSum(b.unary(opr.Exp, b.binary(opr.Sub, x, greatest)), axes), greatest)
}

func argExtreme(mode opr.Reduction) translator {
	return func(c *call) *value {
		x := c.input(0)
		axes := []int{axisOf(c.intAttr("axis", 0), len(x.Shape))}
		return c.dropAxes(c.apply(opr.Reduce{Mode: mode, Axes: axes, Last: c.flag("select_last_index")}, x), axes)
	}
}

// alongAxis translates an operator that works along the node's axis, and keeps the shape.
func alongAxis(apply func(b *builder, x *value, axis int) *value) translator {
	return func(c *call) *value {
		x := c.input(0)
		rank := len(x.Shape)
		if c.intAttr("opset", c.model.opset) >= 13 {
			return apply(c.builder, x, axisOf(c.intAttr("axis", -1), rank))
		}
		// Until then it took in every axis from that one on.
		axis := axisOf(c.intAttr("axis", min(1, rank-1)), rank)
		length := x.Shape[axis:].Size()
		only := slices.Index(x.Shape[axis:], length)
		if only >= 0 {
			return apply(c.builder, x, axis+only)
		}
		return c.reshape(apply(c.builder, c.reshape(x, x.Shape[:axis].Size(), length), 1), x.Shape...)
	}
}

func softmax(log bool) translator {
	return alongAxis(func(b *builder, x *value, axis int) *value { return b.softmax(opr.Softmax{Axis: axis, Log: log}, x) })
}

// softmax spells s out for float64, which the operator does not take.
func (b *builder) softmax(s opr.Softmax, x *value) *value {
	if x.DType != formats.Float64 {
		return b.apply(s, x)
	}
	axes := []int{s.Axis}
	x = b.binary(opr.Sub, x, b.reduce(opr.ReduceMax, x, axes))
	powers := b.unary(opr.Exp, x)
	if s.Log {
		return b.binary(opr.Sub, x, b.logSum(powers, axes))
	}
	return b.binary(opr.Div, powers, b.reduce(opr.ReduceSum, powers, axes))
}

func hardmax(b *builder, x *value, axis int) *value {
	if x.Shape.Size() == 0 {
		return x
	}
	greatest := b.apply(opr.Reduce{Mode: opr.ArgMax, Axes: []int{axis}}, x)
	return b.cast(b.apply(opr.Compare{Mode: opr.Equal}, greatest, b.counting(x.Shape[axis], axis, len(x.Shape))), x.DType)
}
