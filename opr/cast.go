package opr

import (
	"errors"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Cast converts between element types with no scale. It rounds toward zero, and saturates.
type Cast struct {
	DType formats.DType
}

func init() { list(Cast{}) }

// Kind implements graph.Op.
func (Cast) Kind() string { return "Cast" }

// Infer implements graph.Op.
func (c Cast) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if in[0].IsQuantized() {
		return nil, errors.New("the input is quantized, which takes TypeCvt")
	}
	return one(graph.Encoding{DType: c.DType}, in[0].Shape)
}

// Eval implements graph.Evaluator.
func (c Cast) Eval(in, out []*graph.Tensor) error {
	x := in[0]
	switch {
	case x.DType == c.DType:
		return copyBytes(in, out)
	case x.DType.IsFloat() || !c.DType.IsInteger() && c.DType != formats.Float32:
		out[0].SetFloat64s(x.Float64s())
	case x.DType.IsUnsigned():
		castIntegers(exact[uint64](x), out[0])
	default:
		castIntegers(exact[int64](x), out[0])
	}
	return nil
}

// castIntegers does not go through float64, which would round those of 64 bits.
func castIntegers[T whole](values []T, out *graph.Tensor) {
	least, greatest := raw.Bounds(out.DType)
	for i, v := range values {
		switch {
		case out.DType == formats.Float32:
			graph.Elements[float32](out)[i] = float32(v)
		case v < 0:
			raw.SetInteger(out.DType, out.Data, i, max(int64(v), least))
		default:
			raw.SetInteger(out.DType, out.Data, i, int64(min(uint64(v), greatest)))
		}
	}
}

// Permuted implements Permutable.
func (c Cast) Permuted([]int) graph.Op { return c }
