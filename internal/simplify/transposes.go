package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// sinkTransposes turns each operator that can be turned so that it works on the axes of the
// convolutions around it. Turning f by p makes it T(f'(T(x, p)), 1/p): the inner Transpose cancels
// one that was pending on x, and the outer one is pending on the result, and dies if every
// reader turns too. So Transposes gather at the ports, at Reshapes, and where axes really change.
func sinkTransposes(e *editor) {
	if !slices.ContainsFunc(e.g.Nodes, chain.Is[opr.Transpose]) {
		return
	}
	t := turner{wishes: findWishes(e.g), upright: map[*graph.Value]bool{}}
	e.sweep(mergeMovers, dropIdentities, t.turn)
}

type turner struct {
	wishes map[*graph.Value]wish
	// upright holds the values whose axes are N, C, H and W, because an image operator made them so.
	upright map[*graph.Value]bool
}

// A wish is the permutation that is applied to a value further on.
// It is firm if an image operator then reads the result.
type wish struct {
	perm []int
	firm bool
}

// strength resolves a conflict between readers. Staying put beats moving, or a value would turn back and forth.
func (w wish) strength() int {
	switch {
	case !w.firm:
		return 0
	case !slices.IsSorted(w.perm):
		return 1
	default:
		return 2
	}
}

// isImageOperator reports whether n's kernels take its first input for N, C, H and W.
func isImageOperator(n *graph.Node) bool {
	if chain.Is[opr.Resize](n) {
		from, to := n.Inputs[0].Shape, result(n).Shape
		return len(to) == 4 && from[:formats.H].Equal(to[:formats.H]) && from[formats.W] != to[formats.W]
	}
	return chain.Is[opr.Convolver](n) || chain.Is[opr.Pooling](n) || chain.Is[opr.WarpPerspective](n)
}

func canTurn(n *graph.Node) bool {
	if op, ok := chain.As[opr.Chained](n); ok && slices.ContainsFunc(op.Chain(), func(p opr.PostOp) bool { return p.Extend }) {
		return false
	}
	return chain.Is[opr.Permutable](n) && all(n.Inputs, func(v *graph.Value) bool { return len(v.Shape) == len(result(n).Shape) })
}

func findWishes(g *graph.Graph) map[*graph.Value]wish {
	wishes := map[*graph.Value]wish{}
	grant := func(w wish, values ...*graph.Value) {
		for _, v := range values {
			if len(w.perm) == len(v.Shape) && w.strength() >= wishes[v].strength() {
				wishes[v] = w
			}
		}
	}
	for _, n := range slices.Backward(g.Nodes) {
		t, transposes := chain.As[opr.Transpose](n)
		switch {
		case transposes:
			w := wish{perm: t.Perm}
			later := wishes[result(n)]
			if later.firm {
				w = wish{lists.Pick(t.Perm, later.perm), true}
			}
			grant(w, n.Inputs[0])
		case isImageOperator(n):
			// A residual is wished for as it was before its sum was fused.
			grant(wishes[result(n)], n.Inputs[1:]...)
			grant(wish{lists.Count(len(n.Inputs[0].Shape)), true}, n.Inputs[0])
		case canTurn(n) || chain.Is[opr.Shuffle](n):
			grant(wishes[result(n)], n.Inputs...)
		}
	}
	return wishes
}

func (t turner) turn(e *editor, n *graph.Node) {
	inherits := slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return t.upright[v] })
	if isImageOperator(n) || inherits && (canTurn(n) || chain.Is[opr.Shuffle](n)) {
		t.upright[result(n)] = true
		return
	}
	if !canTurn(n) || chain.Is[opr.Chained](n) && !all(chain.Of(n).Steps, func(s chain.Step) bool { return s.Value == nil || e.mayCopy(s.Value) }) {
		return
	}
	perm, upright := t.choose(n)
	if slices.IsSorted(perm) {
		return
	}
	inputs := lists.Map(n.Inputs, func(v *graph.Value) *graph.Value { return e.transpose(v, perm...) })
	turned := e.add(n.Name+"/turned", n.Op.(opr.Permutable).Permuted(perm), inputs...)
	t.upright[turned] = upright || isImageOperator(turned.Producer)
	e.wrap(n, opr.Transpose{Perm: inverse(perm)}, turned)
}

// choose returns the permutation to turn n by, or nil, and whether that makes an input upright.
func (t turner) choose(n *graph.Node) (perm []int, upright bool) {
	w := t.wishes[result(n)]
	costsNothing := func(perm []int) bool {
		return all(n.Inputs, func(v *graph.Value) bool {
			return slices.Equal(undoing(v), perm) || isConstant(v) || keepsOrder(perm, v.Shape)
		})
	}
	for _, v := range n.Inputs {
		perm := undoing(v)
		if perm != nil && t.upright[source(v)] && (w.firm && slices.Equal(w.perm, perm) || costsNothing(perm)) {
			return perm, true
		}
	}
	cancels := func(v *graph.Value) bool { return slices.Equal(undoing(v), w.perm) }
	if w.firm || w.perm != nil && slices.ContainsFunc(n.Inputs, cancels) && costsNothing(w.perm) {
		return w.perm, false
	}
	return nil, false
}

// undoing returns the permutation that cancels the Transpose that makes v, or nil if none does.
func undoing(v *graph.Value) []int {
	if t, ok := chain.As[opr.Transpose](v.Producer); ok {
		return inverse(t.Perm)
	}
	return nil
}
