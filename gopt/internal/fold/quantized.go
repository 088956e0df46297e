package fold

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// quantizedCuts returns the places after n's own steps where it rounds to 8 bits in registers, as
// the simplifier has it do for a value that is no longer stored. A convolution that has post-ops
// ahead of the first rounding is also cut before them, in float32.
func quantizedCuts(n *graph.Node, own int) (cuts []cut) {
	_, convolves := n.Op.(opr.Convolver)
	if !isElementwise(n.Op) && (!convolves || !n.Inputs[0].IsQuantized()) {
		return nil
	}
	dtype := formats.Uint8
	if at := slices.IndexFunc(slices.Concat(n.Outputs, n.Inputs), func(v *graph.Value) bool { return v.DType.IsByte() }); at >= 0 {
		dtype = slices.Concat(n.Outputs, n.Inputs)[at].DType
	}
	least, greatest := dtype.Range()
	steps := stepsOf(n.Op)
	firstEnd := len(steps)
	for i := 0; i+1 < len(steps); i++ {
		low, high, clamps := steps[i+1].Bounds()
		if i+1 < own || steps[i].Mode != opr.Round || !clamps || float64(high-low) != greatest-least || low > 0 || high < 0 || low != float32(int(low)) {
			continue
		}
		c := cut{end: i, start: i + 2, encoding: graph.Encoding{DType: dtype, Scale: 1, ZeroPoint: int32(least) - int32(low)}}
		if c.start < len(steps) {
			// A last multiplication by the output's scale is not done, so it says nothing of this value's.
			if scale, ok := factor(steps[c.start]); ok && (c.start+1 < len(steps) || scale != n.Outputs[0].Scale) {
				c.encoding.Scale, c.start = scale, c.start+1
			}
		}
		cuts, firstEnd, i = append(cuts, c), min(firstEnd, i), c.start-1
	}
	if convolves && own < firstEnd && slices.ContainsFunc(steps[own:firstEnd], func(s opr.PostOp) bool {
		_, scales := factor(s)
		return !scales
	}) {
		cuts = slices.Insert(cuts, 0, cut{end: own, start: own})
	}
	return cuts
}

// nameQuantized names the parts after the members, from the end. It drops the cuts that lie within a member.
func nameQuantized(cuts []cut, members []*graph.Node, end int) []cut {
	for i := len(cuts) - 1; i >= 0 && len(members) > 0; i-- {
		m := members[len(members)-1]
		if cuts[i].start < end || requantizes(m) { // a part with no steps only requantizes
			inner := min(len(quantizedCuts(m, 1)), i)
			cuts, i = slices.Delete(cuts, i-inner+1, i+1), i-inner
			cuts[i].name, members = m.Name, members[:len(members)-1]
		}
		end = cuts[i].end
	}
	return cuts
}

// factor returns the positive number that a step multiplies by, if that is what it does.
func factor(s opr.PostOp) (float32, bool) {
	if s.Mode != opr.Mul || s.Value == nil || s.Value.Shape.Size() != 1 {
		return 0, false
	}
	k := graph.Elements[float32](s.Value)[0]
	return k, k > 0 && k <= math.MaxFloat32
}

// endInStore takes steps whose result is counted in steps of a scale, ready to be rounded.
// It returns those that give the same levels when their result is stored with that scale.
func endInStore(op graph.Op, steps []opr.PostOp, scale float32) (graph.Op, []opr.PostOp) {
	if last := len(steps) - 1; last >= 0 {
		p := steps[last]
		k, ok := factor(p)
		divides := p.Mode == opr.Div && !p.Reverse && p.Value != nil && slices.Equal(graph.Elements[float32](p.Value), []float32{scale})
		if ok && k == 1/scale || divides {
			return op, steps[:last]
		}
	}
	if conv, ok := op.(opr.Convolver); ok && len(steps) == 0 {
		// The simplifier moved the division into the weights' scale.
		common := conv.Common()
		scales := slices.Clone(graph.Elements[float32](common.WeightScale))
		for i := range scales {
			scales[i] *= scale
		}
		common.WeightScale = graph.TensorOf(scales, common.WeightScale.Shape...)
		return conv.WithCommon(common), nil
	}
	// This cancels the store's division.
	return op, append(steps, opr.PostOp{Mode: opr.Mul, Value: graph.TensorOf([]float32{scale})})
}
