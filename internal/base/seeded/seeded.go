// Package seeded makes inputs for timing and for checking.
package seeded

import (
	"math/rand/v2"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// Input is [Tensor] for an input of g. One integer that g compares with a constant, such as a
// sample rate, is that constant, since a branch for any other value may not take these shapes.
func Input(g *graph.Graph, input, seed int) *graph.Tensor {
	v := g.Inputs[input].Value
	tensor := Tensor(v.Type, seed)
	if !v.DType.IsInteger() || v.Shape.Size() != 1 {
		return tensor
	}
	for _, n := range g.Nodes {
		test, compares := n.Op.(opr.Compare)
		for i := 0; compares && test.Mode == opr.Equal && i < len(n.Inputs); i++ {
			other := n.Inputs[1-i].Producer
			if n.Inputs[i] != v || other == nil {
				continue
			}
			if c, ok := other.Op.(opr.Constant); ok && len(c.Value.Data) == v.Bytes() {
				copy(tensor.Data, c.Value.Data)
				return tensor
			}
		}
	}
	return tensor
}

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
