package dispatch

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// TestPlansLowerAsPriced plans, places and lowers graphs for every target, most of them at real
// sizes, which takes no memory for their tensors. No node may do other work than was priced.
func TestPlansLowerAsPriced(t *testing.T) {
	rounds := 40
	if testing.Short() {
		rounds = 2
	} else if os.Getenv("CI") != "" {
		rounds = 330
	}
	for i, m := range []profiles.Machine{
		{Target: profiles.X86, ISA: "avx2"}, {Target: profiles.X86, ISA: "avx512amx", Threads: 8}, {Target: profiles.X86, ISA: "sse4"},
		{Target: profiles.ARM, ISA: "neondot", Threads: 4}, {Target: profiles.ARM, ISA: "go"},
		{Target: profiles.CUDA}, {Target: profiles.OpenCL}, {Target: profiles.OpenCL, GPU: "mali-g76"},
	} {
		t.Run(fmt.Sprintf("%s/%s%s", m.Target, m.ISA, m.GPU), func(t *testing.T) {
			t.Parallel()
			layouts, err := gopt.NewContext(m.Target)
			if err != nil {
				t.Fatal(err)
			}
			for round := range rounds {
				t.Run(fmt.Sprint(round), func(t *testing.T) {
					seed := uint64(i*1_000_000 + round)
					costs, err := profiles.Analytic(m)
					if err != nil {
						t.Fatal(err)
					}
					o := gopt.Options{Costs: costs, Budget: 10_000}
					if round%2 == 0 {
						o.Costs = randplan.Costs(o.Costs, seed)
					}
					planned, err := gopt.Optimize(randgraph.New(seed, randgraph.Options{Quantized: round%3 == 2, Large: round%5 > 0}), layouts, o)
					if err != nil {
						t.Fatal(err)
					}
					checkLowering(t, planned.Graph, m.Threads)
				})
			}
		})
	}
}

