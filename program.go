package layoutopt

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model"
)

// Program is a model compiled for one machine and one size of input. It is safe to use from many
// goroutines. Tensors go in and come out in the order of [Program.Inputs] and [Program.Outputs].
// Cancelling a run's context stops it between operators.
type Program struct {
	graph *graph.Graph
	// declared holds the inputs as the model has them.
	declared *[]model.Input
	resources
}

// resources is what a program holds outside the Go heap. A cleanup closes it, so a method that
// uses it must keep the program alive.
type resources struct {
	code       *dispatch.Program
	converters *converters
}

func (r resources) close() error { return errors.Join(r.code.Close(), r.converters.close()) }

func (r *request) newProgram(code *dispatch.Program) *Program {
	p := &Program{graph: code.Graph(), declared: new(r.inputs), resources: resources{code, &converters{isa: r.isa}}}
	if r.shared == nil { // else its session closes it
		runtime.AddCleanup(p, func(r resources) { _ = r.close() }, p.resources) // nobody is left to hear of an error
	}
	return p
}

// Inputs describes the tensors that a run reads.
func (p *Program) Inputs() []Port { return describe(p.graph.Inputs) }

// Outputs describes the tensors that a run writes. The shape of one whose type is Dynamic is known only after a run.
func (p *Program) Outputs() []Port { return describe(p.graph.Outputs) }

func describe(ports []graph.Port) []Port {
	described := make([]Port, len(ports))
	for i, port := range ports {
		described[i] = Port{port.Name, ownType(port)}
	}
	return described
}

// ownType returns a port's type with a shape that the caller may change.
func ownType(port graph.Port) graph.Type {
	t := port.Value.Type
	t.Shape = slices.Clone(t.Shape)
	return t
}

// NewOutputs returns tensors for [Program.RunInto] to write. One that the system has no memory
// for is left without a buffer, which RunInto then reports.
func (p *Program) NewOutputs() []*Tensor {
	outputs := make([]*Tensor, len(p.graph.Outputs))
	for i, port := range p.graph.Outputs {
		outputs[i] = &Tensor{Type: ownType(port)}
		_ = allocate(outputs[i])
	}
	return outputs
}

func allocate(t *Tensor) (err error) {
	defer panics.Catch(&err)
	*t = *graph.NewTensor(t.Type)
	return nil
}

// Run returns new outputs, in their ports' formats. It converts an input that is in another format
// than its port's, and changes none.
func (p *Program) Run(ctx context.Context, inputs ...*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	converted := conversions.Get().(*converted)
	defer converted.release()
	if err := p.convert(converted, inputs); err != nil {
		return nil, err
	}
	outputs := make([]*Tensor, len(p.graph.Outputs))
	for i, port := range p.graph.Outputs {
		outputs[i] = &Tensor{Type: ownType(port)}
		if err := allocate(outputs[i]); err != nil {
			return nil, fmt.Errorf("output %q: %w", port.Name, err)
		}
	}
	if err := p.code.Run(ctx, converted.inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is Run with the caller's buffers, which must be in their ports' formats. An output must share
// memory with no other tensor. It allocates nothing, once an earlier run has left an arena to reuse.
// In a model whose shapes depend on values it does allocate, and it gives the tensor for a dynamic output
// the shape of the result, and a new buffer if its own is too short.
func (p *Program) RunInto(ctx context.Context, inputs, outputs []*Tensor) (err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(p)
	return p.advise(inputs, p.code.Run(ctx, inputs, outputs))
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

// Graph returns the plan that the program follows. It must not be changed.
func (p *Program) Graph() *graph.Graph { return p.graph }

// ArenaBytes returns the working memory that each run in progress holds.
func (p *Program) ArenaBytes() int { return p.code.ArenaBytes() }

// Close waits for the runs in progress, and frees the program's code, memory and threads. Later runs
// fail with [dispatch.ErrClosed]. A program that is dropped is closed some time after the garbage
// collector finds it, but that memory is outside the Go heap, and does nothing to start a collection.
func (p *Program) Close() (err error) {
	defer panics.Catch(&err)
	return p.close()
}
