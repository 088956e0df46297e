package simplify

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// denseFloat returns n's attributes if it is a float32 convolution of images, in one group.
func denseFloat(n *graph.Node) (opr.Conv, bool) {
	c, ok := forward(n)
	return c, ok && c.Groups == 1 && !c.IsVolume() && isFloat32(n.Inputs[0])
}

var pointwiseWindow = opr.Square(1, 1, 0)

// convolveBeforeUpsampling moves a 1x1 convolution ahead of the Resizes that feed it, alone or
// through a Concat, where it has fewer pixels.
//
//	conv(Concat(Resize(a), b))  =>  conv_b(b) + Resize(conv_a(a))
func convolveBeforeUpsampling(e *editor, n *graph.Node) {
	conv, ok := denseFloat(n)
	if !ok || conv.Window != pointwiseWindow {
		return
	}
	c := chain.Of(n)
	parts := []*graph.Value{c.X}
	if concat, ok := chain.As[opr.Concat](c.X.Producer); ok && concat.Axis == formats.C {
		parts = c.X.Producer.Inputs
	}
	rest := slices.DeleteFunc(slices.Clone(parts), isUpsampled)
	// A Concat that others read would keep the rest, and a second one would have to copy it.
	if len(rest) == len(parts) || len(rest) > 1 && !e.sole(c.X) {
		return
	}
	var sum, last *graph.Value // of the parts so far
	plus := func(x, y *graph.Value) *graph.Value {
		if y == nil {
			return x
		}
		return e.add(n.Name+"/add", opr.ElemwiseOf(opr.Add), x, y)
	}
	var restChannels []int
	channel, left := 0, len(parts)-len(rest)
	for _, part := range parts {
		channels := lists.Of(part.Shape[formats.C], func(i int) int { return channel + i })
		channel += len(channels)
		if !isUpsampled(part) {
			restChannels = append(restChannels, channels...)
			continue
		}
		left--
		small, resize := e.inputChannelsOf(conv, channels), part.Producer.Op.(opr.Resize)
		if left > 0 || len(rest) > 0 {
			small.Bias = nil
		}
		resize.Size = result(n).Shape
		last = e.add(n.Name+"/upsampled", resize, e.add(n.Name+"/coarse", opr.ConvBias{Conv: small}, source(part)))
		sum = plus(last, sum)
	}
	if len(rest) > 0 {
		x := rest[0]
		if len(rest) > 1 {
			x = e.add(n.Name+"/rest", opr.Concat{Axis: formats.C}, rest...)
		}
		last = e.add(n.Name+"/fine", opr.ConvBias{Conv: e.inputChannelsOf(conv, restChannels)}, x)
		sum = plus(last, sum)
	}
	swapNames(n, last.Producer)
	e.setChain(n, opr.Elemwise{}, chain.New(sum, c.Steps...))
	dropIdentities(e, n)
}

// isUpsampled reports whether v is an enlarged image, with enough channels that convolving the
// small one saves more than adding its result costs.
func isUpsampled(v *graph.Value) bool {
	const fewestChannels = 32
	r, ok := chain.As[opr.Resize](v.Producer)
	if !ok || len(r.Post) > 0 || !isFloat32(source(v)) || len(r.Factors) > 0 && (r.Factors[formats.N] != 1 || r.Factors[formats.C] != 1) {
		return false
	}
	small := source(v).Shape
	return small[:formats.H].Equal(v.Shape[:formats.H]) && small[formats.C] >= fewestChannels && !larger(extent.Mul(2, small.Size()), v.Shape.Size()) && small.Size() > 0
}

// inputChannelsOf returns the part of a convolution that reads some channels, with no post-ops.
func (e *editor) inputChannelsOf(c opr.Conv, channels []int) opr.Conv {
	whole := e.rowMajor(c.Weight)
	c.Post, c.Weight = nil, e.derive(fmt.Sprint("inputs ", channels), func() *graph.Tensor { return gathered(whole, 1, channels) }, whole)
	return c
}

// mergeConvolutions makes one of two dense convolutions with nothing between them, where one is
// 1x1 and the result has clearly less arithmetic. A bottleneck has more, and stays.
func mergeConvolutions(e *editor, n *graph.Node) {
	second, ok := denseFloat(n)
	if !ok || !e.sole(n.Inputs[0]) {
		return
	}
	middle := n.Inputs[0]
	first, ok := denseFloat(middle.Producer)
	if !ok || len(first.Post) > 0 || !e.fewRead(first.Weight) || !e.fewRead(second.Weight) {
		return
	}
	merged, x := second, source(middle)
	switch {
	case first.Window == pointwiseWindow && (second.Pad == [4]int{} || first.Bias == nil): // padding would miss the bias
	case second.Window == pointwiseWindow:
		merged.Window = first.Window
	default:
		return
	}
	outputs, inputs := second.Weight.Shape[0], first.Weight.Shape[1]
	work := func(weights int, out *graph.Value) float64 {
		return float64(weights) * extent.Eventually(out.Shape[formats.H:].Size())
	}
	weights := outputs * inputs * merged.Kernel[0] * merged.Kernel[1]
	const mostMergingWork = 1 << 28
	if work(weights, result(n)) > 0.8*(work(first.Weight.Shape.Size(), middle)+work(second.Weight.Shape.Size(), result(n))) ||
		float64(weights)*float64(middle.Shape[formats.C]) > mostMergingWork {
		return
	}
	first.Weight, second.Weight = e.rowMajor(first.Weight), e.rowMajor(second.Weight)
	sources := slices.DeleteFunc([]*graph.Tensor{first.Weight, first.Bias, second.Weight, second.Bias}, func(t *graph.Tensor) bool { return t == nil })
	filter := e.deriveAll("composed", func() []*graph.Tensor {
		f := composed(first.Filter, second.Filter, merged.Kernel)
		return []*graph.Tensor{f.Weight, f.Bias}
	}, sources...)
	merged.Filter = opr.Filter{Weight: filter[0], Bias: filter[1]}
	if !all(floats(merged.Weight), finite) {
		return
	}
	e.setChain(n, opr.ConvBias{Conv: merged}, chain.New(x, chain.Of(n).Steps...))
}

// composed returns the filter that does the work of two, of which one has a single tap.
func composed(first, second opr.Filter, kernel [2]int) opr.Filter {
	outputs, middles, inputs := second.Weight.Shape[0], first.Weight.Shape[0], first.Weight.Shape[1]
	f := opr.Filter{Weight: graph.NewTensor(graph.Float32(outputs, inputs, kernel[0], kernel[1])), Bias: graph.NewTensor(graph.Float32(outputs))}
	inner, outer, laterTaps := floats(first.Weight), floats(second.Weight), second.Weight.Shape[formats.H:].Size()
	row, sums := len(inner)/middles, make([]float64, f.Weight.Shape[1:].Size())
	for output := range outputs {
		clear(sums)
		bias := 0.0
		if second.Bias != nil {
			bias = float64(floats(second.Bias)[output])
		}
		for i, w := range outer[output*middles*laterTaps:][:middles*laterTaps] {
			middle, tap := i/laterTaps, i%laterTaps
			for j, v := range inner[middle*row:][:row] {
				sums[j*laterTaps+tap] += float64(w) * float64(v)
			}
			if first.Bias != nil {
				bias += float64(w) * float64(floats(first.Bias)[middle])
			}
		}
		for i, sum := range sums {
			floats(f.Weight)[output*len(sums)+i] = float32(sum)
		}
		floats(f.Bias)[output] = float32(bias)
	}
	return f
}
