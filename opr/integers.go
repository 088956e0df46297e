package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// isInteger reports whether t holds whole numbers with no scale. Bools count as 0 and 1.
func isInteger(t graph.Type) bool { return !t.DType.IsFloat() && !t.IsQuantized() }

// integers returns a copy of the elements of a row-major tensor that is not of floats, with all their 64 bits.
func integers(t *graph.Tensor) []int64 {
	if t.DType == formats.Int64 {
		return slices.Clone(graph.Elements[int64](t))
	}
	values := raw.Make[int64](t.Shape.Size())
	for i, v := range t.Float64s() {
		values[i] = int64(v)
	}
	return values
}

// setIntegers stores as many of the low bits of each value as t has room for.
func setIntegers(t *graph.Tensor, values []int64) {
	for i, v := range values {
		switch t.DType {
		case formats.Int64:
			graph.Elements[int64](t)[i] = v
		case formats.Int32:
			graph.Elements[int32](t)[i] = int32(v)
		case formats.Bool:
			graph.Elements[bool](t)[i] = v != 0
		default:
			t.Data[i] = byte(v)
		}
	}
}

func wantIndices(t graph.Type) error {
	if t.DType != formats.Int32 && t.DType != formats.Int64 || t.IsQuantized() {
		return fmt.Errorf("the indices are %v, want int32 or int64", t.Encoding)
	}
	return nil
}

// indexAlong counts an index from the front of an axis.
func indexAlong(i int64, shape formats.Shape, axis int) (int, error) {
	extent := int64(shape[axis])
	if i < -extent || i >= extent {
		return 0, fmt.Errorf("index %d is outside axis %d of %v", i, axis, shape)
	}
	return int((i + extent) % extent), nil
}

// pick sets each element of out to the element of in at that position.
func pick(out, in *graph.Tensor, positions []int) {
	size := in.DType.Size()
	for i, position := range positions {
		copy(out.Data[i*size:][:size], in.Data[position*size:])
	}
}

// rowMajorLayout is the layout rule of an operator whose indices or coordinates would mean nothing in another format.
func rowMajorLayout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	plain := []formats.Format{formats.NCHW}
	return slices.Repeat(plain, len(in)), slices.Repeat(plain, len(out)), f == formats.Plain(formats.NCHW)
}
