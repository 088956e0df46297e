package opr

import "github.com/layoutopt/layoutopt/graph"

// ConvBias is a convolution with a bias and post-ops. A residual is a post-op that adds an input.
// The weight is (output channels, input channels / Groups, H, W), with D before H for a volume.
type ConvBias struct{ Conv }

func init() { list(ConvBias{Conv: Conv{Window: Square(0, 1, 0)}}) }

// Kind implements graph.Op.
func (ConvBias) Kind() string { return "ConvBias" }

// Infer implements graph.Op.
func (c ConvBias) Infer(in []graph.Type) ([]graph.Type, error) { return c.inferForward(in) }

// Work implements graph.WorkCounter.
func (c ConvBias) Work(_, out []graph.Type) float64 { return c.work(out[0], out[0]) }

// Eval implements graph.Evaluator.
func (c ConvBias) Eval(in, out []*graph.Tensor) error { return c.eval(in, out[0], false) }

// WithChain implements Chained.
func (c ConvBias) WithChain(steps []PostOp) Chained { return ConvBias{c.withPost(steps)} }

// WithCommon implements Convolver.
func (ConvBias) WithCommon(c Conv) Convolver { return ConvBias{c} }
