package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/opr"
)

// reduction reads a node's axes, calls collapse with them, and drops them unless they are to be kept.
func (c *call) reduction(collapse func(x *value, axes []int) *value) *value {
	x, axes := c.input(0), c.list("axes", 1)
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

func reduceL2(c *call) *value { return c.reduction(c.normL2) }

func reduceSumSquare(c *call) *value { return c.reduction(c.sumOfSquares) }

func reduceLogSum(c *call) *value { return c.reduction(c.logSum) }

func reduceLogSumExp(c *call) *value {
	return c.reduction(func(x *value, axes []int) *value {
		// The greatest is taken out, so that no exponential overflows. It must be finite, as infinity less itself is NaN.
		greatest := c.step(opr.PostOp{Mode: opr.Clip, Alpha: -math.MaxFloat32, Beta: math.MaxFloat32}, c.reduce(opr.ReduceMax, x, axes))
		return c.binary(opr.Add, c.logSum(c.unary(opr.Exp, c.binary(opr.Sub, x, greatest)), axes), greatest)
	})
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
		if only := slices.Index(x.Shape[axis:], length); only >= 0 {
			return apply(c.builder, x, axis+only)
		}
		return c.reshape(apply(c.builder, c.reshape(x, x.Shape[:axis].Size(), length), 1), x.Shape...)
	}
}

func softmax(log bool) translator {
	return alongAxis(func(b *builder, x *value, axis int) *value { return b.apply(opr.Softmax{Axis: axis, Log: log}, x) })
}

func hardmax(b *builder, x *value, axis int) *value {
	greatest := b.apply(opr.Reduce{Mode: opr.ArgMax, Axes: []int{axis}}, x)
	return b.cast(b.apply(opr.Compare{Mode: opr.Equal}, greatest, b.counting(x.Shape[axis], axis, len(x.Shape))), x.DType)
}
