package onnx

import (
	"github.com/layoutopt/layoutopt/formats"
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
	return b.apply(opr.Compare{Mode: opr.Equal}, x, b.scalar(formats.Bool, 0))
}

func and(c *call) *value { return c.apply(opr.Where{}, c.input(0), c.operand(1), c.input(0)) }

func or(c *call) *value { return c.either(c.input(0), c.operand(1)) }

func xor(c *call) *value { return c.not(compare(opr.Equal)(c)) }

func not(c *call) *value { return c.not(c.input(0)) }

func isNaN(c *call) *value {
	return c.not(c.apply(opr.Compare{Mode: opr.Equal}, c.input(0), c.input(0)))
}

func where(c *call) *value { return c.apply(opr.Where{}, c.input(0), c.input(1), c.input(2)) }

func sign(c *call) *value {
	x := c.input(0)
	is := func(r opr.Relation) *value {
		return c.cast(c.apply(opr.Compare{Mode: r}, x, c.scalar(x.DType, 0)), x.DType)
	}
	return c.binary(opr.Sub, is(opr.Greater), is(opr.Less))
}

func thresholdedRelu(c *call) *value {
	x := c.input(0)
	above := c.apply(opr.Compare{Mode: opr.Greater}, x, c.scalar(x.DType, float64(c.floatAttr("alpha", 1))))
	return c.apply(opr.Where{}, above, x, c.scalar(x.DType, 0))
}
