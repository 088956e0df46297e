package opr

import (
	"cmp"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Normalize gives the elements along its axes a mean of 0 and a variance of 1.
// With a scale and a shift as post-ops, it is layer or instance normalization.
type Normalize struct {
	Axes []int
	// Epsilon is added to the variance.
	Epsilon float32
	Post    []PostOp
}

func init() { list(Normalize{Epsilon: 1e-5}) }

// Kind implements graph.Op.
func (Normalize) Kind() string { return "Normalize" }

// Infer implements graph.Op.
func (n Normalize) Infer(in []graph.Type) ([]graph.Type, error) {
	if len(in) == 0 {
		return nil, wantInputs(in, 1)
	}
	if err := cmp.Or(wantFloat(in[0]), wantAxes(in[0].Shape, n.Axes...), checkEpilogue(n.Post, in[0].Shape, in)); err != nil {
		return nil, err
	}
	if !(n.Epsilon >= 0) {
		return nil, fmt.Errorf("epsilon %v is negative or not a number", n.Epsilon)
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Layout implements graph.LayoutRule.
func (Normalize) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	inputs, outputs, _ = chainLayout(f, in, out)
	return inputs, outputs, !f.IsHybrid()
}

// Work implements graph.WorkCounter.
func (n Normalize) Work(_, out []graph.Type) float64 {
	return 6*float64(out[0].Shape.Size()) + chainWork(n.Post, out[0])
}

// Eval implements graph.Evaluator.
func (n Normalize) Eval(in, out []*graph.Tensor) error {
	x := reals(in[0])
	for _, fibre := range fibres(in[0].Shape, n.Axes) {
		mean, variance := Reduce{Mode: ReduceMean}.reduce(x, fibre), 0.0
		for _, i := range fibre {
			variance += (x[i] - mean) * (x[i] - mean) / float64(len(fibre))
		}
		for _, i := range fibre {
			x[i] = (x[i] - mean) / math.Sqrt(variance+float64(n.Epsilon))
		}
	}
	evalChain(n.Post, x, in, out[0])
	return nil
}

// Chain implements Chained.
func (n Normalize) Chain() []PostOp { return n.Post }

// WithChain implements Chained.
func (n Normalize) WithChain(steps []PostOp) Chained {
	n.Post = steps
	return n
}

// Permuted implements Permutable.
func (n Normalize) Permuted(perm []int) graph.Op {
	n.Axes, n.Post = permutedAxes(n.Axes, perm), permutedChain(n.Post, perm)
	return n
}
