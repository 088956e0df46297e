package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// InPlace says, for each input of each Concat, whether its producer may write it straight
// into the result, formats permitting. It must have memory of its own to give up, nothing
// may need it dense, and it lives in the first Concat that can take it.
func InPlace(g *graph.Graph) map[*graph.Node][]bool {
	if !slices.ContainsFunc(g.Nodes, is[opr.Concat]) {
		return nil
	}
	places, free := map[*graph.Node][]bool{}, movable(g)
	for _, n := range g.Nodes {
		for i := 0; is[opr.Concat](n) && i < len(n.Inputs); i++ {
			places[n] = append(places[n], free[n.Inputs[i]])
			delete(free, n.Inputs[i])
		}
	}
	return places
}

// movable returns the values that may lie with gaps whatever the plan, in which any Slice or
// Transpose may become a view.
func movable(g *graph.Graph) map[*graph.Value]bool {
	free := map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		inputs, outputs := Gaps(n, is[opr.Transpose](n), !hasKernel(n))
		for _, v := range n.Inputs[inputs:] {
			delete(free, v)
		}
		if outputs && !is[opr.Slice](n) {
			free[n.Outputs[0]] = true
		}
	}
	for _, port := range g.Outputs {
		delete(free, port.Value)
	}
	return free
}

func hasKernel(n *graph.Node) bool {
	if len(n.Outputs) != 1 {
		return false
	}
	_, ok := Tasks(n.Op, Dense(graph.Types(n.Inputs), 1), Whole(n.Outputs[0].Type, 0))
	return ok
}

func is[Op graph.Op](n *graph.Node) bool {
	_, ok := n.Op.(Op)
	return ok
}
