package dispatch

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// checkPlaces refuses a plan whose tensors lie where, or in a format that, no built-in kernel can read.
func checkPlaces(g *graph.Graph) error {
	for _, port := range slices.Concat(g.Inputs, g.Outputs) {
		if port.Value.Device != graph.CPU {
			return fmt.Errorf("port %q is on %s: a plan with ports on a device can be saved, but not run", port.Name, port.Value.Device)
		}
	}
	for _, n := range g.Nodes {
		_, constant := n.Op.(opr.Constant)
		if constant || isTransfer(n) || isInterpreted(n) && n.Plan.Device == graph.CPU {
			continue
		}
		for _, v := range slices.Concat(n.Inputs, n.Outputs) {
			if !v.Format.IsBasic() {
				return n.Errorf("kernel %q cannot work in %s: only the reference evaluator can", n.Plan.Kernel, v.Format)
			}
		}
	}
	return nil
}
