package onnx

import (
	"cmp"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

func constant(c *call) *value {
	wantLength("the list of attributes", c.attributes, 1)
	a := c.attributes[0]
	switch {
	case a.name == "value" && a.tensor != nil:
		c.resultType = a.tensor.dataType
		return c.literal(c.load(a.tensor))
	case a.name == "value_float":
		return c.scalar(formats.Float32, c.numberAttr(a.name, 0))
	case a.name == "value_floats":
		return c.literal(graph.TensorOf(a.floats, len(a.floats)))
	case a.name == "value_int" && len(a.ints) == 1:
		return c.literal(graph.TensorOf(integersOf(a.source)))
	case a.name == "value_ints":
		return c.literal(graph.TensorOf(integersOf(a.source), len(a.ints)))
	default:
		bail.Unsupportedf("attribute %q is not supported", a.name)
		return nil
	}
}

func constantOfShape(c *call) *value {
	fill := c.scalar(formats.Float32, 0)
	a, _ := c.attribute("value")
	if a.tensor != nil {
		fill, c.resultType = c.literal(c.load(a.tensor)), a.tensor.dataType
	}
	return c.broadcast(c.reshape(fill), c.extents(c.input(0)))
}

func rangeOf(c *call) *value {
	d := c.input(0).DType
	if c.sizes[c.input(0)] != nil || c.sizes[c.input(1)] != nil {
		return c.openRange()
	}
	if c.number(c.input(2)) == 0 {
		bail.Errorf("delta is 0")
	}
	if d.IsFloat() {
		start, limit, delta := c.number(c.input(0)), c.number(c.input(1)), c.number(c.input(2))
		return c.sequence(d, math.Ceil((limit-start)/delta), func(data []byte, i int) { raw.Set(d, data, i, start+float64(float64(i)*delta)) })
	}
	start, limit, delta := c.integer(c.input(0)), c.integer(c.input(1)), c.integer(c.input(2))
	// These differences are exact, though they may not fit an int64.
	length, step := uint64(limit)-uint64(start), uint64(delta)
	if delta < 0 {
		length, step = -length, -step
	}
	count := 0.0
	if cmp.Compare(limit, start) == cmp.Compare(delta, 0) {
		count = float64((length-1)/step + 1)
	}
	return c.sequence(d, count, func(data []byte, i int) { raw.SetInteger(d, data, i, start+int64(i)*delta) })
}

// sequence returns a constant vector of so many elements, each of which set stores.
func (b *builder) sequence(d formats.DType, count float64, set func(data []byte, i int)) *value {
	t := graph.Type{Encoding: graph.Encoding{DType: d}, Shape: formats.Shape{truncated(max(count, 0))}}
	bail.If(t.Validate())
	bail.If(b.budget.Take(int64(t.Bytes())))
	out := graph.NewTensor(t)
	for i := range t.Shape[0] {
		set(out.Data, i)
	}
	return b.literal(out)
}

// table returns a constant whose elements are given in row-major order.
func (b *builder) table(d formats.DType, shape formats.Shape, at func(int) float64) *value {
	wantFixed(shape...)
	bail.If(shape.Validate())
	return b.reshape(b.sequence(d, float64(shape.Size()), func(data []byte, i int) { raw.Set(d, data, i, at(i)) }), shape...)
}

func shapeOf(c *call) *value {
	shape := c.encoded(0).Shape
	rank := len(shape)
	first, end := c.position(c.intAttr("start", 0), rank, 0, rank), c.position(c.intAttr("end", rank), rank, 0, rank)
	shape = shape[first:max(first, end)]
	return c.ofExtents(formats.Int64, formats.Shape{len(shape)}, shape...)
}

func sizeOf(c *call) *value { return c.ofExtents(formats.Int64, nil, c.encoded(0).Shape.Size()) }
