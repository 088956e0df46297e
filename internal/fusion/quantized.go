package fusion

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// rounding returns the steps that take a number to an encoding, as host's store does, and back.
func rounding(host *graph.Node, q graph.Encoding) []chain.Step {
	division := chain.WithScalar(opr.Div, q.Scale)
	if chain.Is[opr.Convolver](host) {
		division = chain.WithScalar(opr.Mul, 1/q.Scale)
	}
	return []chain.Step{division, chain.Unary(opr.Round), chain.Clamp(chain.Levels(q)), chain.WithScalar(opr.Mul, q.Scale)}
}

// mayGiveNaN reports whether r could end in a NaN, which a store turns into a number and registers do not.
func (r run) mayGiveNaN() bool {
	return slices.ContainsFunc(r.reads(), func(in read) bool { return !isQuantized(in.value) }) || slices.ContainsFunc(r.chain().Steps, func(s chain.Step) bool {
		partial := s.Mode == opr.Sqrt || s.Mode == opr.Log || s.Mode == opr.Pow || s.Mode == opr.Div && (s.Y != nil || s.Reverse)
		return partial || s.Value != nil && slices.ContainsFunc(graph.Elements[float32](s.Value), func(y float32) bool {
			return !(max(y, -y) <= 0x1p32) || y == 0 && s.Mode == opr.Div
		})
	})
}

func roundsExactly(c chain.Chain) bool {
	return !slices.ContainsFunc(c.Steps, func(s chain.Step) bool { return !s.RoundsExactly() })
}

// fitsTable reports whether c is a function of one byte, which costs a look-up however long it is.
func fitsTable(c chain.Chain) bool {
	return isQuantized(c.X) && !slices.ContainsFunc(c.Steps, func(s chain.Step) bool {
		_, isScalar := s.Scalar()
		return !isScalar && s.Mode.IsBinary() && s.Y != c.X
	})
}

// mergeScales leaves a quantized convolution one multiplication between each rounding and the next.
func mergeScales(conv opr.Conv, given []chain.Step) (_ opr.Conv, steps []chain.Step) {
	for _, s := range given {
		last := len(steps) - 1
		if last < 0 || !steps[last].Scales() || !s.Scales() {
			steps = append(steps, s)
		} else if k, ok := s.Scalar(); ok {
			steps[last].Value = mapped(steps[last].Value, func(x float32) float32 { return x * k })
		} else if k, ok := steps[last].Scalar(); ok {
			steps[last].Value = mapped(s.Value, func(x float32) float32 { return x * k })
		} else {
			steps = append(steps, s)
		}
	}
	if len(steps) > 1 && steps[0].Scales() && steps[1].Mode == opr.Round {
		k, _ := steps[0].Scalar()
		scales := mapped(conv.WeightScale, func(x float32) float32 { return x * k })
		if !slices.ContainsFunc(graph.Elements[float32](scales), isExtreme) {
			conv.WeightScale, steps = scales, steps[1:]
		}
	}
	return conv, inOutputSteps(steps, conv.Output.Scale)
}

func isExtreme(scale float32) bool { return !(scale > 1e-30 && scale < 1e30) }

// inOutputSteps makes a closing scale and shift work in steps of the output's scale. The
// multiplication that it adds cancels the store's division, so that neither is done.
func inOutputSteps(steps []chain.Step, scale float32) []chain.Step {
	n := len(steps)
	if n < 2 || !steps[n-2].Scales() || steps[n-1].Mode != opr.Add || steps[n-1].Value == nil || isExtreme(scale) || scale == 1 {
		return steps
	}
	for i := n - 2; i < n; i++ {
		steps[i].Value = mapped(steps[i].Value, func(x float32) float32 { return x / scale })
	}
	return append(steps, chain.WithScalar(opr.Mul, scale))
}

func mapped(t *graph.Tensor, f func(float32) float32) *graph.Tensor {
	return graph.TensorOf(lists.Map(graph.Elements[float32](t), f), t.Shape...)
}
