package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// savedPlan is what the plan in a model's file was made for. It is zero if there is none.
type savedPlan struct {
	profiles.Machine
	precision formats.DType
	// float32 holds the nodes that touch no bfloat16, which may be for the sake of a tolerance.
	float32 map[string]bool
}

// findSavedPlan looks past a cut, which drops a plan but should not change what it is for.
func (r *request) findSavedPlan() savedPlan {
	g := r.graph
	if len(r.Outputs) > 0 && g.Target == "" {
		// A model that loads only when it is cut has no plan.
		if whole, err := r.model.Graph(model.Options{Shapes: r.Shapes, Ranges: r.Ranges, Constants: r.Constants, MaxMemory: r.loadLimit(), Logger: notice.Discard}); err == nil {
			g = whole
		}
	}
	saved := savedPlan{profiles.Machine{Target: profiles.Target(g.Target), ISA: g.ISA, GPU: g.GPU}, g.Precision, map[string]bool{}}
	isRounded := func(v *graph.Value) bool { return v.DType == formats.BFloat16 }
	if g.Precision != formats.BFloat16 {
		return saved
	}
	for _, n := range g.AllNodes() {
		saved.float32[n.Name] = !slices.ContainsFunc(slices.Concat(n.Inputs, n.Outputs), isRounded)
	}
	return saved
}

// keepsSavedPlan reports whether the graph has a plan, and no option asks for another.
func (r *request) keepsSavedPlan() bool {
	if r.graph.Target == "" || r.Target != "" || r.GPU != "" || r.Prefer != "" || r.Layouts != nil || r.Tune || r.Tolerance > 0 {
		return false
	}
	if r.Placement != "" || len(r.Pins) > 0 || len(r.Ports) > 0 || r.Table != nil || r.Precision != nil && *r.Precision != r.saved.precision {
		return false
	}
	asked, saved := asm.ISA(strings.ToLower(r.ISA)), asm.ISA(r.saved.ISA)
	return asked == "" || asked == saved || asked == saved.Base()
}

// leaveForeignPlan has a plan that cannot run here made again for the host, since an ONNX model runs anywhere.
func (r *request) leaveForeignPlan() {
	isONNX := r.model.IsExportedPlan() || r.saved.Target == profiles.ONNX
	if !isONNX || r.Reference || r.Target != "" || r.Layouts != nil {
		return
	}
	if _, err := r.presentMachine(); err == nil && builtInOr(r.saved.Target, "") != "" {
		return
	}
	r.log.Warn(fmt.Sprintf("the model holds a plan for %s; planning again for this machine", r.saved.Target))
	ports := map[string]gopt.Buffer{}
	for _, port := range slices.Concat(r.graph.Inputs, r.graph.Outputs) {
		if port.Device != "" {
			ports[port.Name] = gopt.Buffer{Device: graph.CPU}
		}
	}
	maps.Copy(ports, r.Ports)
	r.Target, r.Ports, r.saved = Host, ports, savedPlan{}
}
