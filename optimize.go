package layoutopt

import (
	"context"
	"io"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/engine"
)

// Optimize plans m without compiling it, so any target can be planned on any machine. The result
// can be printed by package gopt/report, and its graph saved by [model.Save].
//
// It always makes a new plan. For a saved one, the target, the instruction set, the GPU and the precision default to its own.
func Optimize(ctx context.Context, m *Model, options ...Option) (_ *gopt.Result, err error) {
	defer panics.Catch(&err)
	return engine.Optimize(ctx, m, apply(options))
}

// WriteSites writes, as CSV, every choice that a table for [WithCosts] can price under the same options.
// See [gopt.WriteSites].
func WriteSites(ctx context.Context, w io.Writer, m *Model, options ...Option) (err error) {
	defer panics.Catch(&err)
	return engine.WriteSites(ctx, w, m, apply(options))
}
