package simplify

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

func TestFewChannelsGetMore(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		var transposed, pooled [2]opr.Slide
		for i := range 2 {
			stride := 1 + i + r.IntN(3)
			kernel := stride * (2 + r.IntN(2))
			transposed[i] = opr.Slide{Kernel: kernel, Stride: stride, Dilation: 1, Pad: [2]int{r.IntN(kernel), 1 + r.IntN(kernel-1)}}
			pooled[i] = opr.Slide{Kernel: 4 + r.IntN(3), Stride: 1 + r.IntN(2), Dilation: 1 + r.IntN(2), Pad: [2]int{r.IntN(4), r.IntN(4)}}
		}
		g := simplified(t, build(func(b net) {
			b.input("x", 2, 8, 6, 7)
			conv, outputs := opr.Conv{Window: opr.WindowOf(transposed[:]...), Groups: 1}, 1+r.IntN(3)
			conv.Weight, conv.Bias = b.noise(append([]int{8, outputs}, conv.Taps()...)...), b.noise(outputs)
			b.op("picture", opr.ConvolutionBackwardData{Conv: conv, OutputPad: [2]int{r.IntN(2), r.IntN(2)}}, "x")
			b.output("picture")
			b.input("map", 2, 2, 44, 45)
			mode := []opr.PoolMode{opr.MaxPool, opr.AveragePool}[r.IntN(2)]
			b.op("pooled", opr.Pooling{Mode: mode, Window: opr.WindowOf(pooled[:]...), CountPad: r.IntN(2) == 0, Ceil: r.IntN(2) == 0}, "map")
		}))
		if slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool {
			return chain.Is[opr.ConvolutionBackwardData](n) || chain.Is[opr.Pooling](n) && result(n).Shape[formats.C] < fewChannels
		}) {
			t.Errorf("a window still has few channels:\n%s", text(g))
		}
	}
}

func TestNarrowSiblingsShareAConvolution(t *testing.T) {
	g := simplified(t, build(func(b net) {
		b.input("x", 2, 8, 5, 5)
		for i, channels := range []int{1, 4, 10, 3, 2} {
			b.conv(string(rune('a'+i)), "x", channels, 1)
		}
		b.conv("other_window", "x", 1, 3)
		picks := b.filter("x", 1, 1, 1)
		copy(floats(picks.Weight), []float32{0, 0, 1, 0, 0, 0, 0, 0})
		b.op("picks", opr.ConvBias{Conv: picks}, "x")
	}))
	var channels []int
	for _, n := range g.Nodes {
		if chain.Is[opr.Convolver](n) {
			channels = append(channels, result(n).Shape[formats.C])
		}
	}
	if !slices.Equal(channels, []int{15, 5, 1, 1}) {
		t.Errorf("the convolutions have %v channels:\n%s", channels, text(g))
	}
}
