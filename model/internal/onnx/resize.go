package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

var (
	filters = map[string]opr.Interpolation{"nearest": opr.Nearest, "linear": opr.Linear, "bilinear": opr.Linear, "cubic": opr.Cubic, "bicubic": opr.Cubic}

	nearestModes = map[string]opr.Interpolation{
		"round_prefer_floor": opr.Nearest, "round_prefer_ceil": opr.NearestPreferCeil, "floor": opr.NearestFloor, "ceil": opr.NearestCeil,
	}

	// aspectPolicies picks the one factor that every axis is resized by.
	aspectPolicies = map[string]func([]float64) float64{
		"stretch": nil, "not_larger": slices.Min[[]float64], "not_smaller": slices.Max[[]float64],
	}
)

// resize translates Resize, and the Upsample that came before it.
func resize(c *call) *value {
	x := c.withScale(c.encoded(0))
	wantRank(x, 1, formats.MaxRank)
	r := opr.Resize{Mode: opr.NearestFloor, Coordinates: opr.Asymmetric}
	modern := c.op == "Resize" && c.model.opset >= 11
	r.Size, r.Factors = c.resized(x.Shape, modern)
	shrinks := slices.Min(r.Factors) < 1
	if modern {
		r.Coordinates = opr.Coordinates(c.stringAttr("coordinate_transformation_mode", string(opr.HalfPixel)))
		r.Mode = choice(c.node, "nearest_mode", "round_prefer_floor", nearestModes)
	}
	filter := choice(c.node, "mode", "nearest", filters)
	if filter != opr.Nearest {
		r.Mode = filter
	} else if !modern && shrinks {
		wantFixed(x.Shape...)
		// The rounding was unspecified then. Runtimes round up along the axes that shrink.
		shrink := opr.Resize{Mode: opr.NearestCeil, Coordinates: r.Coordinates}
		for axis, factor := range r.Factors {
			shrink.Size, shrink.Factors = append(shrink.Size, min(r.Size[axis], x.Shape[axis])), append(shrink.Factors, min(factor, 1))
			r.Factors[axis] = max(factor, 1)
		}
		x = c.resample(x, shrink)
		if slices.Max(r.Factors) == 1 {
			return x
		}
	}
	return c.resample(x, r)
}

// resample picks the operators that can apply r to x.
func (c *call) resample(x *value, r opr.Resize) *value {
	in, shrinks := x.Shape, slices.Min(r.Factors) < 1
	shape := formats.Shape(r.Size)
	if shape.Validate() == nil && shape.Size() == 0 {
		return c.literal(graph.NewTensor(x.Reshaped(shape...)))
	}
	if slices.Equal(r.Factors, ratios(r.Size, x.Shape)) {
		r.Factors = nil
	}
	changed := slices.DeleteFunc(span(0, len(x.Shape)), func(axis int) bool {
		return r.Size[axis] == x.Shape[axis] && (r.Factors == nil || r.Factors[axis] == 1)
	})
	if r.Mode != opr.Linear && r.Mode != opr.Cubic {
		bail.Must(r.Infer([]graph.Type{graph.Float32(in...)}))
		r.RoundedCoordinates = slices.ContainsFunc(changed, func(axis int) bool { return roundingMatters(r, in, axis) })
	}
	volume := len(in) == 5 && x.DType == formats.Float32 && !slices.Contains(changed, formats.N) && !slices.Contains(changed, formats.C)
	switch {
	case volume && r.Mode == opr.Linear && (!shrinks || !c.flag("antialias")):
		return c.trilinear(x, r, changed)
	case volume && r.Mode != opr.Linear && r.Mode != opr.Cubic:
		return c.apply(r, x)
	case r.Mode == opr.Cubic || r.Mode == opr.Linear && (shrinks && c.flag("antialias") || len(changed) > 2 || len(x.Shape) > 4 || !exactInFloat32(x.DType)):
		return c.onFloats(c.bare(x), func(x *value) *value { return c.interpolate(x, r, changed) })
	case (x.DType == formats.Float32 || x.IsQuantized()) && len(x.Shape) <= 4:
		return c.apply(r, x)
	case r.Mode == opr.Linear:
		return c.onFloats(x, func(x *value) *value { return c.apply(r, x) })
	}
	for _, axis := range changed {
		wantFixed(in[axis], r.Size[axis])
		bail.If(c.budget.Afford(8 * int64(r.Size[axis])))
		nearest := make([]int, r.Size[axis])
		for i := range nearest {
			nearest[i], _, _ = r.Source(in, axis, i)
		}
		x = c.pick(x, axis, nearest)
	}
	return x
}

// trilinear resizes a volume between its slices, and then within them.
func (c *call) trilinear(x *value, r opr.Resize, changed []int) *value {
	const depth = 2
	if len(changed) < 2 || changed[0] != depth {
		return c.apply(r, x)
	}
	between := r
	between.Size = slices.Concat(r.Size[:depth+1], x.Shape[depth+1:])
	if r.Factors != nil {
		between.Factors, r.Factors = []float32{1, 1, r.Factors[depth], 1, 1}, slices.Concat([]float32{1, 1, 1}, r.Factors[depth+1:])
	}
	return c.apply(r, c.apply(between, x))
}

