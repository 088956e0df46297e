package simplify

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// widestVector is the channels that a convolution computes for the price of one.
const widestVector = 16

// mergeSiblings makes one convolution of several narrow ones that read the same value, as a detector's heads do.
//
//	conv_a(x), conv_b(x)  =>  Slice(conv_ab(x)), Slice(conv_ab(x))
func mergeSiblings(e *editor) {
	if !e.options.FewChannels {
		return
	}
	type reading struct {
		x      *graph.Value
		window opr.Window
	}
	open, siblings := map[reading]*[]*graph.Node{}, map[*graph.Node]*[]*graph.Node{}
	uses := e.g.Uses()
	// A convolution applies an activation for nothing, and writes into a Concat in place. A Slice could do neither.
	needsOwn := func(n *graph.Node) bool {
		return chain.Is[opr.Elemwise](n) || chain.Is[opr.Concat](n) || chain.Is[opr.Shuffle](n) || chain.Is[opr.Slice](n)
	}
	for _, n := range e.g.Nodes {
		c, ok := denseFloat(n)
		if !ok || slices.ContainsFunc(uses[result(n)], needsOwn) {
			continue
		}
		if len(c.Post) > 0 || c.Weight.Shape[0] >= widestVector || !e.mayCopy(c.Weight) || mayBeExact(c.Weight) {
			continue
		}
		key := reading{n.Inputs[0], c.Window}
		if open[key] == nil || channelsOf(*open[key])+c.Weight.Shape[0] > widestVector {
			open[key] = new([]*graph.Node)
		}
		*open[key], siblings[n] = append(*open[key], n), open[key]
	}
	merged := map[*graph.Node]*graph.Value{} // by the first of each
	e.sweep(func(e *editor, n *graph.Node) {
		if siblings[n] == nil || len(*siblings[n]) == 1 {
			return
		}
		all := *siblings[n]
		if n == all[0] {
			merged[n] = e.add(n.Name+"/siblings", stacked(all), n.Inputs[0])
			swapNames(n, merged[n].Producer)
		}
		y, before := merged[all[0]], all[:slices.Index(all, n)]
		e.set(n, opr.SliceAlong(y.Shape, formats.C, channelsOf(before), result(n).Shape[formats.C]), y)
	})
}

// mayBeExact reports whether weights might only pick or count, and so must keep a plain kernel to themselves.
func mayBeExact(weight *graph.Tensor) bool {
	return slices.ContainsFunc(floats(weight), func(w float32) bool { return float64(w) == math.Trunc(float64(w)) })
}

func channelsOf(nodes []*graph.Node) (total int) {
	for _, n := range nodes {
		total += result(n).Shape[formats.C]
	}
	return total
}

// stacked returns the convolution that has the output channels of some, in order.
func stacked(nodes []*graph.Node) opr.ConvBias {
	var c opr.Conv
	var weights, biases []float32
	for _, n := range nodes {
		c, _ = forward(n)
		bias := make([]float32, c.Weight.Shape[0])
		if c.Bias != nil {
			bias = floats(c.Bias)
		}
		weights, biases = append(weights, floats(c.Weight)...), append(biases, bias...)
	}
	c.Weight, c.Bias = graph.TensorOf(weights, append([]int{len(biases)}, c.Weight.Shape[1:]...)...), graph.TensorOf(biases, len(biases))
	return opr.ConvBias{Conv: c}
}
