package layoutopt

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// RunNamed is [Program.Run] with the inputs and the outputs under their ports' names.
func (p *Program) RunNamed(ctx context.Context, inputs map[string]*Tensor) (_ map[string]*Tensor, err error) {
	defer panics.Catch(&err)
	names := make([]string, len(p.graph.Inputs))
	for i, port := range p.graph.Inputs {
		names[i] = port.Name
	}
	ordered, err := inOrder(names, inputs)
	if err != nil {
		return nil, err
	}
	return p.runNamed(ctx, ordered)
}

func (p *Program) runNamed(ctx context.Context, inputs []*Tensor) (map[string]*Tensor, error) {
	outputs, err := p.Run(ctx, inputs...)
	if err != nil {
		return nil, err
	}
	named := make(map[string]*Tensor, len(outputs))
	for i, port := range p.graph.Outputs {
		named[port.Name] = outputs[i]
	}
	return named, nil
}

func inOrder(names []string, inputs map[string]*Tensor) ([]*Tensor, error) {
	if err := checkInputNames(inputs, names); err != nil {
		return nil, err
	}
	ordered := make([]*Tensor, len(names))
	for i, name := range names {
		if ordered[i] = inputs[name]; ordered[i] == nil {
			return nil, fmt.Errorf("input %q is missing", name)
		}
	}
	return ordered, nil
}

func checkInputNames[V any](given map[string]V, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) {
			return suggest.Unknown("input", name, known)
		}
	}
	return nil
}
