package export

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

func (c *call) attention(op opr.Attention) *tensor {
	// heads returns an input as batch x tokens x heads x depth, with those axes in another order.
	heads := func(input int, order axes.Order) *tensor {
		var channels []int
		for head := range op.Heads {
			first, depth := op.Head(input, head)
			for channel := range depth {
				channels = append(channels, first+channel)
			}
		}
		x := c.gather(c.in[input], 2, channels)
		return c.transpose(c.reshape(x, x.shape[0], x.shape[1], op.Heads, len(channels)/op.Heads), order)
	}
	product := func(a, b *tensor) *tensor { return c.shaped("MatMul", withExtent(a.shape, 3, b.shape[3]), list(a, b)) }
	byHead := axes.Order{0, 2, 1, 3}
	scores := c.with("Mul", product(heads(0, byHead), heads(1, axes.Order{0, 2, 3, 1})), float64(op.Scale))
	if op.Softcap != 0 {
		limit := float64(op.Softcap)
		scores = c.with("Mul", c.unary("Tanh", c.with("Div", scores, limit)), limit)
	}
	for i := range c.in[3:] {
		scores = c.step(scores, opr.PostOp{Mode: op.MaskMode(i), Input: 3 + i})
	}
	never := func() *tensor { return c.number(float32Type, math.Inf(-1)) }
	if op.Causal {
		queries, keys := scores.shape[2], scores.shape[3]
		later := c.emit("Less", boolType, []int{queries, keys}, list(counting[int32](c.scope, queries, 1), counting[int32](c.scope, 1, keys)))
		scores = c.emit("Where", float32Type, scores.shape, list(later, never(), scores))
	}
	weights := c.softmax(opr.Softmax{Axis: 3}, scores)
	if op.ZeroMaskedRows {
		peak := c.collapse("ReduceMax", scores, []int{3})
		masked := c.emit("Equal", boolType, peak.shape, list(peak, never()))
		weights = c.emit("Where", float32Type, weights.shape, list(masked, c.number(float32Type, 0), weights))
	}
	if op.ZeroEmptyRows {
		empty := c.emit("IsNaN", boolType, weights.shape, list(weights))
		weights = c.emit("Where", float32Type, weights.shape, list(empty, c.number(float32Type, 0), weights))
	}
	return c.reshape(c.transpose(product(weights, heads(2, byHead)), byHead), c.shape()...)
}

// counting returns a constant that counts its elements from 0.
func counting[T int32 | float32](s *scope, shape ...int) *tensor {
	if formats.Shape(shape).IsOpen() {
		return s.cast(s.reshape(s.count(formats.Shape(shape).Size()), shape...), elementTypeOf(graph.TensorOf([]T{0}).DType))
	}
	return s.literal(graph.TensorOf(lists.Of(formats.Shape(shape).Size(), func(i int) T { return T(i) }), shape...))
}

func (s *scope) softmax(op opr.Softmax, x *tensor) *tensor {
	// Before opset 13 it takes in all the axes from its own on.
	if s.opset >= 13 || op.Axis == len(x.shape)-1 {
		return s.unary(map[bool]string{false: "Softmax", true: "LogSoftmax"}[op.Log], x, intAttr("axis", op.Axis))
	}
	x = s.binary("Sub", x, s.collapse("ReduceMax", x, []int{op.Axis}))
	powers := s.unary("Exp", x)
	total := s.collapse("ReduceSum", powers, []int{op.Axis})
	if op.Log {
		return s.binary("Sub", x, s.unary("Log", total))
	}
	return s.binary("Div", powers, total)
}
