package gopt

import (
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/lower"
)

// typical gives the numbers that open extents are priced at, so that a cost model never meets one.
// It is nil for a graph that has none.
type typical func(int) int

func (j *job) chooseTypical() (err error) {
	switch {
	case !j.graph.IsOpen():
		return nil
	case j.Typical == nil:
		return errors.New("the graph has open extents, so it needs ranges, or typical shapes to be priced at")
	}
	if j.typical, err = j.graph.Extents(j.Typical...); err != nil {
		return fmt.Errorf("the typical shapes: %w", err)
	}
	return nil
}

// inputShapes returns those that the graph is priced at.
func (j *job) inputShapes() (shapes []formats.Shape) {
	for _, port := range j.graph.Inputs {
		shapes = append(shapes, port.Value.Bound(j.typical).Shape)
	}
	return shapes
}

func (of typical) op(op graph.Op) graph.Op {
	if of == nil {
		return op
	}
	return graph.BindOp(op, of)
}

func (of typical) types(values ...*graph.Value) []graph.Type {
	types := graph.Types(values)
	for i, t := range types {
		types[i] = t.Bound(of)
	}
	return types
}

// sharing returns what [lower.Share] finds in j's graph at its typical size.
func (j *job) sharing(leaves func(*graph.Node) bool) (*lower.Sharing, error) {
	if j.typical == nil {
		return lower.Share(j.graph, leaves), nil
	}
	bound, err := j.graph.Bind(j.Typical...)
	if err != nil {
		return nil, fmt.Errorf("the typical shapes: %w", err)
	}
	s := lower.Share(bound, leaves)
	carry := func(from, to *graph.Value) { s.Dense[to], s.RelayoutCopies[to] = s.Dense[from], s.RelayoutCopies[from] }
	for i, port := range j.graph.Inputs {
		carry(bound.Inputs[i].Value, port.Value)
	}
	for i, n := range j.graph.Nodes {
		s.InPlace[n], s.Copies[n] = s.InPlace[bound.Nodes[i]], s.Copies[bound.Nodes[i]]
		for k, v := range n.Outputs {
			carry(bound.Nodes[i].Outputs[k], v)
		}
	}
	return s, nil
}
