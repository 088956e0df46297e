package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/opr"
)

func gridSample(c *call) *value {
	g := opr.GridSample{Mode: choice(c.node, "mode", "linear", filters), AlignCorners: c.flag("align_corners")}
	mirror := opr.BorderReflect // about the outer edges, where -1 and 1 lie
	if g.AlignCorners {
		mirror = opr.BorderReflect101
	}
	g.Border = choice(c.node, "padding_mode", "zeros", map[string]opr.Border{"zeros": opr.BorderConstant, "border": opr.BorderReplicate, "reflection": mirror})
	return c.onFloats(c.input(0), func(x *value) *value { return c.apply(g, x, c.input(1)) })
}

// affineGrid multiplies a constant matrix, with a row (x, y, 1) or (x, y, z, 1) for each point, by the transposed transforms.
func affineGrid(c *call) *value {
	theta, size := c.input(0), formats.Shape(c.ints(c.input(1)))
	bail.If(size.Validate())
	axes := len(size) - 2
	if axes != 2 && axes != 3 || !theta.Shape.Equal(formats.Shape{size[formats.N], axes, axes + 1}) {
		bail.Errorf("theta is %v and the size %v, want Nx2x3 and NxCxHxW, or Nx3x4 and NxCxDxHxW", theta.Shape, size)
	}
	extents := size[2:]
	bail.If(c.budget.Take(4 * int64(axes+1) * int64(extents.Size())))
	points := make([]float32, 0, (axes+1)*extents.Size())
	for _, index := range extents.Indices() {
		for axis, i := range slices.Backward(index) {
			n := float64(extents[axis])
			x := (2*float64(i)+1)/n - 1
			if c.flag("align_corners") {
				x = 2*float64(i)/max(n-1, 1) - 1
			}
			points = append(points, float32(x))
		}
		points = append(points, 1)
	}
	grid := c.apply(opr.MatMul{}, c.literal(graph.TensorOf(points, extents.Size(), axes+1)), c.transpose(theta, 0, 2, 1))
	return c.reshape(grid, slices.Concat(size[:1], extents, []int{axes})...)
}
