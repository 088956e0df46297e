package layoutopt

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/schedule"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
)

// keepsSavedPlan reports whether the model has a plan, and no option asks for another.
func (r *request) keepsSavedPlan() bool {
	if r.graph.Target == "" || r.target != "" || r.gpu != "" || r.prefer != "" || r.layouts != nil || r.tune {
		return false
	}
	if r.precision != formats.Float32 && !slices.ContainsFunc(r.graph.Nodes, func(n *graph.Node) bool {
		return n.Plan.Device != graph.CPU && len(n.Outputs) > 0 && n.Outputs[0].DType == r.precision
	}) {
		return false
	}
	return r.isa == "" || strings.EqualFold(r.isa, string(plannedISA(r.graph).Family()))
}

// plannedISA returns the best instruction set that g's kernels name, or "" if none runs on a CPU.
func plannedISA(g *graph.Graph) vasm.ISA {
	named := map[vasm.ISA]bool{}
	for _, n := range g.Nodes {
		if kernel, err := schedule.Parse(n.Plan.Kernel); err == nil {
			named[kernel.ISA] = true
		}
	}
	if best := slices.IndexFunc(vasm.ISAs, func(isa vasm.ISA) bool { return named[isa] }); best >= 0 {
		return vasm.ISAs[best]
	}
	return ""
}
