package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// binary applies m to two values. A constant float32 becomes part of the operator.
func (b *builder) binary(m opr.Mode, x, y *value) *value {
	switch {
	case x.DType != formats.Float32 && m == opr.PReLU:
		return b.apply(opr.Where{}, b.apply(opr.Compare{Mode: opr.Less}, x, b.scalar(x.DType, 0)), b.binary(opr.Mul, x, y), x)
	case x.DType != formats.Float32 && m == opr.Mask: // whose operand is 0 or -Inf here
		return b.apply(opr.Where{}, b.apply(opr.Compare{Mode: opr.Less}, y, b.scalar(y.DType, 0)), y, x)
	case x.DType != formats.Float32:
		return b.apply(opr.Arithmetic{Mode: opr.Operation(m)}, x, y)
	case y.DType != formats.Float32 || b.isConstant(x) == b.isConstant(y):
		return b.apply(opr.ElemwiseOf(m), x, y)
	case b.isConstant(y):
		return b.step(opr.PostOp{Mode: m, Value: b.hold(y)}, x)
	}
	commutes := slices.Contains([]opr.Mode{opr.Add, opr.Mul, opr.Min, opr.Max}, m)
	return b.step(opr.PostOp{Mode: m, Value: b.hold(x), Reverse: !commutes}, y)
}

// withNumber applies m to x and a number, unless that multiplies or divides by 1.
func (b *builder) withNumber(m opr.Mode, x *value, y float64) *value {
	if y == 1 && (m == opr.Mul || m == opr.Div) {
		return x
	}
	return b.binary(m, x, b.scalar(x.DType, y))
}

// along shapes v so that it broadcasts from that axis on, against a tensor of that rank.
func (b *builder) along(v *value, axis, rank int) *value {
	if axis+len(v.Shape) > rank {
		bail.Errorf("%q is %v, which does not fit from axis %d of %d", v.Name, v.Shape, axis, rank)
	}
	return b.reshape(v, slices.Concat(ones(axis), v.Shape, ones(rank-axis-len(v.Shape)))...)
}

// operand returns input i, shaped by the rule for broadcasting that opset 6 had, if the node asks for it.
func (c *call) operand(i int) *value {
	y := c.input(i)
	_, legacy := c.attribute("axis")
	if legacy && c.flag("broadcast") {
		rank := len(c.encoded(0).Shape)
		return c.along(y, axisOf(c.intAttr("axis", 0), rank), rank)
	}
	return y
}

func variadic(m opr.Mode) translator {
	return func(c *call) *value {
		x := c.input(0)
		for i := 1; i < len(c.inputs); i++ {
			x = c.binary(m, x, c.operand(i))
		}
		return x
	}
}

func mean(c *call) *value {
	return c.withNumber(opr.Div, variadic(opr.Add)(c), float64(len(c.inputs)))
}

// pow may have an exponent of another type than its base.
func pow(c *call) *value {
	x, y := c.input(0), c.operand(1)
	switch {
	case x.DType == y.DType || x.DType.IsInteger() && y.DType.IsFloat():
		return c.binary(opr.Pow, x, y)
	case x.DType.IsInteger():
		return c.wrap(c.binary(opr.Pow, c.wrap(x, formats.Int64), c.cast(y, formats.Int64)), x.DType)
	case y.DType.Size() <= 2 || c.fitsFloat32(y):
		return c.binary(opr.Pow, x, c.cast(y, x.DType))
	}
	return c.cast(c.binary(opr.Pow, c.cast(x, formats.Float64), c.cast(y, formats.Float64)), x.DType)
}

func mod(c *call) *value {
	if c.flag("fmod") {
		return c.apply(opr.Arithmetic{Mode: opr.OpFmod}, c.input(0), c.input(1))
	}
	return c.apply(opr.Arithmetic{Mode: opr.OpMod}, c.input(0), c.input(1))
}

func trig(f opr.TrigFunction) translator {
	return func(c *call) *value { return c.apply(opr.Trig{Mode: f}, c.input(0)) }
}
