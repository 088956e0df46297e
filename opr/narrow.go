package opr

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// NarrowType names a type that Narrow can convert to: int8, uint8, int16, uint16, int32, uint32 or bfloat16.
type NarrowType string

// Narrow converts to a type of fewer bits as C does: an integer keeps its low bits, and a float32
// is rounded half to even. Tensors lack some of the types, so 16-bit integers are stored as
// int32, uint32 as int64, and bfloat16 as float32.
type Narrow struct {
	To NarrowType
}

var narrowTypes = map[NarrowType]struct {
	stored formats.DType
	bits   int
	signed bool
}{
	"int8": {formats.Int8, 8, true}, "int16": {formats.Int32, 16, true}, "int32": {formats.Int32, 32, true},
	"uint8": {formats.Uint8, 8, false}, "uint16": {formats.Int32, 16, false}, "uint32": {formats.Int64, 32, false},
	"bfloat16": {formats.Float32, 16, true},
}

// Bits returns the width of the type, and whether it has a sign.
func (t NarrowType) Bits() (bits int, signed bool) { return narrowTypes[t].bits, narrowTypes[t].signed }

// Kind implements graph.Op.
func (Narrow) Kind() string { return "Narrow" }

// Infer implements graph.Op.
func (n Narrow) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 1), wantOneOf("type", n.To, slices.Sorted(maps.Keys(narrowTypes))...)); err != nil {
		return nil, err
	}
	stored := narrowTypes[n.To].stored
	if stored.IsFloat() && in[0].DType != stored || !stored.IsFloat() && !isInteger(in[0]) {
		return nil, fmt.Errorf("it cannot narrow %v to %s", in[0].Encoding, n.To)
	}
	return one(graph.Encoding{DType: stored}, in[0].Shape)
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
	bits, signed := n.To.Bits()
	values := integers(in[0])
	for i, v := range values {
		if values[i] = v & (1<<bits - 1); signed && values[i] >= 1<<(bits-1) {
			values[i] -= 1 << bits
		}
	}
	setIntegers(out[0], values)
	return nil
}

// Permuted implements Permutable.
func (n Narrow) Permuted([]int) graph.Op { return n }
