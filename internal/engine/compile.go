package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Compile returns a program of its own for the shapes that the options fix.
func Compile(ctx context.Context, m *model.Model, o Options) (*Program, error) {
	r, err := newRequest(ctx, m, o)
	if err != nil {
		return nil, err
	}
	r.release = func() {}
	return r.compile(ctx)
}

func (r *request) compile(ctx context.Context) (*Program, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := r.load(); err != nil {
		return nil, err
	}
	if r.graph.IsOpen() {
		at := slices.IndexFunc(r.graph.Inputs, func(p graph.Port) bool { return p.Value.Shape.IsOpen() })
		name, shapes := r.graph.Inputs[at].Name, r.graph.ShapeRanges()[at]
		cause := fmt.Sprintf("input %q is %v, and a Program has one shape: use a Session, or fix it, as in ", name, shapes)
		return nil, r.inFile(&suggest.AdviceError{Cause: cause, Setting: suggest.Shape(name, shapes.Max)})
	}
	if r.hasOwnDevice() && r.Table != nil && !r.Reference {
		return nil, fmt.Errorf("no kernels are built in for the device %q: only the reference evaluator can run its plans", r.Layouts.Device())
	}
	r.leaveForeignPlan()
	findMachine := r.presentMachine
	if r.Reference {
		findMachine = r.describedMachine
	}
	keepsPlan := r.keepsSavedPlan()
	if keepsPlan && !r.fitsBudget(ctx, r.graph) {
		keepsPlan = false
		r.log.Warn("the saved plan is over the memory limit; planning again")
	}
	if keepsPlan {
		machine, err := findMachine()
		if err != nil {
			return nil, err
		}
		saved := *r
		saved.open = r.model.HasRanges()
		p, err := saved.generate(ctx, r.graph)
		if !errors.Is(err, dispatch.ErrLacksKernel) {
			return p, err
		}
		r.log.Warn(fmt.Sprintf("%v; planning again for %s", err, cmp.Or(machine.GPU, machine.ISA)))
	}
	return withSoundKernels(r, findMachine, func(machine profiles.Machine) (*Program, error) {
		result, err := r.optimize(ctx, machine)
		if err != nil {
			return nil, err
		}
		return r.generate(ctx, result.Graph)
	})
}

func (r *request) generate(ctx context.Context, planned *graph.Graph) (*Program, error) {
	if r.Reference {
		planned = onReference(planned)
	} else if !r.open { // which has been told for its class
		r.warnOfReference(planned)
	}
	o := dispatch.Options{Threads: r.Threads, MaxMemory: r.MaxMemory, Logger: r.log, Open: r.open, NodeLabels: r.NodeLabels, Bound: r.open, Shared: r.shared}
	if r.Reference {
		o.MaxMemory = r.loadLimit()
	}
	p := &Program{declared: slices.Concat(r.model.Inputs(), r.model.OptionalInputs()), subgraphs: newSubgraphs(planned.ISA, o)}
	p.converters.isa = r.ISA
	o.RunSubgraph = p.subgraphs.run
	if r.release != nil {
		o.Release = func() {
			r.model, r.graph, r.folded = nil, nil, nil
			r.release()
		}
	}
	var err error
	if p.Program, err = dispatch.Compile(ctx, planned, o); err != nil {
		return nil, r.inFile(err)
	}
	return p, nil
}

// warnOfReference tells of the built-in operators that have no kernel for their types or shapes.
func (r *request) warnOfReference(planned *graph.Graph) {
	builtIn := reflect.TypeFor[opr.Constant]().PkgPath()
	slow := slices.DeleteFunc(planned.AllNodes(), func(n *graph.Node) bool {
		return n.Plan.Kernel != profiles.Reference || reflect.TypeOf(n.Op).PkgPath() != builtIn
	})
	if len(slow) > 0 {
		r.log.Warn(fmt.Sprintf("the plan leaves %s to the slow reference evaluator, the first %q (%s)", words.Plural(len(slow), "node"), slow[0].Name, slow[0].Op.Kind()))
	}
}
