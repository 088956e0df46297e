package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Where gives its second input where its first is true, and its third elsewhere. All three broadcast.
type Where struct{}

func init() { list(Where{}) }

// Kind implements graph.Op.
func (Where) Kind() string { return "Where" }

// Infer implements graph.Op.
func (Where) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 3); err != nil {
		return nil, err
	}
	if in[0].DType != formats.Bool || in[1].Encoding != in[2].Encoding {
		return nil, fmt.Errorf("its inputs are %v, %v and %v, want bool and then two alike", in[0].Encoding, in[1].Encoding, in[2].Encoding)
	}
	shape, err := broadcast(in[1].Shape, in[2].Shape)
	if err == nil {
		shape, err = broadcast(in[0].Shape, shape)
	}
	if err != nil {
		return nil, err
	}
	return one(in[1].Encoding, shape)
}

// Eval implements graph.Evaluator.
func (Where) Eval(in, out []*graph.Tensor) error {
	byClass(out[0].DType, choose[float64], choose[int64], choose[uint64])(in, out[0])
	return nil
}

func choose[T wide](in []*graph.Tensor, out *graph.Tensor) {
	operand := func(i int) []T { return stretched(exact[T](in[i]), in[i].Shape, out.Shape) }
	values, others := operand(1), operand(2)
	for i, test := range operand(0) {
		if test == 0 {
			values[i] = others[i]
		}
	}
	setExact(out, values)
}

// Permuted implements Permutable.
func (w Where) Permuted([]int) graph.Op { return w }
