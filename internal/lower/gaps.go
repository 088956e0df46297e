package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
)

// Gaps returns how many of a node's first inputs may lie with gaps, as a part of a larger tensor
// does, and whether its outputs may. sameBytes says that it passes its input's bytes on as they
// lie, and reference that it is left to the reference evaluator.
func Gaps(n *graph.Node, sameBytes, reference bool) (inputs int, outputs bool) {
	// A tensor of many axes must merge some to fit a kernel's four.
	manyAxes := func(v *graph.Value) bool { return len(v.Shape) > 4 }
	if reference || slices.ContainsFunc(n.Inputs, manyAxes) || slices.ContainsFunc(n.Outputs, manyAxes) {
		return 0, false
	}
	switch gaps := ruleOf(n.Op).gaps; {
	case gaps == all || gaps == unlessSameBytes && !sameBytes:
		return len(n.Inputs), true
	case gaps == firstInputAndOutput:
		return 1, true
	default:
		return 0, false
	}
}

// Choppy reports whether o has a gap after every few elements, as a detector's box coordinates
// may. That would leave most lanes of each kernel idle, which costs more than one copy.
func (o Operand) Choppy() bool {
	const fewElements = 4
	rank := len(o.Shape)
	return rank > 1 && rank < 4 && o.Shape[rank-1] <= fewElements && o.Strides[rank-2] != o.Shape[rank-1] && o.Span() > o.Shape.Size()
}
