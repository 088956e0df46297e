package onnx

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/opr"
)

func unary(m opr.Mode) translator {
	return func(c *call) *value { return c.unary(m, c.input(0)) }
}

func (b *builder) unary(m opr.Mode, x *value) *value {
	switch {
	case x.DType.IsFloat():
	case m == opr.Neg:
		return b.binary(opr.Sub, b.scalar(x.DType, 0), x)
	case m == opr.Abs && x.DType.IsUnsigned(), m == opr.Floor, m == opr.Ceil, m == opr.Round:
		return x
	case m == opr.Abs:
		return b.binary(opr.Max, x, b.unary(opr.Neg, x))
	case m == opr.ReLU:
		return b.withNumber(opr.Max, x, 0)
	}
	return b.step(opr.Activation(m), x)
}

// step applies a function of one operand. For integers that goes through float64, and is truncated.
func (b *builder) step(p opr.PostOp, x *value) *value {
	if x.DType == formats.Float32 {
		return b.apply(opr.Elemwise{Steps: []opr.PostOp{p}}, x)
	}
	return b.cast(b.apply(opr.Function{Mode: p.Mode, Alpha: p.Alpha, Beta: p.Beta}, b.cast(x, formats.Float64)), x.DType)
}

func leakyRelu(c *call) *value {
	return c.step(opr.PostOp{Mode: opr.LeakyReLU, Alpha: c.floatAttr("alpha", 0.01)}, c.input(0))
}

func hardSigmoid(c *call) *value {
	return c.step(opr.PostOp{Mode: opr.HardSigmoid, Alpha: c.floatAttr("alpha", 0.2), Beta: c.floatAttr("beta", 0.5)}, c.input(0))
}

func elu(c *call) *value {
	return c.step(opr.PostOp{Mode: opr.ELU, Alpha: c.floatAttr("alpha", 1)}, c.input(0))
}

func selu(c *call) *value {
	y := c.step(opr.PostOp{Mode: opr.ELU, Alpha: c.floatAttr("alpha", 1.6732632)}, c.input(0))
	return c.withNumber(opr.Mul, y, c.numberAttr("gamma", 1.050701))
}

func celu(c *call) *value {
	x, alpha := c.input(0), c.numberAttr("alpha", 1)
	if alpha > 0 {
		return c.withNumber(opr.Mul, c.unary(opr.ELU, c.withNumber(opr.Div, x, alpha)), alpha)
	}
	growth := c.unary(opr.Exp, c.withNumber(opr.Div, c.withNumber(opr.Min, x, 0), alpha))
	return c.binary(opr.Add, c.withNumber(opr.Mul, c.withNumber(opr.Sub, growth, 1), alpha), c.unary(opr.ReLU, x))
}

func gelu(c *call) *value {
	return c.unary(choice(c.node, "approximate", "none", map[string]opr.Mode{"none": opr.GELU, "tanh": opr.GELUTanh}), c.input(0))
}

func swish(c *call) *value {
	x := c.input(0)
	return c.binary(opr.Mul, x, c.unary(opr.Sigmoid, c.withNumber(opr.Mul, x, c.numberAttr("alpha", 1))))
}

func softsign(c *call) *value {
	x := c.input(0)
	return c.binary(opr.Div, x, c.withNumber(opr.Add, c.unary(opr.Abs, x), 1))
}

func reciprocal(c *call) *value {
	return c.binary(opr.Div, c.scalar(c.input(0).DType, 1), c.input(0))
}

func prelu(c *call) *value {
	x, slope := c.input(0), c.input(1)
	// Before opset 7 a vector was one slope for each channel, and later exporters kept the habit.
	if len(slope.Shape) == 1 && len(x.Shape) > 2 && slope.Shape[0] != 1 &&
		(c.model.opset < 7 || !c.isEqual(slope.Shape[0], x.Shape[len(x.Shape)-1])) && c.isEqual(slope.Shape[0], x.Shape[formats.C]) {
		slope = c.along(slope, formats.C, len(x.Shape))
	}
	return c.binary(opr.PReLU, x, slope)
}

func clip(c *call) *value {
	x, low, high := c.input(0), c.optional(1), c.optional(2)
	fixed := func(bound *value) bool { return bound == nil || c.fitsFloat32(bound) && !math.IsNaN(c.number(bound)) }
	if !x.DType.IsFloat() || !fixed(low) || !fixed(high) {
		if low != nil {
			x = c.binary(opr.Max, x, low)
		}
		if high != nil {
			x = c.binary(opr.Min, x, high)
		}
		return x
	}
	bound := func(v *value, name string, sign int) float32 {
		if v != nil {
			return float32(c.number(v))
		}
		if c.model.opset < 11 { // whose attributes have finite defaults
			return c.floatAttr(name, float32(sign)*math.MaxFloat32)
		}
		return c.floatAttr(name, float32(math.Inf(sign)))
	}
	p := opr.PostOp{Mode: opr.Clip, Alpha: bound(low, "min", -1), Beta: bound(high, "max", 1)}
	if p.Alpha == 0 && p.Beta == 6 {
		p = opr.Activation(opr.ReLU6)
	}
	return c.step(p, x)
}
