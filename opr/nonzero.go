package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// NonZero gives the indices of the elements that are not zero, in row-major order, as int64:
// a row for each axis, and a column for each element. Its result is dynamic.
type NonZero struct{}

func init() { list(NonZero{}) }

// Kind implements graph.Op.
func (NonZero) Kind() string { return "NonZero" }

// Infer implements graph.Op.
func (NonZero) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if in[0].IsQuantized() {
		return nil, fmt.Errorf("the input is %v, want no scale", in[0].Encoding)
	}
	return dynamicIndices(len(in[0].Shape), 0), nil
}

func dynamicIndices(shape ...int) []graph.Type {
	return []graph.Type{{Encoding: graph.Encoding{DType: formats.Int64}, Shape: shape, Format: formats.NCHW, Dynamic: true}}
}

// Layout implements graph.LayoutRule.
func (NonZero) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// EvalDynamic implements graph.DynamicEvaluator.
func (NonZero) EvalDynamic(in []*graph.Tensor) ([]*graph.Tensor, error) {
	x := in[0]
	var positions []int
	switch x.DType {
	case formats.Bool, formats.Int8, formats.Uint8:
		positions = nonZeros(x.Data)
	case formats.Float32:
		positions = nonZeros(graph.Elements[float32](x))
	default:
		positions = nonZeros(x.Float64s())
	}
	indices := raw.Make[int64](len(x.Shape) * len(positions))
	for i, position := range positions {
		for axis, extent := range slices.Backward(x.Shape) {
			indices[axis*len(positions)+i], position = int64(position%extent), position/extent
		}
	}
	return []*graph.Tensor{graph.TensorOf(indices, len(x.Shape), len(positions))}, nil
}

func nonZeros[T byte | float32 | float64](elements []T) []int {
	count := 0
	for _, v := range elements {
		if v != 0 {
			count++
		}
	}
	positions := raw.Make[int](count)[:0]
	for i, v := range elements {
		if v != 0 {
			positions = append(positions, i)
		}
	}
	return positions
}
