package opr

import (
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Narrow converts as C does, where [Cast] saturates: an integer keeps its low bits, and a float32 is
// rounded half to even.
type Narrow struct {
	// To is a type of integers, or bfloat16.
	To formats.DType
	// DType is the type of the result, which must hold every value of To. For bfloat16 it is float32.
	DType formats.DType
}

func init() { list(Narrow{}) }

// Kind implements graph.Op.
func (Narrow) Kind() string { return "Narrow" }

// Infer implements graph.Op.
func (n Narrow) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	floats := n.To == formats.BFloat16 && n.DType == formats.Float32 && in[0].DType == formats.Float32
	if !floats && (!isInteger(in[0]) || !n.To.IsInteger() || !n.DType.IsInteger() || !holds(n.DType, n.To)) {
		return nil, fmt.Errorf("it cannot narrow %v to %v, and give that as %v", in[0].Encoding, n.To, n.DType)
	}
	return one(graph.Encoding{DType: n.DType}, in[0].Shape)
}

func holds(outer, inner formats.DType) bool {
	low, high := outer.Range()
	least, greatest := inner.Range()
	return low <= least && greatest <= high
}

// Eval implements graph.Evaluator.
func (n Narrow) Eval(in, out []*graph.Tensor) error {
	if in[0].DType.IsFloat() {
		const significantBits, leastExponent = 8, -125
		values := in[0].Float64s()
		for i, v := range values {
			_, exponent := math.Frexp(v)
			step := math.Ldexp(1, max(exponent, leastExponent)-significantBits)
			values[i] = math.RoundToEven(v/step) * step
		}
		out[0].SetFloat64s(values)
		return nil
	}
	values, low := exact[int64](in[0]), raw.Aligned(8)
	for i, v := range values {
		raw.SetInteger(n.To, low, 0, v)
		values[i] = raw.Integer(n.To, low, 0)
	}
	setExact(out[0], values)
	return nil
}

// Permuted implements Permutable.
func (n Narrow) Permuted([]int) graph.Op { return n }
