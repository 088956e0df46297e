// Package seeded makes inputs for timing and for checking.
package seeded

import (
	"math/rand/v2"

	"github.com/layoutopt/layoutopt/graph"
)

// Tensor returns the same noise every time: floats from -1 to 1, and bytes and bools over
// their whole range. Wider integers are zero, since they may be indices.
func Tensor(t graph.Type, seed int) *graph.Tensor {
	tensor, random := graph.NewTensor(t), rand.New(rand.NewPCG(uint64(seed), 2))
	if t.DType.IsInteger() && !t.DType.IsByte() {
		return tensor
	}
	low, high := t.DType.Range()
	values := make([]float64, t.Shape.Size())
	for at := range values {
		if t.DType.IsFloat() {
			values[at] = 2*random.Float64() - 1
		} else {
			values[at] = low + float64(random.IntN(int(high-low)+1))
		}
	}
	tensor.SetFloat64s(values)
	return tensor
}
