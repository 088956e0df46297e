package opr

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Softmax turns the elements along an axis into probabilities, or into their logarithms.
type Softmax struct {
	Axis int
	Log  bool
}

func init() { list(Softmax{Axis: formats.C}) }

// Kind implements graph.Op.
func (Softmax) Kind() string { return "Softmax" }

// Infer implements graph.Op.
func (s Softmax) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if err := cmp.Or(wantFloat(in[0]), wantAxes(in[0].Shape, s.Axis)); err != nil {
		return nil, err
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Work implements graph.WorkCounter.
func (Softmax) Work(in, _ []graph.Type) float64 {
	return (functions[Exp].work + 4) * float64(in[0].Shape.Size())
}

// Eval implements graph.Evaluator.
func (s Softmax) Eval(in, out []*graph.Tensor) error {
	x := reals(in[0])
	for _, fibre := range fibres(in[0].Shape, []int{s.Axis}) {
		greatest, sum := Reduce{Mode: ReduceMax}.reduce(x, fibre), 0.0
		for _, i := range fibre {
			sum += math.Exp(x[i] - greatest)
		}
		for _, i := range fibre {
			x[i] = x[i] - greatest - math.Log(sum)
			if !s.Log {
				x[i] = math.Exp(x[i])
			}
		}
	}
	setReals(out[0], x)
	return nil
}

// Permuted implements Permutable.
func (s Softmax) Permuted(perm []int) graph.Op { return Softmax{slices.Index(perm, s.Axis), s.Log} }
