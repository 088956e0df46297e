package dispatch

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// checkPlaces refuses a plan whose tensors lie in a format that no built-in kernel can read.
func checkPlaces(g *graph.Graph) error {
	for _, n := range g.Nodes {
		_, constant := n.Op.(opr.Constant)
		if constant || isTransfer(n) || isInterpreted(n) && n.Plan.Device == graph.CPU {
			continue
		}
		for _, values := range [...][]*graph.Value{n.Inputs, n.Outputs} {
			i := slices.IndexFunc(values, func(v *graph.Value) bool { return !v.Format.IsBasic() && !v.Format.IsBasicVolume() })
			if i >= 0 {
				return n.Errorf("kernel %q cannot work in %s: only the reference evaluator can", n.Plan.Kernel, values[i].Format)
			}
		}
	}
	return nil
}
