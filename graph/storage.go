package graph

// A plan may store a float32 value in bfloat16. Operators never see that: they infer and evaluate
// as on float32, and the value is rounded as it is stored.

import (
	"errors"

	"github.com/layoutopt/layoutopt/formats"
)

var errBFloat16 = errors.New("only a plan can use bfloat16, to store a float32 between two nodes")

// widened returns the type that operators see.
func (t Type) widened() Type {
	if t.DType == formats.BFloat16 {
		t.DType = formats.Float32
	}
	return t
}

// widenedTypes returns the values' types as operators see them.
func widenedTypes(values []*Value) []Type { return appendWidened(make([]Type, 0, len(values)), values) }

func appendWidened(types []Type, values []*Value) []Type {
	for _, v := range values {
		types = append(types, v.widened())
	}
	return types
}

// storedAs returns a row-major tensor in another floating-point type, or else itself.
func (t *Tensor) storedAs(d formats.DType) *Tensor {
	if t.DType == d {
		return t
	}
	stored := t.Type
	stored.DType = d
	converted := NewTensor(stored)
	converted.SetFloat64s(t.Float64s())
	return converted
}
