package onnx

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// The operators here take integers, each followed by its scale and zero point. They are
// translated as dequantizing, the float operator and quantizing, which then find each other.

// outputQuantization reads the scale and zero point of the result, at input i and the next.
func (c *call) outputQuantization(i int, data *value) quantized {
	if c.input(i).Shape.Size() != 1 {
		bail.Errorf("the output must have one scale")
	}
	q := c.quantization(data, i, 0)
	if !c.has(i + 1) {
		q.dtype = data.DType
	}
	return q
}

func qLinearConv(c *call) *value {
	x, weight, out := c.dequantizeInput(0, 1), c.dequantizeInput(3, 0), c.outputQuantization(6, c.encoded(0))
	return c.quantize(c.convolve(x, weight, c.dequantizeBias(8, x, weight), out.encoding()), out)
}

func qLinearMatMul(c *call) *value {
	x, y, out := c.dequantizeMatrices(0, -2), c.dequantizeMatrices(3, -1), c.outputQuantization(6, c.encoded(0))
	return c.quantize(c.matMul(x, y, out.encoding()), out)
}

// dequantizeMatrices is dequantizeInput for scales that may also differ from one matrix of a batch to the next.
func (c *call) dequantizeMatrices(i, axis int) *value {
	scale := c.input(i + 1)
	if len(scale.Shape) < 2 || scale.Shape.Size() == scale.Shape[len(scale.Shape)+axis] {
		return c.dequantizeInput(i, axis)
	}
	x := c.cast(c.input(i), formats.Float32)
	y := c.binary(opr.Mul, c.binary(opr.Sub, x, c.cast(c.input(i+2), formats.Float32)), scale)
	if !y.Shape.Equal(x.Shape) {
		bail.Errorf("scales of %v do not fit %v", scale.Shape, x.Shape)
	}
	return y
}

func qGemm(c *call) *value {
	axis := 1
	if c.flag("transB") {
		axis = 0
	}
	x, y := c.dequantizeInput(0, 0), c.dequantizeInput(3, axis)
	addend := c.dequantizeBias(6, x, y)
	if addend != nil {
		addend = c.withNumber(opr.Mul, addend, c.numberAttr("alpha", 1))
	}
	z := c.gemm(x, y, addend)
	if !c.has(7) {
		return z
	}
	return c.quantize(z, c.outputQuantization(7, c.encoded(0)))
}

// dequantizeBias returns the optional input i, which is in units of the product of x and weight.
func (c *call) dequantizeBias(i int, x, weight *value) *value {
	bias, data := c.optional(i), c.dequantized[x]
	if bias == nil {
		return nil
	}
	wantRank(bias, 1, 2)
	wantLength("the input's scale", data.scales, 1)
	q := quantized{axis: len(bias.Shape) - 1}
	for _, scale := range c.dequantized[weight].scales {
		q.scales, q.zeros = append(q.scales, data.scales[0]*scale), append(q.zeros, 0)
	}
	return c.dequantize(bias, q)
}

// qLinear returns the quantized form of an operator with so many inputs.
func qLinear(translate translator, inputs int) translator {
	return func(c *call) *value {
		floats := c.with(c.attributes)
		for i := range inputs {
			floats.give(c.dequantizeInput(3*i, 1))
		}
		return c.quantize(translate(floats), c.outputQuantization(3*inputs, c.encoded(0)))
	}
}

func qLinearConcat(c *call) *value {
	out := c.outputQuantization(0, c.encoded(2))
	var parts []*value
	for i := 2; i < len(c.inputs); i += 3 {
		parts = append(parts, c.dequantizeInput(i, 1))
	}
	return c.quantize(c.concat(parts), out)
}
