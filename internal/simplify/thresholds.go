package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// approximating is each for rules that change how a result rounds. It passes over the nodes whose
// last bit could become a whole step, as in Floor(MatMul(x, w) / 41).
func approximating(rules ...rule) func(*editor) {
	return func(e *editor) {
		sharp := thresholded(e.g)
		e.sweep(func(e *editor, n *graph.Node) {
			for _, r := range rules {
				if !sharp[result(n)] && !hasThreshold(n) {
					r(e, n)
				}
			}
		})
	}
}

// thresholded returns the values that reach a threshold by exact steps alone.
func thresholded(g *graph.Graph) map[*graph.Value]bool {
	sharp := map[*graph.Value]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		if !hasThreshold(n) && (!isExact(n) || !sharp[result(n)]) {
			continue
		}
		for i, v := range n.Inputs {
			sharp[v] = sharp[v] || i > 0 || !chain.Is[opr.Convolver](n) // whose other inputs go to its chain
		}
	}
	return sharp
}

// hasThreshold reports whether n's result jumps where a float passes a whole number, or another float.
// Rounding to 8 bits does not count: a model that has it is an approximation already.
func hasThreshold(n *graph.Node) bool {
	if op, ok := chain.As[opr.Chained](n); ok {
		return isFloat32(result(n)) && slices.ContainsFunc(op.Chain(), func(p opr.PostOp) bool {
			return p.Mode == opr.Floor || p.Mode == opr.Ceil || p.Mode == opr.Round
		})
	}
	return chain.Is[opr.Compare](n) || chain.Is[opr.Arithmetic](n) || chain.Is[opr.Cast](n) && !result(n).DType.IsFloat()
}

// isExact reports whether n only picks elements, or ends in steps that IEEE arithmetic defines.
func isExact(n *graph.Node) bool {
	if chain.Is[opr.Elemwise](n) || chain.Is[opr.Convolver](n) {
		return all(chain.Of(n).Steps, func(s chain.Step) bool { return s.RoundsExactly() || s.Mode == opr.Sqrt || s.Mode == opr.Pow })
	}
	pool, _ := chain.As[opr.Pooling](n)
	r, _ := chain.As[opr.Reduce](n)
	extreme := pool.Mode == opr.MaxPool || r.Mode == opr.ReduceMax || r.Mode == opr.ReduceMin
	return extreme || chain.Is[opr.Mover](n) || chain.Is[opr.Reshape](n) || chain.Is[opr.Transpose](n) || chain.Is[opr.Where](n) || chain.Is[opr.Cast](n)
}
