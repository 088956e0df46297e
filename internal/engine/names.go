package engine

import (
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// InOrder returns the named inputs in the order of names.
func InOrder(names []string, inputs map[string]*graph.Tensor) ([]*graph.Tensor, error) {
	if err := checkInputNames(inputs, names); err != nil {
		return nil, &graph.InputError{Err: err}
	}
	ordered := make([]*graph.Tensor, len(names))
	for i, name := range names {
		ordered[i] = inputs[name]
		if ordered[i] == nil {
			return nil, graph.InputErrorf(name, "input %q is missing", name)
		}
	}
	return ordered, nil
}

// ByName returns a run's outputs under their ports' names, or nil if there are none.
func ByName(ports []graph.Port, outputs []*graph.Tensor) map[string]*graph.Tensor {
	if outputs == nil {
		return nil
	}
	named := make(map[string]*graph.Tensor, len(outputs))
	for i, port := range ports {
		named[port.Name] = outputs[i]
	}
	return named
}

// InputNames names the tensors of a run, in order.
func (p *Program) InputNames() []string { return portNames(p.Graph().Inputs) }

func portNames(ports []graph.Port) []string {
	return lists.Map(ports, func(port graph.Port) string { return port.Name })
}

func checkInputNames[V any](given map[string]V, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) {
			return suggest.Unknown("input", name, known)
		}
	}
	return nil
}
