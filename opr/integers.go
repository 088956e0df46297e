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

// wide is a type that holds every element of some class of types. The reference evaluation works in these.
type wide interface{ whole | float64 }

type whole interface{ int64 | uint64 }

// byClass picks by the wide type that holds the elements of d.
func byClass[F any](d formats.DType, floats, signed, unsigned F) F {
	switch {
	case d.IsFloat():
		return floats
	case d.IsUnsigned():
		return unsigned
	}
	return signed
}

// exact returns a copy of the stored elements of a row-major tensor, as a type that holds them.
func exact[T wide](t *graph.Tensor) []T {
	values := raw.Make[T](t.Shape.Size())
	for i := range values {
		if t.DType.IsFloat() {
			values[i] = T(raw.Get(t.DType, t.Data, i))
		} else {
			values[i] = T(raw.Integer(t.DType, t.Data, i))
		}
	}
	return values
}

// setExact stores values in a row-major tensor of their class. Floats are rounded, and integers wrap around.
func setExact[T wide](t *graph.Tensor, values []T) {
	for i, v := range values {
		if t.DType.IsFloat() {
			raw.Set(t.DType, t.Data, i, float64(v))
		} else {
			raw.SetInteger(t.DType, t.Data, i, int64(v))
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
		return 0, raw.IndexErrorf("index %d is outside axis %d of %v", i, axis, shape)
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
