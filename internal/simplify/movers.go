package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// sliceUp gives each used output of a Split, and a run of fixed indices, a Slice.
func sliceUp(e *editor, n *graph.Node) {
	if op, ok := n.Op.(opr.Lookup); ok {
		fixIndices(e, n, op)
	}
	switch op := n.Op.(type) {
	case opr.Split:
		x := n.Inputs[0]
		for i, part := range op.Slices(x.Shape) {
			e.replace(n.Outputs[i], e.move(n.Name+"/part", part, x))
		}
	case opr.Gather:
		x := n.Inputs[0]
		if isRun(op.Indices) {
			e.set(n, opr.SliceAlong(x.Shape, op.Axis, op.Indices[0], len(op.Indices)), x)
		}
	}
}

// fixIndices leaves an index that is out of range to fail when the graph runs.
func fixIndices(e *editor, n *graph.Node, op opr.Lookup) {
	c, ok := chain.As[opr.Constant](n.Inputs[1].Producer)
	gather, length := opr.Gather{Axis: op.Axis}, n.Inputs[0].Shape[op.Axis]
	if !ok || extent.IsOpen(length) {
		return
	}
	for _, i := range c.Value.Float64s() {
		if i < float64(-length) || i >= float64(length) {
			return
		}
		gather.Indices = append(gather.Indices, (int(i)+length)%length)
	}
	e.set(n, gather, n.Inputs[0])
}

func isRun(indices []int) bool {
	for i, index := range indices {
		if index != indices[0]+i {
			return false
		}
	}
	return len(indices) > 0 && indices[0] >= 0
}

// mergeMovers makes one node of two that move data in the same way, and drops a Concat's empty parts.
func mergeMovers(e *editor, n *graph.Node) {
	isEmpty := func(v *graph.Value) bool { return v.Shape.Size() == 0 }
	switch {
	case len(n.Inputs) == 1:
		op, x := merged(n.Op, n.Inputs[0])
		if x != n.Inputs[0] {
			e.set(n, op, x)
		}
	case chain.Is[opr.Concat](n) && !isEmpty(result(n)) && slices.ContainsFunc(n.Inputs, isEmpty):
		e.set(n, n.Op, slices.DeleteFunc(slices.Clone(n.Inputs), isEmpty)...)
	}
}

// merged returns an operator and an input that give op(x), from further up if it can.
func merged(op graph.Op, x *graph.Value) (graph.Op, *graph.Value) {
	switch op := op.(type) {
	case opr.Reshape:
		if t, ok := chain.As[opr.Transpose](x.Producer); ok && keepsOrder(t.Perm, source(x).Shape) || chain.Is[opr.Reshape](x.Producer) {
			return merged(op, source(x))
		}
	case opr.Transpose:
		if inner, ok := chain.As[opr.Transpose](x.Producer); ok {
			return merged(opr.Transpose{Perm: lists.Pick(inner.Perm, op.Perm)}, source(x))
		}
		if chain.Is[opr.Reshape](x.Producer) && keepsOrder(op.Perm, x.Shape) {
			return merged(opr.Reshape{Shape: lists.Pick(x.Shape, op.Perm)}, source(x))
		}
	case opr.Slice:
		if inner, ok := chain.As[opr.Slice](x.Producer); ok {
			return sliceOfSlice(op, inner), source(x)
		}
	case opr.Pad:
		if inner, ok := chain.As[opr.Pad](x.Producer); ok && grows(inner) && grows(op) && inner.BorderValue == op.BorderValue {
			return opr.Pad{Before: added(inner.Before, op.Before), After: added(inner.After, op.After), Border: op.Border, BorderValue: op.BorderValue}, source(x)
		}
	case opr.Reinterpret:
		if chain.Is[opr.Reinterpret](x.Producer) {
			return op, source(x)
		}
	}
	return op, x
}

// grows reports whether p only adds a constant around its input.
func grows(p opr.Pad) bool {
	return p.Border == opr.BorderConstant && all(slices.Concat(p.Before, p.After), func(count int) bool { return count >= 0 })
}

func added(a, b []int) []int {
	return lists.Of(len(a), func(i int) int { return extent.Add(a[i], b[i]) })
}

func sliceOfSlice(outer, inner opr.Slice) opr.Slice {
	s := opr.Slice{Start: make([]int, len(outer.Size)), Step: ones(len(outer.Size)), Size: outer.Size}
	for axis, size := range outer.Size {
		s.Start[axis] = extent.Add(inner.Start[axis], extent.Mul(outer.Start[axis], inner.Step[axis]))
		if size > 1 {
			s.Step[axis] = outer.Step[axis] * inner.Step[axis]
		}
	}
	return s
}

// move is add, but merges op with the node before, and gives back an input that op would not change.
func (e *editor) move(stem string, op graph.Op, inputs ...*graph.Value) *graph.Value {
	if len(inputs) > 1 {
		return e.add(stem, op, inputs...)
	}
	op, x := merged(op, inputs[0])
	y := e.add(stem, op, x)
	if !isIdentity(y.Producer) {
		return y
	}
	return x
}

func (e *editor) reshape(x *graph.Value, shape ...int) *graph.Value {
	return e.move(x.Name+"/reshaped", opr.Reshape{Shape: shape}, x)
}

func (e *editor) transpose(x *graph.Value, perm ...int) *graph.Value {
	return e.move(x.Name+"/transposed", opr.Transpose{Perm: perm}, x)
}

func inverse(perm []int) []int {
	back := make([]int, len(perm))
	for i, from := range perm {
		back[from] = i
	}
	return back
}
