package simplify

import (
	"math/rand/v2"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// A net builds a graph by names. Values that nothing reads become its outputs.
type net struct {
	g      *graph.Graph
	values map[string]*graph.Value
	random *rand.Rand
}

func build(define func(b net)) *graph.Graph {
	b := net{&graph.Graph{}, map[string]*graph.Value{}, rand.New(rand.NewPCG(1, 1))}
	define(b)
	uses := b.g.Uses()
	for _, n := range b.g.Nodes {
		for _, v := range n.Outputs {
			if len(uses[v]) == 0 {
				b.g.AddOutput(v)
			}
		}
	}
	return b.g
}

func (b net) input(name string, shape ...int) { b.typedInput(name, graph.Encoding{}, shape...) }

func (b net) typedInput(name string, e graph.Encoding, shape ...int) {
	b.values[name] = b.g.AddInput(name, graph.Type{Encoding: e, Shape: shape})
}

func (b net) output(name string) { b.g.AddOutput(b.values[name]) }

func (b net) op(name string, op graph.Op, inputs ...string) {
	var values []*graph.Value
	for _, in := range inputs {
		values = append(values, b.values[in])
	}
	n, err := b.g.Add(name, op, values...)
	if err != nil {
		panic(err)
	}
	for _, v := range n.Outputs {
		b.values[v.Name] = v
	}
}

func (b net) noise(shape ...int) *graph.Tensor {
	t := graph.NewTensor(graph.Float32(shape...))
	for i := range floats(t) {
		floats(t)[i] = b.random.Float32() - 0.5
	}
	return t
}

func (b net) constant(name string, shape ...int) { b.op(name, opr.Constant{Value: b.noise(shape...)}) }

func (b net) elemwise(name string, m opr.Mode, inputs ...string) {
	b.op(name, opr.ElemwiseOf(m), inputs...)
}

func (b net) with(name string, m opr.Mode, x string, y *graph.Tensor) {
	b.op(name, opr.Elemwise{Steps: []opr.PostOp{{Mode: m, Value: y}}}, x)
}

func (b net) by(name string, m opr.Mode, x string, y float32) { b.with(name, m, x, scalar(y)) }

func (b net) reshape(name, x string, shape ...int) { b.op(name, opr.Reshape{Shape: shape}, x) }

func (b net) transpose(name, x string, perm ...int) { b.op(name, opr.Transpose{Perm: perm}, x) }

func (b net) concat(name string, parts ...string) { b.op(name, opr.Concat{Axis: formats.C}, parts...) }

func (b net) pad(name, x string, value float32, before, after []int) {
	b.op(name, opr.Pad{Before: before, After: after, Border: opr.BorderConstant, BorderValue: value}, x)
}

// filter returns a convolution of x that keeps the size of its planes.
func (b net) filter(x string, channels, kernel, groups int) opr.Conv {
	c := opr.Conv{Window: opr.Square(kernel, 1, kernel/2), Groups: groups}
	c.Weight = b.noise(channels, b.values[x].Shape[formats.C]/groups, kernel, kernel)
	if !b.values[x].IsQuantized() {
		c.Bias = b.noise(channels)
		return c
	}
	c.Weight = evaluate(opr.TypeCvt{Output: graph.Encoding{DType: formats.Int8, Scale: 0.004}}, c.Weight)
	c.Weight.Scale, c.WeightScale = 0, scalar(0.004)
	return c
}

func (b net) conv(name, x string, channels, kernel int) {
	b.op(name, opr.ConvBias{Conv: b.filter(x, channels, kernel, 1)}, x)
}

func (b net) depthwise(name, x string) {
	c := b.values[x].Shape[formats.C]
	b.op(name, opr.ConvBias{Conv: b.filter(x, c, 3, c)}, x)
}

// shuffle interleaves the halves of x's channels.
func (b net) shuffle(name, x string) {
	s := b.values[x].Shape
	b.reshape(name+"_groups", x, s[0], 2, s[1]/2, s[2], s[3])
	b.transpose(name+"_swapped", name+"_groups", 0, 2, 1, 3, 4)
	b.reshape(name, name+"_swapped", s...)
}

func uint8s(scale float32, zero int32) graph.Encoding {
	return graph.Encoding{DType: formats.Uint8, Scale: scale, ZeroPoint: zero}
}

// round adds the values NAME_q, which is x in 8 bits, and NAME, which is that in floats.
func (b net) round(name, x string, scale float32, zero int32) {
	b.op(name+"_q", opr.TypeCvt{Output: uint8s(scale, zero)}, x)
	b.op(name, opr.TypeCvt{}, name+"_q")
}

// quantizedInput is round for an input.
func (b net) quantizedInput(name string, scale float32, zero int32, shape ...int) {
	b.typedInput(name+"_q", uint8s(scale, zero), shape...)
	b.op(name, opr.TypeCvt{}, name+"_q")
}
