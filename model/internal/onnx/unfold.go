package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model/internal/bail"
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
	if groups < 1 || outputs%groups != 0 || times(weight.Shape[1], groups) != channels || min(w.Dilation[0], w.Dilation[1], w.Kernel[0], w.Kernel[1]) < 1 {
		bail.Errorf("a weight of %v in %d groups, with dilations %v, does not fit an input of %v", weight.Shape, groups, w.Dilation, x.Shape)
	}
	x = b.padImage(x, w.Pad, 0)
	var size [2]int
	for i := range size {
		room := x.Shape[formats.H+i] - times(w.Kernel[i]-1, w.Dilation[i]) - 1
		if room < 0 {
			bail.Errorf("a %dx%d window does not fit %v", w.Kernel[0], w.Kernel[1], x.Shape)
		}
		size[i] = room/w.Stride[i] + 1
	}
	x = b.unfold(x, w, size)
	depth := weight.Shape[1:].Size()
	y := b.apply(opr.MatMul{}, b.reshape(weight, groups, outputs/groups, depth), b.reshape(x, batch, groups, depth, times(size[0], size[1])))
	return b.reshape(y, batch, outputs, size[0], size[1])
}

// padImage adds so many rows and columns of a number: top, left, bottom and right.
func (b *builder) padImage(x *value, pad [4]int, fill float32) *value {
	return b.apply(opr.Pad{Before: []int{0, 0, pad[0], pad[1]}, After: []int{0, 0, pad[2], pad[3]}, Border: opr.BorderConstant, BorderValue: fill}, x)
}

// unfold returns the elements under so many windows of padded images, as planes x the taps' two axes x the windows' two.
func (b *builder) unfold(x *value, w opr.Window, size [2]int) *value {
	wantFixed(x.Shape...)
	for i := range size {
		bail.If(b.budget.Afford(8 * int64(times(w.Kernel[i], size[i]))))
		var indices []int
		for _, index := range (formats.Shape{w.Kernel[i], size[i]}).Indices() {
			indices = append(indices, index[0]*w.Dilation[i]+index[1]*w.Stride[i])
		}
		x = b.pick(x, formats.H+i, indices)
	}
	return b.transpose(b.reshape(x, times(x.Shape[formats.N], x.Shape[formats.C]), w.Kernel[0], size[0], w.Kernel[1], size[1]), 0, 1, 3, 2, 4)
}

// scatterByProduct computes a transposed convolution as a plain one: of the input with zeros between
// its pixels, by the flipped weights.
func (b *builder) scatterByProduct(x, weight *value, op opr.ConvolutionBackwardData, groups int) *value {
	wantFixed(x.Shape...)
	inputs, outputs := weight.Shape[0], weight.Shape[1]
	weight = b.reshape(weight, groups, inputs/groups, outputs, weight.Shape[formats.H:].Size())
	taps := span(0, weight.Shape[3])
	slices.Reverse(taps)
	weight = b.reshape(b.transpose(b.pick(weight, 3, taps), 0, 2, 1, 3), times(groups, outputs), inputs/groups, op.Kernel[0], op.Kernel[1])

	batch, channels, height, width := x.Shape[0], x.Shape[1], x.Shape[2], x.Shape[3]
	spaced := opr.Pad{Before: make([]int, 4), After: []int{0, op.Stride[0] - 1, 0, op.Stride[1] - 1}, Border: opr.BorderConstant}
	x = b.apply(spaced, b.reshape(x, x.Shape[:formats.W].Size(), 1, width, 1))
	x = b.reshape(x, batch, channels, times(height, op.Stride[0]), times(width, op.Stride[1]))
	w := opr.Window{Kernel: op.Kernel, Stride: [2]int{1, 1}, Dilation: op.Dilation}
	for i := range w.Kernel {
		reach := times(op.Kernel[i]-1, op.Dilation[i])
		w.Pad[i], w.Pad[i+2] = reach-op.Pad[i], reach-op.Pad[i+2]+op.OutputPad[i]-(op.Stride[i]-1)
	}
	// Growing comes apart from cropping, which Pad would do first.
	var grow [4]int
	for i, count := range w.Pad {
		grow[i], w.Pad[i] = max(count, 0), min(count, 0)
	}
	return b.unfoldAndMultiply(b.padImage(x, grow, 0), weight, w, groups)
}
