package layoutopt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	gpucatalog "github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// savedPlan is what the plan in a model's file was made for. It is zero if there is none.
type savedPlan struct {
	target profiles.Target
	// isa is the best that its kernels name, or empty if none runs on a CPU.
	isa asm.ISA
	// precision is float16 if a GPU stores anything in that, and bfloat16 if a CPU does.
	precision formats.DType
	// float32 holds the nodes that touch no bfloat16, which may be for the sake of a tolerance.
	float32 map[string]bool
	// tf32 says that a kernel rounds its operands to TF32.
	tf32 bool
}

// findSavedPlan looks past a cut, which drops a plan but should not change what it is for.
func (r *request) findSavedPlan(m *Model) savedPlan {
	if len(r.outputs) > 0 && r.graph.Target == "" {
		// A model that loads only when it is cut has no plan.
		if whole, err := m.Graph(model.Options{Shapes: r.shapes, MaxMemory: r.maxMemory}); err == nil {
			return savedPlanOf(whole)
		}
	}
	return savedPlanOf(r.graph)
}

func savedPlanOf(g *graph.Graph) savedPlan {
	saved := savedPlan{target: profiles.Target(g.Target)}
	if saved.target == "" {
		return saved
	}
	named := map[asm.ISA]bool{}
	saved.float32 = map[string]bool{}
	for _, n := range g.Nodes {
		if kernel, err := catalog.Parse(n.Plan.Kernel); err == nil {
			named[kernel.ISA] = true
		}
		if kernel, err := gpucatalog.Parse(n.Plan.Kernel); err == nil && kernel.TF32 {
			saved.tf32 = true
		}
		if slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return v.Device != graph.CPU && v.DType == formats.Float16 }) {
			saved.precision = formats.Float16
		}
		if saved.float32[n.Name] = !touchesBFloat16(n); touchesBFloat16(n) {
			saved.precision = formats.BFloat16
		}
	}
	if best := slices.IndexFunc(asm.ISAs, func(isa asm.ISA) bool { return named[isa] }); best >= 0 {
		saved.isa = asm.ISAs[best]
	}
	return saved
}

// keepsSavedPlan reports whether the graph has a plan, and no option asks for another.
func (r *request) keepsSavedPlan() bool {
	if r.graph.Target == "" || r.target != "" || r.gpu != "" || r.prefer != "" || r.layouts != nil || r.tune || r.tolerance > 0 {
		return false
	}
	if r.placement != "" || len(r.pins) > 0 || len(r.ports) > 0 || r.table != nil {
		return false
	}
	if r.precisionAsked && r.precision != r.saved.precision || (r.precisionAsked || r.tf32) && r.tf32 != r.saved.tf32 {
		return false
	}
	asked := asm.ISA(strings.ToLower(r.isa))
	return asked == "" || asked == r.saved.isa || asked == r.saved.isa.Family()
}

// leaveForeignPlan has a plan that cannot run here made again for the host, since an ONNX model runs anywhere.
func (r *request) leaveForeignPlan() {
	if r.reference || r.target != "" || r.layouts != nil {
		return
	}
	silent := *r
	silent.onNotice = nil
	if _, err := silent.presentMachine(); err == nil && builtInOr(r.saved.target, "") != "" {
		return
	}
	r.notify(fmt.Sprintf("the model holds a plan for %s; planning again for this machine", r.saved.target))
	r.target, r.saved = Host, savedPlan{}
	for _, port := range slices.Concat(r.graph.Inputs, r.graph.Outputs) {
		if _, asked := r.ports[port.Name]; port.Device != "" && !asked {
			r.ports[port.Name] = gopt.Buffer{Device: graph.CPU}
		}
	}
}
