package simplify

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// forward returns the attributes of a convolution that is not transposed.
func forward(n *graph.Node) (opr.Conv, bool) {
	op, ok := as[opr.Convolver](n)
	if !ok || is[opr.ConvolutionBackwardData](n) {
		return opr.Conv{}, false
	}
	return op.Common(), true
}

// withConv returns n's kind of convolution with other attributes.
func withConv(n *graph.Node, c opr.Conv) opr.Convolver {
	if is[opr.Convolution](n) && c.Bias == nil && len(c.Post) == 0 {
		return opr.Convolution{Conv: c}
	}
	return n.Op.(opr.Convolver).WithCommon(c)
}

// findDepthwise names a convolution with one group for each input channel.
func findDepthwise(_ *editor, n *graph.Node) {
	if c, ok := forward(n); ok && c.Groups > 1 && c.Groups == n.Inputs[0].Shape[formats.C] {
		n.Op = opr.Depthwise{Conv: c}
	}
}
