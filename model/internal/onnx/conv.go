package onnx

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

func conv(c *call) *value { return c.convolve(c.input(0), c.input(1), c.optional(2), graph.Encoding{}) }

// convolve gives the result that encoding, if the convolution is done on integers.
func (c *call) convolve(x, weight, bias *value, output graph.Encoding) *value {
	rank := len(x.Shape)
	wantRank(x, 3, 5)
	wantRank(weight, rank, rank)
	switch {
	case bias != nil && !c.isConstant(bias):
		return c.addBias(c.convolve(x, weight, nil, graph.Encoding{}), bias)
	case !c.isConstant(weight) || x.DType == formats.Float64:
		return c.addBias(c.convolveByProduct(x, weight), bias)
	}
	p := c.product(x, weight, bias, 0, 1)
	x = c.planar(p.data)
	op := p.conv(c.hold(c.planar(p.weight)), output)
	op.Window, op.Groups = c.slidingWindow(c.kernel(op.Weight.Shape, rank), rank, x.Shape), c.intAttr("group", 1)
	if op.Groups > 1 && op.Groups == x.Shape[formats.C] {
		return c.unplanar(c.apply(opr.Depthwise{Conv: op}, x), rank)
	}
	return c.unplanar(c.apply(opr.ConvBias{Conv: op}, x), rank)
}

func (c *call) kernel(weight formats.Shape, rank int) []int {
	kernel := weight[formats.H:]
	said := c.intsAttr("kernel_shape")
	if len(said) > 0 && !kernel.Equal(c.spatial("kernel_shape", rank, 1)) {
		bail.Errorf("kernel_shape %v is not that of the weight, %v", said, weight)
	}
	return kernel
}

func convTranspose(c *call) *value {
	x, weight, groups := c.input(0), c.input(1), c.intAttr("group", 1)
	rank := len(x.Shape)
	wantRank(x, 3, 5)
	wantRank(weight, rank, rank)
	if groups < 1 || groups > weight.Shape[0] {
		bail.Errorf("a weight of %v cannot be in %d groups", weight.Shape, groups)
	}
	bias := c.optional(2)
	if !c.isConstant(weight) || x.DType == formats.Float64 {
		x, weight = c.planar(x), c.planar(weight)
		return c.addBias(c.unplanar(c.scatterByProduct(x, weight, c.transposedWindow(x.Shape, weight.Shape, rank), groups), rank), bias)
	}
	var varyingBias *value
	if bias != nil && !c.isConstant(bias) {
		bias, varyingBias = nil, bias
	}
	p := c.product(x, weight, bias, 1, groups)
	x = c.planar(p.data)
	op := c.transposedWindow(x.Shape, c.planar(weight).Shape, rank)
	window := op.Window
	op.Conv = p.conv(c.hold(c.planar(p.weight)), graph.Encoding{})
	op.Window, op.Groups = window, groups
	return c.addBias(c.unplanar(c.apply(op, x), rank), varyingBias)
}

// addBias adds a vector, if there is one, along the channels of y.
func (b *builder) addBias(y, bias *value) *value {
	if bias == nil {
		return y
	}
	return b.binary(opr.Add, y, b.along(b.reshape(bias, y.Shape[formats.C]), formats.C, len(y.Shape)))
}

// transposedWindow returns a ConvTranspose of planar data with its window and its output padding, but no weights.
func (c *call) transposedWindow(in, weight formats.Shape, rank int) opr.ConvolutionBackwardData {
	outputPad, slides := c.spatial("output_padding", rank, 0), c.window(c.kernel(weight, rank), rank).Slides()
	if size, ok := c.transposedSize(in, slides, rank); ok {
		for i, s := range slides {
			excess := extent.Sub(extent.Add(times(extent.Sub(in[formats.H+i], 1), s.Stride), times(s.Kernel-1, s.Dilation)+1+outputPad[i]), size[i])
			wantFixed(excess)
			before := max(excess, 0) - max(excess, 0)/2
			if c.autoPad() == sameUpper {
				before = max(excess, 0) / 2
			}
			slides[i].Pad = [2]int{before, excess - before}
		}
	}
	op := opr.ConvolutionBackwardData{OutputPad: [2]int(outputPad[len(outputPad)-2:])}
	op.Window = opr.WindowOf(slides...)
	if op.IsVolume() {
		op.Depth.Pad[1] -= outputPad[0]
	}
	return op
}

// transposedSize returns the size that ConvTranspose asks for in place of pads.
func (c *call) transposedSize(in formats.Shape, slides []opr.Slide, rank int) (size []int, ok bool) {
	asked := c.intsAttr("output_shape")
	if len(asked) == rank {
		asked = asked[formats.H:]
	}
	if len(asked) > 0 {
		return spatial("output_shape", asked, rank, 1), true
	}
	for i, s := range slides {
		size = append(size, times(in[formats.H+i], s.Stride))
	}
	return size, c.autoPad() != explicitPads
}
