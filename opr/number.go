package opr

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// centered returns t's elements less its zero point.
func centered(t *graph.Tensor) []float64 {
	values := t.Float64s()
	for i := range values {
		values[i] -= float64(t.ZeroPoint)
	}
	return values
}

// reals returns the numbers that t's elements stand for.
func reals(t *graph.Tensor) []float64 {
	values := centered(t)
	if t.IsQuantized() {
		for i, v := range values {
			values[i] = float64(float32(v) * t.Scale)
		}
	}
	return values
}

// setReals stores numbers in t's encoding. It overwrites values.
func setReals(t *graph.Tensor, values []float64) {
	if t.IsQuantized() {
		for i, v := range values {
			values[i] = level(float32(v)/t.Scale, t.Encoding)
		}
	}
	t.SetFloat64s(values)
}

// level returns the integer that stands for so many steps of e's scale, before saturation.
func level(steps float32, e graph.Encoding) float64 {
	return math.RoundToEven(float64(steps)) + float64(e.ZeroPoint)
}

// stretched returns values, which have shape from, broadcast to shape to.
func stretched[T wide](values []T, from, to formats.Shape) []T {
	if from.Equal(to) {
		return values
	}
	l, skip := formats.NCHW.Layout(from), len(to)-len(from)
	for axis, extent := range from {
		if extent == 1 {
			l.Strides[axis] = 0
		}
	}
	out := raw.Make[T](to.Size())
	for position, index := range to.Indices() {
		out[position] = values[l.Offset(index[skip:]...)]
	}
	return out
}

// fibres returns, for each index of the other axes, the row-major positions that differ only along axes.
func fibres(shape formats.Shape, axes []int) [][]int {
	l := formats.NCHW.Layout(collapsed(shape, axes))
	for _, axis := range axes {
		l.Strides[axis] = 0
	}
	groups := raw.Make[[]int](l.Shape.Size())
	for position, index := range shape.Indices() {
		at := l.Offset(index...)
		groups[at] = append(groups[at], position)
	}
	return groups
}

// collapsed returns shape with an extent of 1 along axes.
func collapsed(shape formats.Shape, axes []int) formats.Shape {
	out := append(formats.Shape{}, shape...)
	for _, axis := range axes {
		out[axis] = 1
	}
	return out
}
