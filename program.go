package layoutopt

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/engine"
)

// Program is a model compiled for one machine and one size of input. It is safe to use from many
// goroutines. Tensors go in and come out in the order of [Program.Inputs] and [Program.Outputs].
// Cancelling a run's context stops it between operators.
type Program struct {
	// A cleanup closes it, so a method that runs it must keep the Program alive.
	code *engine.Program
}

// Compile plans m, packs its weights and generates its code. A target that this machine lacks is
// an error, unless [WithReference] is given. The program depends on neither ctx nor m. Close it when done.
// If nothing else holds m, its weights go back to the system while they are packed, by a few garbage collections.
//
// A saved plan is compiled as it is, unless an option asks for another: a target, a GPU, a preferred
// format, a layout context, a placement, a pin, a port, costs, tuning, or an instruction set, a precision
// or outputs that differ from its own. Where this processor, this GPU or this release lacks one of its
// kernels, it is planned again with a notice. So is an ONNX file that holds a plan for another machine.
func Compile(ctx context.Context, m *Model, options ...Option) (_ *Program, err error) {
	defer panics.Catch(&err)
	code, err := engine.Compile(ctx, m, apply(options))
	if err != nil {
		return nil, err
	}
	p := &Program{code}
	runtime.AddCleanup(p, func(code *engine.Program) { _ = code.Close() }, code) // nobody is left to hear of an error
	return p, nil
}

// Inputs describes the tensors that a run reads.
func (p *Program) Inputs() []Port { return describe(p.Graph().Inputs) }

// Outputs describes the tensors that a run writes. The shape of one whose type is Dynamic is known only after a run.
func (p *Program) Outputs() []Port { return describe(p.Graph().Outputs) }

func describe(ports []graph.Port) []Port {
	return lists.Map(ports, func(port graph.Port) Port {
		t := port.Value.Type
		t.Shape = slices.Clone(t.Shape)
		return Port{port.Name, t}
	})
}

// NewOutputs returns tensors for [Program.RunInto] to write. One that the system has no memory
// for is left without a buffer, which RunInto then reports.
func (p *Program) NewOutputs() []*Tensor { return p.code.NewOutputs() }

// Run returns new outputs, in their ports' formats. It converts an input that is in another format
// than its port's, and changes none.
func (p *Program) Run(ctx context.Context, inputs ...*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	return p.code.RunNew(ctx, inputs)
}

// RunNamed is [Program.Run] with the inputs and the outputs under their ports' names.
func (p *Program) RunNamed(ctx context.Context, inputs map[string]*Tensor) (_ map[string]*Tensor, err error) {
	defer panics.Catch(&err)
	ordered, err := engine.InOrder(p.code.InputNames(), inputs)
	if err != nil {
		return nil, err
	}
	outputs, err := p.Run(ctx, ordered...)
	return engine.ByName(p.Graph().Outputs, outputs), err
}

// RunInto is Run with the caller's buffers, which must be in their ports' formats. An output must share
// memory with no other tensor. It allocates nothing, once an earlier run has left an arena to reuse.
// In a model whose shapes depend on values it does allocate, and it gives the tensor for a dynamic output
// the shape of the result, and a new buffer if its own is too short.
func (p *Program) RunInto(ctx context.Context, inputs, outputs []*Tensor) (err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	return p.code.RunInto(ctx, inputs, outputs)
}

// Time is RunInto that also stores how long each node of [Program.Graph] took.
func (p *Program) Time(ctx context.Context, inputs, outputs []*Tensor, times []time.Duration) (err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	return p.code.Time(ctx, inputs, outputs, times)
}

// TimeDevice is RunInto that returns the time of the GPU's kernels, without transfers. It is 0 for a plan that has none.
func (p *Program) TimeDevice(ctx context.Context, inputs, outputs []*Tensor) (_ time.Duration, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	return p.code.TimeDevice(ctx, inputs, outputs)
}

// Observe is RunInto that also shows a copy of each value that is written out whole on the CPU.
func (p *Program) Observe(ctx context.Context, inputs, outputs []*Tensor, observe func(*graph.Value, *Tensor)) (err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	return p.code.Observe(ctx, inputs, outputs, observe)
}

// Graph returns the plan that the program follows. It must not be changed. The program holds its weights
// only as its kernels read them, so the tensors in its operators have types, but no elements. [Optimize] gives a whole plan.
func (p *Program) Graph() *graph.Graph { return p.code.Graph() }

// ArenaBytes returns the working memory that each run in progress holds.
func (p *Program) ArenaBytes() int { return p.code.ArenaBytes() }

// Close waits for the runs in progress, and frees the program's code, memory and threads. Later runs
// fail with [dispatch.ErrClosed]. A program that is dropped is closed some time after the garbage
// collector finds it, but that memory is outside the Go heap, and does nothing to start a collection.
func (p *Program) Close() (err error) {
	defer panics.Catch(&err)
	return p.code.Close()
}
