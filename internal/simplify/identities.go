package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// dropIdentities removes a node that gives back its input.
func dropIdentities(e *editor, n *graph.Node) {
	if isIdentity(n) {
		e.replace(result(n), n.Inputs[0])
	}
}

func isIdentity(n *graph.Node) bool {
	if len(n.Inputs) != 1 || !n.Inputs[0].Equal(result(n).Type) {
		return false
	}
	x := n.Inputs[0].Type
	switch op := n.Op.(type) {
	case opr.Reshape, opr.Relayout, opr.Cast, opr.Reinterpret, opr.TypeCvt:
		return true
	case opr.Transpose:
		return keepsOrder(op.Perm, x.Shape)
	case opr.Elemwise:
		return len(op.Steps) == 0
	case opr.Reduce:
		return op.Mode != opr.ArgMax && op.Mode != opr.ArgMin
	case opr.Pooling:
		return op.Over(x.Shape) == opr.Square(1, 1, 0)
	case opr.Resize:
		return len(op.Post) == 0 && all(op.Factors, func(f float32) bool { return f == 1 })
	case opr.Mover:
		m := op.IndexMap([]graph.Type{x})
		return all(lists.Count(len(x.Shape)), func(axis int) bool { return m.Keeps(axis, x.Shape[axis]) })
	default:
		return false
	}
}

// keepsOrder reports whether perm moves only axes of extent 1, and so no element.
func keepsOrder(perm []int, shape formats.Shape) bool {
	return slices.IsSorted(slices.DeleteFunc(slices.Clone(perm), func(axis int) bool { return shape[axis] == 1 }))
}
