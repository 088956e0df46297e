package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	// maxSteps bounds the code of an epilogue, which is repeated for every register of a tile.
	maxSteps = 16
	// With fewer channels, most lanes of a costly step would be padding.
	minCostlyChannels = 4
)

// fuseChains appends a float32 Elemwise to the chain of the node that makes an operand for it alone.
func fuseChains(e *editor, n *graph.Node) {
	c, ok := floatChain(n)
	if !ok {
		return
	}
	for _, c := range e.hostedForms(c, result(n).Shape) {
		host := c.x.Producer
		if whole := chainOf(host).then(c.steps...); carries(host, whole) {
			e.absorb(n, host, host.Op.(opr.Chained), whole)
			return
		}
	}
}

// hostedForms returns the ways to write an elementwise chain so that it starts from a value
// that has its shape and no other reader, and that a chain makes. Convolutions come first.
func (e *editor) hostedForms(c chain, shape formats.Shape) []chain {
	forms := []chain{c}
	if other, ok := c.swapped(); ok {
		forms = append(forms, other)
		if is[opr.Convolver](other.x.Producer) && !is[opr.Convolver](c.x.Producer) {
			slices.Reverse(forms)
		}
	}
	return slices.DeleteFunc(forms, func(c chain) bool {
		return !is[opr.Chained](c.x.Producer) || !e.sole(c.x) || slices.Contains(c.operands(), c.x) || !c.x.Shape.Equal(shape)
	})
}

// absorb has n do the work of host, which then dies, and take its name.
func (e *editor) absorb(n, host *graph.Node, op opr.Chained, c chain) {
	swapNames(n, host)
	e.setChain(n, op, c)
}

// carries reports whether the kernels of host's operator can apply a chain.
func carries(host *graph.Node, c chain) bool {
	operands := task.MaxWindowOperands
	if isElementwise(host) {
		operands = task.MaxOperands
	}
	length := len(c.steps)
	if is[opr.Convolver](host) && c.x.IsQuantized() { // foldScales changes how many of these there are
		length = len(slices.DeleteFunc(slices.Clone(c.steps), scales))
	}
	if length > maxSteps || len(c.operands()) > operands {
		return false
	}
	shape := result(host).Shape
	return !is[opr.Convolver](host) || all(c.steps, func(s boundPostOp) bool {
		affordable := s.roundsExactly() || s.Mode != opr.Pow && !c.x.IsQuantized() && shape[formats.C] >= minCostlyChannels
		return affordable && s.perChannel() && (s.y == nil || s.Extend || s.y.Shape.Equal(shape))
	})
}

// shedSteps moves the end of a convolution's chain to a node of its own, if its kernels cannot apply it.
func shedSteps(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Convolver)
	if !ok || !isRealChained(n) {
		return
	}
	c, kept := chainOf(n), 0
	for kept < len(c.steps) && carries(n, chain{c.x, c.steps[:kept+1]}) {
		kept++
	}
	if kept == len(c.steps) {
		return
	}
	conv, tail := op.Common(), opr.Chained(opr.Elemwise{})
	if c.x.IsQuantized() || !all(c.operands(), isFloat32) {
		conv.Output, tail = graph.Encoding{}, opr.ElemwiseMultiType{Output: result(n).Encoding}
	}
	sums := e.addChain(n.Name+"/sums", op.WithCommon(conv), chain{c.x, c.steps[:kept]})
	swapNames(n, sums.Producer)
	e.setChain(n, tail, chain{sums, c.steps[kept:]})
}
