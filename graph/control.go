package graph

import (
	"context"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Control is an Op that runs graphs of its own, its bodies. They are planned with the graph that holds it, and
// their nodes' names are unique in all of that. A body reads nothing but its inputs, which lie on the CPU.
type Control interface {
	Op
	Bodies() []*Graph
	// WithBodies returns the operator with others in their place.
	WithBodies([]*Graph) Control
	// EvalBodies returns the outputs, from the reference evaluator. Infer has accepted the inputs' types.
	EvalBodies(ctx context.Context, in []*Tensor) ([]*Tensor, error)
}

// Bodies returns those of a node whose operator is a [Control], and otherwise none.
func (n *Node) Bodies() []*Graph {
	if control, ok := n.Op.(Control); ok {
		return control.Bodies()
	}
	return nil
}

// AllNodes returns g's own nodes, and after them AllNodes of each of their bodies.
func (g *Graph) AllNodes() []*Node {
	all := slices.Clone(g.Nodes)
	for _, n := range g.Nodes {
		for _, body := range n.Bodies() {
			all = append(all, body.AllNodes()...)
		}
	}
	return all
}

func cloneBodies(op Op) Op {
	control, ok := op.(Control)
	if !ok {
		return op
	}
	return control.WithBodies(lists.Map(control.Bodies(), (*Graph).Clone))
}
