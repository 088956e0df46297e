package onnx

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
)

func constant(c *call) *value {
	wantLength("the list of attributes", c.attributes, 1)
	switch a := c.attributes[0]; {
	case a.name == "value" && a.tensor != nil && a.tensor.dataType == typeDouble:
		return c.exactResult(c.loadDoubles(a.tensor))
	case a.name == "value" && a.tensor != nil:
		c.resultType = a.tensor.dataType
		return c.literal(c.load(a.tensor))
	case a.name == "value_float":
		return c.scalar(formats.Float32, float64(c.floatAttr(a.name, 0)))
	case a.name == "value_floats":
		return c.literal(graph.TensorOf(a.floats, len(a.floats)))
	case a.name == "value_int" && len(a.ints) == 1:
		return c.literal(graph.TensorOf(integersOf(a.source)))
	case a.name == "value_ints":
		return c.literal(graph.TensorOf(integersOf(a.source), len(a.ints)))
	default:
		bail.Errorf("attribute %q is not supported", a.name)
		return nil
	}
}

func constantOfShape(c *call) *value {
	fill := c.scalar(formats.Float32, 0)
	if a, _ := c.attribute("value"); a.tensor != nil {
		fill, c.resultType = c.literal(c.load(a.tensor)), a.tensor.dataType
		if c.resultType == typeDouble {
			return c.exactResult(c.fromBits(c.broadcast(c.reshape(c.bitsOf(c.loadDoubles(a.tensor))), c.ints(c.input(0)))))
		}
	}
	return c.broadcast(c.reshape(fill), c.ints(c.input(0)))
}

func rangeOf(c *call) *value {
	start, limit, delta := c.number(c.input(0)), c.number(c.input(1)), c.number(c.input(2))
	exact := c.typeOf(c.inputs[0]) == typeDouble
	if exact {
		start, limit, delta = c.exactInput(0).elements[0], c.exactInput(1).elements[0], c.exactInput(2).elements[0]
	}
	if delta == 0 {
		bail.Errorf("delta is 0")
	}
	t := c.input(0).Reshaped(max(truncated(math.Ceil((limit-start)/delta)), 0))
	bail.If(t.Validate())
	bail.If(c.budget.Take(int64(t.Bytes())))
	c.affordScratch(t.Shape)
	numbers := make([]float64, t.Shape[0])
	for i := range numbers {
		numbers[i] = start + float64(i)*delta
	}
	if exact {
		return c.exactResult(doubles{t.Shape, numbers})
	}
	out := graph.NewTensor(t)
	out.SetFloat64s(numbers)
	return c.literal(out)
}

func shapeOf(c *call) *value {
	shape := c.encoded(0).Shape
	rank := len(shape)
	var extents []int64
	for _, axis := range span(position(c.intAttr("start", 0), rank, 0, rank), position(c.intAttr("end", rank), rank, 0, rank)) {
		extents = append(extents, int64(shape[axis]))
	}
	return c.literal(graph.TensorOf(extents, len(extents)))
}

func sizeOf(c *call) *value { return c.scalar(formats.Int64, float64(c.encoded(0).Shape.Size())) }
