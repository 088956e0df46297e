package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model"
)

// Program is compiled code, with what its runs may have to compile.
type Program struct {
	*dispatch.Program
	// declared holds the inputs as the model has them.
	declared   []model.Input
	converters converters
	subgraphs  *subgraphs
}

// RunNew converts the inputs that are in other formats than their ports', and returns new outputs.
func (p *Program) RunNew(ctx context.Context, inputs []*graph.Tensor) ([]*graph.Tensor, error) {
	converted := conversions.Get().(*converted)
	defer converted.release()
	if err := p.convert(converted, inputs); err != nil {
		return nil, err
	}
	outputs, err := newOutputs(p.Graph())
	if err == nil {
		err = p.Run(ctx, converted.inputs, outputs)
	}
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto writes the caller's outputs.
func (p *Program) RunInto(ctx context.Context, inputs, outputs []*graph.Tensor) error {
	return p.advise(inputs, p.Run(ctx, inputs, outputs))
}

// NewOutputs leaves the tensors that the system has no memory for without a buffer.
func (p *Program) NewOutputs() []*graph.Tensor {
	outputs, _ := newOutputs(p.Graph())
	return outputs
}

func newOutputs(g *graph.Graph) (outputs []*graph.Tensor, failure error) {
	outputs = make([]*graph.Tensor, len(g.Outputs))
	for i, port := range g.Outputs {
		outputs[i] = &graph.Tensor{Type: port.Value.Type}
		outputs[i].Shape = slices.Clone(port.Value.Shape)
		if err := allocate(outputs[i]); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("output %q: %w", port.Name, err))
		}
	}
	return outputs, failure
}

func allocate(t *graph.Tensor) (err error) {
	defer panics.Catch(&err)
	*t = *graph.NewTensor(t.Type)
	return nil
}

// Close waits for the runs in progress, and frees all that the program holds.
func (p *Program) Close() error {
	return errors.Join(p.Program.Close(), p.subgraphs.close(), p.converters.close())
}
