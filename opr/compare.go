package opr

import (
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

// Kind implements graph.Op.
func (Compare) Kind() string { return "Compare" }

// Infer implements graph.Op.
func (c Compare) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 2); err != nil {
		return nil, err
	}
	if err := wantOneOf("mode", c.Mode, Equal, Less, Greater); err != nil {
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
	shape, holds := out[0].Shape, graph.Elements[bool](out[0])
	x, y := stretched(in[0].Float64s(), in[0].Shape, shape), stretched(in[1].Float64s(), in[1].Shape, shape)
	for i := range holds {
		holds[i] = c.Mode == Equal && x[i] == y[i] || c.Mode == Less && x[i] < y[i] || c.Mode == Greater && x[i] > y[i]
	}
	return nil
}

// Permuted implements Permutable.
func (c Compare) Permuted([]int) graph.Op { return c }
