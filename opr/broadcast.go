package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Broadcast repeats its input along the axes of extent 1, to a shape of the same rank.
type Broadcast struct {
	Shape []int
}

func init() { list(Broadcast{}) }

// Kind implements graph.Op.
func (Broadcast) Kind() string { return "Broadcast" }

// Infer implements graph.Op.
func (b Broadcast) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if shape, err := broadcast(in[0].Shape, b.Shape); err != nil || len(in[0].Shape) != len(b.Shape) || !shape.Equal(b.Shape) {
		return nil, fmt.Errorf("it cannot broadcast %v to %v", in[0].Shape, formats.Shape(b.Shape))
	}
	return one(in[0].Encoding, b.Shape)
}

// IndexMap implements Mover.
func (Broadcast) IndexMap(in []graph.Type) IndexMap {
	return IndexMap{Index: func(axis, i int) int { return min(i, in[0].Shape[axis]-1) }}
}

// Eval implements graph.Evaluator.
func (Broadcast) Eval(in, out []*graph.Tensor) error {
	repeat(out[0].Data, in[0].Data, out[0].Shape, in[0].Shape)
	return nil
}

// repeat copies whole runs, as an import folds large constants this way.
func repeat(out, in []byte, to, from formats.Shape) {
	if len(out) == len(in) || len(out) == 0 {
		copy(out, in)
		return
	}
	outStep, inStep := len(out)/to[0], len(in)/from[0]
	for i := range from[0] {
		repeat(out[i*outStep:][:outStep], in[i*inStep:][:inStep], to[1:], from[1:])
	}
	for done := from[0] * outStep; done < len(out); {
		done += copy(out[done:], out[:done])
	}
}

// Permuted implements Permutable.
func (b Broadcast) Permuted(perm []int) graph.Op { return Broadcast{permuted(b.Shape, perm)} }
