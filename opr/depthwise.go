package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Depthwise is a ConvBias with one group for each input channel.
// The weight is (input channels * depth multiplier, 1, H, W), with D before H for a volume.
type Depthwise struct{ Conv }

func init() { list(Depthwise{Conv: Conv{Window: Square(0, 1, 0)}}) }

// Kind implements graph.Op.
func (Depthwise) Kind() string { return "Depthwise" }

// Infer implements graph.Op.
func (d Depthwise) Infer(in []graph.Type) ([]graph.Type, error) {
	if wantImageOrVolume(in) == nil && d.Groups != in[0].Shape[formats.C] {
		return nil, fmt.Errorf("it has %d groups, want one for each of %d channels", d.Groups, in[0].Shape[formats.C])
	}
	return d.inferForward(in)
}

// Work implements graph.WorkCounter.
func (d Depthwise) Work(in, out []graph.Type) float64 { return ConvBias(d).Work(in, out) }

// Eval implements graph.Evaluator.
func (d Depthwise) Eval(in, out []*graph.Tensor) error { return ConvBias(d).Eval(in, out) }

// WithChain implements Chained.
func (d Depthwise) WithChain(steps []PostOp) Chained { return Depthwise{d.withPost(steps)} }

// WithCommon implements Convolver.
func (Depthwise) WithCommon(c Conv) Convolver { return Depthwise{c} }
