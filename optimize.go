package layoutopt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/tune"
	"github.com/layoutopt/layoutopt/profiles"
)

// Optimize plans m without compiling it, so any target can be planned on any machine. The result
// can be printed by package gopt/report, and its graph saved by [model.Save].
//
// It always makes a new plan. For a saved one, the target and the instruction set default to its own.
func Optimize(ctx context.Context, m *Model, options ...Option) (_ *gopt.Result, err error) {
	defer panics.Catch(&err)
	r, err := newRequest(ctx, m, options)
	if err != nil {
		return nil, err
	}
	machine, err := r.describedMachine()
	if err != nil {
		return nil, err
	}
	return withSoundKernels(r, machine, func(machine profiles.Machine) (*gopt.Result, error) { return r.optimize(ctx, machine) })
}

// WriteSites writes, as CSV, every choice that a table for [WithCosts] can price under the same options.
// See [gopt.WriteSites].
func WriteSites(ctx context.Context, w io.Writer, m *Model, options ...Option) (err error) {
	defer panics.Catch(&err)
	r, err := newRequest(ctx, m, options)
	if err != nil {
		return err
	}
	r.tune, r.table = false, &gopt.CostTable{}
	machine, err := r.describedMachine()
	if err != nil {
		return err
	}
	layouts, err := r.layoutsFor(machine.Target)
	if err != nil {
		return err
	}
	return r.blame(gopt.WriteSites(ctx, w, r.graph, layouts, r.passOptions()))
}

func (r *request) passOptions() gopt.Options {
	return gopt.Options{
		Prefer: r.prefer, Precision: r.precision, MaxMemory: r.maxMemory,
		Placement: r.placement, Constraints: &gopt.Constraints{Pins: r.pins, Ports: r.ports}, Table: r.table,
	}
}

func (r *request) optimize(ctx context.Context, machine profiles.Machine) (*gopt.Result, error) {
	if r.gpu != "" && machine.Target.Device() == graph.CPU {
		return nil, fmt.Errorf("target %s has no GPU: for %q, use %s or %s", machine.Target, r.gpu, profiles.CUDA, profiles.OpenCL)
	}
	if machine.Target == profiles.ONNX && r.profile != "" {
		return nil, fmt.Errorf("target %s has no kernels to tune", profiles.ONNX)
	}
	if r.table != nil && (r.tune || r.profile != "") {
		return nil, errors.New("costs come from a table or from tuning, not from both")
	}
	if r.tf32 && machine.Target != profiles.CUDA {
		return nil, fmt.Errorf("precision TF32 needs target %s", profiles.CUDA)
	}
	machine.TF32 = r.tf32 || r.saved.tf32 && !r.precisionAsked
	layouts, err := r.layoutsFor(machine.Target)
	if err != nil {
		return nil, err
	}
	pass := r.passOptions()
	if machine.Target != profiles.ONNX && !r.hasOwnDevice() {
		if pass.Costs, err = r.builtInCosts(machine); err != nil {
			return nil, err
		}
	}
	if err := r.settleBFloat16(ctx, machine, layouts, &pass); err != nil {
		return nil, err
	}
	var result *gopt.Result
	if r.tune || r.profile != "" {
		tuning := tune.Options{Machine: machine, Profile: r.profile, Measure: r.tune, Progress: r.onProgress, Notice: r.notify}
		result, err = tune.Optimize(ctx, r.graph, layouts, pass, tuning)
	} else {
		result, err = gopt.OptimizeContext(ctx, r.graph, layouts, pass)
	}
	if err != nil {
		return nil, r.blame(err)
	}
	for _, notice := range result.Notices {
		r.notify(notice)
	}
	return result, nil
}

func (r *request) builtInCosts(machine profiles.Machine) (*profiles.Catalogue, error) {
	costs, err := profiles.Analytic(machine)
	if err != nil {
		return nil, err
	}
	if r.gpu != "" && costs.GuessesGPU() {
		r.notify(fmt.Sprintf("there is no description of the GPU %q, so the plan is for a generic one", r.gpu))
	}
	if machine.TF32 && machine.Target == profiles.CUDA && !costs.UsesTF32() {
		r.notify(fmt.Sprintf("the GPU %q is not known to have TF32, so products stay float32", machine.GPU))
	}
	return costs, nil
}

func (r *request) layoutsFor(target profiles.Target) (*gopt.LayoutTransformContext, error) {
	if r.layouts == nil {
		return gopt.NewContext(target)
	}
	if own := builtInOr(r.layouts.Target(), target); own != target {
		return nil, fmt.Errorf("the layout context is for %s, but the target is %s", own, target)
	}
	// Its nodes would find no kernels, and all fall back to the CPU in the base format.
	if device := r.layouts.Device(); device != target.Device() && r.table == nil {
		return nil, fmt.Errorf("the layout context is for the device %q, but target %s runs on %s: give a table of costs for it", device, target, target.Device())
	}
	return r.layouts, nil
}

// hasOwnDevice reports whether the layout context is for a device that no built-in target has.
func (r *request) hasOwnDevice() bool {
	return r.layouts != nil && !slices.ContainsFunc(profiles.Targets(), func(t profiles.Target) bool { return t.Device() == r.layouts.Device() })
}
