package codegen

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestAConstantIsPlacedOnceForEachLayout(t *testing.T) {
	b, shape := NewBuilder(t.Context(), Options{}), index{1, 8, 2, 2}
	planar, blocked := task.Dense(formats.Float32, shape, formats.NCHW), task.Dense(formats.Float32, shape, formats.NCHW8)
	constant, other := planar, planar
	constant.Data = make([]byte, planar.Span())
	other.Data = slices.Clone(constant.Data)
	first := b.placeConstant(constant, &planar).Offset
	if b.placeConstant(constant, &planar).Offset != first {
		t.Error("a second reader has a copy of its own")
	}
	if b.placeConstant(constant, &blocked).Offset == first || b.placeConstant(other, &planar).Offset == first {
		t.Error("another layout, or another tensor, has the first one's place")
	}
}
