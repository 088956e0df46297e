package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/dense"
	"github.com/layoutopt/layoutopt/opr"
)

func matMul(c *call) *value {
	return c.matMul(c.input(0), c.input(1), graph.Encoding{})
}

// matMul gives the result that encoding, if the product is done on integers.
func (b *builder) matMul(x, y *value, output graph.Encoding) *value {
	wantRank(x, 1, formats.MaxRank)
	wantRank(y, 1, formats.MaxRank)
	if len(y.Shape) == 2 && x.Shape.Size() > 0 && b.multipliesIntegers(x, y, 1) {
		return b.dense(b.product(x, y, nil, 1, 1), 1, output)
	}
	var added []int // counted from the back
	if len(x.Shape) == 1 {
		x, added = b.reshape(x, 1, x.Shape[0]), append(added, -2)
	}
	if len(y.Shape) == 1 {
		y, added = b.reshape(y, y.Shape[0], 1), append(added, -1)
	}
	z := b.apply(opr.MatMul{}, x, y)
	if added == nil {
		return z
	}
	return b.reshape(z, without(z.Shape, axesOf(added, len(z.Shape)))...)
}

func gemm(c *call) *value { return c.gemm(c.input(0), c.input(1), c.optional(2)) }

func (c *call) gemm(x, y, addend *value) *value {
	wantRank(x, 2, 2)
	wantRank(y, 2, 2)
	alpha, beta, axis := c.numberAttr("alpha", 1), c.numberAttr("beta", 1), 1
	if !x.DType.IsFloat() && (alpha != math.Trunc(alpha) || beta != math.Trunc(beta)) {
		bail.Errorf("alpha %v and beta %v must be whole to scale integers", alpha, beta)
	}
	if c.flag("transA") {
		x = c.transpose(x, 1, 0)
	}
	if c.flag("transB") {
		axis = 0
	}
	if beta == 0 { // as in BLAS, so that a NaN there does not count
		addend = nil
	} else if addend != nil {
		addend = c.withNumber(opr.Mul, addend, beta)
	}
	var z *value
	convolves := c.isConstant(y) && !c.isConstant(x) && y.DType == formats.Float32 && x.Shape.Size() > 0
	columns := y.Shape[axis]
	switch {
	case !convolves && axis == 0:
		z = c.apply(opr.MatMul{}, x, c.transpose(y, 1, 0))
	case !convolves:
		z = c.apply(opr.MatMul{}, x, y)
	case alpha == 1 && addend != nil && c.isConstant(addend) && isRow(addend.Shape, columns):
		z, addend = c.dense(c.product(x, y, addend, axis, 1), axis, graph.Encoding{}), nil
	default:
		z = c.dense(c.product(x, y, nil, axis, 1), axis, graph.Encoding{})
	}
	return c.plus(c.withNumber(opr.Mul, z, alpha), addend)
}

func isRow(shape formats.Shape, columns int) bool {
	return shape.Equal(formats.Shape{columns}) || shape.Equal(formats.Shape{1, columns})
}

// dense multiplies the last axis of the data by a constant matrix, as a 1x1 convolution.
// The result's channels lie along that axis of the matrix.
func (b *builder) dense(p product, axis int, output graph.Encoding) *value {
	x, weight := p.data, p.weight
	if axis == 1 {
		weight = b.transpose(weight, 1, 0)
	}
	op := opr.ConvBias{Conv: p.conv(b.hold(b.reshape(weight, weight.Shape[0], weight.Shape[1], 1, 1)), output)}
	op.Window, op.Groups = opr.Square(1, 1, 0), 1

	y := dense.Builder{Reshape: b.reshape, Transpose: b.transpose, Convolve: func(x *value) *value { return b.apply(op, x) }}.Multiply(x)
	return b.reshape(y, slices.Concat(x.Shape[:len(x.Shape)-1], weight.Shape[:1])...)
}
