package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// compare tests whether any of the relations holds.
func compare(first opr.Relation, others ...opr.Relation) translator {
	return func(c *call) *value {
		x, y := c.input(0), c.operand(1)
		holds := c.apply(opr.Compare{Mode: first}, x, y)
		for _, r := range others {
			holds = c.either(holds, c.apply(opr.Compare{Mode: r}, x, y))
		}
		return holds
	}
}

func (b *builder) either(x, y *value) *value { return b.apply(opr.Where{}, x, x, y) }

func (b *builder) not(x *value) *value {
	y := b.apply(opr.Compare{Mode: opr.Equal}, x, b.scalar(formats.Bool, 0))
	b.negations[y] = x
	return y
}

func and(c *call) *value { return c.apply(opr.Where{}, c.input(0), c.operand(1), c.input(0)) }

func or(c *call) *value { return c.either(c.input(0), c.operand(1)) }

func xor(c *call) *value { return c.not(compare(opr.Equal)(c)) }

func not(c *call) *value { return c.not(c.input(0)) }

func isNaN(c *call) *value {
	return c.not(c.apply(opr.Compare{Mode: opr.Equal}, c.input(0), c.input(0)))
}

func where(c *call) *value {
	opposite := c.negations[c.input(0)]
	if opposite != nil {
		return c.apply(opr.Where{}, opposite, c.input(2), c.input(1))
	}
	return c.apply(opr.Where{}, c.input(0), c.input(1), c.input(2))
}

func sign(c *call) *value {
	x := c.input(0)
	is := func(r opr.Relation) *value {
		return c.cast(c.apply(opr.Compare{Mode: r}, x, c.scalar(x.DType, 0)), x.DType)
	}
	y := c.binary(opr.Sub, is(opr.Greater), is(opr.Less))
	if x.DType.IsFloat() {
		return c.apply(opr.Where{}, c.apply(opr.Compare{Mode: opr.Equal}, x, x), y, x) // NaN stays NaN
	}
	return y
}

func thresholdedRelu(c *call) *value {
	x := c.input(0)
	above := c.apply(opr.Compare{Mode: opr.Greater}, x, c.scalar(x.DType, c.numberAttr("alpha", 1)))
	return c.apply(opr.Where{}, above, x, c.scalar(x.DType, 0))
}

// shrink moves what lies beyond the threshold toward zero by the bias, and zeroes the rest. Integers are moved in float64.
func shrink(c *call) *value {
	x, threshold, bias := c.input(0), c.numberAttr("lambd", 0.5), c.numberAttr("bias", 0)
	d := x.DType
	if !d.IsFloat() {
		x = c.cast(x, formats.Float64)
	}
	is := func(r opr.Relation, bound float64) *value {
		return c.apply(opr.Compare{Mode: r}, x, c.scalar(x.DType, bound))
	}
	y := c.apply(opr.Where{}, is(opr.Greater, threshold), c.withNumber(opr.Sub, x, bias), c.scalar(x.DType, 0))
	return c.cast(c.apply(opr.Where{}, is(opr.Less, -threshold), c.withNumber(opr.Add, x, bias), y), d)
}

func isInf(c *call) *value {
	x, inf := c.input(0), math.Inf(1)
	negative, positive := c.intAttr("detect_negative", 1) != 0, c.intAttr("detect_positive", 1) != 0
	switch {
	case negative && positive:
		x = c.unary(opr.Abs, x)
	case negative:
		inf = -inf
	case !positive:
		return c.broadcast(c.scalar(formats.Bool, 0), x.Shape)
	}
	return c.apply(opr.Compare{Mode: opr.Equal}, x, c.scalar(x.DType, inf))
}

// counting returns 0 to n-1 as int64, shaped to lie along that axis of a tensor of that rank.
func (b *builder) counting(n, axis, rank int) *value {
	if extent.IsOpen(n) {
		return b.along(b.apply(opr.Iota{Size: n}), axis, rank)
	}
	return b.along(b.sequence(formats.Int64, float64(n), func(data []byte, i int) { raw.Slice[int64](data)[i] = int64(i) }), axis, rank)
}

// aboveDiagonal returns a matrix of bools, which are true where the column less the row is above k.
func (b *builder) aboveDiagonal(rows, columns int, k *value) *value {
	return b.apply(opr.Compare{Mode: opr.Greater}, b.counting(columns, 1, 2), b.binary(opr.Add, b.counting(rows, 0, 2), k))
}

func trilu(c *call) *value {
	x, k := c.input(0), c.scalar(formats.Int64, 0)
	wantRank(x, 2, formats.MaxRank)
	rows, columns, zero := x.Shape[len(x.Shape)-2], x.Shape[len(x.Shape)-1], c.scalar(x.DType, 0)
	if c.has(1) { // bounded, so that no sum wraps around
		k = c.binary(opr.Max, c.reshape(c.input(1)), c.scalar(formats.Int64, -math.MaxInt32))
		k = c.binary(opr.Min, k, c.scalar(formats.Int64, math.MaxInt32))
	}
	if c.intAttr("upper", 1) != 0 {
		return c.apply(opr.Where{}, c.aboveDiagonal(rows, columns, c.withNumber(opr.Sub, k, 1)), x, zero)
	}
	return c.apply(opr.Where{}, c.aboveDiagonal(rows, columns, k), zero, x)
}

func eyeLike(c *call) *value {
	x := c.input(0)
	wantRank(x, 2, 2)
	c.resultType = dataType(c.intAttr("dtype", int(c.typeOf(c.inputs[0]))))
	diagonal := c.withNumber(opr.Add, c.counting(x.Shape[0], 0, 2), float64(c.intAttr("k", 0)))
	return c.cast(c.apply(opr.Compare{Mode: opr.Equal}, c.counting(x.Shape[1], 1, 2), diagonal), c.resultType.element().DType)
}

func oneHot(c *call) *value {
	indices, depth, values := c.cast(c.input(0), formats.Int64), c.extents(c.reshape(c.input(1), 1))[0], c.reshape(c.input(2), 2)
	if depth < 1 {
		bail.Errorf("depth %d is not positive", depth)
	}
	rank := len(indices.Shape) + 1
	axis := axisOf(c.intAttr("axis", -1), rank)
	negative := c.apply(opr.Compare{Mode: opr.Less}, indices, c.scalar(formats.Int64, 0))
	indices = c.apply(opr.Where{}, negative, c.binary(opr.Add, indices, c.ofExtents(formats.Int64, nil, depth)), indices)
	indices = c.reshape(indices, slices.Insert(slices.Clone(indices.Shape), axis, 1)...)
	hot := c.apply(opr.Compare{Mode: opr.Equal}, indices, c.counting(depth, axis, rank))
	return c.apply(opr.Where{}, hot, c.part(values, 0, 1, 1), c.part(values, 0, 0, 1))
}
