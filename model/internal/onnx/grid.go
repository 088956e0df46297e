package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

func gridSample(c *call) *value {
	g := opr.GridSample{Mode: choice(c.node, "mode", "linear", filters), AlignCorners: c.flag("align_corners")}
	mirror := opr.BorderReflect // about the outer edges, where -1 and 1 lie
	if g.AlignCorners {
		mirror = opr.BorderReflect101
	}
	g.Border = choice(c.node, "padding_mode", "zeros", map[string]opr.Border{"zeros": opr.BorderConstant, "border": opr.BorderReplicate, "reflection": mirror})
	x, grid := c.input(0), c.input(1)
	switch {
	case exactInFloat32(x.DType) && grid.DType != formats.Float64:
		return c.onFloats(x, func(x *value) *value { return c.apply(g, x, grid) })
	case g.Mode == opr.Nearest:
		return c.gatherTaps(g, x, grid)
	}
	return c.onFloats(x, func(x *value) *value { return c.cast(c.gatherTaps(g, c.cast(x, formats.Float64), grid), x.DType) })
}

// gatherTaps spells g out in float64, which it does not take, as a weighted sum with one gather for each tap.
func (b *builder) gatherTaps(g opr.GridSample, x, grid *value) *value {
	wantFixed(x.Shape...)
	shape := bail.Must(g.Infer([]graph.Type{graph.Float32(x.Shape...), graph.Float32(grid.Shape...)}))[0].Shape
	extents, sampled := x.Shape[2:], formats.Shape{shape[formats.N], shape[formats.C], shape[2:].Size()}
	planes := b.reshape(x, shape[formats.N], shape[formats.C], extents.Size())
	grid = b.reshape(b.cast(grid, formats.Float64), shape[formats.N], 1, sampled[2], len(extents))
	taps := make([][]tap, len(extents))
	for axis, extent := range extents {
		taps[axis] = b.taps(g, b.reshape(b.part(grid, 3, len(extents)-1-axis, 1), grid.Shape[:3]...), float64(extent))
	}
	var sum func(axis int, offset *value) *value
	sum = func(axis int, offset *value) (total *value) {
		if axis == len(extents) {
			return b.apply(opr.GatherElements{Axis: 2}, planes, b.broadcast(b.cast(offset, formats.Int64), sampled))
		}
		for _, t := range taps[axis] {
			term := sum(axis+1, b.binary(opr.Add, b.withNumber(opr.Mul, offset, float64(extents[axis])), t.index))
			if t.weight != nil {
				term = b.binary(opr.Mul, term, t.weight)
			}
			if t.inside != nil {
				term = b.apply(opr.Where{}, t.inside, term, b.scalar(x.DType, 0))
			}
			if total != nil {
				term = b.binary(opr.Add, total, term)
			}
			total = term
		}
		return total
	}
	return b.reshape(sum(0, b.scalar(formats.Float64, 0)), shape...)
}

// tap is what each point reads along one axis. A nil weight is 1, and where inside is false the tap reads zero.
type tap struct{ index, weight, inside *value }

// taps is [opr.GridSample.Along] for a tensor of coordinates, on an axis of n elements.
func (b *builder) taps(g opr.GridSample, coordinates *value, n float64) []tap {
	const cubic, far = -0.75, 1 << 52
	span, shift := n, 1.0
	if g.AlignCorners {
		span, shift = n-1, 0
	}
	x := b.polynomial(b.withNumber(opr.Add, coordinates, 1), span/2, -shift/2)
	least := b.scalar(x.DType, -far) // also for NaN
	x = b.apply(opr.Where{}, b.apply(opr.Compare{Mode: opr.Greater}, x, least), b.withNumber(opr.Min, x, far), least)
	at := func(index, weight *value) tap {
		t := tap{index: b.withNumber(opr.Min, b.withNumber(opr.Max, index, 0), n-1), weight: weight}
		mirrored := func(period, last float64) *value {
			turn := b.apply(opr.Arithmetic{Mode: opr.OpMod}, index, b.scalar(x.DType, period))
			return b.binary(opr.Min, turn, b.polynomial(turn, -1, last))
		}
		switch g.Border {
		case opr.BorderConstant:
			t.inside = b.apply(opr.Compare{Mode: opr.Equal}, t.index, index)
		case opr.BorderReflect:
			t.index = mirrored(2*n, 2*n-1)
		case opr.BorderReflect101:
			t.index = mirrored(max(2*n-2, 1), 2*n-2)
		}
		return t
	}
	if g.Mode == opr.Nearest {
		return []tap{at(b.unary(opr.Round, x), nil)}
	}
	low := b.unary(opr.Floor, x)
	high, past := b.withNumber(opr.Add, low, 1), b.binary(opr.Sub, x, low)
	short := b.polynomial(past, -1, 1)
	if g.Mode == opr.Linear {
		return []tap{at(low, short), at(high, past)}
	}
	inner := func(distance *value) *value { return b.polynomial(distance, cubic+2, -cubic-3, 0, 1) }
	outer := func(distance *value) *value { return b.polynomial(distance, cubic, -2*cubic, cubic, 0) } // at 1 more
	return []tap{at(b.withNumber(opr.Sub, low, 1), outer(past)), at(low, inner(past)), at(high, inner(short)), at(b.withNumber(opr.Add, high, 1), outer(short))}
}

// polynomial takes the coefficient of the highest power first.
func (b *builder) polynomial(x *value, coefficients ...float64) *value {
	y := b.scalar(x.DType, coefficients[0])
	for _, coefficient := range coefficients[1:] {
		y = b.withNumber(opr.Add, b.binary(opr.Mul, y, x), coefficient)
	}
	return y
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
	bail.If(c.budget.Take(8 * int64(axes+1) * int64(extents.Size())))
	points := make([]float64, 0, (axes+1)*extents.Size())
	for _, index := range extents.Indices() {
		for axis, i := range slices.Backward(index) {
			n := float64(extents[axis])
			x := (2*float64(i)+1)/n - 1
			if c.flag("align_corners") {
				x = 2*float64(i)/max(n-1, 1) - 1
			}
			points = append(points, x)
		}
		points = append(points, 1)
	}
	grid := c.apply(opr.MatMul{}, c.cast(c.literal(graph.TensorOf(points, extents.Size(), axes+1)), theta.DType), c.transpose(theta, 0, 2, 1))
	return c.reshape(grid, slices.Concat(size[:1], extents, []int{axes})...)
}
