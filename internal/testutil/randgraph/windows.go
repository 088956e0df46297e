package randgraph

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// window returns one that fits x: usually a common one, and otherwise lopsided in every way.
func (b *builder) window(x *graph.Value) opr.Window {
	kernel := pick(b, 1, 3, 3, 3, 5)
	w := opr.Square(kernel, pick(b, 1, 1, 1, 2), kernel/2)
	if !b.oneIn(3) {
		return w
	}
	for i, extent := range x.Shape[formats.H:] {
		w.Kernel[i], w.Stride[i], w.Dilation[i] = b.between(1, 4), pick(b, 1, 1, 2, 3), pick(b, 1, 1, 2, 3)
		reach := (w.Kernel[i]-1)*w.Dilation[i] + 1
		w.Pad[i] = b.between(0, w.Kernel[i])
		w.Pad[i+2] = max(b.between(0, w.Kernel[i]), reach-extent-w.Pad[i])
	}
	return w
}

// divisor returns one of the numbers that divide n.
func (b *builder) divisor(n int) int {
	d := b.between(1, n)
	for n%d != 0 {
		d--
	}
	return d
}

// convolve adds a convolution of op's kind, with weights that keep the result about as large as x.
func (b *builder) convolve(op opr.Convolver, x *graph.Value, w opr.Window, channels, groups int) *graph.Value {
	c, depth := opr.Conv{Window: w, Groups: groups}, x.Shape[formats.C]/groups
	shape := formats.Shape{channels, depth, w.Kernel[0], w.Kernel[1]}
	if _, ok := op.(opr.ConvolutionBackwardData); ok {
		shape[0], shape[1] = depth*groups, channels/groups
	}
	bound := float32(math.Sqrt(3 / float64(depth*w.Kernel[0]*w.Kernel[1])))
	if b.quantized {
		x = b.levels(x)
		c.Filter = b.quantizedFilter(shape, channels, bound, x.Scale)
	} else {
		c.Weight = b.uniform(-bound, bound, shape...)
		if !b.oneIn(4) {
			c.Bias = b.uniform(-0.5, 0.5, channels)
		}
	}
	if _, ok := op.(opr.ConvBias); ok && c.Bias == nil {
		return b.apply(opr.Convolution{Conv: c}, x)
	}
	if b.oneIn(6) {
		c.Post = []opr.PostOp{opr.Activation(pick(b, opr.ReLU, opr.ReLU6, opr.HardSwish))}
	}
	y := b.exact(op.WithCommon(c), x)
	if b.quantized && b.oneIn(4) {
		c.Output = b.encoding(b.span(y))
		return b.dequantize(b.exact(op.WithCommon(c), x))
	}
	return b.rounded(y)
}

func (b *builder) pointwise(x *graph.Value, channels int) *graph.Value {
	return b.convolve(opr.ConvBias{}, x, opr.Square(1, 1, 0), channels, 1)
}

// dense keeps the size of the plane.
func (b *builder) dense(x *graph.Value, channels int) *graph.Value {
	kernel := pick(b, 1, 1, 3)
	return b.convolve(opr.ConvBias{}, x, opr.Square(kernel, 1, kernel/2), channels, 1)
}

func (b *builder) perChannel(x *graph.Value, w opr.Window, multiplier int) *graph.Value {
	c := x.Shape[formats.C]
	return b.convolve(pick[opr.Convolver](b, opr.ConvBias{}, opr.Depthwise{}), x, w, c*multiplier, c)
}

func (b *builder) convolution(x *graph.Value) *graph.Value {
	channels, groups := b.channels(), 1
	if b.oneIn(4) {
		groups = b.divisor(x.Shape[formats.C])
		channels = groups * max(channels/groups, 1)
	}
	return b.epilogue(b.convolve(opr.ConvBias{}, x, b.window(x), channels, groups))
}

func (b *builder) depthwise(x *graph.Value) *graph.Value {
	multiplier := 1
	if x.Shape[formats.C] <= 12 {
		multiplier = pick(b, 1, 1, 2, 3)
	}
	return b.epilogue(b.perChannel(x, b.window(x), multiplier))
}

