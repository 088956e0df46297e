package randgraph

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// residual sometimes reads its branch a second time, which forbids fusing the sum into it.
func (b *builder) residual(x *graph.Value) *graph.Value {
	c := x.Shape[formats.C]
	branch := b.epilogue(b.dense(x, c))
	if b.oneIn(3) {
		x = b.epilogue(b.pointwise(x, c))
	}
	sum := b.binary(pick(b, opr.Add, opr.Add, opr.Add, opr.Sub, opr.Max), x, branch)
	if b.oneIn(5) {
		sum = b.binary(opr.Mul, sum, branch)
	}
	return b.epilogue(sum)
}

func (b *builder) invertedResidual(x *graph.Value) *graph.Value {
	kernel, stride := pick(b, 3, 3, 5), pick(b, 1, 1, 2)
	wide := b.epilogue(b.pointwise(x, b.channels()))
	wide = b.epilogue(b.perChannel(wide, opr.Square(kernel, stride, kernel/2), 1))
	if stride > 1 {
		return b.pointwise(wide, b.channels())
	}
	return b.binary(opr.Add, x, b.pointwise(wide, x.Shape[formats.C]))
}

// widenedResidual adds a shortcut that has gained channels of zeros, or nearly so.
func (b *builder) widenedResidual(x *graph.Value) *graph.Value {
	n, c, h, w := extents(x)
	more := b.between(1, 8)
	shortcut := pick(b,
		b.move(opr.Pad{Before: make([]int, 4), After: []int{0, more, 0, 0}, Border: opr.BorderConstant}, x),
		b.move(opr.Pad{Before: []int{0, 1, 0, 0}, After: []int{0, more - 1, 0, 0}, Border: opr.BorderConstant}, x),
		b.concat(formats.C, x, b.constant(b.uniform(0, pick[float32](b, 0, 0, 0, 1), n, more, h, w))),
	)
	return b.activation(b.binary(opr.Add, shortcut, b.dense(x, c+more)))
}

func (b *builder) squeezeExcite(x *graph.Value) *graph.Value {
	hidden := b.unary(opr.ReLU, b.pointwise(b.globalAverage(x), b.between(2, 8)))
	gate := b.unary(pick(b, opr.Sigmoid, opr.HardSigmoid), b.pointwise(hidden, x.Shape[formats.C]))
	y := b.binary(opr.Mul, x, gate)
	if b.oneIn(3) {
		return b.binary(opr.Add, x, y)
	}
	return y
}

// pyramid goes down a level and back up.
func (b *builder) pyramid(x *graph.Value) *graph.Value {
	coarse := b.convolve(opr.ConvBias{}, x, opr.Square(3, 2, 1), x.Shape[formats.C], 1)
	fine := b.resizeTo(b.epilogue(coarse), x.Shape)
	if b.oneIn(3) {
		return b.concat(formats.C, fine, x)
	}
	return b.binary(opr.Add, x, fine)
}

func (b *builder) denseBlock(x *graph.Value) *graph.Value {
	parts, growth := []*graph.Value{x}, pick(b, 3, 4, 8)
	for range b.between(2, 3) {
		parts = append(parts, b.dense(b.epilogue(x), growth))
		x = b.concat(formats.C, parts...)
	}
	return x
}

// branches cuts the channels anywhere, works on each part, and joins them again.
func (b *builder) branches(x *graph.Value) *graph.Value {
	first, second := x, x
	c := x.Shape[formats.C]
	if c > 1 && !b.oneIn(3) {
		first, second = b.split(x, formats.C, b.between(1, c-1))
	}
	return b.concat(formats.C, b.epilogue(first), b.epilogue(b.dense(second, b.channels())))
}

// shuffleUnits works on half the channels at a time, and interleaves the halves in between.
func (b *builder) shuffleUnits(x *graph.Value) *graph.Value {
	n, _, h, w := extents(x)
	half, spelling := pick(b, 2, 3, 4, 6, 8, 12), b.IntN(3)
	interleaved := func(x *graph.Value) *graph.Value {
		if spelling == 0 {
			groups := b.reshape(b.toChannelsLast(x), n, h, w, 2, half)
			return b.toChannelsFirst(b.reshape(b.transpose(groups, 0, 1, 2, 4, 3), n, h, w, -1))
		}
		return b.reshape(b.transpose(b.reshape(x, n, 2, half, h, w), 0, 2, 1, 3, 4), n, -1, h, w)
	}
	halves := func(x *graph.Value) (kept, worked *graph.Value) {
		if spelling < 2 {
			return b.split(interleaved(x), formats.C, half)
		}
		pairs := b.reshape(b.transpose(b.reshape(x, n*half, 2, h*w), 1, 0, 2), 2, n, half, h, w)
		take := func(i int) *graph.Value {
			return b.reshape(b.move(opr.Gather{Indices: []int{i}}, pairs), n, half, h, w)
		}
		return take(0), take(1)
	}
	x = b.concat(formats.C, b.pointwise(x, half), b.pointwise(x, half))
	for range b.IntN(4) {
		kept, worked := halves(x)
		if b.oneIn(2) {
			worked = b.epilogue(b.perChannel(worked, opr.Square(3, 1, 1), 1))
		}
		x = b.concat(formats.C, kept, b.epilogue(b.pointwise(worked, half)))
	}
	if b.oneIn(3) {
		return x
	}
	return interleaved(x)
}

