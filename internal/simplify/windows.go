package simplify

import (
	"slices"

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

var poolModes = map[opr.Reduction]opr.PoolMode{opr.ReduceMean: opr.AveragePool, opr.ReduceMax: opr.MaxPool}

// findGlobalPooling names the mean or the maximum of each whole plane.
func findGlobalPooling(_ *editor, n *graph.Node) {
	switch op := n.Op.(type) {
	case opr.Reduce:
		x, out := n.Inputs[0], result(n).Shape
		overPlanes := len(out) == 4 && x.Shape.Size() > 0 && slices.Equal(out, formats.Shape{x.Shape[formats.N], x.Shape[formats.C], 1, 1})
		if mode, ok := poolModes[op.Mode]; ok && overPlanes && (isFloat32(x) || isQuantized(x)) {
			n.Op = opr.Pooling{Mode: mode, Global: true}
		}
	case opr.Pooling:
		if op.Kernel == [2]int(n.Inputs[0].Shape[formats.H:]) && op.Pad == [4]int{} && op.Dilation == [2]int{1, 1} {
			n.Op = opr.Pooling{Mode: op.Mode, Global: true, Output: op.Output}
		}
	}
}
