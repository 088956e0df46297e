package opr

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// ConvolutionBackwardData is the gradient of a convolution with respect to its input, also
// called a transposed convolution. The weight is (input channels, output channels / Groups, H, W).
// Pad crops the result, and may be negative. OutputPad lengthens it at the bottom and right.
// A volume's weight has D before H, and only Depth.Pad changes its depth.
type ConvolutionBackwardData struct {
	Conv
	OutputPad [2]int
}

func init() { list(ConvolutionBackwardData{Conv: Conv{Window: Square(0, 1, 0)}}) }

// Kind implements graph.Op.
func (ConvolutionBackwardData) Kind() string { return "ConvolutionBackwardData" }

// Infer implements graph.Op.
func (b ConvolutionBackwardData) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(b.validate(in, false), wantAtLeast("output pad", 0, b.OutputPad[:]...)); err != nil {
		return nil, err
	}
	x, w := in[0].Shape, b.Weight.Shape
	if w[0] != x[formats.C] || w[0]%b.Groups != 0 {
		return nil, fmt.Errorf("a weight of %v does not fit %d input channels in %d groups", w, x[formats.C], b.Groups)
	}
	shape, err := b.spread(withChannels(x, w[1]*b.Groups))
	if err != nil {
		return nil, err
	}
	return b.result(in, shape)
}

// spread returns the shape that the window makes of one.
func (b ConvolutionBackwardData) spread(x formats.Shape) (formats.Shape, error) {
	if b.IsVolume() {
		return b.overVolume(x, func(w Window, x formats.Shape, isDepth bool) (formats.Shape, error) {
			part := ConvolutionBackwardData{Conv: Conv{Window: w}}
			if !isDepth {
				part.OutputPad = b.OutputPad
			}
			return part.spread(x)
		})
	}
	if err := b.Window.validate(-maxAttribute); err != nil {
		return nil, err
	}
	shape := slices.Clone(x)
	for i, e := range x[formats.H:] {
		if extent.IsOpen(e) {
			grown := extent.Add(extent.Mul(extent.Sub(e, 1), b.Stride[i]), int(b.span(i))+b.OutputPad[i])
			shape[formats.H+i] = extent.Sub(grown, extent.Add(b.Pad[i], b.Pad[i+2]))
			continue
		}
		size := int64(e-1)*int64(b.Stride[i]) + b.span(i) + int64(b.OutputPad[i]-b.Pad[i]-b.Pad[i+2])
		if size < 1 || e == 0 {
			return nil, fmt.Errorf("pad %v leaves no output", b.Pad)
		}
		if size > math.MaxInt32 {
			return nil, errTooLarge
		}
		shape[formats.H+i] = int(size)
	}
	return shape, nil
}

// Work implements graph.WorkCounter.
func (b ConvolutionBackwardData) Work(in, out []graph.Type) float64 { return b.work(in[0], out[0]) }

// Eval implements graph.Evaluator.
func (b ConvolutionBackwardData) Eval(in, out []*graph.Tensor) error { return b.eval(in, out[0], true) }

// WithChain implements Chained.
func (b ConvolutionBackwardData) WithChain(steps []PostOp) Chained {
	return b.WithCommon(b.withPost(steps))
}

// WithCommon implements Convolver.
func (b ConvolutionBackwardData) WithCommon(c Conv) Convolver {
	b.Conv = c
	return b
}
