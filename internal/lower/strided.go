package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// Strided returns how many of a node's first inputs may be non-contiguous, as a part of a larger
// tensor is, and whether its outputs may. sameBytes says that it passes its input's bytes on as
// they lie, and reference that it is left to the reference evaluator.
func Strided(n *graph.Node, sameBytes, reference bool) (inputs int, outputs bool) {
	// A tensor of many axes must merge some to fit a kernel's four.
	manyAxes := func(v *graph.Value) bool { return len(v.Shape) > 4 }
	if reference || slices.ContainsFunc(n.Inputs, manyAxes) || slices.ContainsFunc(n.Outputs, manyAxes) {
		return 0, false
	}
	_, loops := n.Op.(opr.Looper)
	if loops && n.Outputs[0].DType == formats.Float64 { // its rule is for float32, and a loop takes whole tensors
		return 0, false
	}
	strided := ruleOf(n.Op).strided
	switch {
	case strided == all || strided == unlessSameBytes && !sameBytes:
		return len(n.Inputs), true
	case strided == firstInputAndOutput:
		return 1, true
	default:
		return 0, false
	}
}

// Contiguous reports whether o's elements and padding lanes fill its span.
func (o Operand) Contiguous() bool {
	elements := 1
	for axis, extent := range o.Shape {
		if axis == formats.C {
			extent = task.RoundUp(extent, o.Block)
		}
		elements *= extent
	}
	return o.Span() == elements
}

// Usable reports whether a value may lie as o does, given whether its readers need it dense.
func (o Operand) Usable(dense bool) bool { return o.Contiguous() || !dense && !o.shortInnerRun() }

// shortInnerRun reports whether o has only a few elements side by side, as a
// detector's box coordinates may be. That would leave most lanes of each kernel idle, which costs
// more than one copy. An image's kernels run along a few channels either way, so it needs just two.
func (o Operand) shortInnerRun() bool {
	short, run := 4, o.Block
	if len(o.Shape) == 4 {
		short = 1
	}
	for range o.Shape {
		for axis, extent := range o.Shape {
			if o.Strides[axis] == run && run <= short {
				run *= extent
			}
		}
	}
	return run <= short
}
