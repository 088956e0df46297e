package profiles_test

import (
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func convolution(kernel, groups, inputs, outputs int) opr.Conv {
	c := opr.Conv{Window: opr.Square(kernel, 1, kernel/2), Groups: groups}
	c.Weight = graph.NewTensor(graph.Float32(outputs, inputs/groups, kernel, kernel))
	return c
}

func h100(t *testing.T) *profiles.AnalyticModel {
	c, err := profiles.Analytic(profiles.Machine{Target: profiles.CUDA, GPU: "h100"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// The tuner times a site's cheap kernels, and then the variants of the fastest.
func TestEveryTileIsAVariant(t *testing.T) {
	c, x := h100(t), graph.Float32(1, 512, 7, 7).In(formats.NHWC)
	site := profiles.Site{
		Op: opr.ConvBias{Conv: convolution(3, 1, 512, 512)}, Format: formats.Plain(formats.NHWC),
		In: []graph.Type{x}, Out: []graph.Type{x}, Device: graph.CUDA, From: graph.CUDA, Precision: formats.TF32,
	}
	best, _ := c.Kernel(site)
	variants := c.Variants(site, best.Name)
	if len(variants) <= 12 || variants[len(variants)-1].Cost < 4*best.Cost {
		t.Errorf("%v has the variants %v", best, variants)
	}
	for _, k := range variants {
		if k.Name == best.Name || !strings.HasPrefix(k.Name, "mma/tf32/cuda/") {
			t.Errorf("%v is a variant of %v", k, best)
		}
	}
}

func TestPairsShareAKernelOnlyWhereItPays(t *testing.T) {
	layouts, err := gopt.NewContext(profiles.CUDA)
	if err != nil {
		t.Fatal(err)
	}
	mean := opr.Pooling{Mode: opr.AveragePool, Global: true}
	for _, c := range []struct {
		x       graph.Type
		next    graph.Op
		variant string
	}{
		{graph.Float32(1, 96, 56, 56), opr.ConvBias{Conv: convolution(1, 1, 96, 24)}, "fused"},
		{graph.Float32(64, 576, 14, 14), opr.ConvBias{Conv: convolution(1, 1, 576, 2048)}, ""}, // each tile of channels would compute it again
		{graph.Float32(64, 480, 14, 14), mean, "sum"},
		{graph.Float32(1, 8, 1024, 1024), mean, ""}, // a few threads would do it all
	} {
		g, channels := new(graph.Graph), c.x.Shape[formats.C]
		first, err := g.Add("first", opr.Depthwise{Conv: convolution(3, channels, channels, channels)}, g.AddInput("x", c.x.In(formats.NHWC)))
		if err != nil {
			t.Fatal(err)
		}
		second, err := g.Add("second", c.next, first.Outputs[0])
		if err != nil {
			t.Fatal(err)
		}
		g.AddOutput(second.Outputs[0])
		planned, err := gopt.Optimize(g, layouts, gopt.Options{Costs: h100(t), Precision: formats.TF32})
		if err != nil {
			t.Fatal(err)
		}
		for _, n := range planned.Graph.Nodes {
			if _, variant, _ := strings.Cut(n.Plan.Kernel, "-"); n.Name == "first" && variant != c.variant {
				t.Errorf("%v ahead of %s runs on %s", c.x, c.next.Kind(), n.Plan.Kernel)
			}
		}
	}
}
