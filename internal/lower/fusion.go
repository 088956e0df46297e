package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// ReadsStrips reports whether op's kernels can take its first input a few rows at a time.
func ReadsStrips(op graph.Op) bool { return ruleOf(op).readsStrips }

// WritesStrips reports whether op's kernels can give its output a few rows at a time.
func WritesStrips(op graph.Op) bool { return ruleOf(op).writesStrips }

// PerImage reports whether a node's tasks can take a batch one image at a time.
func PerImage(n *graph.Node) bool {
	if len(n.Outputs) != 1 || len(n.Outputs[0].Shape) != 4 {
		return false
	}
	for _, v := range n.Inputs {
		if len(v.Shape) != 4 || v.Shape[formats.N] != n.Outputs[0].Shape[formats.N] {
			return false
		}
	}
	return ruleOf(n.Op).perImage
}
