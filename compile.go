package layoutopt

import (
	"context"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
)

// Compile plans m, packs its weights and generates its code. A target that this machine lacks is
// an error, unless [WithReference] is given. The program does not depend on ctx, and must be closed.
//
// A saved plan is compiled as it is, unless an option asks for another: a target, a GPU, a preferred
// format, a layout context, tuning, or an instruction set, a precision or outputs that differ from
// its own. Where this processor lacks one of its kernels, it is planned again with a notice.
func Compile(ctx context.Context, m *Model, options ...Option) (*Program, error) {
	r, err := newRequest(m, options)
	if err != nil {
		return nil, err
	}
	findMachine := r.presentMachine
	if r.reference {
		findMachine = r.describedMachine
	}
	machine, err := findMachine()
	if err != nil {
		return nil, err
	}
	if r.keepsSavedPlan() {
		p, err := r.generate(ctx, r.graph)
		if !errors.Is(err, dispatch.ErrLacksKernel) {
			return p, err
		}
		r.notify(fmt.Sprintf("%v; planning again for %s", err, machine.ISA))
	}
	result, err := r.optimize(ctx, machine)
	if err != nil {
		return nil, err
	}
	return r.generate(ctx, result.Graph)
}

func (r *request) generate(ctx context.Context, planned *graph.Graph) (*Program, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.reference {
		planned = onReference(planned)
	}
	code, err := dispatch.Compile(planned, dispatch.Options{Threads: r.threads, MaxMemory: r.maxMemory})
	if err != nil {
		return nil, r.blame(err)
	}
	return &Program{graph: planned, code: code}, nil
}
