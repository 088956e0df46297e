package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// quantized is integers with the scale and zero point of the whole, or of each index along an axis.
type quantized struct {
	levels *value
	scales []float32
	zeros  []int32
	axis   int
	dtype  formats.DType
}

// quantization reads the scales and zero points at input i and the next, for a tensor of x's shape.
func (c *call) quantization(x *value, i, axis int) quantized {
	q := quantized{scales: c.floats(c.input(i)), dtype: formats.Uint8}
	q.zeros = make([]int32, len(q.scales))
	d := dataType(c.intAttr("output_dtype", 0))
	if d != 0 {
		q.dtype = d.element().DType
	}
	zero := c.optional(i + 1)
	if zero != nil {
		q.dtype = zero.DType
		q.zeros = graph.Elements[int32](c.fold(c.cast(zero, formats.Int32)))
		if len(q.zeros) == 1 {
			q.zeros = slices.Repeat(q.zeros, len(q.scales))
		}
	}
	wantLength("the zero point", q.zeros, len(q.scales))
	if len(q.scales) != 1 {
		q.axis = axisOf(axis, len(x.Shape))
		wantLength("the scale", q.scales, max(x.Shape[q.axis], 1))
	}
	return q
}

func (q quantized) hasPositiveScales() bool {
	return !slices.ContainsFunc(q.scales, func(s float32) bool { return !(s > 0) || s > math.MaxFloat32 })
}

// isUniform reports whether one encoding says it all.
func (q quantized) isUniform() bool { return len(q.scales) == 1 && q.hasPositiveScales() }

func (q quantized) encoding() graph.Encoding {
	return graph.Encoding{DType: q.dtype, Scale: q.scales[0], ZeroPoint: q.zeros[0]}
}

// operands returns the scales and zero points as floats that broadcast against a tensor of that rank.
func (b *builder) operands(q quantized, rank int) (scale, zero *value) {
	shaped := func(t *graph.Tensor) *value {
		v := b.cast(b.literal(t), formats.Float32)
		if len(q.scales) == 1 {
			return b.reshape(v)
		}
		return b.along(v, q.axis, rank)
	}
	return shaped(graph.TensorOf(q.scales, len(q.scales))), shaped(graph.TensorOf(q.zeros, len(q.zeros)))
}

// hasPlainScales reports whether the scales and zero points at input 1 and the next are constant, and not by blocks.
func (c *call) hasPlainScales() bool {
	return !c.flag("block_size") && c.isConstant(c.input(1)) && (!c.has(2) || c.isConstant(c.input(2)))
}

// spread returns input i, a scale or a zero point, as floats that broadcast against x.
func (c *call) spread(i int, x *value) *value {
	v := c.cast(c.input(i), formats.Float32)
	if v.Shape.Size() == 1 {
		return c.reshape(v)
	}
	axis, block := axisOf(c.intAttr("axis", 1), len(x.Shape)), c.intAttr("block_size", 0)
	if block <= 0 {
		return c.along(c.reshape(v, x.Shape[axis]), axis, len(x.Shape))
	}
	wantFixed(x.Shape[axis])
	blocks := slices.Clone(x.Shape)
	blocks[axis] = (blocks[axis]-1)/block + 1
	if !v.Shape.Equal(blocks) {
		bail.Errorf("%q is %v, want %v for blocks of %d", v.Name, v.Shape, blocks, block)
	}
	return c.repeatEach(v, axis, block, x.Shape[axis])
}

// repeatEach repeats each index along an axis of x so many times, up to that extent.
func (b *builder) repeatEach(x *value, axis, times, extent int) *value {
	wantFixed(extent)
	bail.If(b.budget.Afford(8 * int64(extent)))
	indices := lists.Of(extent, func(i int) int { return i / times })
	return b.pick(x, axis, indices)
}

func quantizeLinear(c *call) *value {
	x := c.input(0)
	c.resultType = cmp.Or(dataType(c.intAttr("output_dtype", 0)), typeUint8)
	if c.has(2) {
		c.resultType = c.typeOf(c.inputs[2])
	}
	d := c.resultType.element().DType
	switch {
	case !d.IsInteger() || d.Size() > 2 || x.DType == formats.Float64:
		bail.Errorf("it cannot quantize %v to %v", x.DType, c.resultType)
	case d.IsByte() && !c.resultType.isNibble() && c.hasPlainScales() && x.DType.IsFloat():
		return c.quantize(x, c.quantization(x, 1, c.intAttr("axis", 1)))
	}
	levels := c.unary(opr.Round, c.binary(opr.Div, c.cast(x, formats.Float32), c.spread(1, x)))
	if c.has(2) {
		levels = c.binary(opr.Add, levels, c.spread(2, x))
	}
	return c.saturate(levels, c.resultType)
}

