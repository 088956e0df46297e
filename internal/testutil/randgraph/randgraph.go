// Package randgraph makes small seeded networks for tests.
//
// A graph is a few motifs, each applied to a recent result. Together they use every operator
// but Relayout, in the spellings that exporters write and with the attributes that break
// kernels. The builder evaluates each node as it adds it, and rescales what drifts, so two
// correct float evaluations agree to 1e-4 of the largest element of each output.
package randgraph

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// Options says what kind of graph to make.
type Options struct {
	// Quantized gives 8-bit convolutions, and rounds most other results to 8 bits. Evaluations
	// that round differently may then be a level apart, and further apart downstream.
	Quantized bool
	// Motifs is how many building blocks to use. Zero means from 3 to 8.
	Motifs int
	// Large gives the sizes of real work: planes up to 4K, up to 2,048 channels and batches up to 64.
	// Such a graph is for planning only. It is never evaluated, so its values may drift.
	Large bool
}

// A motif takes a float32 tensor of rank 4 to another.
type motif func(b *builder, x *graph.Value) *graph.Value

// Those listed twice come up twice as often.
var motifs = []motif{
	(*builder).convolution, (*builder).convolution, (*builder).depthwise, (*builder).depthwise,
	(*builder).transposedConvolution, (*builder).paddedWindow, (*builder).pooling,
	(*builder).resize, (*builder).warp,
	(*builder).residual, (*builder).invertedResidual, (*builder).widenedResidual, (*builder).squeezeExcite,
	(*builder).pyramid, (*builder).denseBlock, (*builder).branches, (*builder).shuffleUnits,
	(*builder).channelsLast, (*builder).channelsLast, (*builder).normalization, (*builder).attention,
	(*builder).activation, (*builder).spelledActivation, (*builder).arithmetic, (*builder).batchNorm,
	(*builder).movement, (*builder).reduction, (*builder).selection,
}

// Results outside these sizes are too small to compare by their largest element, or too slow.
const minElements, maxElements = 24, 5000

// New returns the graph for a seed. It is valid, unplanned, and the same on every call.
func New(seed uint64, o Options) *graph.Graph {
	b := &builder{
		Rand:      rand.New(rand.NewPCG(seed, 1)),
		g:         &graph.Graph{Name: fmt.Sprintf("random%d", seed)},
		quantized: o.Quantized,
		large:     o.Large,
		samples:   map[*graph.Value]*graph.Tensor{},
	}
	b.levelType = pick(b, formats.Uint8, formats.Int8)
	if o.Motifs == 0 {
		o.Motifs = b.between(3, 8)
	}
	images := []*graph.Value{b.image()}
	for len(images) <= o.Motifs {
		x := images[len(images)-1]
		if b.oneIn(6) {
			x = pick(b, images...)
		}
		y := b.try(pick(b, motifs...), x)
		if y != nil && y.Shape.Size() >= minElements && (b.large || y.Shape.Size() <= maxElements) && b.peak(y) > 0.05 {
			images = append(images, b.rescaled(y))
		}
	}
	uses := b.g.Uses()
	for i, x := range images[1:] {
		if len(uses[x]) == 0 || i+1 == o.Motifs || b.oneIn(8) {
			b.output(cmp.Or(b.try((*builder).head, x), x))
		}
	}
	if b.oneIn(8) {
		b.output(b.discrete(b.g.Inputs[0].Value))
	}
	if b.oneIn(16) {
		b.output(pick(b, b.g.Inputs[0].Value, b.g.Outputs[0].Value, b.constant(b.uniform(-1, 1, 2, 3))))
	}
	b.g.Prune()
	return b.g
}

// Inputs returns seeded tensors for g's inputs, in the formats of their values.
// Floats lie between -2 and 2, bytes take every level, and other integers are 0 or 1.
func Inputs(g *graph.Graph, seed uint64) map[string]*graph.Tensor {
	r, inputs := rand.New(rand.NewPCG(seed, 2)), map[string]*graph.Tensor{}
	for _, port := range g.Inputs {
		inputs[port.Name] = noise(r, port.Value.Type)
	}
	return inputs
}

func noise(r *rand.Rand, t graph.Type) *graph.Tensor {
	return Noise(r, t, func() float32 { return 4*r.Float32() - 2 })
}

// Noise returns a tensor of what float draws, of bytes at every level, or of zeros and ones.
func Noise(r *rand.Rand, t graph.Type, float func() float32) *graph.Tensor {
	values := make([]float64, t.Shape.Size())
	for i := range values {
		low, _ := t.DType.Range()
		switch {
		case t.DType.IsFloat():
			values[i] = float64(float())
		case t.DType.IsByte():
			values[i] = low + float64(r.IntN(256))
		default:
			values[i] = float64(r.IntN(2))
		}
	}
	tensor := graph.NewTensor(t)
	tensor.SetFloat64s(values)
	return tensor
}

// image declares the main input, and returns it as channels-first floats.
func (b *builder) image() *graph.Value {
	n, c, h, w := pick(b, 1, 1, 1, 2, 3), pick(b, 1, 3, 3, 3, 4, 8, 11, 16), b.between(5, 10), b.between(5, 10)
	if b.large {
		n, c, h, w = b.largeImage()
	}
	switch {
	case b.quantized && b.oneIn(2):
		return b.dequantize(b.input(graph.Type{Encoding: b.encoding(-2, 2), Shape: formats.Shape{n, c, h, w}}))
	case b.oneIn(5):
		x := b.input(graph.Float32(n, h, w, c))
		if b.oneIn(2) {
			x = b.with(opr.Div, b.with(opr.Sub, x, b.uniform(-1, 1, c)), b.uniform(1, 2, c))
		}
		return b.toChannelsFirst(x)
	default:
		return b.input(graph.Float32(n, c, h, w))
	}
}

// head ends a network as a classifier or a detector does, or not at all.
func (b *builder) head(x *graph.Value) *graph.Value {
	n, c, _, _ := extents(x)
	switch b.IntN(8) {
	case 0:
		features := b.reshape(b.globalAverage(x), n, c)
		return b.activation(b.linear(features, b.between(8, 20)))
	case 1:
		anchors := b.reshape(b.toChannelsLast(b.pointwise(x, 6)), n, -1, pick(b, 2, 3, 6))
		return pick(b, anchors, b.unary(opr.Sigmoid, anchors), b.apply(opr.Softmax{Axis: 2}, anchors))
	case 2:
		return b.toChannelsLast(x)
	default:
		return x
	}
}

func (b *builder) output(v *graph.Value) {
	if b.quantized && v.DType == formats.Float32 && b.oneIn(2) {
		v = b.levels(v)
	}
	b.g.AddOutput(v)
	last := len(b.g.Outputs) - 1
	if slices.ContainsFunc(b.g.Outputs[:last], func(p graph.Port) bool { return p.Value == v }) {
		b.g.Outputs[last].Name = fmt.Sprintf("again%d", last)
	}
}
