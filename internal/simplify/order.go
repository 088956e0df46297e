package simplify

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// orderChannels permutes weights on both sides of Shuffles, so that these copy long runs.
// A dense convolution neither cares in what order it writes channels, nor in what order it reads them.
func orderChannels(e *editor) {
	if slices.ContainsFunc(e.g.Nodes, is[opr.Shuffle]) {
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
	out := result(n)
	if !ok || conv.Groups != 1 || !hasOnlyChannelConstants(n) || !o.mayCopy(conv.Weight) || !all(o.uses[out], is[opr.Shuffle]) {
		return
	}
	readerOf, scattered := make([]int, out.Shape[formats.C]), false
	for i, reader := range o.uses[out] {
		var taken []int
		for _, number := range reader.Op.(opr.Shuffle).Channels {
			if c := locate(reader.Inputs, number); c.of == out {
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
		n.Op = withConv(n, withOutputOrder(conv, order))
		o.reorder(out, order)
	}
}

// sortBySource has a Shuffle give its channels in the order that they come in.
func (o orderer) sortBySource(_ *editor, n *graph.Node) {
	if op, ok := n.Op.(opr.Shuffle); ok && !slices.IsSorted(op.Channels) && o.takesAnyOrder(result(n), maxChannelMoves) {
		order := sortedOrder(op.Channels)
		n.Op = opr.Shuffle{Channels: pickFrom(op.Channels, order)}
		o.reorder(result(n), order)
	}
}

// sortedOrder returns the indices of keys, from the least key to the greatest.
func sortedOrder(keys []int) []int {
	order := ascending(len(keys))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	return order
}

// takesAnyOrder reports whether v's readers can make up for any order of its channels.
func (o orderer) takesAnyOrder(v *graph.Value, depth int) bool {
	return all(o.uses[v], func(n *graph.Node) bool {
		if conv, ok := forward(n); ok && conv.Groups == 1 {
			return !slices.Contains(n.Inputs[1:], v) && o.mayCopy(conv.Weight)
		}
		return is[opr.Shuffle](n) || depth > 0 && passesOrderOn(n) && o.takesAnyOrder(result(n), depth-1)
	})
}

// passesOrderOn reports whether n computes each channel from the same channel of its one input.
func passesOrderOn(n *graph.Node) bool {
	depthwise := is[opr.Depthwise](n) && hasOnlyChannelConstants(n) && n.Inputs[0].Shape[formats.C] == result(n).Shape[formats.C]
	return depthwise || is[opr.TypeCvt](n) || is[opr.Pooling](n)
}

// reorder tells v's readers that its channel i is now what order[i] was. So v needs a new name.
func (o orderer) reorder(v *graph.Value, order []int) {
	v.Name = o.mint(v.Name + "/reordered")
	for _, n := range slices.Compact(slices.Clone(o.uses[v])) {
		switch conv, convolves := forward(n); {
		case convolves && conv.Groups == 1:
			conv.Weight = gathered(conv.Weight, 1, order)
			n.Op = withConv(n, conv)
		case is[opr.Shuffle](n):
			n.Op = renumbered(n, v, inverse(order))
		default:
			if convolves {
				n.Op = withConv(n, withOutputOrder(conv, order))
			}
			o.reorder(result(n), order)
		}
	}
}

// renumbered returns the Shuffle n for when each channel of its input v has moved.
func renumbered(n *graph.Node, v *graph.Value, moved []int) opr.Shuffle {
	numbers := slices.Clone(n.Op.(opr.Shuffle).Channels)
	for i, number := range numbers {
		if c := locate(n.Inputs, number); c.of == v {
			numbers[i] += moved[c.index] - c.index
		}
	}
	return opr.Shuffle{Channels: numbers}
}

// hasOnlyChannelConstants reports whether withOutputOrder can reorder a convolution's chain.
func hasOnlyChannelConstants(n *graph.Node) bool { return len(n.Inputs) == 1 && isRealChained(n) }

func withOutputOrder(c opr.Conv, order []int) opr.Conv {
	for _, t := range []**graph.Tensor{&c.Weight, &c.Bias, &c.WeightScale, &c.WeightZero} {
		if *t != nil && (*t).Shape.Size() > 1 {
			*t = gathered(*t, 0, order)
		}
	}
	c.Post = slices.Clone(c.Post)
	for i, p := range c.Post {
		if p.Value != nil && p.Value.Shape.Size() > 1 {
			c.Post[i].Value = gathered(p.Value, formats.C, order)
		}
	}
	return c
}
