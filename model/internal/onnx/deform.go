package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// deformConv samples the input at every tap of every window, and convolves that with a window of 1.
func deformConv(c *call) *value {
	x, weight, offsets := c.input(0), c.input(1), c.input(2)
	wantRank(x, 3, 5)
	wantRank(weight, len(x.Shape), len(x.Shape))
	batch, channels, extents, kernel, groups := x.Shape[0], x.Shape[1], x.Shape[2:], weight.Shape[2:], c.intAttr("offset_group", 1)
	if groups < 1 || channels%groups != 0 {
		bail.Errorf("%d channels cannot be in %d groups of offsets", channels, groups)
	}
	places, size := c.tapPlaces(extents, kernel)
	axes, images, taps, windows := len(extents), times(batch, groups), kernel.Size(), size.Size()
	wantTaps := func(v *value, each int) {
		want := slices.Concat(formats.Shape{batch, times(times(groups, taps), each)}, size)
		if !v.Shape.Equal(want) {
			bail.Errorf("%q is %v, want %v", v.Name, v.Shape, want)
		}
	}
	wantTaps(offsets, axes)
	offsets = c.reshape(offsets, images, taps, axes, windows)
	sampled := c.sampleAt(c.reshape(x, slices.Concat([]int{images, channels / groups}, extents)...), c.binary(opr.Add, offsets, c.cast(places, offsets.DType)))
	if c.has(4) {
		wantTaps(c.input(4), 1)
		sampled = c.binary(opr.Mul, sampled, c.reshape(c.input(4), images, 1, taps, windows))
	}
	pointwise := c.on([]attribute{integerAttribute("group", c.intAttr("group", 1))})
	y := pointwise.convolve(
		c.reshape(sampled, batch, times(channels, taps), size[:axes-1].Size(), size[axes-1]),
		c.reshape(weight, weight.Shape[0], weight.Shape[1:].Size(), 1, 1), c.optional(3), graph.Encoding{})
	return c.reshape(y, slices.Concat(y.Shape[:2], size)...)
}

// tapPlaces returns where a plain convolution reads, as taps x axes x windows, and the shape of its windows.
func (c *call) tapPlaces(extents, kernel formats.Shape) (places *value, size formats.Shape) {
	axes := len(extents)
	strides, dilations, pads := c.perAxis("strides", axes, 1), c.perAxis("dilations", axes, 1), c.perAxis("pads", 2*axes, 0)
	said := c.intsAttr("kernel_shape")
	if len(said) > 0 && !kernel.Equal(said) {
		bail.Errorf("kernel_shape %v is not that of the weight, %v", said, kernel)
	}
	for i, extent := range extents {
		room := extent + pads[i] + pads[axes+i] - times(kernel[i]-1, dilations[i]) - 1
		if room < 0 || min(strides[i], dilations[i], kernel[i]) < 1 {
			bail.Errorf("a window of %v, with strides %v and dilations %v, does not fit %v", kernel, strides, dilations, extents)
		}
		size = append(size, room/strides[i]+1)
	}
	bail.If(size.Validate())
	windows := size.Size()
	return c.table(formats.Int32, formats.Shape{kernel.Size(), axes, windows}, func(i int) float64 {
		axis := i / windows % axes
		tap, window := i/windows/axes/kernel[axis+1:].Size()%kernel[axis], i%windows/size[axis+1:].Size()%size[axis]
		return float64(window*strides[axis] - pads[axis] + tap*dilations[axis])
	}), size
}

// sampleAt interpolates x, with zeros around it. Places are in pixels, as images x rows x axes x columns.
// The result is images x channels x rows x columns.
func (c *call) sampleAt(x, places *value) *value {
	images, rows, columns := places.Shape[0], places.Shape[1], places.Shape[3]
	if len(x.Shape) == 3 {
		x, places = c.planar(x), c.join(2, c.broadcast(c.scalar(places.DType, 0), places.Shape), places)
	}
	// A grid lists the last axis first, and runs from -1 to 1 between the outer edges.
	extents := slices.Clone(x.Shape[2:])
	axes, order := len(extents), span(0, len(extents))
	slices.Reverse(order)
	scales := c.table(places.DType, formats.Shape{axes, 1}, func(axis int) float64 { return 2 / float64(extents[axis]) })
	shifts := c.table(places.DType, formats.Shape{axes, 1}, func(axis int) float64 { return 1/float64(extents[axis]) - 1 })
	grid := c.transpose(c.pick(c.binary(opr.Add, c.binary(opr.Mul, places, scales), shifts), 2, order), 0, 1, 3, 2)
	grid = c.reshape(grid, slices.Concat([]int{images}, ones(axes-2), []int{rows, columns, axes})...)
	return c.reshape(gridSample(c.on(nil, x, grid)), images, x.Shape[1], rows, columns)
}
