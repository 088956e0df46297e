package simplify

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// absorbConversions has operators read and write 8 bits themselves, where they have a form that does.
func absorbConversions(e *editor, n *graph.Node) {
	if is[opr.TypeCvt](n) && isQuantized(result(n)) {
		if x := n.Inputs[0]; isFloat32(x) && e.sole(x) && x.Producer != nil && builtin(x.Producer) {
			writeLevels(e, n, x.Producer)
		}
	}
	if isRealChained(n) && (isElementwise(n) || n.Inputs[0].IsQuantized()) {
		readLevels(e, n)
		dropRedundantClamps(e, n)
	}
}

// writeLevels has the conversion n absorb host, which makes its input.
func writeLevels(e *editor, n, host *graph.Node) {
	op, ok := withOutput(host.Op, result(n).Encoding)
	if !ok || isElementwise(host) && endsInFactor(host, result(n).Scale) {
		return
	}
	inputs := slices.Clone(host.Inputs)
	if !isElementwise(host) && !is[opr.Convolver](host) {
		inputs[0] = dequantizedFrom(inputs[0])
	}
	if isElementwise(host) || inputs[0] != nil && isQuantized(inputs[0]) {
		swapNames(n, host)
		e.set(n, op, inputs...)
	}
}

// endsInFactor reports whether n's last step multiplies by k. With k as its output's scale, it would do neither that nor the division.
func endsInFactor(n *graph.Node, k float32) bool {
	steps := chainOf(n).steps
	if len(steps) == 0 {
		return false
	}
	y, _ := steps[len(steps)-1].scalar()
	return scales(steps[len(steps)-1]) && y == k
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
	c := chainOf(n)
	c.x = cmp.Or(dequantizedFrom(c.x), c.x)
	for i, s := range c.steps {
		if s.y != nil {
			c.steps[i].y = cmp.Or(dequantizedFrom(s.y), s.y)
		}
	}
	op, _ := withOutput(n.Op, result(n).Encoding)
	e.setChain(n, op.(opr.Chained), c)
}

// dropRedundantClamps drops a last clamp that saturation would do anyway.
func dropRedundantClamps(e *editor, n *graph.Node) {
	c, out := chainOf(n), result(n)
	if last := len(c.steps) - 1; last >= 0 && saturationCovers(c.steps[last], out) {
		e.rechain(n, chain{c.x, c.steps[:last]})
	}
	if op, ok := n.Op.(opr.ElemwiseMultiType); ok && len(op.Steps) == 0 {
		n.Op = opr.TypeCvt{Output: out.Encoding}
	}
}

// saturationCovers reports whether s only clamps what storing its result in out would.
func saturationCovers(s boundPostOp, out *graph.Value) bool {
	// Less than half a level inside the range still rounds to its end.
	const slack = 0.49
	least, greatest := stepRange(out.Encoding)
	low, high, clamps := s.Bounds()
	return clamps && isQuantized(out) && low/out.Scale < least+slack && high/out.Scale > greatest-slack
}

// stepRange returns the ends of an encoding's range, in steps of its scale.
func stepRange(q graph.Encoding) (least, greatest float32) {
	low, high := q.DType.Range()
	return float32(low) - float32(q.ZeroPoint), float32(high) - float32(q.ZeroPoint)
}
