package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/opr"
)

var (
	isLinear = map[string]bool{"nearest": false, "linear": true, "bilinear": true}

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
	} else if shrinks && slices.Max(r.Factors) <= 1 {
		r.Mode = opr.NearestCeil // unspecified then, but what runtimes do
	}
	if choice(c.node, "mode", "nearest", isLinear) {
		if r.Mode = opr.Linear; shrinks && c.flag("antialias") {
			bail.Errorf("antialias is not supported")
		}
	}
	if slices.Equal(r.Factors, ratios(r.Size, x.Shape)) {
		r.Factors = nil
	}
	if x.DType.IsFloat() || x.IsQuantized() {
		return c.apply(r, x)
	}
	return c.cast(c.apply(r, c.cast(x, formats.Float32)), x.DType)
}

// resized returns the shape of the result, and the factor along each axis.
func (c *call) resized(in formats.Shape, modern bool) (size []int, factors []float32) {
	axes := axesOf(c.intsAttr("axes"), len(in))
	size, factors = slices.Clone(in), slices.Repeat([]float32{1}, len(in))
	scales := c.scales(modern)
	if len(scales) > 0 {
		wantLength("scales", scales, len(axes))
		for i, axis := range axes {
			size[axis], factors[axis] = truncated(float64(float32(in[axis])*scales[i])), scales[i]
		}
		return size, factors
	}
	sizes, stretches := c.ints(c.input(3)), make([]float64, len(axes))
	wantLength("sizes", sizes, len(axes))
	for i, axis := range axes {
		size[axis], stretches[i] = sizes[i], float64(sizes[i])/float64(in[axis])
	}
	pick := choice(c.node, "keep_aspect_ratio_policy", "stretch", aspectPolicies)
	if pick == nil {
		return size, ratios(size, in)
	}
	factor := pick(stretches)
	for _, axis := range axes {
		size[axis], factors[axis] = truncated(math.Round(float64(in[axis])*factor)), float32(factor)
	}
	return size, factors
}

// scales finds the factors wherever this opset keeps them. With sizes there are none.
func (c *call) scales(modern bool) []float32 {
	if a, ok := c.attribute("scales"); ok {
		return a.floats
	}
	switch {
	case !modern:
		return c.floats(c.input(1))
	case c.has(3) && c.input(3).Shape.Size() > 0:
		return nil
	}
	return c.floats(c.input(2))
}

func ratios(to, from []int) []float32 {
	factors := make([]float32, len(to))
	for axis := range factors {
		factors[axis] = float32(to[axis]) / float32(from[axis])
	}
	return factors
}
