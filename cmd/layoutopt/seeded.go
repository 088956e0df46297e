package main

import (
	"math/rand/v2"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// seededInputs returns the same noise every time: floats from -1 to 1, and bytes and bools over
// their whole range. Wider integers are zero, since they may be indices.
func seededInputs(ports []layoutopt.Port) []*graph.Tensor {
	random := rand.New(rand.NewPCG(1, 2))
	inputs := make([]*graph.Tensor, len(ports))
	for i, port := range ports {
		inputs[i] = graph.NewTensor(port.Type)
		if port.DType == formats.Int32 || port.DType == formats.Int64 {
			continue
		}
		low, high := port.DType.Range()
		values := make([]float64, port.Shape.Size())
		for at := range values {
			if port.DType.IsFloat() {
				values[at] = 2*random.Float64() - 1
			} else {
				values[at] = low + float64(random.IntN(int(high-low)+1))
			}
		}
		inputs[i].SetFloat64s(values)
	}
	return inputs
}
