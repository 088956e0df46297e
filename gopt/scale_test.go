package gopt_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// bottlenecks returns a network of MobileNetV2's residual blocks, with about that many convolutions.
func bottlenecks(tb testing.TB, nodes int) *graph.Graph {
	const narrow, wide = 24, 144
	relu := []opr.PostOp{opr.Activation(opr.ReLU6)}
	expand := opr.ConvBias{Conv: conv(wide, narrow, 1, 1)}.WithChain(relu)
	filter := opr.Depthwise{Conv: conv(wide, wide, 3, wide)}.WithChain(relu)
	project := opr.ConvBias{Conv: conv(narrow, wide, 1, 1)}.WithChain([]opr.PostOp{{Mode: opr.Add, Input: 1}})
	b := &net{tb: tb}
	x := b.AddInput("x", graph.Float32(1, narrow, 56, 56))
	for i := range nodes / 3 {
		x = b.add(fmt.Sprint("project", i), project, b.add(fmt.Sprint("filter", i), filter, b.add(fmt.Sprint("expand", i), expand, x)), x)
	}
	return b.returning(x)
}

func TestMemoryIsLinear(t *testing.T) {
	allocated := func(nodes int) uint64 {
		g, c := bottlenecks(t, nodes), contextOf(t, profiles.X86)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r, err := gopt.Optimize(g, c, gopt.Options{})
		runtime.ReadMemStats(&after)
		if err != nil || !r.Optimal {
			t.Fatalf("%d nodes have no proven plan: %v", nodes, err)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(300), allocated(3000); large > 12*small {
		t.Errorf("ten times the nodes take %d bytes, against %d", large, small)
	}
}

// unlikeLayers returns a chain of separable convolutions in which hardly two have the same shape.
func unlikeLayers(tb testing.TB, nodes int) *graph.Graph {
	b, random, channels := &net{tb: tb}, rand.New(rand.NewPCG(1, 1)), 16
	x := b.AddInput("x", graph.Float32(1, channels, 28, 28))
	for i := range nodes / 2 {
		inputs := channels
		channels = 8 + random.IntN(192)
		x = b.add(fmt.Sprint("mix", i), opr.ConvBias{Conv: conv(channels, inputs, 1, 1)}, x)
		x = b.add(fmt.Sprint("filter", i), opr.Depthwise{Conv: conv(channels, channels, 3, channels)}, x)
	}
	return b.returning(x)
}

func BenchmarkOptimize(b *testing.B) {
	run := func(name string, target profiles.Target, build func(testing.TB, int) *graph.Graph, nodes int) {
		b.Run(fmt.Sprint(target, "/", name, "/", nodes), func(b *testing.B) {
			g, c := build(b, nodes), contextOf(b, target)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := gopt.Optimize(g, c, gopt.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for _, target := range []profiles.Target{profiles.X86, profiles.CUDA} {
		for _, nodes := range []int{54, 1000, 10_000} {
			run("repeated", target, bottlenecks, nodes)
			run("unlike", target, unlikeLayers, nodes)
		}
	}
}
