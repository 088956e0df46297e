package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

const defaultEpsilon = 1e-5

// perChannel returns input i, shaped to broadcast along the channels of x.
func (c *call) perChannel(i int, x *value) *value {
	wantRank(x, 2, formats.MaxRank)
	v := c.cast(c.input(i), x.DType)
	if v.Shape.Size() == x.Shape[formats.C] {
		v = c.reshape(v, x.Shape[formats.C])
	}
	return c.along(v, formats.C, len(x.Shape))
}

// affine returns x*scale + shift, in one operator if it can. The shift may be nil.
func (b *builder) affine(x, scale, shift *value) *value {
	switch {
	case shift == nil:
		return b.binary(opr.Mul, x, scale)
	case x.DType != formats.Float32 || !b.isConstant(scale) || !b.isConstant(shift):
		return b.binary(opr.Add, b.binary(opr.Mul, x, scale), shift)
	}
	return b.apply(opr.Elemwise{Steps: []opr.PostOp{{Mode: opr.Mul, Value: b.hold(scale)}, {Mode: opr.Add, Value: b.hold(shift)}}}, x)
}

// normalize spells the operator out for float64, which it does not take.
func (c *call) normalize(x *value, axes []int) *value {
	if x.DType == formats.Float64 {
		centered, deviation := c.moments(x, axes)
		return c.binary(opr.Div, centered, deviation)
	}
	return c.apply(opr.Normalize{Axes: axes, Epsilon: c.floatAttr("epsilon", defaultEpsilon)}, x)
}

// moments returns x less its mean along the axes, and its deviation there.
func (c *call) moments(x *value, axes []int) (centered, deviation *value) {
	centered = c.binary(opr.Sub, x, c.reduce(opr.ReduceMean, x, axes))
	return centered, c.deviation(c.reduce(opr.ReduceMean, c.square(centered), axes))
}

// deviation returns the square root of a variance, kept from zero by the node's epsilon.
func (c *call) deviation(variance *value) *value {
	return c.unary(opr.Sqrt, c.withNumber(opr.Add, variance, c.numberAttr("epsilon", defaultEpsilon)))
}

func batchNorm(c *call) *value {
	x := c.input(0)
	if len(x.Shape) == 1 { // a batch of one channel
		asColumn := c.with(c.attributes)
		asColumn.give(c.reshape(x, x.Shape[0], 1))
		asColumn.inputs = append(asColumn.inputs, c.inputs[1:]...)
		return c.reshape(batchNorm(asColumn), x.Shape...)
	}
	scale := c.binary(opr.Div, c.perChannel(1, x), c.deviation(c.perChannel(4, x)))
	return c.affine(x, scale, c.binary(opr.Sub, c.perChannel(2, x), c.binary(opr.Mul, c.perChannel(3, x), scale)))
}

func instanceNorm(c *call) *value {
	x := c.input(0)
	return c.affine(c.normalize(x, span(2, len(x.Shape))), c.perChannel(1, x), c.perChannel(2, x))
}

func groupNorm(c *call) *value {
	x, groups := c.input(0), c.intAttr("num_groups", 0)
	wantRank(x, 2, formats.MaxRank)
	wantFixed(x.Shape[formats.C])
	if groups < 1 || x.Shape[formats.C]%groups != 0 {
		bail.Errorf("%d channels cannot be in %d groups", x.Shape[formats.C], groups)
	}
	y := c.normalize(c.reshape(x, x.Shape[formats.N], groups, x.Shape[formats.C]/groups, x.Shape[2:].Size()), []int{2, 3})
	if c.input(1).Shape.Size() == groups { // as opset 18 had it
		return c.reshape(c.affine(y, c.perChannel(1, y), c.perChannel(2, y)), x.Shape...)
	}
	return c.affine(c.reshape(y, x.Shape...), c.perChannel(1, x), c.perChannel(2, x))
}

// trailingAxes returns the axes of x from the node's axis on.
func (c *call) trailingAxes(x *value) []int {
	return span(axisOf(c.intAttr("axis", -1), len(x.Shape)), len(x.Shape))
}

func layerNorm(c *call) *value {
	x := c.input(0)
	if c.wants(1) || c.wants(2) {
		_, deviation := c.moments(x, c.trailingAxes(x))
		stash := dataType(c.intAttr("stash_type", int(typeFloat))).element().DType
		c.moreResults = []*value{
			c.cast(c.reduce(opr.ReduceMean, x, c.trailingAxes(x)), stash), c.cast(c.binary(opr.Div, c.scalar(x.DType, 1), deviation), stash),
		}
	}
	return c.affine(c.normalize(x, c.trailingAxes(x)), c.input(1), c.optional(2))
}

func rmsNorm(c *call) *value {
	x, scale := c.input(0), c.input(1)
	return c.binary(opr.Mul, c.cast(c.binary(opr.Div, x, c.deviation(c.reduce(opr.ReduceMean, c.square(x), c.trailingAxes(x)))), scale.DType), scale)
}

// meanVarianceNorm adds its epsilon to the deviation, where the others add theirs to the variance.
func meanVarianceNorm(c *call) *value {
	const epsilon = 1e-9
	x, axes := c.input(0), c.intsAttr("axes")
	if len(axes) == 0 {
		axes = []int{formats.N, formats.H, formats.W}
	}
	axes = slices.Sorted(slices.Values(axesOf(axes, len(x.Shape))))
	centered := c.binary(opr.Sub, x, c.reduce(opr.ReduceMean, x, axes))
	deviation := c.unary(opr.Sqrt, c.reduce(opr.ReduceMean, c.square(centered), axes))
	return c.binary(opr.Div, centered, c.withNumber(opr.Add, deviation, epsilon))
}

func lpNorm(c *call) *value {
	x, norm := c.input(0), c.normL2
	p := c.intAttr("p", 2)
	switch p {
	case 1:
		norm = c.normL1
	case 2:
	default:
		bail.Errorf("p is %d, want 1 or 2", p)
	}
	length := norm(x, []int{axisOf(c.intAttr("axis", -1), len(x.Shape))})
	// A norm of zero gives zeros, also where squares have underflowed to it.
	vanishes := c.apply(opr.Compare{Mode: opr.Equal}, length, c.scalar(x.DType, 0))
	return c.binary(opr.Div, x, c.apply(opr.Where{}, vanishes, c.scalar(x.DType, math.Inf(1)), length))
}

// localResponseNorm averages squares over neighbouring channels by taking those for the rows of an image.
func localResponseNorm(c *call) *value {
	x, size := c.input(0), c.intAttr("size", 0)
	wantRank(x, 2, formats.MaxRank)
	window := opr.Square(1, 1, 0)
	window.Kernel[0], window.Pad[0], window.Pad[2] = size, (size-1)/2, size/2
	squares := c.reshape(c.square(x), x.Shape[formats.N], 1, x.Shape[formats.C], x.Shape[2:].Size())
	y := c.reshape(c.pool(opr.Pooling{Mode: opr.AveragePool, Window: window, CountPad: true}, squares), x.Shape...)
	y = c.withNumber(opr.Add, c.withNumber(opr.Mul, y, c.numberAttr("alpha", 1e-4)), c.numberAttr("bias", 1))
	return c.binary(opr.Div, x, c.withNumber(opr.Pow, y, c.numberAttr("beta", 0.75)))
}
