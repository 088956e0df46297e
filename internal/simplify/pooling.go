package simplify

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

var poolModes = map[opr.Reduction]opr.PoolMode{opr.ReduceMean: opr.AveragePool, opr.ReduceMax: opr.MaxPool}

// findGlobalPooling names the mean or the maximum of each whole plane.
func findGlobalPooling(e *editor, n *graph.Node) {
	switch op := n.Op.(type) {
	case opr.Reduce:
		if mode, ok := poolModes[op.Mode]; ok {
			poolPlanes(e, n, mode)
		}
	case opr.Pooling:
		if op.Taps().Equal(n.Inputs[0].Shape[formats.H:]) && !op.IsPadded() && op.Dilation == [2]int{1, 1} && op.Depth.Dilation <= 1 {
			n.Op = opr.Pooling{Mode: op.Mode, Global: true, Output: op.Output}
		}
	}
}

// poolPlanes also sees planes that were flattened first, or that are reduced one axis at a time.
func poolPlanes(e *editor, n *graph.Node, mode opr.PoolMode) {
	x, shape, kept := n.Inputs[0], result(n).Shape, 0
	for kept < len(shape) && shape[kept] == x.Shape[kept] {
		kept++
	}
	if !isFloat32(x) && !isQuantized(x) || x.Shape.Size() == 0 || shape[kept:].Size() > 1 {
		return
	}
	hasPlanes := func(v *graph.Value) bool { return len(v.Shape) == 4 && v.Shape[:formats.H].Size() == shape.Size() }
	if chain.Is[opr.Reshape](x.Producer) && hasPlanes(source(x)) {
		x = source(x)
	}
	if !hasPlanes(x) {
		return
	}
	if rows, ok := chain.As[opr.Reduce](x.Producer); ok && poolModes[rows.Mode] == mode && isFloat32(x) && hasPlanes(source(x)) {
		x = source(x)
	}
	pool := opr.Pooling{Mode: mode, Global: true}
	if len(shape) == 4 && shape[:formats.H].Equal(x.Shape[:formats.H]) {
		e.set(n, pool, x)
	} else {
		e.wrap(n, opr.Reshape{Shape: shape}, e.add(n.Name+"/pooled", pool, x))
	}
}
