package opr

import (
	"cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// StoredWeightFormat returns the order in which op holds its weight, or "" if it is no convolution.
func StoredWeightFormat(op graph.Op) formats.Format {
	conv, convolves := op.(Convolver)
	if !convolves {
		return ""
	}
	taps := formats.Format("HW")
	if conv.Common().IsVolume() {
		taps = "DHW"
	}
	switch op.(type) {
	case ConvolutionBackwardData, *ConvolutionBackwardData:
		return "IO" + taps
	}
	return "OI" + taps
}

// PackedWeight returns the weight of a convolution in its plan's WeightFormat, with zeros for padding.
// The shape is (O, I, H, W), or (O, I, D, H, W), whatever the format. With groups, I counts the channels of one group,
// or O does for a ConvolutionBackwardData. The result may share the operator's memory.
func PackedWeight(n *graph.Node) (_ *graph.Tensor, err error) {
	defer panics.Catch(&err)
	conv, ok := n.Op.(Convolver)
	if !ok {
		return nil, n.Errorf("it has no weights")
	}
	if err := wantStored("weight", conv.Common().Weight); err != nil {
		return nil, n.Errorf("%w", err)
	}
	weight, stored := *conv.Common().Weight, StoredWeightFormat(n.Op)
	f := cmp.Or(n.Plan.WeightFormat, stored)
	if !f.IsWeight() || f.Rank() != len(weight.Shape) || len(weight.Shape) != stored.Rank() {
		return nil, n.Errorf("a weight of %v cannot be in format %q", weight.Shape, f)
	}
	s := weight.Shape
	if stored[0] == 'I' {
		weight.Shape = append(formats.Shape{s[1], s[0]}, s[2:]...)
	}
	weight.Format = stored
	if err := weight.In(f).Validate(); err != nil {
		return nil, n.Errorf("weight: %w", err)
	}
	return weight.To(f), nil
}
