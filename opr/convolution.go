package opr

import (
	"errors"

	"github.com/layoutopt/layoutopt/graph"
)

// Convolution is a ConvBias with no bias and no post-ops.
type Convolution struct{ Conv }

func init() { list(Convolution{Conv: Conv{Window: Square(0, 1, 0)}}) }

// Kind implements graph.Op.
func (Convolution) Kind() string { return "Convolution" }

// Infer implements graph.Op.
func (c Convolution) Infer(in []graph.Type) ([]graph.Type, error) {
	if c.Bias != nil || len(c.Post) > 0 {
		return nil, errors.New("it has a bias or post-ops, which take ConvBias")
	}
	return c.inferForward(in)
}

// Work implements graph.WorkCounter.
func (c Convolution) Work(in, out []graph.Type) float64 { return ConvBias(c).Work(in, out) }

// Eval implements graph.Evaluator.
func (c Convolution) Eval(in, out []*graph.Tensor) error { return ConvBias(c).Eval(in, out) }

// WithChain implements Chained. The result is a ConvBias.
func (c Convolution) WithChain(steps []PostOp) Chained { return ConvBias(c).WithChain(steps) }

// WithCommon implements Convolver.
func (Convolution) WithCommon(c Conv) Convolver { return ConvBias{c} }
