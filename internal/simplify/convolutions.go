package simplify

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// forward returns the attributes of a convolution that is not transposed.
func forward(n *graph.Node) (opr.Conv, bool) {
	op, ok := chain.As[opr.Convolver](n)
	if !ok || chain.Is[opr.ConvolutionBackwardData](n) {
		return opr.Conv{}, false
	}
	return op.Common(), true
}

// findDepthwise names a convolution with one group for each input channel.
func findDepthwise(_ *editor, n *graph.Node) {
	if c, ok := forward(n); ok && c.Groups > 1 && c.Groups == n.Inputs[0].Shape[formats.C] {
		n.Op = opr.Depthwise{Conv: c}
	}
}

// shedSteps moves the end of a convolution's chain to a node of its own, if its kernels cannot apply it.
func shedSteps(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Convolver)
	if !ok || !isRealChained(n) {
		return
	}
	c, kept := chain.Of(n), 0
	for kept < len(c.Steps) && chain.New(c.X, c.Steps[:kept+1]...).Fits(n) {
		kept++
	}
	if kept == len(c.Steps) {
		return
	}
	conv, tail := op.Common(), opr.Chained(opr.Elemwise{})
	if c.X.IsQuantized() || !all(c.Operands(), isFloat32) {
		conv.Output, tail = graph.Encoding{}, opr.ElemwiseMultiType{Output: result(n).Encoding}
	}
	sums := e.addChain(n.Name+"/sums", op.WithCommon(conv), chain.New(c.X, c.Steps[:kept]...))
	swapNames(n, sums.Producer)
	e.setChain(n, tail, chain.New(sums, c.Steps[kept:]...))
}