// linear multiplies the last axis by a constant matrix.
func (b *builder) linear(x *graph.Value, columns int) *graph.Value {
	depth := x.Shape[len(x.Shape)-1]
	bound := float32(math.Sqrt(3 / float64(depth)))
	y := b.apply(opr.MatMul{}, x, b.constant(b.uniform(-bound, bound, depth, columns)))
	if b.oneIn(3) {
		return y
	}
	return b.with(opr.Add, y, b.uniform(-0.5, 0.5, columns))
}

// channelsLast works between two Transposes, as exports from TensorFlow do.
func (b *builder) channelsLast(x *graph.Value) *graph.Value {
	const channelAxis = 3
	if b.oneIn(2) {
		x = b.dense(x, b.channels())
	}
	x = b.toChannelsLast(x)
	for range b.between(1, 3) {
		n, _, _, c := extents(x)
		switch b.IntN(8) {
		case 0:
			x = b.resizeTo(x, []int{n, b.between(2, 10), b.between(2, 10), c})
		case 1:
			x = b.concat(channelAxis, x, b.toChannelsLast(b.pointwise(b.toChannelsFirst(x), b.between(1, 8))))
		case 2:
			x = b.linear(b.spelledActivation(b.linear(b.normalize(x, channelAxis), b.channels())), c)
		case 3:
			squeezed := b.apply(opr.Reduce{Mode: opr.ReduceMean, Axes: []int{1, 2}}, x)
			gate := b.reshape(b.pointwise(b.reshape(squeezed, n, c, 1, 1), c), n, 1, 1, c)
			x = b.binary(opr.Mul, x, b.unary(opr.Sigmoid, gate))
		case 4:
			x = b.move(opr.Pad{Before: make([]int, 4), After: []int{0, 1, 1, 0}, Border: opr.BorderConstant}, x)
		default:
			x = pick(b, (*builder).activation, (*builder).spelledActivation, (*builder).arithmetic, (*builder).reduction)(b, x)
		}
	}
	return b.toChannelsFirst(x)
}

func (b *builder) normalization(x *graph.Value) *graph.Value {
	return b.batchNorm(b.normalize(x, pick(b, []int{1}, []int{2, 3}, []int{1, 2, 3})...))
}

// normalize has a large epsilon, so that a flat fibre does not magnify rounding errors.
func (b *builder) normalize(x *graph.Value, axes ...int) *graph.Value {
	const epsilon = 0.1
	if b.quantized || b.oneIn(2) {
		return b.apply(opr.Normalize{Axes: axes, Epsilon: epsilon}, x)
	}
	mean := opr.Reduce{Mode: opr.ReduceMean, Axes: slices.Clone(axes)}
	centered := b.binary(opr.Sub, x, b.apply(mean, x))
	squares := pick(b, b.with(opr.Pow, centered, scalar(2)), b.binary(opr.Mul, centered, centered))
	deviation := b.unary(opr.Sqrt, b.with(opr.Add, b.apply(mean, squares), scalar(epsilon)))
	if b.oneIn(2) {
		return b.binary(opr.Mul, centered, b.binary(opr.Div, b.constant(scalar(1)), deviation))
	}
	return b.binary(opr.Div, centered, deviation)
}

// attention treats the pixels as a sequence, and mixes the channels by their own products.
func (b *builder) attention(x *graph.Value) *graph.Value {
	n, c, h, w := extents(x)
	rows := b.reshape(x, n, c, h*w)
	tokens := b.activation(b.linear(b.transpose(rows, 0, 2, 1), b.between(2, 9)))
	scores := b.with(opr.Div, b.apply(opr.MatMul{}, rows, tokens), scalar(float32(4*h*w)))
	mixed := b.apply(opr.MatMul{}, b.apply(opr.Softmax{Axis: 2}, scores), b.transpose(tokens, 0, 2, 1))
	if b.oneIn(2) {
		mixed = b.apply(opr.MatMul{}, b.constant(b.uniform(-0.5, 0.5, b.channels(), c)), mixed)
	}
	return b.reshape(mixed, n, -1, h, w)
}
