package gopt

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// onnxContext has what standard ONNX has: every order of the axes at ranks 3 and 4, and channels
// first or last at rank 5. [transposeCosts] says which operators can work in which.
func onnxContext() *LayoutTransformContext {
	c := &LayoutTransformContext{target: profiles.ONNX, device: graph.CPU, base: formats.NCHW, configs: map[string][]formats.OprFormat{}}
	c.available = including([]formats.Format{formats.NCHW, formats.NHWC}, slices.Concat(orders("NCHW"), orders("NCW")[1:], []formats.Format{"NDHWC"})...)
	for _, kind := range append(slices.Clone(adaptableKinds), "Pooling") {
		c.kinds, c.configs[kind] = append(c.kinds, kind), []formats.OprFormat{anyAvailable}
	}
	for _, kind := range []string{"ConvBias", "Convolution"} {
		c.kinds = append(c.kinds, kind)
		for _, f := range c.available {
			if f.Rank() == 4 && strings.HasSuffix(string(f), "C") {
				c.configs[kind] = append(c.configs[kind], formats.Plain(f))
			}
		}
	}
	return c
}

// addOrdersOf makes available the orders of five axes that g's Transposes lead to or from, as all 120 are too many.
// It reports whether g has a Transpose for which some orders are still lacking.
func (c *LayoutTransformContext) addOrdersOf(g *graph.Graph) (lacking bool) {
	const letters = "NCDHW"
	c.available = slices.Clip(c.available)
	for _, n := range g.Nodes {
		t, transposes := n.Op.(opr.Transpose)
		lacking = lacking || transposes && len(t.Perm) != 3 && len(t.Perm) != 4
		if !transposes || len(t.Perm) != len(letters) {
			continue
		}
		var there, back [len(letters)]byte
		for i, axis := range t.Perm {
			there[i], back[axis] = letters[axis], letters[i]
		}
		c.available = including(c.available, formats.Format(there[:]), formats.Format(back[:]))
	}
	return lacking
}

// orders returns every order of some axes, the given one first.
func orders(letters string) (all []formats.Format) {
	if len(letters) == 1 {
		return []formats.Format{formats.Format(letters)}
	}
	for i := range letters {
		for _, rest := range orders(letters[:i] + letters[i+1:]) {
			all = append(all, formats.Format(letters[i:i+1])+rest)
		}
	}
	return all
}

// transposeCosts is the cost model of the onnx target. A cost is the elements that Transposes move.
type transposeCosts struct{}

// tieBreak is the least cost. It keeps what is merely less plain from being chosen for nothing.
const tieBreak = 1e-3

// Kernel implements profiles.CostModel.
func (transposeCosts) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	if s.FusedIn || s.FusedOut || len(s.Out) == 0 {
		return profiles.Kernel{}, false
	}
	out := s.Out[0]
	order, plain := axes.Of(out)
	switch op := s.Op.(type) {
	case opr.Reshape:
		return profiles.Kernel{Name: profiles.View}, true
	case opr.Relayout:
		from, plainInput := axes.Of(s.In[0])
		return transposition(out, !plain || !plainInput || axes.Moves(out.Shape, from, order)), true
	case opr.Transpose:
		from, plainInput := axes.Of(s.In[0])
		if !plain || !plainInput {
			return profiles.Kernel{}, false
		}
		// With every order available, one that moves elements is one that does not and a relayout.
		moves, rank := axes.Moves(s.In[0].Shape, from, order.Pick(op.Perm)), len(order)
		return transposition(out, moves), !moves || rank != 3 && rank != 4 || s.Format == rowMajor
	}
	switch {
	case s.Format == rowMajor:
	case s.Format.IsHybrid() || !plain || len(s.Out) > 1 || s.Format.In.Rank() != len(order) || !axes.Takes(s.Op, order, s.In, out):
		return profiles.Kernel{}, false
	}
	k := profiles.Kernel{Name: "standard"}
	for _, t := range s.In {
		// An operand that broadcasts stays row-major, and is brought into the result's order.
		from, _ := axes.Of(t)
		if !order.IsRowMajor() {
			k.Cost += transposition(t, axes.Moves(axes.Raise(t.Shape, len(order)), from.Raised(len(order)), order)).Cost
		}
	}
	if roundsInRegisters(s) {
		k.Cost += tieBreak
	}
	return k, true
}

func transposition(t graph.Type, moves bool) profiles.Kernel {
	if !moves {
		return profiles.Kernel{Name: profiles.View}
	}
	return profiles.Kernel{Name: "transpose", Cost: min(float64(t.Shape.Size()), maxCost)}
}

// roundsInRegisters reports whether a quantized chain has a rounding fused into it. Other engines want that as a QuantizeLinear.
func roundsInRegisters(s profiles.Site) bool {
	chained, ok := s.Op.(opr.Chained)
	return ok && slices.ContainsFunc(slices.Concat(s.In, s.Out), graph.Type.IsQuantized) &&
		slices.ContainsFunc(chained.Chain(), func(p opr.PostOp) bool { return p.Mode == opr.Round })
}
