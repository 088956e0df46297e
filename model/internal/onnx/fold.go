package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	// foldScratch is the bytes for each element that the reference evaluator may take while it works.
	foldScratch = 32
	// maxFoldWork is the most arithmetic that is done while importing. The rest is left to kernels.
	maxFoldWork = 1 << 32
)

func (b *builder) isFoldable(n *graph.Node) bool {
	if _, ok := n.Op.(graph.Evaluator); !ok || slices.ContainsFunc(n.Inputs, func(v *value) bool { return !b.isConstant(v) }) {
		return false
	}
	if len(graph.OpenExtents(n.Op)) > 0 {
		return false
	}
	counter, ok := n.Op.(graph.WorkCounter)
	return !ok || counter.Work(graph.Types(n.Inputs), graph.Types(n.Outputs)) <= maxFoldWork
}

// hold returns the tensor of a constant, for an operator to hold. Its pages stay untouched
// until fillHeld, so a model that is over the memory limit is refused before it takes any.
// If v is not constant, the node is left to the tail, where its elements are known.
func (b *builder) hold(v *value) *graph.Tensor {
	if !b.isConstant(v) {
		wantFixed(b.ofShapes[v]...)
		return b.look(v)
	}
	nodes := makers(v, func(v *value) bool { return b.constants[v] == nil })
	for _, n := range nodes {
		b.count(n)
	}
	for _, n := range nodes {
		b.allocate(n)
	}
	b.held = append(b.held, v)
	if b.trace != nil {
		b.trace.current.held = append(b.trace.current.held, v)
	}
	return b.constants[v]
}

// fold returns the tensor of a constant whose elements are needed now.
func (b *builder) fold(v *value) *graph.Tensor {
	t := b.hold(v)
	b.fill(v)
	return t
}

func (b *builder) fillHeld() {
	for _, v := range b.held {
		b.fill(v)
	}
}

// makers returns the nodes that v is made by, each after its inputs' own, as far back as values
// are pending. Chains can be too long for recursion.
func makers(v *value, pending func(*value) bool) []*graph.Node {
	if !pending(v) {
		return nil
	}
	var order []*graph.Node
	listed := map[*graph.Node]bool{}
	for stack := []*value{v}; len(stack) > 0; {
		top := stack[len(stack)-1]
		done, seen := listed[top.Producer]
		if !seen && pending(top) {
			listed[top.Producer], stack = false, append(stack, top.Producer.Inputs...)
			continue
		}
		stack = stack[:len(stack)-1]
		if seen && !done {
			listed[top.Producer], order = true, append(order, top.Producer)
		}
	}
	return order
}

// computes reports whether n's result needs memory and work, rather than being a view of what exists.
func computes(n *graph.Node) bool {
	switch n.Op.(type) {
	case opr.Constant, opr.Reshape, opr.Reinterpret:
		return false
	}
	return true
}

// count takes the memory for folding n from the budget.
func (b *builder) count(n *graph.Node) {
	if !computes(n) {
		return
	}
	for _, v := range n.Outputs {
		bail.If(b.budget.Take(int64(v.Bytes())))
	}
	switch n.Op.(type) {
	case opr.Mover, opr.Transpose, opr.Split:
	default:
		for _, v := range slices.Concat(n.Inputs, n.Outputs) {
			b.affordScratch(v.Shape)
		}
	}
}

func (b *builder) affordScratch(shape formats.Shape) {
	bail.If(b.budget.Afford(foldScratch * int64(shape.Size())))
}

func (b *builder) allocate(n *graph.Node) {
	ready := !slices.ContainsFunc(n.Inputs, func(v *value) bool { return b.unfilled[v] })
	var folded []*graph.Tensor // for an earlier graph
	if ready && computes(n) && b.folded != nil {
		folded = memo.Find(b.folded, n.Op, b.tensors(n.Inputs))
	}
	for i, v := range n.Outputs {
		op, ok := n.Op.(opr.Constant)
		switch {
		case ok:
			b.constants[v] = op.Value
		case folded != nil:
			b.constants[v] = &graph.Tensor{Type: v.Type, Data: folded[i].Data}
		case computes(n):
			b.constants[v], b.unfilled[v] = graph.NewTensor(v.Type), true
		default:
			b.constants[v], b.unfilled[v] = &graph.Tensor{Type: v.Type, Data: b.constants[n.Inputs[0]].Data}, !ready
		}
	}
}

func (b *builder) tensors(values []*value) []*graph.Tensor {
	return lists.Lookup(b.constants, values)
}

func (b *builder) fill(v *value) {
	for _, n := range makers(v, func(v *value) bool { return b.unfilled[v] }) {
		if computes(n) {
			bail.If(memo.Eval(b.folded, n.Op, b.tensors(n.Inputs), b.tensors(n.Outputs)))
		}
		for _, v := range n.Outputs {
			delete(b.unfilled, v)
		}
	}
}

// ints returns the elements of a constant that holds axes, extents or indices.
func (b *builder) ints(v *value) []int {
	b.affordScratch(v.Shape)
	return lists.Map(b.fold(v).Float64s(), truncated)
}

func (b *builder) floats(v *value) []float32 {
	return graph.Elements[float32](b.fold(b.cast(v, formats.Float32)))
}

// number returns the one element of a constant.
func (b *builder) number(v *value) float64 {
	if v.Shape.Size() != 1 {
		bail.Errorf("%q is %v, want one number", v.Name, v.Shape)
	}
	return b.fold(v).Float64s()[0]
}

// integer is number for integers, with all their 64 bits.
func (b *builder) integer(v *value) int64 {
	if v.Shape.Size() != 1 || !v.DType.IsInteger() {
		bail.Errorf("%q is %v, want one integer", v.Name, v.Type)
	}
	return raw.Integer(v.DType, b.fold(v).Data, 0)
}

// fitsFloat32 reports whether v is a constant that can be an attribute, or an operand of float32, with no loss.
func (b *builder) fitsFloat32(v *value) bool {
	if !b.isConstant(v) || v.DType == formats.Float32 {
		return b.isConstant(v)
	}
	b.affordScratch(v.Shape)
	return !slices.ContainsFunc(b.fold(v).Float64s(), func(x float64) bool {
		return float64(float32(x)) != x || v.DType.IsInteger() && math.Abs(x) >= 1<<53 // where x itself may be rounded
	})
}
