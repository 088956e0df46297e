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
	places, placed, uses := map[*graph.Node][]bool{}, map[*graph.Value]bool{}, g.Uses()
	for _, n := range g.Nodes {
		if _, joins := n.Op.(opr.Concat); !joins {
			continue
		}
		for _, v := range n.Inputs {
			free := !placed[v] && v.Producer != nil && ownsOutput(v.Producer.Op) && !slices.ContainsFunc(uses[v], needsDense)
			placed[v] = true
			places[n] = append(places[n], free)
		}
	}
	return places
}

// ownsOutput reports whether op's output is never a view of something else.
func ownsOutput(op graph.Op) bool {
	switch op.(type) {
	case opr.Constant, opr.Reshape, opr.Reinterpret, opr.Slice, opr.Transpose:
		return false
	default:
		return true
	}
}

// needsDense reports whether a use, nil for the graph's caller, cannot take a strided view.
func needsDense(use *graph.Node) bool {
	if use == nil {
		return true
	}
	switch use.Op.(type) {
	case opr.Reshape, opr.Transpose:
		return true
	default:
		return false
	}
}
