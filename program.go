package layoutopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
)

// Program is a model compiled for one machine and one size of input. It is safe to use from many
// goroutines. Tensors go in and come out in the order of [Program.Inputs] and [Program.Outputs].
// Cancelling a run's context stops it between operators.
type Program struct {
	graph *graph.Graph
	code  *dispatch.Program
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

// NewOutputs returns tensors for [Program.RunInto] to write.
func (p *Program) NewOutputs() []*Tensor {
	outputs := make([]*Tensor, len(p.graph.Outputs))
	for i, port := range p.graph.Outputs {
		outputs[i] = graph.NewTensor(ownType(port))
	}
	return outputs
}

// Run returns new outputs, in their ports' formats. It converts an input that is in another format
// than its port's, and changes none.
func (p *Program) Run(ctx context.Context, inputs ...*Tensor) ([]*Tensor, error) {
	if len(inputs) != len(p.graph.Inputs) {
		return nil, fmt.Errorf("got %d inputs, want %d", len(inputs), len(p.graph.Inputs))
	}
	converted := make([]*Tensor, len(inputs))
	for i, port := range p.graph.Inputs {
		if inputs[i] != nil && inputs[i].DeviceAddress != 0 {
			converted[i] = inputs[i]
			continue
		}
		if err := port.Value.Accepts(inputs[i]); err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		// The port's encoding says what belongs in padding lanes.
		given := Tensor{Type: port.Value.In(inputs[i].Format), Data: inputs[i].Data}
		converted[i] = given.To(port.Value.Format)
	}
	outputs := p.NewOutputs()
	if err := p.code.Run(ctx, converted, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is Run with the caller's buffers, which must be in their ports' formats. An output must share
// memory with no other tensor. It allocates nothing, once an earlier run has left an arena to reuse.
// In a model whose shapes depend on values it does allocate, and it gives the tensor for a dynamic output
// the shape of the result, and a new buffer if its own is too short.
func (p *Program) RunInto(ctx context.Context, inputs, outputs []*Tensor) error {
	return p.code.Run(ctx, inputs, outputs)
}

// Time is RunInto that also stores how long each node of [Program.Graph] took.
func (p *Program) Time(ctx context.Context, inputs, outputs []*Tensor, times []time.Duration) error {
	return p.code.Time(ctx, inputs, outputs, times)
}

// TimeDevice is RunInto that returns the time of the GPU's kernels, without transfers. It is 0 for a plan that has none.
func (p *Program) TimeDevice(ctx context.Context, inputs, outputs []*Tensor) (time.Duration, error) {
	return p.code.TimeDevice(ctx, inputs, outputs)
}

// Observe is RunInto that also shows a copy of each value that is written out whole on the CPU.
func (p *Program) Observe(ctx context.Context, inputs, outputs []*Tensor, observe func(*graph.Value, *Tensor)) error {
	return p.code.Observe(ctx, inputs, outputs, observe)
}

// Graph returns the plan that the program follows. It must not be changed.
func (p *Program) Graph() *graph.Graph { return p.graph }

// ArenaBytes returns the working memory that each run in progress holds.
func (p *Program) ArenaBytes() int { return p.code.ArenaBytes() }

// Close waits for the runs in progress, and frees the program's code, memory and threads, which the
// garbage collector does not. Later runs fail with [dispatch.ErrClosed].
func (p *Program) Close() error { return p.code.Close() }
