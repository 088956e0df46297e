package export

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

var nearestModes = map[opr.Interpolation]string{
	opr.Nearest: "round_prefer_floor", opr.NearestPreferCeil: "round_prefer_ceil", opr.NearestFloor: "floor", opr.NearestCeil: "ceil",
}

func (c *call) resize(op opr.Resize) *tensor {
	x := c.real(0)
	isOpen := c.types[0].Shape.IsOpen() || c.outs[0].Shape.IsOpen()
	switch {
	case isOpen && op.Coordinates == opr.HalfPixelSymmetric:
		c.needs(19, "a symmetric Resize")
	case isOpen && op.Coordinates != opr.TFHalfPixel: // which no table can stand for
	case isOpen || !c.resizesAlike(op, x.shape):
		return c.store(c.chain(c.resizeByAxis(op, x), op.Post))
	}
	var absent *tensor
	if c.opset < 13 {
		absent = c.literal(graph.TensorOf([]float32{}, 0))
	}
	in, attributes := list(x, absent), []attribute{stringAttr("coordinate_transformation_mode", string(op.Coordinates))}
	if len(op.Factors) > 0 {
		in = append(in, c.literal(graph.TensorOf(op.Factors, len(op.Factors))))
	} else {
		in = append(in, absent, c.ints(op.Size...))
	}
	if op.Mode == opr.Linear {
		attributes = append(attributes, stringAttr("mode", "linear"))
	} else {
		attributes = append(attributes, stringAttr("mode", "nearest"), stringAttr("nearest_mode", nearestModes[op.Mode]))
	}
	return c.store(c.chain(c.shaped("Resize", op.Size, in, attributes...), op.Post))
}

// resizesAlike reports whether ONNX's Resize, which runtimes work out in float32, gives what op does.
func (c *call) resizesAlike(op opr.Resize, in formats.Shape) bool {
	if op.Coordinates == opr.TFHalfPixel || op.Coordinates == opr.HalfPixelSymmetric || op.Mode == opr.Linear && !axes.Bilinear(in, op.Size) {
		return false
	}
	rounded := op
	rounded.RoundedCoordinates = op.Mode != opr.Linear
	for axis, extent := range op.Size {
		if len(op.Factors) > 0 && (int(float32(in[axis])*op.Factors[axis]) != extent || int(float64(in[axis])*float64(op.Factors[axis])) != extent) {
			return false
		}
		for i := range extent {
			exact, _, _ := op.Source(in, axis, i)
			theirs, _, _ := rounded.Source(in, axis, i)
			if exact != theirs {
				return false
			}
		}
	}
	return true
}

func (s *scope) resizeByAxis(op opr.Resize, x *tensor) *tensor {
	in := x.shape
	wantFixed(slices.Concat(in, op.Size)...)
	for axis, extent := range op.Size {
		nearest, blends := make([]int, extent), false
		for i := range nearest {
			var fraction float32
			nearest[i], _, fraction = op.Source(in, axis, i)
			blends = blends || fraction != 0
		}
		if !blends {
			x = s.gather(x, axis, nearest)
			continue
		}
		x = s.weighted(x, axis, extent, func(i int) ([]int, []float64) {
			low, high, fraction := op.Source(in, axis, i)
			return []int{low, high}, []float64{float64(1 - fraction), float64(fraction)}
		})
	}
	return x
}

func (c *call) interpolate(op opr.Interpolate) *tensor {
	return c.weighted(c.in[0], op.Axis, op.Size, func(i int) ([]int, []float64) {
		first, weights := op.Weights(c.in[0].shape[op.Axis], i)
		return lists.Of(len(weights), func(tap int) int { return first + tap }), weights
	})
}

func (c *call) roiAlign(op opr.RoiAlign) *tensor {
	attributes := []attribute{
		stringAttr("mode", map[opr.PoolMode]string{opr.MaxPool: "max", opr.AveragePool: "avg"}[op.Mode]),
		intAttr("output_height", op.Size[0]), intAttr("output_width", op.Size[1]), intAttr("sampling_ratio", op.Points), floatAttr("spatial_scale", op.SpatialScale),
	}
	switch {
	case op.HalfPixel:
		c.needs(16, "RoiAlign with half-pixel coordinates")
	case c.opset >= 16:
		attributes = append(attributes, stringAttr("coordinate_transformation_mode", "output_half_pixel"))
	}
	return c.shaped("RoiAlign", c.shape(), list(c.in[0], c.in[1], c.cast(c.in[2], int64Type)), attributes...)
}

