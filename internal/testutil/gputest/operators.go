package gputest

import (
	"math/rand/v2"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/opr"
)

// A Maker draws operators and their input types for one element type.
type Maker struct {
	*rand.Rand
	DType formats.DType
}

func pick[T any](m Maker, choices ...T) T { return choices[m.IntN(len(choices))] }

// Encoding returns a random encoding of the element type. Its bytes span about 4.
func (m Maker) Encoding() graph.Encoding {
	if !m.DType.IsByte() {
		return graph.Encoding{DType: m.DType}
	}
	low, _ := m.DType.Range()
	return graph.Encoding{DType: m.DType, Scale: 0.01 + m.Float32()/100, ZeroPoint: int32(low) + 64 + m.Int32N(128)}
}

// requantized returns what an operator's Output attribute takes.
func (m Maker) requantized() graph.Encoding {
	if m.DType.IsByte() {
		return m.Encoding()
	}
	return graph.Encoding{}
}

// Tensor returns a type of that shape.
func (m Maker) Tensor(shape ...int) graph.Type {
	return graph.Type{Encoding: m.Encoding(), Shape: shape}
}

func (m Maker) channels() int { return pick(m, 1, 3, 4, 6, 8, 16, 20, 32, 37, 72) }

func (m Maker) image(channels int) graph.Type {
	return m.Tensor(pick(m, 1, 1, 2, 3), channels, pick(m, 5, 7, 8, 9), pick(m, 5, 7, 8, 10, 16))
}

// Conv returns the attributes of a convolution with random weights. Quantized ones have zero
// points of their own if asymmetric.
func (m Maker) Conv(w opr.Window, groups, inputs, outputs int, asymmetric bool) opr.Conv {
	c := opr.Conv{Window: w, Groups: groups, Output: m.requantized()}
	weight := graph.Float32(outputs, inputs/groups, w.Kernel[0], w.Kernel[1])
	c.Bias = noise(m.Rand, graph.Float32(outputs))
	if m.DType.IsByte() {
		weight.DType = formats.Int8
		scales, zeros, bias := make([]float32, outputs), make([]int32, outputs), make([]int32, outputs)
		for i := range outputs {
			scales[i], zeros[i], bias[i] = (1+m.Float32())/float32(200+4*weight.Shape[1:].Size()), 100+m.Int32N(56), m.Int32N(8000)-4000
		}
		c.WeightScale, c.Bias = graph.TensorOf(scales, outputs), graph.TensorOf(bias, outputs)
		if asymmetric {
			weight.DType, c.WeightZero = formats.Uint8, graph.TensorOf(zeros, outputs)
		}
	}
	c.Weight = noise(m.Rand, weight)
	return c
}

func (m Maker) window() opr.Window {
	var w opr.Window
	for i := range 2 {
		w.Kernel[i], w.Stride[i], w.Dilation[i] = pick(m, 1, 2, 3, 3, 5), pick(m, 1, 1, 2, 2, 3), pick(m, 1, 1, 1, 2)
		reach := (w.Kernel[i] - 1) * w.Dilation[i]
		w.Pad[i], w.Pad[i+2] = reach/2, (reach+1)/2+m.IntN(2)
	}
	return w
}

// chained gives an operator random post-ops, and returns it with all its inputs.
func (m Maker) chained(op opr.Chained, x graph.Type) (graph.Op, []graph.Type) {
	in := []graph.Type{x}
	out, err := op.Infer(in)
	if err != nil {
		return op, in // and NewCase says why
	}
	shape := out[0].Shape
	perChannel := noise(m.Rand, graph.Float32(shape[formats.C], 1, 1))
	var steps []opr.PostOp
	switch m.IntN(5) {
	case 0:
		steps = []opr.PostOp{opr.Activation(opr.ReLU6)}
	case 1:
		steps, in = []opr.PostOp{{Mode: opr.Add, Input: 1}, opr.Activation(opr.HardSwish)}, append(in, m.Tensor(shape...))
	case 2:
		steps, in = []opr.PostOp{{Mode: opr.PReLU, Value: perChannel}, {Mode: opr.Sub, Input: 1, Reverse: true}}, append(in, m.Tensor(shape[0], 1, shape[2], shape[3]))
	case 3:
		steps, in = []opr.PostOp{{Mode: opr.Add, Input: 1, Extend: true}}, append(in, m.Tensor(shape[0], (shape[1]+1)/2, shape[2], shape[3]))
	}
	return op.WithChain(steps), in
}

func (m Maker) convolution(w opr.Window, groups, inputs, outputs int) (graph.Op, []graph.Type) {
	return m.chained(opr.ConvBias{Conv: m.Conv(w, groups, inputs, outputs, pick(m, true, false))}, m.image(inputs))
}

