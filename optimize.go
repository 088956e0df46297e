package layoutopt

import (
	"context"
	"fmt"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/tune"
	"github.com/layoutopt/layoutopt/profiles"
)

// Optimize plans m without compiling it, so any target can be planned on any machine. The result
// can be printed by package gopt/report, and its graph saved by [model.Save].
//
// It always makes a new plan. For a saved one, the target and the instruction set default to its own.
func Optimize(ctx context.Context, m *Model, options ...Option) (*gopt.Result, error) {
	r, err := newRequest(m, options)
	if err != nil {
		return nil, err
	}
	machine, err := r.describedMachine()
	if err != nil {
		return nil, err
	}
	return r.optimize(ctx, machine)
}

func (r *request) optimize(ctx context.Context, machine profiles.Machine) (*gopt.Result, error) {
	if r.gpu != "" && machine.Target.Device() == graph.CPU {
		return nil, fmt.Errorf("target %s has no GPU: for %q, use %s or %s", machine.Target, r.gpu, profiles.CUDA, profiles.OpenCL)
	}
	layouts, err := r.layoutsFor(machine.Target)
	if err != nil {
		return nil, err
	}
	costs, err := profiles.Analytic(machine)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var result *gopt.Result
	pass := gopt.Options{Costs: costs, Prefer: r.prefer, Precision: r.precision, MaxMemory: r.maxMemory}
	if r.tune || r.profile != "" {
		tuning := tune.Options{Machine: machine, Profile: r.profile, Measure: r.tune, Progress: r.onProgress, Notice: r.notify}
		result, err = tune.Optimize(ctx, r.graph, layouts, pass, tuning)
	} else {
		result, err = gopt.Optimize(r.graph, layouts, pass)
	}
	if err != nil {
		return nil, r.blame(err)
	}
	for _, notice := range result.Notices {
		r.notify(notice)
	}
	return result, nil
}

func (r *request) layoutsFor(target profiles.Target) (*gopt.LayoutTransformContext, error) {
	if r.layouts == nil {
		return gopt.NewContext(target)
	}
	if own := builtInOr(r.layouts.Target(), target); own != target {
		return nil, fmt.Errorf("the layout context is for %s, but the target is %s", own, target)
	}
	// Its nodes would find no kernels, and all fall back to the CPU in the base format.
	if device := r.layouts.Device(); device != target.Device() {
		return nil, fmt.Errorf("the layout context is for the device %q, but target %s runs on %s", device, target, target.Device())
	}
	return r.layouts, nil
}
