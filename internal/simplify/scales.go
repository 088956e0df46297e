package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// foldScales leaves a quantized convolution one multiplication between each rounding and the next.
func foldScales(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Convolver)
	if !ok || !builtin(n) || !isQuantized(n.Inputs[0]) || op.Common().RequantizesOnce() {
		return
	}
	c, conv := chainOf(n), op.Common()
	var steps []boundPostOp
	for _, s := range c.steps {
		if last := len(steps) - 1; last >= 0 && scales(steps[last]) && scales(s) {
			steps[last].Value = evaluate(opr.ElemwiseOf(opr.Mul), steps[last].Value, s.Value)
		} else {
			steps = append(steps, s)
		}
	}
	if factor, ok := leadingFactor(steps); ok {
		if scaled := evaluate(opr.ElemwiseOf(opr.Mul), conv.WeightScale, scalar(factor)); all(floats(scaled), normal) {
			conv.WeightScale, steps = scaled, steps[1:]
			op = op.WithCommon(conv)
		}
	}
	if c.steps = inOutputSteps(steps, conv.Output); len(steps) != len(conv.Post) || len(c.steps) != len(steps) {
		e.setChain(n, op, c)
	}
}

func scales(s boundPostOp) bool { return s.Mode == opr.Mul && s.Value != nil }

func normal(x float32) bool { return x > 1e-30 && x < 1e30 }

// leadingFactor returns the number that a chain multiplies by before it first rounds.
func leadingFactor(steps []boundPostOp) (float32, bool) {
	if len(steps) < 2 || !scales(steps[0]) || steps[1].Mode != opr.Round {
		return 0, false
	}
	return steps[0].scalar()
}

// inOutputSteps makes a closing scale and shift work in steps of the output's scale. The
// multiplication that it adds cancels the store's division, so that neither is done.
func inOutputSteps(steps []boundPostOp, output graph.Encoding) []boundPostOp {
	n := len(steps)
	if n < 2 || !scales(steps[n-2]) || steps[n-1].Mode != opr.Add || steps[n-1].Value == nil || !normal(output.Scale) || output.Scale == 1 {
		return steps
	}
	steps = slices.Clone(steps)
	for i := n - 2; i < n; i++ {
		steps[i].Value = evaluate(opr.ElemwiseOf(opr.Div), steps[i].Value, scalar(output.Scale))
	}
	return append(steps, withScalar(opr.Mul, output.Scale))
}
