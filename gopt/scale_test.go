package gopt_test

import (
	"fmt"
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

func BenchmarkOptimize(b *testing.B) {
	for _, target := range []profiles.Target{profiles.X86, profiles.CUDA} {
		for _, nodes := range []int{54, 1000, 10_000} {
			b.Run(fmt.Sprint(target, "/", nodes), func(b *testing.B) {
				g, c := bottlenecks(b, nodes), contextOf(b, target)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := gopt.Optimize(g, c, gopt.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
