package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Gather picks fixed indices along an axis.
type Gather struct {
	Axis    int
	Indices []int
}

func init() { list(Gather{Axis: formats.C}) }

// Kind implements graph.Op.
func (Gather) Kind() string { return "Gather" }

// Infer implements graph.Op.
func (g Gather) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputsAndAxis(in, 1, g.Axis); err != nil {
		return nil, err
	}
	shape := slices.Clone(in[0].Shape)
	for _, i := range g.Indices {
		if i < 0 || i >= shape[g.Axis] {
			return nil, fmt.Errorf("index %d is outside axis %d of %v", i, g.Axis, shape)
		}
	}
	shape[g.Axis] = len(g.Indices)
	return one(in[0].Encoding, shape)
}

// IndexMap implements Mover.
func (g Gather) IndexMap([]graph.Type) IndexMap {
	return along(g.Axis, func(i int) int { return g.Indices[i] })
}

// Eval implements graph.Evaluator.
func (g Gather) Eval(in, out []*graph.Tensor) error { return evalMove(g, in, out) }

// Permuted implements Permutable.
func (g Gather) Permuted(perm []int) graph.Op { return Gather{slices.Index(perm, g.Axis), g.Indices} }
