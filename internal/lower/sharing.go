package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
)

// Sharing says which values of a graph may alias, whatever formats they get. The pass prices by
// it, and tensor placement can always honour it, so a kernel that is priced as free never copies.
type Sharing struct {
	// InPlace says, for each input of each Concat, that its producer may write it straight into
	// the result, formats permitting. A value lives in the first Concat that can take it.
	InPlace map[*graph.Node][]bool
	// Dense holds the values that some reader needs contiguous.
	Dense map[*graph.Value]bool
	// Copies holds the nodes that could be views, but whose output needs memory of its own.
	Copies map[*graph.Node]bool
	// RelayoutCopies holds the values whose relayouts cannot be views, because the value may be
	// non-contiguous, or because both it and its relayout may have their places fixed.
	RelayoutCopies map[*graph.Value]bool
}

// Share works out the sharing of g. leaves, if not nil, reports whether a node leaves the device of
// the others, so that its operands are transferred, which takes them contiguous.
func Share(g *graph.Graph, leaves func(*graph.Node) bool) *Sharing {
	s := &Sharing{
		InPlace: map[*graph.Node][]bool{}, Dense: map[*graph.Value]bool{},
		Copies: map[*graph.Node]bool{}, RelayoutCopies: map[*graph.Value]bool{},
	}
	s.claimOutputs(g)
	if slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return is[opr.Concat](n) || is[opr.Slice](n) }) {
		s.findDense(g, leaves)
		s.fillConcats(g)
	}
	return s
}

// claimOutputs follows each output back through views. The value at the end must be free to be
// written into the caller's buffer, or else the view that reads it copies.
func (s *Sharing) claimOutputs(g *graph.Graph) {
	claimed := map[*graph.Value]bool{}
	taken := func(v *graph.Value) bool { return claimed[v] || region.IsInput(v) || is[opr.Constant](v.Producer) }
	var outputs []*graph.Value
	for _, v := range region.Outputs(g) {
		if taken(v) {
			s.RelayoutCopies[v] = true
		} else {
			claimed[v], outputs = true, append(outputs, v)
		}
		s.Dense[v] = true
	}
	for _, v := range outputs {
		for n := v.Producer; ruleOf(n.Op).alias != nil && !n.IsDynamic(); n = n.Inputs[0].Producer {
			if is[opr.Slice](n) || taken(n.Inputs[0]) {
				s.Copies[n] = true
				break
			}
			claimed[n.Inputs[0]] = true
		}
	}
}

// findDense takes any Slice or Transpose that can be a view to be one.
func (s *Sharing) findDense(g *graph.Graph, leaves func(*graph.Node) bool) {
	for _, n := range slices.Backward(g.Nodes) {
		inputs, outputs := Strided(n, is[opr.Transpose](n), !hasKernel(n) || leaves != nil && leaves(n))
		for _, v := range n.Outputs {
			s.Dense[v] = s.Dense[v] || !outputs
		}
		if s.maySliceInPlace(n) {
			if s.Dense[n.Outputs[0]] {
				inputs = 0 // only a part of a contiguous tensor is sure to be contiguous
			} else {
				s.RelayoutCopies[n.Outputs[0]] = true
			}
		}
		for _, v := range n.Inputs[inputs:] {
			s.Dense[v] = true
		}
	}
}

func (s *Sharing) maySliceInPlace(n *graph.Node) bool {
	slice, ok := n.Op.(opr.Slice)
	return ok && !s.Copies[n] && !slices.ContainsFunc(slice.Step, func(step int) bool { return step != 1 })
}

func (s *Sharing) fillConcats(g *graph.Graph) {
	read := map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		if !is[opr.Concat](n) {
			continue
		}
		for _, v := range n.Inputs {
			inPlace := !read[v] && !s.Dense[v] && v.Producer != nil && !s.maySliceInPlace(v.Producer)
			s.InPlace[n], read[v] = append(s.InPlace[n], inPlace), true
			s.RelayoutCopies[v] = s.RelayoutCopies[v] || inPlace
		}
	}
}

func hasKernel(n *graph.Node) bool {
	if len(n.Outputs) != 1 || n.IsDynamic() {
		return false
	}
	_, ok := Tasks(n.Op, Dense(graph.Types(n.Inputs), 1), Whole(n.Outputs[0].Type, 0))
	return ok
}

func is[Op graph.Op](n *graph.Node) bool {
	_, ok := n.Op.(Op)
	return ok && !n.IsDynamic()
}