// checkLowering takes g through Compile up to the generation of code.
func checkLowering(t *testing.T, g *graph.Graph, threads int) {
	neverRun := func([]byte) (func(asm.Args) error, error) { return nil, nil }
	c, err := newCompiler(t.Context(), g, Options{Threads: max(threads, 1), MaxMemory: math.MaxInt64, emulate: neverRun})
	if err == nil {
		err = c.checkKernels(g)
	}
	if err == nil {
		err = c.place(g)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, gr := range c.groups {
		switch n := g.Nodes[gr.nodes.From]; {
		case n.Plan.Device != graph.CPU || isTransfer(n):
			err = c.bindDevice(gr)
		case n.Plan.Kernel != profiles.Reference:
			_, _, err = c.pipelines(gr)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	unplanned, promised := g.Clone(), map[string][]bool{}
	unplan.Strip(unplanned)
	onCPU := map[string]bool{}
	for _, n := range g.Nodes {
		onCPU[n.Name] = n.Plan.Device == graph.CPU && profiles.Target(g.Target).Device() != graph.CPU
	}
	for n, inPlace := range lower.Share(unplanned, func(n *graph.Node) bool { return onCPU[n.Name] }).InPlace {
		promised[n.Name] = inPlace
	}
	for _, n := range g.Nodes {
		concat, ok := n.Op.(opr.Concat)
		if !ok || n.Plan.Kernel == profiles.Reference {
			continue
		}
		parts, _ := lower.Parts(concat, lower.Dense(graph.Types(n.Inputs), 0), lower.Whole(n.Outputs[0].Type, 0))
		for i, part := range parts {
			if promised[n.Name][i] && part.Usable(false) && c.places[n.Inputs[i]].storage != c.places[n.Outputs[0]].storage {
				t.Errorf("%s copies %s, which was to be written in place", n.Name, n.Inputs[i].Name)
			}
		}
	}
}

// splitBlock is a convolution whose halves are joined again, with a convolution of one of them.
func splitBlock(t *testing.T, inOrder bool) *graph.Graph {
	d, g := &draw{Rand: rand.New(rand.NewPCG(1, 1))}, &graph.Graph{}
	add := func(op graph.Op, inputs ...*graph.Value) []*graph.Value {
		n, err := g.Add(fmt.Sprint("n", len(g.Nodes)), op, inputs...)
		if err != nil {
			t.Fatal(err)
		}
		return n.Outputs
	}
	conv := func(x *graph.Value, channels int) *graph.Value {
		return add(opr.ConvBias{Conv: d.filter(opr.Square(1, 1, 0), 1, channels, channels, x.Shape[formats.C])}, x)[0]
	}
	halves := add(opr.Split{Axis: formats.C, Sizes: []int{16, 16}}, conv(g.AddInput("x", graph.Float32(2, 32, 96, 160)), 32))
	parts := []*graph.Value{halves[0], halves[1], conv(halves[1], 16)}
	if !inOrder {
		slices.Reverse(parts)
	}
	joined := add(opr.Concat{Axis: formats.C}, parts...)[0]
	g.AddOutput(conv(add(opr.Resize{Mode: opr.Nearest, Coordinates: opr.Asymmetric, Size: []int{2, 48, 192, 160}}, joined)[0], 8))
	return g
}

func planFor(t *testing.T, g *graph.Graph, o gopt.Options) *graph.Graph {
	host, err := Host(graph.CPU, "")
	if err != nil {
		t.Fatal(err)
	}
	layouts, err := gopt.NewContext(host.Target)
	if err != nil {
		t.Fatal(err)
	}
	if o.Costs, err = profiles.Analytic(host); err != nil {
		t.Fatal(err)
	}
	planned, err := gopt.Optimize(g, layouts, o)
	if err != nil {
		t.Fatal(err)
	}
	return planned.Graph
}

// A batch this large is taken an image at a time, which must not cost a view or a generated kernel.
func TestViewsHoldInABatch(t *testing.T) {
	for _, inOrder := range []bool{true, false} {
		g := planFor(t, splitBlock(t, inOrder), gopt.Options{Prefer: formats.NHWC})
		p, err := Compile(t.Context(), g, Options{Threads: 1})
		if err != nil {
			t.Fatal(err)
		}
		for _, n := range g.Nodes {
			if kind := n.Op.Kind(); (kind == "Slice" || kind == "Concat" && inOrder) && !isView(n) {
				t.Errorf("%s runs %s, want a view", n.Name, n.Plan.Kernel)
			}
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestAViewThatCannotHoldIsRefused(t *testing.T) {
	x := graph.TensorOf([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	g, _, err := alone(opr.SliceAlong(x.Shape, 1, 1, 2), []*graph.Tensor{x})
	if err != nil {
		t.Fatal(err)
	}
	plan(g, formats.Plain(formats.NCHW))
	g.Nodes[0].Plan.Kernel = profiles.View
	if _, err := Compile(t.Context(), g, Options{}); !errors.Is(err, ErrLacksKernel) {
		t.Errorf("got %v", err)
	}
}

func TestFusedTransposedConvolutionHasAPrice(t *testing.T) {
	d := &draw{Rand: rand.New(rand.NewPCG(1, 1))}
	op := opr.ConvolutionBackwardData{Conv: d.filter(opr.Square(3, 2, 1), 1, 8, 64, 8)}
	in := []graph.Type{graph.Float32(1, 64, 64, 2048).In(formats.NHWC)}
	out, err := op.Infer(in)
	if err != nil {
		t.Fatal(err)
	}
	site := profiles.Site{Op: op, Format: formats.Plain(formats.NHWC), In: in, Out: []graph.Type{out[0].In(formats.NHWC)}, Device: graph.CPU, From: graph.CPU, FusedIn: true}
	if k, ok := (machine{isa: asm.AVX2}).catalogue(t).Kernel(site); !ok || k.Cost <= 0 {
		t.Errorf("got %+v, %v", k, ok)
	}
}
