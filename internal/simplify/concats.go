package simplify

import (
	"github.com/layoutopt/layoutopt/graph"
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
			if at = trie[next]; i > 0 && at.whole != nil {
				parts = append([]*graph.Value{at.whole}, n.Inputs[i+1:]...)
			}
		}
		if at.whole == nil {
			at.whole, trie[edge{nil, result(n), op.Axis}] = result(n), at
		}
		e.set(n, op, parts...)
	})
}