func (b *builder) transposedConvolution(x *graph.Value) *graph.Value {
	op, w := opr.ConvolutionBackwardData{}, opr.Square(2, 2, 0)
	if !b.oneIn(3) {
		for i := range 2 {
			w.Kernel[i], w.Stride[i], w.Dilation[i] = b.between(1, 4), b.between(1, 2), pick(b, 1, 1, 2)
			w.Pad[i], w.Pad[i+2] = b.IntN((w.Kernel[i]+1)/2), b.IntN((w.Kernel[i]+1)/2)
			op.OutputPad[i] = b.IntN(w.Stride[i])
		}
	}
	groups := pick(b, 1, 1, b.divisor(x.Shape[formats.C]))
	return b.epilogue(b.convolve(op, x, w, groups*max(b.between(1, 9)/groups, 1), groups))
}

func (b *builder) pooling(x *graph.Value) *graph.Value {
	p := opr.Pooling{Mode: pick(b, opr.MaxPool, opr.AveragePool), Ceil: b.oneIn(3)}
	p.CountPad = p.Mode == opr.AveragePool && b.oneIn(2)
	for i, extent := range x.Shape[formats.H:] {
		p.Kernel[i], p.Stride[i], p.Dilation[i] = min(b.between(2, 3), extent), b.between(1, 2), 1
		// No window may be all padding, whose maximum is not finite.
		p.Pad[i], p.Pad[i+2] = b.IntN(p.Kernel[i]), b.IntN(p.Kernel[i])
		if extent >= 5 && b.oneIn(6) {
			p.Dilation[i] = 2
		}
	}
	return b.resample(func(output graph.Encoding) graph.Op { p.Output = output; return p }, x)
}

func (b *builder) globalAverage(x *graph.Value) *graph.Value {
	return b.apply(pick[graph.Op](b,
		opr.Pooling{Mode: opr.AveragePool, Global: true},
		opr.Reduce{Mode: opr.ReduceMean, Axes: []int{formats.H, formats.W}},
	), x)
}

// paddedWindow pads as a step of its own. Zeros before a maximum matter unless x has no negatives.
func (b *builder) paddedWindow(x *graph.Value) *graph.Value {
	if b.oneIn(2) {
		x = b.unary(opr.ReLU, x)
	}
	x = b.move(opr.Pad{
		Before: []int{0, 0, b.IntN(3), b.IntN(3)}, After: []int{0, 0, b.IntN(3), b.IntN(3)},
		Border: opr.BorderConstant, BorderValue: pick[float32](b, 0, 0, 0, 0.5),
	}, x)
	return pick(b, (*builder).convolution, (*builder).depthwise, (*builder).pooling, (*builder).pooling)(b, x)
}

func (b *builder) resizeTo(x *graph.Value, size []int) *graph.Value {
	r := opr.Resize{
		Mode: pick(b, opr.Linear, opr.Linear, opr.Linear, opr.Nearest, opr.NearestPreferCeil, opr.NearestFloor, opr.NearestCeil),
		Coordinates: pick(b, opr.HalfPixel, opr.HalfPixelSymmetric, opr.PyTorchHalfPixel, opr.TFHalfPixel,
			opr.AlignCorners, opr.Asymmetric),
		Size: slices.Clone(size),
	}
	return b.resample(func(output graph.Encoding) graph.Op { r.Output = output; return r }, x)
}

func (b *builder) resize(x *graph.Value) *graph.Value {
	n, c, h, w := extents(x)
	return b.resizeTo(x, pick(b, []int{n, c, 2 * h, 2 * w}, []int{n, c, b.between(2, 12), b.between(2, 12)}))
}

func (b *builder) warp(x *graph.Value) *graph.Value {
	images, indexed := x.Shape[formats.N], b.oneIn(3)
	count := images
	if indexed {
		count = b.between(1, 3)
	}
	matrices := b.uniform(-1, 1, count, 3, 3)
	base, spread := [9]float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, [9]float32{0.3, 0.3, 2, 0.3, 0.3, 2, 0.02, 0.02, 0}
	for i, m := 0, graph.Elements[float32](matrices); i < len(m); i++ {
		m[i] = base[i%9] + float32(spread[i%9]*m[i])
	}
	others := []*graph.Value{b.constant(matrices)}
	if indexed {
		others = append(others, b.constant(b.integers(0, images-1, count)))
	}
	w := opr.WarpPerspective{Size: [2]int{b.between(3, 9), b.between(3, 9)}, Border: b.border(), BorderValue: pick[float32](b, 0, 0.5)}
	return b.resample(func(output graph.Encoding) graph.Op { w.Output = output; return w }, x, others...)
}

func (b *builder) border() opr.Border {
	return pick(b, opr.BorderReplicate, opr.BorderReflect, opr.BorderReflect101, opr.BorderWrap, opr.BorderConstant)
}
