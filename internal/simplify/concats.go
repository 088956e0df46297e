package simplify

import (
	"bytes"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// extendConcats has a Concat that starts with all the parts of an earlier one start with its
// result instead. A tensor can lie in only one Concat, so this is what spares a dense block its copies.
func extendConcats(e *editor) {
	// A prefix is a list of parts, as a node in a trie. The whole is the value that joins them, if any does.
	type prefix struct{ whole *graph.Value }
	type edge struct {
		from *prefix
		part *graph.Value
		axis int
	}
	trie := map[edge]*prefix{}
	e.sweep(func(e *editor, n *graph.Node) {
		op, ok := n.Op.(opr.Concat)
		if !ok {
			return
		}
		var at *prefix
		parts := n.Inputs
		for i, part := range n.Inputs {
			next := edge{at, part, op.Axis}
			if trie[next] == nil {
				trie[next] = &prefix{}
			}
			at = trie[next]
			if i > 0 && at.whole != nil {
				parts = append([]*graph.Value{at.whole}, n.Inputs[i+1:]...)
			}
		}
		if at.whole == nil {
			at.whole, trie[edge{nil, result(n), op.Axis}] = result(n), at
		}
		e.set(n, op, parts...)
	})
}

// rejoinSlices has a Concat read a tensor whole, where it reads all of its slices in order. The
// tensor can then lie in the Concat, which its slices cannot.
//
//	Concat(x[:4], x[4:], y)  =>  Concat(x, y)
func rejoinSlices(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Concat)
	if !ok {
		return
	}
	var parts []*graph.Value
	for rest := n.Inputs; len(rest) > 0; {
		part, count := sliceRun(rest, op.Axis)
		parts, rest = append(parts, part), rest[count:]
	}
	e.set(n, op, parts...)
}

// sliceRun returns the tensor that the first few values cover along an axis, and how many they
// are. If they cover none, it returns the first value alone.
func sliceRun(values []*graph.Value, axis int) (whole *graph.Value, count int) {
	end := 0
	for i, v := range values {
		s, ok := chain.As[opr.Slice](v.Producer)
		if !ok || source(v) != source(values[0]) {
			break
		}
		x := source(v)
		next := opr.SliceAlong(x.Shape, axis, end, v.Shape[axis])
		if !slices.Equal(s.Start, next.Start) ||
			!slices.Equal(s.Step, next.Step) || !slices.Equal(s.Size, next.Size) {
			break
		}
		end = extent.Add(end, v.Shape[axis])
		if end == x.Shape[axis] {
			return x, i + 1
		}
	}
	return values[0], 1
}

// padResiduals makes a Pad of a Concat that adds channels of zeros to a step's operand. The step can then take it in.
func padResiduals(e *editor, n *graph.Node) {
	if len(n.Inputs) < 2 || !chain.Is[opr.Chained](n) {
		return
	}
	for _, v := range n.Inputs {
		op, ok := chain.As[opr.Concat](v.Producer)
		if ok && op.Axis == formats.C && len(v.Shape) == 4 && v.Shape.Equal(result(n).Shape) && all(v.Producer.Inputs[1:], isZeros) {
			after := []int{0, extent.Sub(v.Shape[formats.C], source(v).Shape[formats.C]), 0, 0}
			e.set(v.Producer, opr.Pad{Before: make([]int, 4), After: after, Border: opr.BorderConstant}, source(v))
		}
	}
}

// isZeros reports whether v is a constant that stands for zero throughout.
func isZeros(v *graph.Value) bool {
	c, ok := chain.As[opr.Constant](v.Producer)
	return ok && bytes.Equal(c.Value.Data, graph.NewTensor(v.Type).Data)
}
