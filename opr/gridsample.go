package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/sample"
)

// GridSample samples float32 images, or volumes, at the points of its second input. That is
// N x H x W x 2, or N x D x H x W x 3, and holds x first. A coordinate runs from -1 to 1 across the image.
// The border applies to each tap, and its constant is zero.
type GridSample struct {
	// Mode is Linear, Cubic, or Nearest, where a tie goes to the even index.
	Mode   Interpolation
	Border Border
	// AlignCorners puts -1 and 1 at the centres of the outer pixels, rather than at their outer edges.
	AlignCorners bool
}

func init() { list(GridSample{Mode: Linear, Border: BorderConstant}) }

// Kind implements graph.Op.
func (GridSample) Kind() string { return "GridSample" }

// Infer implements graph.Op.
func (g GridSample) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 2), wantOneOf("mode", g.Mode, Linear, Nearest, Cubic), g.Border.validate()); err != nil {
		return nil, err
	}
	x, grid := in[0].Shape, in[1].Shape
	rank := len(x)
	switch {
	case in[0].DType != formats.Float32 || rank != 4 && rank != 5:
		return nil, fmt.Errorf("the input is %v, want float32 images or volumes", in[0])
	case in[1].DType != formats.Float32 || len(grid) != rank || grid[0] != x[formats.N] || grid[rank-1] != rank-2:
		return nil, fmt.Errorf("the grid is %v, want float32 of rank %d, from %d images to %d coordinates", in[1], rank, x[formats.N], rank-2)
	case x[2:].Size() == 0:
		return nil, errors.New("the image is empty")
	}
	return one(in[0].Encoding, slices.Concat(x[:2], grid[1:len(grid)-1]))
}

// Layout implements graph.LayoutRule. The grid has no channels, and stays row-major.
func (GridSample) Layout(f formats.OprFormat, _, _ []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return []formats.Format{f.In, formats.NCHW}, []formats.Format{f.Out}, !f.IsHybrid()
}

// Taps returns how many elements a point reads along each axis.
func (g GridSample) Taps() int {
	return map[Interpolation]int{Nearest: 1, Linear: 2, Cubic: 4}[g.Mode]
}

// Along returns the taps of a coordinate on an axis of n elements. An index of -1 reads zero.
func (g GridSample) Along(coordinate float32, n int) (indices [4]int, weights [4]float32) {
	const cubicParameter, far = -0.75, 1 << 29
	span, shift := float32(n), float32(1)
	if g.AlignCorners {
		span, shift = span-1, 0
	}
	// The conversion keeps a compiler from fusing, which would round differently.
	x := float64((float32((coordinate+1)*span) - shift) / 2)
	x = min(x, far)
	if !(x > -far) {
		x = -far
	}
	if g.Mode == Nearest {
		x = math.RoundToEven(x)
	}
	border, low := sample.Border(g.Border), math.Floor(x)
	if g.Mode != Cubic {
		return [4]int{border.Index(int(low), n), border.Index(int(low)+1, n)}, [4]float32{1 - float32(x-low), float32(x - low)}
	}
	for i := range indices {
		indices[i], weights[i] = border.Index(int(low)+i-1, n), float32(sample.Cubic(low+float64(i-1)-x, cubicParameter))
	}
	return indices, weights
}

// Work implements graph.WorkCounter.
func (g GridSample) Work(_, out []graph.Type) float64 {
	return 2 * math.Pow(float64(g.Taps()), float64(len(out[0].Shape)-2)) * float64(out[0].Shape.Size())
}

// Eval implements graph.Evaluator.
func (g GridSample) Eval(in, out []*graph.Tensor) error {
	x, points, shape := graph.Elements[float32](in[0]), graph.Elements[float32](in[1]), out[0].Shape
	layout, taps, axes, pixels := in[0].Layout(), g.Taps(), len(shape)-2, shape[2:].Size()
	var sum func(point []float32, axis, offset int) float64
	sum = func(point []float32, axis, offset int) (total float64) {
		if axis == len(shape) {
			return float64(x[offset])
		}
		indices, weights := g.Along(point[len(shape)-1-axis], layout.Shape[axis])
		for i, index := range indices[:taps] {
			if index >= 0 {
				total += float64(weights[i]) * sum(point, axis+1, offset+layout.Along(axis, index))
			}
		}
		return total
	}
	for position, index := range shape.Indices() {
		point := points[(index[formats.N]*pixels+position%pixels)*axes:]
		plane := layout.Along(formats.N, index[formats.N]) + layout.Along(formats.C, index[formats.C])
		graph.Elements[float32](out[0])[position] = float32(sum(point, 2, plane))
	}
	return nil
}
