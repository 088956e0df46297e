package layoutopt

import (
	"context"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/gopt"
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
	options := gopt.Options{Costs: costs, Prefer: r.prefer, Precision: r.precision, MaxMemory: r.maxMemory}
	if r.tune {
		return nil, errors.New("tuning is not available yet")
	}
	result, err := gopt.Optimize(r.graph, layouts, options)
	if err != nil {
		return nil, r.blame(err)
	}
	r.notify(result.Notices...)
	return result, nil
}

func (r *request) layoutsFor(target profiles.Target) (*gopt.LayoutTransformContext, error) {
	if r.layouts == nil {
		return gopt.NewContext(target)
	}
	if own := builtInOr(r.layouts.Target(), target); own != target {
		return nil, fmt.Errorf("the layout context is for %s, but the target is %s", own, target)
	}
	return r.layouts, nil
}