func (m Maker) transposed(w opr.Window, groups, inputs, outputs int) (graph.Op, []graph.Type) {
	c := m.Conv(w, groups, inputs, outputs, pick(m, true, false))
	c.Weight.Shape[0], c.Weight.Shape[1] = inputs, outputs/groups
	return m.chained(opr.ConvolutionBackwardData{Conv: c, OutputPad: [2]int{m.IntN(2), m.IntN(2)}}, m.image(inputs))
}

// elementwise returns the operator that applies steps, whether to floats or to bytes.
func (m Maker) elementwise(steps ...opr.PostOp) opr.Chained {
	if m.DType.IsByte() {
		return opr.ElemwiseMultiType{Elemwise: opr.Elemwise{Steps: steps}, Output: m.Encoding()}
	}
	return opr.Elemwise{Steps: steps}
}

func (m Maker) axes() []int {
	return pick(m, []int{1}, []int{2, 3}, []int{3}, []int{1, 2, 3}, []int{0, 2})
}

// A kind draws operators that one family of kernels must run.
type kind struct {
	name   string
	family catalog.Family
	// floats rules out bytes, and hybrid lets it read one format and write another. planar keeps
	// it to NCHW, and to one channel in a thread.
	floats, hybrid, planar bool
	variant                catalog.Variant
	draw                   func(m Maker) (graph.Op, []graph.Type)
}

func alone(op graph.Op, in ...graph.Type) (graph.Op, []graph.Type) { return op, in }

func depthwise3x3(m Maker) (graph.Op, []graph.Type) {
	c := m.channels()
	return m.convolution(opr.Square(3, pick(m, 1, 2), pick(m, 1, 1, 0)), c, c, c)
}

