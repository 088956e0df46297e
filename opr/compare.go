package opr

import (
	"cmp"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Relation is a test on two numbers.
type Relation string

// The relations.
const (
	Equal   Relation = "equal"
	Less    Relation = "less"
	Greater Relation = "greater"
)

// Compare tests its two inputs, broadcast together, and gives bools.
type Compare struct {
	Mode Relation
}

func init() { list(Compare{}) }

// Kind implements graph.Op.
func (Compare) Kind() string { return "Compare" }

// Infer implements graph.Op.
func (c Compare) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 2), wantOneOf("mode", c.Mode, Equal, Less, Greater)); err != nil {
		return nil, err
	}
	if in[0].Encoding != in[1].Encoding {
		return nil, fmt.Errorf("its inputs mix %v and %v", in[0].Encoding, in[1].Encoding)
	}
	shape, err := broadcast(in[0].Shape, in[1].Shape)
	if err != nil {
		return nil, err
	}
	return one(graph.Encoding{DType: formats.Bool}, shape)
}

// Eval implements graph.Evaluator.
func (c Compare) Eval(in, out []*graph.Tensor) error {
	byClass(in[0].DType, compare[float64], compare[int64], compare[uint64])(c.Mode, in, out[0])
	return nil
}

func compare[T wide](r Relation, in []*graph.Tensor, out *graph.Tensor) {
	x, y, holds := stretched(exact[T](in[0]), in[0].Shape, out.Shape), stretched(exact[T](in[1]), in[1].Shape, out.Shape), graph.Elements[bool](out)
	for i := range holds {
		holds[i] = r == Equal && x[i] == y[i] || r == Less && x[i] < y[i] || r == Greater && x[i] > y[i]
	}
}

// Permuted implements Permutable.
func (c Compare) Permuted([]int) graph.Op { return c }
