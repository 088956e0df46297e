package simplify

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// derive returns the weights that compute makes of sources, which another shape or another node
// may have made already. They must depend only on the sources and on rule.
func (e *editor) derive(rule string, compute func() *graph.Tensor, sources ...*graph.Tensor) *graph.Tensor {
	return e.deriveAll(rule, func() []*graph.Tensor { return []*graph.Tensor{compute()} }, sources...)[0]
}

func (e *editor) deriveAll(rule string, compute func() []*graph.Tensor, sources ...*graph.Tensor) []*graph.Tensor {
	m, readers := e.memo, e.readers[storage(sources[0])]
	if m == nil && readers > 1 { // a memo for all weights would keep each stage of them alive
		m = &e.tied
	}
	results := memo.Derive(m, rule, sources, compute)
	if readers > 1 {
		e.readers[storage(results[0])] = readers
	}
	return results
}

// mayCopy reports whether a weight is worth a copy for a small gain.
func (e *editor) mayCopy(weight *graph.Tensor) bool {
	return !isInputMajor(weight) && e.fewRead(weight)
}

// fewRead reports whether each node that reads a weight could have a version of its own.
func (e *editor) fewRead(weight *graph.Tensor) bool {
	const mostBytes = 16 << 20
	return e.readers[storage(weight)] <= 1+mostBytes/max(len(weight.Data), 1)
}

// storage tells weights apart by their memory, which a reshaped one shares.
func storage(t *graph.Tensor) *byte { return unsafe.SliceData(t.Data) }

func countReaders(g *graph.Graph) map[*byte]int {
	readers := map[*byte]int{}
	for _, n := range g.Nodes {
		if conv, ok := chain.As[opr.Convolver](n); ok {
			readers[storage(conv.Common().Weight)]++
		}
		if op, ok := chain.As[opr.Chained](n); ok {
			for _, p := range op.Chain() {
				if p.Value != nil {
					readers[storage(p.Value)]++
				}
			}
		}
		for _, v := range n.Inputs {
			if c, ok := chain.As[opr.Constant](v.Producer); ok {
				readers[storage(c.Value)]++
			}
		}
	}
	return readers
}