// roundingMatters reports whether runtimes, which work in float32, pick any other element along an axis than the nearest.
func roundingMatters(exact opr.Resize, in formats.Shape, axis int) bool {
	if extent.AnyOpen(in[axis], exact.Size[axis]) { // it cannot by a power of two
		factor := ratios(exact.Size, in)[axis]
		fraction, _ := math.Frexp(float64(factor))
		return fraction != 0.5 || exact.Factors != nil && exact.Factors[axis] != factor || exact.Coordinates == opr.AlignCorners
	}
	rounded := exact
	rounded.RoundedCoordinates = true
	for i := range exact.Size[axis] {
		a, _, _ := exact.Source(in, axis, i)
		b, _, _ := rounded.Source(in, axis, i)
		if a != b {
			return true
		}
	}
	return false
}

func exactInFloat32(d formats.DType) bool { return d == formats.Float32 || d.Size() <= 2 }

// onFloats applies a filter to floats that hold the elements of x. Bytes are rounded after it, and wider integers truncated.
func (c *call) onFloats(x *value, filter func(*value) *value) *value {
	switch {
	case x.DType.IsByte():
		return c.apply(opr.TypeCvt{Output: x.Encoding}, filter(c.cast(x, formats.Float32)))
	case exactInFloat32(x.DType):
		return c.cast(filter(c.cast(x, formats.Float32)), x.DType)
	}
	y := filter(c.cast(x, formats.Float64))
	if x.DType.IsInteger() { // weights that add up to just under 1 must not take a whole number down
		y = c.withNumber(opr.Div, c.unary(opr.Round, c.withNumber(opr.Mul, y, 1<<16)), 1<<16)
	}
	return c.cast(y, x.DType)
}

// interpolate resizes an axis at a time. The one that shrinks most goes first, and leaves the others least to do.
func (c *call) interpolate(x *value, r opr.Resize, axes []int) *value {
	growth := ratios(r.Size, x.Shape)
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(growth[a], growth[b]) })
	for _, axis := range axes {
		p := opr.Interpolate{
			Axis: axis, Size: r.Size[axis], Mode: r.Mode, Coordinates: r.Coordinates,
			Antialias: c.flag("antialias"), ExcludeOutside: c.flag("exclude_outside"),
		}
		if r.Mode == opr.Cubic {
			p.CubicA = c.floatAttr("cubic_coeff_a", -0.75)
		}
		if r.Factors != nil {
			p.Factor = r.Factors[axis]
		}
		x = c.apply(p, x)
	}
	return x
}

// resized returns the shape of the result, and the factor along each axis.
func (c *call) resized(in formats.Shape, modern bool) (size []int, factors []float32) {
	axes := axesOf(c.intsAttr("axes"), len(in))
	size, factors = slices.Clone(in), slices.Repeat([]float32{1}, len(in))
	scales := c.scales(modern)
	if len(scales) > 0 {
		wantLength("scales", scales, len(axes))
		for i, axis := range axes {
			size[axis], factors[axis] = scaledExtent(in[axis], scales[i]), scales[i]
		}
		return size, factors
	}
	sizes, stretches := c.extents(c.input(3)), make([]float64, len(axes))
	wantLength("sizes", sizes, len(axes))
	for i, axis := range axes {
		size[axis], stretches[i] = sizes[i], float64(sizes[i])/float64(in[axis])
	}
	pick := choice(c.node, "keep_aspect_ratio_policy", "stretch", aspectPolicies)
	if pick == nil {
		return size, ratios(size, in)
	}
	wantFixed(slices.Concat(in, sizes)...)
	factor := pick(stretches)
	for _, axis := range axes {
		size[axis], factors[axis] = truncated(math.Round(float64(in[axis])*factor)), float32(factor)
	}
	return size, factors
}

func scaledExtent(e int, factor float32) int {
	if s, ok := sizeOfNumber(float64(factor)); ok && extent.IsOpen(e) {
		return extent.FloorDiv(extent.Mul(e, s.extent), s.over)
	}
	wantFixed(e)
	return truncated(float64(float32(e) * factor))
}

// scales finds the factors wherever this opset keeps them. With sizes there are none.
func (c *call) scales(modern bool) []float32 {
	if a, ok := c.attribute("scales"); ok {
		return a.floats
	}
	switch {
	case !modern:
		return c.floats(c.input(1))
	case c.hasElements(3):
		return nil
	}
	return c.floats(c.input(2))
}

// unknownRatio stands for one that differs with the inputs' sizes. It counts as shrinking.
const unknownRatio = math.SmallestNonzeroFloat32

func ratios(to, from []int) []float32 {
	factors := make([]float32, len(to))
	for axis := range factors {
		a, b := to[axis], from[axis]
		factors[axis] = float32(a) / float32(b)
		if extent.AnyOpen(a, b) {
			factors[axis] = float32(extent.Eventually(a) / extent.Eventually(b))
			if s, ok := sizeOfNumber(float64(factors[axis])); !ok || extent.Mul(a, s.over) != extent.Mul(b, s.extent) {
				factors[axis] = unknownRatio
			}
		}
	}
	return factors
}
