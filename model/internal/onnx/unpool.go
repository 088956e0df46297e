package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

func maxPool(c *call) *value {
	y := pool(opr.MaxPool)(c)
	if c.wants(1) {
		rank, x := len(y.Shape), c.planar(c.input(0))
		window := c.slidingWindow(c.spatial("kernel_shape", rank, 1), rank, x.Shape)
		c.moreResults = []*value{c.reshape(c.maxIndices(x, window, c.planar(y).Shape[formats.H:]), y.Shape...)}
	}
	return y
}

// maxIndices returns where in all of x the first maximum of each of so many windows lies.
func (c *call) maxIndices(x *value, w opr.Window, size formats.Shape) *value {
	wantFixed(x.Shape...)
	planes, extents, kernel := x.Shape[:formats.H].Size(), x.Shape[formats.H:], w.Taps()
	picks, strides := make([][]int, len(size)), make([]int, len(size)) // picks are by tap, and then by window
	for i, s := range w.Slides() {
		bail.If(c.budget.Afford(8 * int64(times(s.Kernel, size[i]))))
		picks[i], strides[i] = tapsWithin(s, size[i], extents[i]), extents[i+1:].Size()
		if c.flag("storage_order") {
			strides[i] = extents[:i].Size()
		}
		x = c.pick(x, formats.H+i, picks[i])
	}
	taps, windows := kernel.Size(), size.Size()
	x = c.reshape(c.tapsFirst(x, kernel, size), planes, taps, windows)
	places := c.table(formats.Int64, formats.Shape{1, taps, windows}, func(i int) (place float64) {
		tap, window := i/windows, i%windows
		for axis := len(size) - 1; axis >= 0; axis, tap, window = axis-1, tap/kernel[axis], window/size[axis] {
			place += float64(picks[axis][tap%kernel[axis]*size[axis]+window%size[axis]] * strides[axis])
		}
		return place
	})
	best := c.reshape(c.reduce(opr.ArgMax, x, []int{1}), 1, planes, windows)
	starts := c.withNumber(opr.Mul, c.counting(planes, 1, 3), float64(extents.Size()))
	return c.binary(opr.Add, c.apply(opr.GatherElements{Axis: 1}, places, best), starts)
}

// tapsWithin returns the index of each tap of so many windows along an axis. A tap in the padding
// repeats the nearest that is not, so padding never wins, even against -Inf.
func tapsWithin(s opr.Slide, windows, extent int) (indices []int) {
	dilation := s.Dilation
	for tap := range s.Kernel {
		for window := range windows {
			start := window*s.Stride - s.Pad[0]
			first, last := (max(-start, 0)+dilation-1)/dilation, (extent-1-start)/dilation
			indices = append(indices, min(max(start+min(max(tap, first), last)*dilation, 0), extent-1))
		}
	}
	return indices
}

// maxUnpool counts indices within output_shape if that is given, as the MaxPool that it undoes does.
func maxUnpool(c *call) *value {
	x, indices := c.input(0), c.input(1)
	wantRank(x, 3, formats.MaxRank)
	if !indices.Shape.Equal(x.Shape) {
		bail.Errorf("indices of %v do not fit an input of %v", indices.Shape, x.Shape)
	}
	axes := len(x.Shape) - 2
	kernel, strides, pads := c.intsAttr("kernel_shape"), c.perAxis("strides", axes, 1), c.perAxis("pads", 2*axes, 0)
	wantLength("kernel_shape", kernel, axes)
	shape := slices.Clone(x.Shape)
	for i := range axes {
		shape[2+i] = times(shape[2+i]-1, strides[i]) + kernel[i] - pads[i] - pads[axes+i]
	}
	if c.has(2) {
		shape = c.ints(c.input(2))
		wantLength("output_shape", shape, len(x.Shape))
	}
	bail.If(shape.Validate())
	zeros := c.broadcast(c.scalar(x.DType, 0), formats.Shape{shape.Size()})
	return c.reshape(c.apply(opr.ScatterElements{}, zeros, c.reshape(indices, x.Shape.Size()), c.reshape(x, x.Shape.Size())), shape...)
}