var kinds = []kind{
	{name: "depthwise 3x3", family: catalog.Depthwise, draw: depthwise3x3},
	{name: "depthwise by dot products", family: catalog.Depthwise, variant: catalog.Dot, draw: depthwise3x3},
	{name: "depthwise by planes", family: catalog.Depthwise, variant: catalog.Planes, planar: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		c := m.channels()
		return pick(m, m.convolution, m.convolution, m.transposed)(m.window(), c, c, c)
	}},
	{name: "depthwise by dot products along rows", family: catalog.Depthwise, variant: catalog.Dot, planar: true, draw: depthwise3x3},
	{name: "depthwise", family: catalog.Depthwise, hybrid: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		c := m.channels()
		return m.convolution(m.window(), c, c, c*pick(m, 1, 1, 2, 3, 4))
	}},
	{name: "depthwise backward", family: catalog.Depthwise, draw: func(m Maker) (graph.Op, []graph.Type) {
		c := m.channels()
		return m.transposed(m.window(), c, c, c*pick(m, 1, 1, 2))
	}},
	{name: "pointwise", family: catalog.Conv, hybrid: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.convolution(opr.Square(1, pick(m, 1, 1, 2), 0), 1, m.channels(), m.channels())
	}},
	{name: "convolution", family: catalog.Conv, hybrid: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.convolution(m.window(), 1, pick(m, 1, 3, 8, 16, 21), m.channels())
	}},
	{name: "transposed convolution", family: catalog.Conv, draw: func(m Maker) (graph.Op, []graph.Type) {
		w := m.window()
		w.Stride[0] = 1 // each phase is a kernel to compile
		return m.transposed(w, 1, pick(m, 3, 8), pick(m, 3, 8, 20))
	}},
	{name: "grouped convolution", family: catalog.Direct, hybrid: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		groups := pick(m, 1, 2, 3)
		return pick(m, m.convolution, m.transposed)(m.window(), groups, groups*pick(m, 1, 2, 5), groups*pick(m, 1, 3, 4))
	}},
	{name: "pooling", family: catalog.Pool, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(opr.Pooling{
			Mode: pick(m, opr.MaxPool, opr.AveragePool), Window: m.window(),
			CountPad: pick(m, true, false), Ceil: pick(m, true, false), Output: m.requantized(),
		}, m.image(m.channels()))
	}},
	{name: "global pooling", family: catalog.Reduce, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(opr.Pooling{Mode: pick(m, opr.MaxPool, opr.AveragePool), Global: true, Output: m.requantized()}, m.image(m.channels()))
	}},
	{name: "reduction", family: catalog.Reduce, floats: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(opr.Reduce{Mode: pick(m, opr.ReduceSum, opr.ReduceMean, opr.ReduceMax, opr.ReduceMin), Axes: m.axes()}, m.image(m.channels()))
	}},
	{name: "ranking", family: catalog.Reduce, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(opr.Reduce{Mode: pick(m, opr.ArgMax, opr.ArgMin), Axes: []int{m.IntN(3)}, Last: pick(m, true, false)}, m.Tensor(3, 150, 8))
	}},
	{name: "softmax", family: catalog.Reduce, floats: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(opr.Softmax{Axis: pick(m, 1, 1, 3), Log: pick(m, true, false)}, m.image(m.channels()))
	}},
	{name: "normalization", family: catalog.Reduce, floats: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.chained(opr.Normalize{Axes: m.axes(), Epsilon: 1e-2}, m.image(m.channels()))
	}},
	{name: "matrix product", family: catalog.MatMul, floats: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		depth := m.channels()
		return alone(opr.MatMul{}, m.Tensor(2, m.channels(), depth), m.Tensor(pick(m, 1, 2), depth, m.channels()))
	}},
	{name: "linear resize", family: catalog.Resize, draw: func(m Maker) (graph.Op, []graph.Type) { return m.resize(opr.Linear) }},
	{name: "nearest resize", family: catalog.Copy, draw: func(m Maker) (graph.Op, []graph.Type) { return m.resize(opr.NearestFloor) }},
	{name: "warp", family: catalog.Warp, draw: func(m Maker) (graph.Op, []graph.Type) {
		x := m.Tensor(2, m.channels(), 5, 6)
		border := pick(m, opr.BorderReplicate, opr.BorderReflect, opr.BorderReflect101, opr.BorderWrap, opr.BorderConstant)
		op := opr.WarpPerspective{Size: [2]int{7, 9}, Border: border, BorderValue: 0.5, Output: m.requantized()}
		indices := graph.Type{Encoding: graph.Encoding{DType: formats.Int32}, Shape: []int{3}}
		return op, pick(m, []graph.Type{x, graph.Float32(2, 3, 3)}, []graph.Type{x, graph.Float32(3, 3, 3), indices})
	}},
	{name: "elementwise", family: catalog.Elemwise, draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.chained(m.elementwise(), m.image(m.channels()))
	}},
	{name: "sigmoid", family: catalog.Elemwise, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(m.elementwise(opr.Activation(opr.Sigmoid)), m.image(m.channels()))
	}},
	{name: "conversion", family: catalog.Elemwise, draw: func(m Maker) (graph.Op, []graph.Type) {
		to := Maker{m.Rand, pick(m, dtypes...)}
		return alone(opr.TypeCvt{Output: to.Encoding()}, m.image(m.channels()))
	}},
	{name: "concat", family: catalog.Copy, draw: func(m Maker) (graph.Op, []graph.Type) {
		a, axis := m.image(m.channels()), pick(m, 1, 1, 1, 3)
		b := a.Reshaped(slices.Clone(a.Shape)...)
		b.Shape[axis] = m.channels()
		return alone(opr.Concat{Axis: axis}, a, b)
	}},
	{name: "movement", family: catalog.Copy, draw: func(m Maker) (graph.Op, []graph.Type) {
		x := m.image(pick(m, 6, 8, 20))
		return alone(pick[graph.Op](m,
			opr.Pad{Before: []int{0, pick(m, 0, 1), 1, 4}, After: []int{0, 0, 2, 0}, Border: pick(m, opr.BorderConstant, opr.BorderReflect101), BorderValue: 0.25},
			opr.SliceAlong(x.Shape, formats.C, pick(m, 1, 4), 2),
			opr.Shuffle{Channels: []int{5, 0, -1, 1, 2, 3, 4}},
		), x)
	}},
	{name: "movement of other types", family: catalog.Copy, draw: func(m Maker) (graph.Op, []graph.Type) {
		m.DType = pick(m, formats.Int64, formats.Int64, formats.Int32, formats.Bool)
		pad := opr.Pad{Before: []int{0, 0, 1, 1}, After: []int{0, 1, 0, 0}, Border: opr.BorderConstant, BorderValue: -3}
		return alone(pick[graph.Op](m, pad, opr.Relayout{}), m.image(m.channels()))
	}},
	{name: "transpose", family: catalog.Relayout, draw: func(m Maker) (graph.Op, []graph.Type) {
		return alone(opr.Transpose{Perm: m.Perm(3)}, m.Tensor(3, m.channels(), 70))
	}},
	{name: "relayout", family: catalog.Relayout, hybrid: true, draw: relayout},
	{name: "relayout by words", family: catalog.Relayout, variant: catalog.Words, hybrid: true, draw: relayout},
	{name: "plain relayout", family: catalog.Copy, hybrid: true, draw: relayout},
}

func relayout(m Maker) (graph.Op, []graph.Type) { return alone(opr.Relayout{}, m.image(m.channels())) }

func (m Maker) resize(mode opr.Interpolation) (graph.Op, []graph.Type) {
	x := m.image(m.channels())
	size := []int{x.Shape[0], x.Shape[1], pick(m, 3, 2*x.Shape[2]), pick(m, 4, 13, 2*x.Shape[3])}
	return m.chained(opr.Resize{Mode: mode, Coordinates: pick(m, opr.HalfPixel, opr.AlignCorners), Size: size, Output: m.requantized()}, x)
}
