package simplify

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// orderChannels permutes weights on both sides of Shuffles, so that these copy long runs.
// A dense convolution neither cares in what order it writes channels, nor in what order it reads them.
func orderChannels(e *editor) {
	if slices.ContainsFunc(e.g.Nodes, chain.Is[opr.Shuffle]) {
		o := orderer{e, e.g.Uses()}
		e.sweep(o.groupByReader, o.sortBySource)
	}
}

type orderer struct {
	*editor
	uses map[*graph.Value][]*graph.Node
}

// groupByReader puts together the output channels of a convolution that each Shuffle takes.
func (o orderer) groupByReader(_ *editor, n *graph.Node) {
	conv, ok := forward(n)
	if !ok || conv.Groups != 1 || !hasOnlyChannelConstants(n) || !o.mayCopy(conv.Weight) {
		return
	}
	out := result(n)
	postOp := func(n *graph.Node) bool {
		return chain.Is[opr.TypeCvt](n) || chain.IsElementwise(n) && passesOrderOn(n)
	}
	for len(o.uses[out]) == 1 && postOp(o.uses[out][0]) {
		out = result(o.uses[out][0])
	}
	if !all(o.uses[out], chain.Is[opr.Shuffle]) {
		return
	}
	readerOf, scattered := make([]int, out.Shape[formats.C]), false
	for i, reader := range o.uses[out] {
		var taken []int
		for _, number := range reader.Op.(opr.Shuffle).Channels {
			c := locate(reader.Inputs, number)
			if c.of == out {
				if readerOf[c.index] != 0 {
					return
				}
				readerOf[c.index], taken = i+1, append(taken, c.index)
			}
		}
		slices.Sort(taken)
		scattered = scattered || !isRun(taken)
	}
	if scattered {
		order := sortedOrder(readerOf)
		n.Op = chain.WithConv(n.Op, withOutputOrder(conv, order))
		o.reorder(result(n), order)
	}
}

// sortBySource has a Shuffle give its channels in the order that they come in.
func (o orderer) sortBySource(_ *editor, n *graph.Node) {
	if op, ok := n.Op.(opr.Shuffle); ok && !slices.IsSorted(op.Channels) && o.takesAnyOrder(result(n), maxChannelMoves) {
		order := sortedOrder(op.Channels)
		n.Op = opr.Shuffle{Channels: lists.Pick(op.Channels, order)}
		o.reorder(result(n), order)
	}
}

// sortedOrder returns the indices of keys, from the least key to the greatest.
func sortedOrder(keys []int) []int {
	order := lists.Count(len(keys))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	return order
}

// takesAnyOrder reports whether v's readers can make up for any order of its channels.
func (o orderer) takesAnyOrder(v *graph.Value, depth int) bool {
	return all(o.uses[v], func(n *graph.Node) bool {
		if conv, ok := forward(n); ok && conv.Groups == 1 {
			return !slices.Contains(n.Inputs[1:], v) && o.mayCopy(conv.Weight)
		}
		return chain.Is[opr.Shuffle](n) || depth > 0 && passesOrderOn(n) && o.takesAnyOrder(result(n), depth-1)
	})
}

// passesOrderOn reports whether n computes each channel from the same channel of its one input.
func passesOrderOn(n *graph.Node) bool {
	depthwise := chain.Is[opr.Depthwise](n) && hasOnlyChannelConstants(n) && n.Inputs[0].Shape[formats.C] == result(n).Shape[formats.C]
	elementwise := chain.IsElementwise(n) && hasOnlyChannelConstants(n) && n.Inputs[0].Shape.Equal(result(n).Shape)
	p, pads := chain.As[opr.Pad](n)
	return depthwise || elementwise || chain.Is[opr.TypeCvt](n) || chain.Is[opr.Pooling](n) || pads && p.Before[formats.C] == 0 && p.After[formats.C] == 0
}

// reorder tells v's readers that its channel i is now what order[i] was. So v needs a new name.
func (o orderer) reorder(v *graph.Value, order []int) {
	v.Name = o.mint(v.Name + "/reordered")
	for _, n := range slices.Compact(slices.Clone(o.uses[v])) {
		conv, convolves := forward(n)
		switch {
		case convolves && conv.Groups == 1:
			conv.Weight = gathered(conv.Weight, 1, order)
			n.Op = chain.WithConv(n.Op, conv)
		case chain.Is[opr.Shuffle](n):
			n.Op = renumbered(n, v, inverse(order))
		default:
			if convolves {
				n.Op = chain.WithConv(n.Op, withOutputOrder(conv, order))
			} else if chain.IsElementwise(n) {
				op := n.Op.(opr.Chained)
				n.Op = op.WithChain(reorderedSteps(op.Chain(), order))
			}
			o.reorder(result(n), order)
		}
	}
}

// renumbered returns the Shuffle n for when each channel of its input v has moved.
func renumbered(n *graph.Node, v *graph.Value, moved []int) opr.Shuffle {
	numbers := slices.Clone(n.Op.(opr.Shuffle).Channels)
	for i, number := range numbers {
		c := locate(n.Inputs, number)
		if c.of == v {
			numbers[i] += moved[c.index] - c.index
		}
	}
	return opr.Shuffle{Channels: numbers}
}

// hasOnlyChannelConstants reports whether reorderedSteps can reorder n's chain.
func hasOnlyChannelConstants(n *graph.Node) bool {
	return len(n.Inputs) == 1 && isRealChained(n) && all(chain.Of(n).Steps, chain.Step.PerChannel)
}

func withOutputOrder(c opr.Conv, order []int) opr.Conv {
	for _, t := range []**graph.Tensor{&c.Weight, &c.Bias, &c.WeightScale, &c.WeightZero} {
		if *t != nil && (*t).Shape.Size() > 1 {
			*t = gathered(*t, 0, order)
		}
	}
	c.Post = reorderedSteps(c.Post, order)
	return c
}

func reorderedSteps(steps []opr.PostOp, order []int) []opr.PostOp {
	steps = slices.Clone(steps)
	for i, p := range steps {
		if p.Value != nil && p.Value.Shape.Size() > 1 {
			steps[i].Value = gathered(p.Value, formats.C, order)
		}
	}
	return steps
}
