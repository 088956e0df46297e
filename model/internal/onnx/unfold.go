package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// A convolution whose weights come from another node cannot have them packed, and one of float64
// has no kernel. It becomes a matrix product with the unfolded input (im2col).

func (c *call) convolveByProduct(x, weight *value) *value {
	rank := len(x.Shape)
	x, weight = c.planar(x), c.planar(weight)
	w := c.slidingWindow(c.kernel(weight.Shape, rank), rank, x.Shape)
	return c.unplanar(c.unfoldAndMultiply(x, weight, w, c.intAttr("group", 1)), rank)
}

func (b *builder) unfoldAndMultiply(x, weight *value, w opr.Window, groups int) *value {
	wantFixed(x.Shape...)
	batch, channels, outputs := x.Shape[formats.N], x.Shape[formats.C], weight.Shape[0]
	slides := w.Slides()
	if groups < 1 || outputs%groups != 0 || times(weight.Shape[1], groups) != channels || slices.Min(w.Taps()) < 1 {
		bail.Errorf("a weight of %v in %d groups does not fit an input of %v", weight.Shape, groups, x.Shape)
	}
	x = b.padImage(x, slides, 0)
	size := make(formats.Shape, len(slides))
	for i, s := range slides {
		room := x.Shape[formats.H+i] - times(s.Kernel-1, s.Dilation) - 1
		if room < 0 || s.Dilation < 1 {
			bail.Errorf("a %v window, with a dilation of %d, does not fit %v", w.Taps(), s.Dilation, x.Shape)
		}
		size[i] = room/s.Stride + 1
	}
	x = b.unfold(x, w, size)
	depth := weight.Shape[1:].Size()
	y := b.apply(opr.MatMul{}, b.reshape(weight, groups, outputs/groups, depth), b.reshape(x, batch, groups, depth, size.Size()))
	return b.reshape(y, append([]int{batch, outputs}, size...)...)
}

// padImage adds the padding of some slides to an image or a volume, filled with a number.
func (b *builder) padImage(x *value, slides []opr.Slide, fill float32) *value {
	p := opr.Pad{Before: []int{0, 0}, After: []int{0, 0}, Border: opr.BorderConstant, BorderValue: fill}
	for _, s := range slides {
		p.Before, p.After = append(p.Before, s.Pad[0]), append(p.After, s.Pad[1])
	}
	return b.apply(p, x)
}

// unfold returns the elements under so many windows of padded images, as planes x the taps' axes x the windows'.
func (b *builder) unfold(x *value, w opr.Window, size []int) *value {
	wantFixed(x.Shape...)
	for i, s := range w.Slides() {
		bail.If(b.budget.Afford(8 * int64(times(s.Kernel, size[i]))))
		var indices []int
		for _, index := range (formats.Shape{s.Kernel, size[i]}).Indices() {
			indices = append(indices, index[0]*s.Dilation+index[1]*s.Stride)
		}
		x = b.pick(x, formats.H+i, indices)
	}
	return b.tapsFirst(x, w.Taps(), size)
}

// tapsFirst takes images whose every axis is by tap and then by window, and puts all the taps ahead of the windows.
func (b *builder) tapsFirst(x *value, taps, size []int) *value {
	shape, order := []int{times(x.Shape[formats.N], x.Shape[formats.C])}, make([]int, 1+2*len(size))
	for i := range size {
		shape = append(shape, taps[i], size[i])
		order[1+i], order[1+len(size)+i] = 1+2*i, 2+2*i
	}
	return b.transpose(b.reshape(x, shape...), order...)
}

// scatterByProduct computes a transposed convolution as a plain one: of the input with zeros between
// its pixels, by the flipped weights.
func (b *builder) scatterByProduct(x, weight *value, op opr.ConvolutionBackwardData, groups int) *value {
	wantFixed(x.Shape...)
	inputs, outputs := weight.Shape[0], weight.Shape[1]
	weight = b.reshape(weight, groups, inputs/groups, outputs, weight.Shape[formats.H:].Size())
	taps := span(0, weight.Shape[3])
	slices.Reverse(taps)
	weight = b.reshape(b.transpose(b.pick(weight, 3, taps), 0, 2, 1, 3), append([]int{times(groups, outputs), inputs / groups}, op.Taps()...)...)

	slides, grow, shape := op.Slides(), op.Slides(), slices.Clone(x.Shape)
	outputPad := append(make([]int, len(slides)-2), op.OutputPad[:]...)
	for i, s := range slides {
		axis := formats.H + i
		spaced := opr.Pad{Before: make([]int, 3), After: []int{0, s.Stride - 1, 0}, Border: opr.BorderConstant}
		x = b.apply(spaced, b.reshape(x, shape[:axis+1].Size(), 1, shape[axis+1:].Size()))
		shape[axis], slides[i].Stride = times(shape[axis], s.Stride), 1
		// Growing comes apart from cropping, which Pad would do first.
		reach := times(s.Kernel-1, s.Dilation)
		for side, count := range []int{reach - s.Pad[0], reach - s.Pad[1] + outputPad[i] - (s.Stride - 1)} {
			grow[i].Pad[side], slides[i].Pad[side] = max(count, 0), min(count, 0)
		}
	}
	return b.unfoldAndMultiply(b.padImage(b.reshape(x, shape...), grow, 0), weight, opr.WindowOf(slides...), groups)
}