// saturate returns floats that are whole as integers of that type.
func (b *builder) saturate(levels *value, d dataType) *value {
	stored := d.element().DType
	if !stored.IsByte() || d.isNibble() {
		low, high := d.integerRange()
		levels = b.step(opr.PostOp{Mode: opr.Clip, Alpha: float32(low), Beta: float32(high)}, levels)
	}
	if stored.IsByte() {
		return b.apply(opr.TypeCvt{Output: graph.Encoding{DType: stored}}, levels)
	}
	return b.wholeNumbers(levels, stored)
}

func (b *builder) quantize(x *value, q quantized) *value {
	if !q.dtype.IsByte() {
		bail.Errorf("only quantization to int8 and uint8 is supported")
	}
	if q.isUniform() {
		if x.Encoding == q.encoding() {
			return x
		}
		return b.apply(opr.TypeCvt{Output: q.encoding()}, x)
	}
	scale, zero := b.operands(q, len(x.Shape))
	levels := b.apply(opr.Elemwise{Steps: []opr.PostOp{
		{Mode: opr.Div, Value: b.fold(scale)}, {Mode: opr.Round}, {Mode: opr.Add, Value: b.fold(zero)},
	}}, b.cast(x, formats.Float32))
	return b.apply(opr.TypeCvt{Output: graph.Encoding{DType: q.dtype}}, levels)
}

func dequantizeLinear(c *call) *value {
	c.resultType = dataType(c.intAttr("output_dtype", 0))
	if c.hasPlainScales() && (c.encoded(0).DType.IsByte() || c.isConstant(c.encoded(0))) {
		return c.dequantizeInput(0, c.intAttr("axis", 1))
	}
	x := c.input(0)
	y := c.cast(x, formats.Float32)
	if c.has(2) {
		y = c.binary(opr.Sub, y, c.spread(2, x))
	}
	return c.binary(opr.Mul, y, c.spread(1, x))
}

// dequantizeInput dequantizes input i by the two that follow it.
func (c *call) dequantizeInput(i, axis int) *value {
	x := c.encoded(i)
	return c.dequantize(x, c.quantization(x, i+1, axis))
}

func (b *builder) dequantize(x *value, q quantized) (y *value) {
	if x.DType.IsInteger() && x.DType.Size() == 2 {
		x = b.cast(x, formats.Int32)
	}
	if !x.DType.IsByte() && x.DType != formats.Int32 {
		bail.Errorf("%q is %v, want integers of 8 or 16 bits, or int32", x.Name, x.DType)
	}
	q.levels, q.dtype = x, x.DType
	if q.isUniform() {
		q.levels = b.reinterpret(x, q.encoding())
		y = b.apply(opr.TypeCvt{}, q.levels)
	} else {
		scale, zero := b.operands(q, len(x.Shape))
		y = b.binary(opr.Mul, b.binary(opr.Sub, b.cast(b.bare(x), formats.Float32), zero), scale)
	}
	b.dequantized[y] = q
	return y
}

// reinterpret gives integers another encoding. An input that nothing has read yet takes it for its own.
func (b *builder) reinterpret(x *value, e graph.Encoding) *value {
	switch {
	case x.Encoding == e || x.DType != e.DType:
		return x
	case b.unread[x]:
		bail.If(e.Validate())
		x.Encoding = e
		delete(b.unread, x)
		return x
	}
	return b.apply(opr.Reinterpret{Output: e}, x)
}

// bare returns x with no scale.
func (b *builder) bare(x *value) *value { return b.reinterpret(x, graph.Encoding{DType: x.DType}) }

// withScale gives bare bytes a scale of 1, for the operators that take only real numbers.
func (b *builder) withScale(x *value) *value {
	if !x.DType.IsByte() || x.IsQuantized() {
		return x
	}
	return b.apply(opr.Reinterpret{Output: graph.Encoding{DType: x.DType, Scale: 1}}, x)
}
