package layoutopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Compile plans m, packs its weights and generates its code. A target that this machine lacks is
// an error, unless [WithReference] is given. The program does not depend on ctx. Close it when done.
//
// A saved plan is compiled as it is, unless an option asks for another: a target, a GPU, a preferred
// format, a layout context, a placement, a pin, a port, costs, tuning, or an instruction set, a precision
// or outputs that differ from its own. Where this processor or GPU lacks one of its kernels,
// it is planned again with a notice. So is an ONNX file that holds a plan for another machine.
func Compile(ctx context.Context, m *Model, options ...Option) (_ *Program, err error) {
	defer panics.Catch(&err)
	r, err := newRequest(ctx, m, options)
	if err != nil {
		return nil, err
	}
	if r.hasOwnDevice() && r.table != nil && !r.reference {
		return nil, fmt.Errorf("no kernels are built in for the device %q: only the reference evaluator can run its plans", r.layouts.Device())
	}
	if m.IsExportedPlan() || r.saved.target == profiles.ONNX {
		r.leaveForeignPlan()
	}
	findMachine := r.presentMachine
	if r.reference {
		findMachine = r.describedMachine
	}
	machine, err := findMachine()
	if err != nil {
		return nil, err
	}
	defer r.notifyOfGPU(machine)
	if r.keepsSavedPlan() {
		p, err := r.generate(ctx, r.graph)
		if !errors.Is(err, dispatch.ErrLacksKernel) {
			return p, err
		}
		lostKernels(&machine, err)
		r.notify(fmt.Sprintf("%v; planning again for %s", err, cmp.Or(machine.GPU, machine.ISA)))
	}
	return withSoundKernels(r, machine, func(machine profiles.Machine) (*Program, error) {
		result, err := r.optimize(ctx, machine)
		if err != nil {
			return nil, err
		}
		return r.generate(ctx, result.Graph)
	})
}

func (r *request) generate(ctx context.Context, planned *graph.Graph) (*Program, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.reference {
		planned = onReference(planned)
	}
	code, err := dispatch.CompileContext(ctx, planned, dispatch.Options{Threads: r.threads, MaxMemory: r.maxMemory, Shared: r.shared})
	if err != nil {
		return nil, r.blame(err)
	}
	for i, n := range code.Graph().Nodes {
		if was := planned.Nodes[i].Plan.Kernel; n.Plan.Kernel != was && n.Plan.Kernel != profiles.View {
			r.notify(fmt.Sprintf("node %q runs on %s, not on %s as its plan says; optimize the model again to price that", n.Name, n.Plan.Kernel, was))
		}
	}
	r.noticeReference(planned)
	return r.newProgram(code), nil
}

// noticeReference tells of the built-in operators that have no kernel for their types or shapes.
func (r *request) noticeReference(planned *graph.Graph) {
	builtIn := reflect.TypeFor[opr.Constant]().PkgPath()
	slow := slices.DeleteFunc(slices.Clone(planned.Nodes), func(n *graph.Node) bool {
		return n.Plan.Kernel != profiles.Reference || reflect.TypeOf(n.Op).PkgPath() != builtIn
	})
	if len(slow) > 0 && !r.reference {
		r.notify(fmt.Sprintf("the plan leaves %s to the slow reference evaluator, the first %q (%s)", words.Plural(len(slow), "node"), slow[0].Name, slow[0].Op.Kind()))
	}
}
