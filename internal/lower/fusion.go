package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// ReadsStrips reports whether op's kernels can take its first input a few rows at a time.
func ReadsStrips(op graph.Op) bool {
	switch op := op.(type) {
	case opr.Pooling:
		return !op.Global
	case opr.Convolver:
		return true
	default:
		return false
	}
}

// WritesStrips reports whether op's kernels can give its output a few rows at a time.
func WritesStrips(op graph.Op) bool {
	switch op := op.(type) {
	case opr.Resize:
		return op.Mode != opr.Linear // which may exchange axes
	case opr.Elemwise, opr.ElemwiseMultiType, opr.TypeCvt, opr.Shuffle, opr.Pad:
		return true
	default:
		return ReadsStrips(op)
	}
}

// PerImage reports whether each image of a node's output comes from that image of each input,
// and its tasks keep the batch as their first axis.
func PerImage(n *graph.Node) bool {
	if len(n.Outputs) != 1 || len(n.Outputs[0].Shape) != 4 || len(n.Inputs) == 0 {
		return false
	}
	for _, v := range n.Inputs {
		if len(v.Shape) != 4 || v.Shape[formats.N] != n.Outputs[0].Shape[formats.N] {
			return false
		}
	}
	switch op := n.Op.(type) {
	case opr.Convolver, opr.Pooling, opr.Elemwise, opr.ElemwiseMultiType, opr.TypeCvt, opr.Relayout, opr.Shuffle, opr.Concat:
		return true
	case opr.Slice:
		return op.Step[formats.N] == 1
	case opr.Pad:
		return op.Before[formats.N] == 0
	case opr.Resize:
		return op.Size[formats.C] == n.Inputs[0].Shape[formats.C] && (len(op.Factors) == 0 || op.Factors[formats.N] == 1 && op.Factors[formats.C] == 1)
	default:
		return false
	}
}
