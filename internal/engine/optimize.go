package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/tune"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// Optimize plans a model for a machine that need not be this one.
func Optimize(ctx context.Context, m *model.Model, o Options) (*gopt.Result, error) {
	r, err := newRequest(ctx, m, o)
	if err == nil {
		err = r.load()
	}
	if err != nil {
		return nil, err
	}
	return withSoundKernels(&r, r.describedMachine, func(machine profiles.Machine) (*gopt.Result, error) { return r.optimize(ctx, machine) })
}

// WriteSites writes every choice that a table of costs can price.
func WriteSites(ctx context.Context, w io.Writer, m *model.Model, o Options) error {
	o.Tune, o.Table = false, &gopt.CostTable{}
	r, err := newRequest(ctx, m, o)
	if err == nil {
		err = r.load()
	}
	if err != nil {
		return err
	}
	machine, err := r.describedMachine()
	if err != nil {
		return err
	}
	layouts, err := r.layoutsFor(machine.Target)
	if err != nil {
		return err
	}
	for _, text := range layouts.Misspelt(r.graph) {
		r.log.Warn(text)
	}
	return r.inFile(gopt.WriteSites(ctx, w, r.graph, layouts, r.passOptions(layouts.Device())))
}

func (r *request) passOptions(device graph.Device) gopt.Options {
	pass := gopt.Options{
		Prefer: r.Prefer, MaxMemory: r.loadLimit(), Placement: r.Placement, Table: r.Table, Folded: r.folded, Typical: r.typical,
		Constraints: gopt.Constraints{Pins: r.Pins, Ports: r.Ports},
	}
	if r.Precision != nil {
		pass.Precision = *r.Precision
	} else if profiles.CheckPrecision(r.saved.precision, device) == nil && (r.Table == nil || r.saved.precision != formats.BFloat16) {
		pass.Precision, pass.Constraints.Float32 = r.saved.precision, r.saved.float32
	}
	return pass
}

func (r *request) optimize(ctx context.Context, machine profiles.Machine) (*gopt.Result, error) {
	measured := r.Tune || r.Profile != ""
	switch {
	case r.GPU != "" && machine.Target.Device() == graph.CPU:
		return nil, fmt.Errorf("target %s has no GPU: for %q, use %s or %s", machine.Target, r.GPU, profiles.CUDA, profiles.OpenCL)
	case machine.Target == profiles.ONNX && measured:
		return nil, fmt.Errorf("target %s has no kernels to tune", profiles.ONNX)
	case r.Table != nil && measured:
		return nil, errors.New("costs come from a table or from tuning, not from both")
	}
	layouts, err := r.layoutsFor(machine.Target)
	if err != nil {
		return nil, err
	}
	pass := r.passOptions(layouts.Device())
	if machine.Target != profiles.ONNX && !r.hasOwnDevice() {
		costs, err := profiles.Analytic(machine)
		if err != nil {
			return nil, err
		}
		if r.GPU != "" && costs.GuessesGPU() {
			r.log.Warn(fmt.Sprintf("there is no description of the GPU %q, so the plan is for a generic one", r.GPU))
		}
		pass.Costs = costs
	}
	if r.Tolerance > 0 {
		if pass.Constraints.Float32, err = (trials{r, layouts, pass}).keepSensitive(ctx); err != nil {
			return nil, err
		}
	}
	pass.MaxBytes = r.MaxMemory
	// Generated kernels pack their weights from either order. The portable ones would copy them for each program.
	pass.KeepMatrices = (r.shared != nil || r.release != nil) && !r.Reference && layouts.Device() == graph.CPU && machine.ISA != string(asm.Go)
	if pass.Costs != nil && r.Table == nil {
		pass.Measure = r.measure()
	}
	var result *gopt.Result
	if measured {
		tuning := tune.Options{Machine: machine, Profile: r.Profile, Measure: r.Tune, Progress: r.OnProgress, Logger: r.log}
		result, err = tune.Optimize(ctx, r.graph, layouts, pass, tuning)
	} else {
		result, err = gopt.OptimizeContext(ctx, r.graph, layouts, pass)
	}
	if err != nil {
		return nil, r.inFile(err)
	}
	for _, text := range result.Notices {
		r.log.Warn(text)
	}
	return result, nil
}

func (r *request) layoutsFor(target profiles.Target) (*gopt.LayoutTransformContext, error) {
	if r.Layouts == nil {
		return gopt.NewContext(target)
	}
	own, device := builtInOr(r.Layouts.Target(), target), r.Layouts.Device()
	if own != target {
		return nil, fmt.Errorf("the layout context is for %s, but the target is %s", own, target)
	}
	// Its nodes would find no kernels, and all fall back to the CPU in the base format.
	if device != target.Device() && r.Table == nil {
		return nil, fmt.Errorf("the layout context is for the device %q, but target %s runs on %s: give a table of costs for it", device, target, target.Device())
	}
	return r.Layouts, nil
}

// hasOwnDevice reports whether the layout context is for a device that no built-in target has.
func (r *request) hasOwnDevice() bool {
	return r.Layouts != nil && !slices.ContainsFunc(profiles.Targets(), func(t profiles.Target) bool { return t.Device() == r.Layouts.Device() })
}
