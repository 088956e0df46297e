package layoutopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Program is a model compiled for one machine and one size of input. It is safe to use from many
// goroutines. Tensors go in and come out in the order of [Program.Inputs] and [Program.Outputs].
// Cancelling a run's context stops it between operators.
type Program struct {
	graph    *graph.Graph
	executor executor
}

// executor is generated code, or the reference evaluator.
type executor interface {
	Run(ctx context.Context, in, out []*Tensor) error
	Time(ctx context.Context, in, out []*Tensor, times []time.Duration) error
	Observe(ctx context.Context, in, out []*Tensor, observe func(*graph.Value, *Tensor)) error
	ArenaBytes() int
	Close() error
}

// Inputs describes the tensors that a run reads.
func (p *Program) Inputs() []Port { return describe(p.graph.Inputs) }

// Outputs describes the tensors that a run writes.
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
	if err := checkCount("input", p.graph.Inputs, inputs); err != nil {
		return nil, err
	}
	converted := make([]*Tensor, len(inputs))
	for i, port := range p.graph.Inputs {
		if err := port.Value.Accepts(inputs[i]); err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		// The port's encoding says what belongs in padding lanes.
		given := Tensor{Type: port.Value.In(inputs[i].Format), Data: inputs[i].Data}
		converted[i] = given.To(port.Value.Format)
	}
	outputs := p.NewOutputs()
	if err := p.executor.Run(ctx, converted, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is Run with the caller's buffers, and allocates nothing. All must be in their ports'
// formats, and an output must share memory with no other tensor.
func (p *Program) RunInto(ctx context.Context, inputs, outputs []*Tensor) error {
	return p.executor.Run(ctx, inputs, outputs)
}

// Time is RunInto that also stores how long each node of [Program.Graph] took.
func (p *Program) Time(ctx context.Context, inputs, outputs []*Tensor, times []time.Duration) error {
	return p.executor.Time(ctx, inputs, outputs, times)
}

// Observe is RunInto that also shows each value that is written out whole on the CPU.
// The tensor is valid only until observe returns.
func (p *Program) Observe(ctx context.Context, inputs, outputs []*Tensor, observe func(*graph.Value, *Tensor)) error {
	return p.executor.Observe(ctx, inputs, outputs, observe)
}

// Graph returns the plan that the program follows. It must not be changed.
func (p *Program) Graph() *graph.Graph { return p.graph }

// ArenaBytes returns the working memory that each run in progress holds.
// It is 0 for the reference evaluator, which allocates as it goes.
func (p *Program) ArenaBytes() int { return p.executor.ArenaBytes() }

// Close releases the program's code, memory and threads. Later runs fail.
func (p *Program) Close() error { return p.executor.Close() }

func checkCount(role string, ports []graph.Port, tensors []*Tensor) error {
	if len(tensors) != len(ports) {
		return fmt.Errorf("got %d %s tensors, want %d", len(tensors), role, len(ports))
	}
	return nil
}

// checkBuffers refuses tensors that could not be used as they lie.
func checkBuffers(role string, ports []graph.Port, tensors []*Tensor) error {
	if err := checkCount(role, ports, tensors); err != nil {
		return err
	}
	for i, port := range ports {
		t := tensors[i]
		if err := port.Value.Accepts(t); err != nil {
			return fmt.Errorf("%s %q: %w", role, port.Name, err)
		}
		if !formats.SameBytes(t.Shape, t.Format, port.Value.Format) {
			return fmt.Errorf("%s %q: it is in %s, want %s", role, port.Name, t.Format, port.Value.Format)
		}
	}
	return nil
}
