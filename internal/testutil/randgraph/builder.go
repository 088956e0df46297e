package randgraph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

type builder struct {
	*rand.Rand
	g         *graph.Graph
	quantized bool
	large     bool
	levelType formats.DType
	// samples holds what each value is for one set of inputs.
	samples map[*graph.Value]*graph.Tensor
}

func pick[T any](b *builder, choices ...T) T { return choices[b.IntN(len(choices))] }

func (b *builder) between(low, high int) int { return low + b.IntN(high-low+1) }

func (b *builder) oneIn(n int) bool { return b.IntN(n) == 0 }

// channels returns a count on, beside or far from the edge of a block.
func (b *builder) channels() int {
	if b.large && !b.oneIn(3) {
		return b.largeChannels()
	}
	return pick(b, 1, 2, 3, 4, 5, 7, 8, 8, 9, 12, 16, 16, 17, 20, 24, 33)
}

func (b *builder) uniform(low, high float32, shape ...int) *graph.Tensor {
	t := b.blank(graph.Float32(shape...))
	if t != nil {
		return t
	}
	values := lists.Of(formats.Shape(shape).Size(), func(int) float32 { return low + float32((high-low)*b.Float32()) })
	return graph.TensorOf(values, shape...)
}

func scalar(v float32) *graph.Tensor { return graph.TensorOf([]float32{v}) }

func extents(x *graph.Value) (n, c, h, w int) {
	return x.Shape[formats.N], x.Shape[formats.C], x.Shape[formats.H], x.Shape[formats.W]
}

func (b *builder) input(t graph.Type) *graph.Value {
	v := b.g.AddInput(fmt.Sprintf("input%d", len(b.g.Inputs)), t)
	if !b.large {
		b.samples[v] = noise(b.Rand, v.Type)
	}
	return v
}

// node adds a node and evaluates it. A failure is a fault in a motif.
func (b *builder) node(op graph.Op, inputs ...*graph.Value) *graph.Node {
	n, err := b.g.Add(fmt.Sprintf("%s%d", strings.ToLower(op.Kind()), len(b.g.Nodes)), op, inputs...)
	if b.large {
		if err != nil || n.Outputs[0].Shape.Size() > maxLargeElements {
			panic(tooLarge{})
		}
		return n
	}
	if err != nil {
		panic(err)
	}
	in := lists.Lookup(b.samples, inputs)
	out, err := n.Eval(in)
	if err != nil {
		panic(err)
	}
	for i, v := range n.Outputs {
		b.samples[v] = out[i]
	}
	return n
}

// exact adds an operator whose result is not rounded, even in a quantized graph.
func (b *builder) exact(op graph.Op, inputs ...*graph.Value) *graph.Value {
	return b.node(op, inputs...).Outputs[0]
}

// apply adds an operator that computes new numbers.
func (b *builder) apply(op graph.Op, inputs ...*graph.Value) *graph.Value {
	return b.rounded(b.exact(op, inputs...))
}

// move adds an operator that only picks from x, so a quantizer would keep x's encoding.
func (b *builder) move(op graph.Op, x *graph.Value) *graph.Value {
	y := b.exact(op, x)
	q := dequantizedFrom(x)
	if q != nil && !b.oneIn(8) {
		return b.dequantize(b.exact(opr.TypeCvt{Output: q.Encoding}, y))
	}
	return y
}

func (b *builder) constant(t *graph.Tensor) *graph.Value { return b.exact(opr.Constant{Value: t}) }

func (b *builder) span(x *graph.Value) (low, high float32) {
	if b.large {
		return -2, 2
	}
	values := graph.Elements[float32](b.samples[x])
	return slices.Min(values), slices.Max(values)
}

func (b *builder) peak(x *graph.Value) float32 {
	low, high := b.span(x)
	return max(-low, high)
}

// rescaled brings x back to where activations are neither flat nor saturated.
func (b *builder) rescaled(x *graph.Value) *graph.Value {
	peak := b.peak(x)
	if peak < 0.5 || peak > 8 {
		// A power of two does not depend on how this processor rounded the sample.
		factor := float32(1.0 / (1 << 20))
		for factor*peak < 2 {
			factor *= 2
		}
		return b.with(opr.Mul, x, scalar(factor))
	}
	return x
}
