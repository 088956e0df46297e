package simplify

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// absorbConversions has operators read and write 8 bits themselves, where they have a form that does.
// Steps that could be post-ops of an operator that has no such form stay in float32.
func absorbConversions(e *editor) {
	floatHosted := map[*graph.Value]bool{}
	hosts := func(v *graph.Value) bool { return floatHosted[v] && e.sole(v) }
	e.sweep(func(e *editor, n *graph.Node) {
		if chain.Is[opr.TypeCvt](n) && isQuantized(result(n)) {
			x := n.Inputs[0]
			if isFloat32(x) && e.sole(x) && x.Producer != nil && chain.IsBuiltin(x.Producer) && (!floatHosted[x] || len(chain.Of(x.Producer).Steps) == 0) {
				writeLevels(e, n, x.Producer)
			}
		}
		if !isRealChained(n) {
			return
		}
		if chain.IsElementwise(n) && !slices.ContainsFunc(n.Inputs, hosts) || n.Inputs[0].IsQuantized() {
			readLevels(e, n)
			dropRedundantClamps(e, n)
		} else {
			floatHosted[result(n)] = true
		}
	}, multiplyBytes, dropIdentities)
}

// writeLevels has the conversion n absorb host, which makes its input.
func writeLevels(e *editor, n, host *graph.Node) {
	op, ok := withOutput(host.Op, result(n).Encoding)
	if !ok || chain.IsElementwise(host) && endsInFactor(host, result(n).Scale) {
		return
	}
	inputs := slices.Clone(host.Inputs)
	if !chain.IsElementwise(host) && !chain.Is[opr.Convolver](host) {
		inputs[0] = dequantizedFrom(inputs[0])
	}
	if chain.IsElementwise(host) || inputs[0] != nil && isQuantized(inputs[0]) {
		swapNames(n, host)
		e.set(n, op, inputs...)
	}
}

// endsInFactor reports whether n's last step multiplies by k. With k as its output's scale, it would do neither that nor the division.
func endsInFactor(n *graph.Node, k float32) bool {
	steps := chain.Of(n).Steps
	if len(steps) == 0 {
		return false
	}
	y, _ := steps[len(steps)-1].Scalar()
	return steps[len(steps)-1].Scales() && y == k
}

// withOutput returns the form of op that gives an encoding of its own.
func withOutput(op graph.Op, output graph.Encoding) (graph.Op, bool) {
	switch op := op.(type) {
	case opr.Elemwise:
		return opr.ElemwiseMultiType{Elemwise: op, Output: output}, true
	case opr.ElemwiseMultiType:
		op.Output = output
		return op, true
	case opr.Convolution:
		op.Output = output
		return op, true
	case opr.Convolver:
		c := op.Common()
		c.Output = output
		return op.WithCommon(c), true
	case opr.Pooling:
		op.Output = output
		return op, true
	case opr.Resize:
		op.Output = output
		return op, true
	case opr.WarpPerspective:
		op.Output = output
		return op, true
	default:
		return nil, false
	}
}

func readLevels(e *editor, n *graph.Node) {
	if !slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return dequantizedFrom(v) != nil }) {
		return
	}
	c := chain.Of(n)
	c.X = cmp.Or(dequantizedFrom(c.X), c.X)
	for i, s := range c.Steps {
		if s.Y != nil {
			c.Steps[i].Y = cmp.Or(dequantizedFrom(s.Y), s.Y)
		}
	}
	op, _ := withOutput(n.Op, result(n).Encoding)
	e.setChain(n, op.(opr.Chained), c)
}

// dropRedundantClamps drops a last clamp that saturation would do anyway.
func dropRedundantClamps(e *editor, n *graph.Node) {
	c, out := chain.Of(n), result(n)
	last := len(c.Steps) - 1
	if last >= 0 && saturationCovers(c.Steps[last], out) {
		e.rechain(n, chain.New(c.X, c.Steps[:last]...))
	}
	if op, ok := n.Op.(opr.ElemwiseMultiType); ok && len(op.Steps) == 0 {
		n.Op = opr.TypeCvt{Output: out.Encoding}
	}
}

// saturationCovers reports whether s only clamps what storing its result in out would.
func saturationCovers(s chain.Step, out *graph.Value) bool {
	// Less than half a level inside the range still rounds to its end.
	const slack = 0.49
	least, greatest := chain.Levels(out.Encoding)
	low, high, clamps := s.Bounds()
	return clamps && isQuantized(out) && low/out.Scale < least+slack && high/out.Scale > greatest-slack
}