// contribDomain is ONNX Runtime's own, which had GridSample before the standard did.
const contribDomain = "com.microsoft"

var gridPaddings = map[opr.Border]string{
	opr.BorderConstant: "zeros", opr.BorderReplicate: "border", opr.BorderReflect: "reflection", opr.BorderReflect101: "reflection",
}

// gridSample samples x at a grid whose coordinates run from -1 to 1.
func (s *scope) gridSample(x, grid *tensor, mode opr.Interpolation, border opr.Border, alignCorners bool) *tensor {
	domain := ""
	if s.opset < 16 && s.opsets[contribDomain] > 0 {
		domain = contribDomain
	} else {
		s.needs(map[bool]int{false: 16, true: 20}[len(x.shape) > 4], "GridSample")
	}
	if gridPaddings[border] == "" || border == opr.BorderReflect && alignCorners || border == opr.BorderReflect101 && !alignCorners {
		bail.Errorf("ONNX's GridSample has no border like %s", border)
	}
	name := string(mode)
	if s.opset < 20 && mode != opr.Nearest {
		name = "bi" + name
	}
	y := s.shaped("GridSample", slices.Concat(x.shape[:2], grid.shape[1:len(grid.shape)-1]), list(x, grid),
		stringAttr("mode", name), stringAttr("padding_mode", gridPaddings[border]), flagAttr("align_corners", alignCorners))
	s.nodes[len(s.nodes)-1].domain = domain
	return y
}

func (c *call) warp(op opr.WarpPerspective) *tensor {
	wantFixed(slices.Concat(c.types[0].Shape[formats.H:], op.Size[:])...)
	x := c.real(0)
	if len(c.in) == 3 {
		x = c.shaped("Gather", withExtent(x.shape, formats.N, c.shape()[formats.N]), list(x, c.in[2]))
	}
	columns, rows := counting[float32](c.scope, op.Size[1], 1), counting[float32](c.scope, op.Size[0], 1, 1)
	matrices := c.reshape(c.in[1], c.shape()[formats.N], 1, 1, 9)
	// product multiplies each pixel (x, y, 1) by the matrices' rows that start at those entries.
	product := func(starts ...int) *tensor {
		entries := func(column int) *tensor {
			return c.gather(matrices, 3, lists.Map(starts, func(start int) int { return start + column }))
		}
		return c.binary("Add", c.binary("Mul", entries(0), columns), c.binary("Add", c.binary("Mul", entries(1), rows), entries(2)))
	}
	places := c.binary("Div", product(0, 3), product(6))
	if op.Border == opr.BorderWrap { // GridSample has none: bring places into the image, and repeat its first row and column
		size := c.literal(graph.TensorOf([]float32{float32(x.shape[formats.W]), float32(x.shape[formats.H])}, 2))
		places = c.binary("Sub", places, c.binary("Mul", c.unary("Floor", c.binary("Div", places, size)), size))
		for _, axis := range []int{formats.H, formats.W} {
			x = c.gather(x, axis, append(identity(x.shape[axis]), 0))
		}
		op.Border = opr.BorderReplicate
	}
	// With aligned corners -1 is the centre of the first pixel, about which reflect101 mirrors. Otherwise it is its edge.
	aligned := op.Border == opr.BorderReflect101
	var scales, shifts []float32
	for _, extent := range []int{x.shape[formats.W], x.shape[formats.H]} {
		if aligned {
			scales, shifts = append(scales, 2/float32(max(extent-1, 1))), append(shifts, -1)
		} else {
			scales, shifts = append(scales, 2/float32(extent)), append(shifts, 1/float32(extent)-1)
		}
	}
	grid := c.binary("Mul", places, c.literal(graph.TensorOf(scales, 2)))
	grid = c.binary("Add", grid, c.literal(graph.TensorOf(shifts, 2)))
	if op.Border != opr.BorderConstant || op.BorderValue == 0 {
		return c.store(c.gridSample(x, grid, opr.Linear, op.Border, aligned))
	}
	outside := float64(op.BorderValue)
	return c.store(c.with("Add", c.gridSample(c.with("Sub", x, outside), grid, opr.Linear, op.Border, aligned), outside))
}
