package gopt_test

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func chain(b *net, x *graph.Value) *graph.Graph {
	return b.returning(b.add("c", pointwise, b.add("b", depthwise, b.add("a", pointwise, x))))
}

func fork(b *net, x *graph.Value) *graph.Graph {
	return b.returning(b.add("a", depthwise, x), b.add("b", depthwise, x), b.add("c", pooling, x))
}

// blockedIsFaster makes NCHW8 worth its relayouts.
var blockedIsFaster = prices{
	"ConvBias NCHW": 10, "ConvBias NCHW8": 3, "ConvBias NCHW>NCHW8": 5, "ConvBias NCHW8>NHWC": 1, "ConvBias NHWC": 20,
	"Depthwise NCHW": 10, "Depthwise NCHW8": 2, "Depthwise NHWC": 20, "Relayout": 3,
}

func TestRewrite(t *testing.T) {
	for _, test := range []struct {
		name     string
		target   profiles.Target
		build    func(*net, *graph.Value) *graph.Graph
		costs    prices
		prefer   formats.Format
		want     string
		baseCost float64
	}{
		{
			name: "hybrids spare relayouts", target: profiles.X86, build: chain, costs: blockedIsFaster, baseCost: 30,
			want: `
			input x: NCHW
			a = ConvBias(x) NCHW>NCHW8 cpu 5
			b = Depthwise(a) NCHW8 cpu 2
			c = ConvBias(b) NCHW8>NHWC cpu 1
			c@NCHW = Relayout(c) NHWC>NCHW cpu 3
			output c = c@NCHW: NCHW`,
		},
		{
			name: "a preference overrides costs", target: profiles.X86, build: chain, costs: blockedIsFaster, prefer: formats.NHWC, baseCost: 30,
			want: `
			input x: NCHW
			x@NCHW8 = Relayout(x) NCHW>NCHW8 cpu 3
			a = ConvBias(x@NCHW8) NCHW8>NHWC cpu 1
			b = Depthwise(a) NHWC cpu 20
			c = ConvBias(b) NHWC cpu 20
			c@NCHW = Relayout(c) NHWC>NCHW cpu 3
			output c = c@NCHW: NCHW`,
		},
		{
			name: "a tie goes to the base format", target: profiles.X86, build: chain, baseCost: 3,
			costs: prices{"ConvBias NCHW": 1, "ConvBias NHWC": 1, "ConvBias NCHW>NHWC": 1, "ConvBias NHWC>NCHW": 1, "Depthwise NCHW": 1, "Depthwise NHWC": 1, "Relayout": 0},
			want: `
			input x: NCHW
			a = ConvBias(x) NCHW cpu 1
			b = Depthwise(a) NCHW cpu 1
			c = ConvBias(b) NCHW cpu 1
			output c = c: NCHW`,
		},
		{
			name: "a relayout is shared, and never free", target: profiles.X86, build: fork, baseCost: 27,
			costs: prices{"Depthwise NCHW": 9, "Depthwise NCHW16": 1, "Pooling NCHW": 9, "Relayout NCHW>NCHW16": 12, "Relayout NCHW16>NCHW": 0},
			want: `
			input x: NCHW
			x@NCHW16 = Relayout(x) NCHW>NCHW16 cpu 12
			a = Depthwise(x@NCHW16) NCHW16 cpu 1
			b = Depthwise(x@NCHW16) NCHW16 cpu 1
			c = Pooling(x) NCHW cpu 9
			a@NCHW = Relayout(a) NCHW16>NCHW cpu 0.001
			b@NCHW = Relayout(b) NCHW16>NCHW cpu 0.001
			output a = a@NCHW: NCHW
			output b = b@NCHW: NCHW
			output c = c: NCHW`,
		},
		{
			name: "a relayout hops through the base format", target: profiles.X86, baseCost: 4,
			build: func(b *net, x *graph.Value) *graph.Graph {
				b.Inputs[0].Format = formats.NHWC
				b.Outputs = []graph.Port{{Name: "y", Format: formats.NCHW32, Value: x}}
				return b.returning()
			},
			costs: prices{"Relayout NHWC>NCHW": 2, "Relayout NCHW>NCHW32": 2, "Relayout NHWC>NCHW32": 5},
			want: `
			input x: NHWC
			x@NCHW = Relayout(x) NHWC>NCHW cpu 2
			x@NCHW32 = Relayout(x@NCHW) NCHW>NCHW32 cpu 2
			output y = x@NCHW32: NCHW32`,
		},
		{
			name: "ports in any format follow their nodes", target: profiles.X86, costs: blockedIsFaster, baseCost: 30,
			build: func(b *net, x *graph.Value) *graph.Graph {
				g := chain(b, x)
				g.Inputs[0].Format, g.Outputs[0].Format = formats.Any, formats.Any
				return g
			},
			want: `
			input x: NCHW8
			a = ConvBias(x) NCHW8 cpu 3
			b = Depthwise(a) NCHW8 cpu 2
			c = ConvBias(b) NCHW8>NHWC cpu 1
			output c = c: NHWC`,
		},
		{
			name: "a relayout's name is its own", target: profiles.X86, costs: blockedIsFaster, baseCost: 10,
			build: func(b *net, x *graph.Value) *graph.Graph { return b.returning(b.add("x@NCHW8", depthwise, x)) },
			want: `
			input x: NCHW
			x@NCHW8.2 = Relayout(x) NCHW>NCHW8 cpu 3
			x@NCHW8 = Depthwise(x@NCHW8.2) NCHW8 cpu 2
			x@NCHW8@NCHW = Relayout(x@NCHW8) NCHW8>NCHW cpu 3
			output x@NCHW8 = x@NCHW8@NCHW: NCHW`,
		},
		{
			name: "a chain follows all that it needs", target: profiles.X86, baseCost: 21,
			build: func(b *net, x *graph.Value) *graph.Graph {
				a := b.add("a", pointwise, x)
				return b.returning(b.add("c", residual, a, b.add("b", pooling, x)))
			},
			costs: prices{
				"ConvBias NCHW": 10, "ConvBias NCHW>NCHW8": 10, "ConvBias NCHW>NCHW8 out": 2, "Pooling NCHW": 1,
				"Depthwise NCHW": 10, "Depthwise NCHW8": 10, "Depthwise NCHW8 in": 2, "Relayout": 1,
			},
			want: `
			input x: NCHW
			b = Pooling(x) NCHW cpu 1
			b@NCHW8 = Relayout(b) NCHW>NCHW8 cpu 1
			a~ = ConvBias(x) NCHW>NCHW8 cpu 2
			c = Depthwise(a~, b@NCHW8) NCHW8 cpu 2
			c@NCHW = Relayout(c) NCHW8>NCHW cpu 1
			output c = c@NCHW: NCHW`,
		},
		{
			name: "only what has no GPU kernel runs on the CPU", target: profiles.CUDA, baseCost: 106,
			build: func(b *net, x *graph.Value) *graph.Graph {
				flat := b.add("flat", opr.Reshape{Shape: []int{1, 128}}, b.add("b", softmax, b.add("a", depthwise, x)))
				return b.returning(flat)
			},
			costs: prices{
				"Depthwise NCHW": 0, "Depthwise NCHW cuda": 95, "Depthwise CHWN4 cuda": 50, "Softmax NCHW": 1, "Softmax NHWC": 0,
				"Reshape NCHW": 0, "Reshape NCHW cuda": 0, "Relayout NCHW cpu>cuda": 5, "Relayout NCHW cuda>cpu": 5, "Relayout": 1,
			},
			want: `
			input x: NCHW
			x@cuda.NCHW = Relayout(x) NCHW cuda 5
			x@cuda.CHWN4 = Relayout(x@cuda.NCHW) NCHW>CHWN4 cuda 1
			a = Depthwise(x@cuda.CHWN4) CHWN4 cuda 50
			a@cuda.NCHW = Relayout(a) CHWN4>NCHW cuda 1
			a@NCHW = Relayout(a@cuda.NCHW) NCHW cuda 5
			b = Softmax(a@NCHW) NCHW cpu 1
			flat = Reshape(b) NCHW cpu 0
			output flat = flat: NCHW`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := optimize(t, test.build(newNet(t)), contextOf(t, test.target), gopt.Options{Costs: test.costs, Prefer: test.prefer, KeepOperators: true})
			sameText(t, "the plan", test.want, listing(r.Graph))
			if r.BaseCost != test.baseCost || !r.Optimal || len(r.Notices) > 0 {
				t.Errorf("base cost %v, optimal %v, notices %q; want %v, true and none", r.BaseCost, r.Optimal, r.Notices, test.baseCost)
			}
		})
	}
}

func TestRowMajorStandsInForABaseThatARuleRefuses(t *testing.T) {
	c, err := gopt.NewCustomContext("mine", graph.CPU, formats.NHWC)
	if err != nil {
		t.Fatal(err)
	}
	b, x := newNet(t)
	g := b.returning(b.add("flat", opr.Reshape{Shape: []int{1, 128}}, b.add("a", pooling, x)))
	r := optimize(t, g, c, gopt.Options{Costs: randplan.Everything{}, KeepOperators: true})
	sameText(t, "the plan", `
		input x: NHWC
		a = Pooling(x) NHWC cpu 1
		a@NCHW = Relayout(a) NHWC>NCHW cpu 1
		flat = Reshape(a@NCHW) NCHW cpu 1
		output flat = flat: NCHW`, listing(r.Graph))
}

func TestPreferenceThatNothingCanUse(t *testing.T) {
	slow := costFunc(func(s profiles.Site) (profiles.Kernel, bool) {
		k, ok := blockedIsFaster.Kernel(s)
		if s.Format.Out == formats.NHWC {
			k.Name = profiles.Reference
		}
		return k, ok
	})
	for _, f := range []formats.Format{formats.NHWC, formats.NCHW16, formats.CHWN4} {
		r := optimize(t, chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: slow, Prefer: f})
		want := []string{"no node can use the preferred format " + string(f) + " on x86"}
		if !slices.Equal(r.Notices, want) || r.Cost != 11 {
			t.Errorf("got notices %q and cost %v, want %q and 11", r.Notices, r.Cost, want)
		}
	}
}

func TestPreferenceHoldsForVolumes(t *testing.T) {
	b, pool := &net{tb: t}, opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(3, 1, 1)}
	pool.Depth = opr.Slide{Kernel: 2, Stride: 1, Dilation: 1}
	g := b.returning(b.add("pooled", pool, b.AddInput("x", graph.Float32(1, 16, 4, 8, 8))))
	for asked, want := range map[formats.Format]formats.Format{
		formats.NCHW: formats.NCHW, formats.NHWC: formats.NDHWC, formats.NCHW8: formats.NCDHW8, formats.NCHW16: formats.NCDHW16, formats.NCDHW8: formats.NCDHW8,
	} {
		r := optimize(t, g, contextOf(t, profiles.X86), gopt.Options{Prefer: asked})
		pooled := r.Graph.Nodes[slices.IndexFunc(r.Graph.Nodes, func(n *graph.Node) bool { return n.Name == "pooled" })]
		if pooled.Plan.Format.Out != want || len(r.Notices) > 0 {
			t.Errorf("preferring %s gave %s and the notices %q, want %s", asked, pooled.Plan.Format, r.Notices, want)
		}
	}
}

func TestPreferenceLeavesMatMulItsGeneratedKernel(t *testing.T) {
	b := &net{tb: t}
	x, y := b.AddInput("x", graph.Float32(1, 3, 40, 64)), b.AddInput("y", graph.Float32(1, 3, 64, 40))
	g := b.returning(b.add("pooled", pooling, b.add("product", opr.MatMul{}, x, y)))
	r := optimize(t, g, contextOf(t, profiles.X86), gopt.Options{Prefer: formats.NHWC})
	plans := map[string]graph.Plan{}
	for _, n := range r.Graph.Nodes {
		plans[n.Name] = n.Plan
	}
	if kernel, format := plans["product"].Kernel, plans["pooled"].Format.Out; !strings.HasPrefix(kernel, "matmul/f32/avx2") || format != formats.NHWC {
		t.Errorf("the product runs on %s, and is pooled in %s", kernel, format)
	}
}

func TestNoPlanInTheBaseFormat(t *testing.T) {
	g := chain(newNet(t))
	g.Inputs[0].Format, g.Outputs[0].Format = formats.NHWC, formats.NHWC
	costs := prices{"ConvBias NCHW": 1, "ConvBias NHWC": 1, "Depthwise NCHW": 1, "Depthwise NHWC": 1}
	if r := optimize(t, g, contextOf(t, profiles.ARM), gopt.Options{Costs: costs}); r.Cost != 3 || !math.IsInf(r.BaseCost, 1) {
		t.Errorf("got cost %v and base cost %v, want 3 and +Inf", r.Cost, r.BaseCost)
	}
}

func TestConcatSitesSayWhatCanBeInPlace(t *testing.T) {
	b, x := newNet(t)
	g := b.returning(b.add("all", opr.Concat{Axis: 1}, b.add("a", pooling, x), x))
	concatsInPlace := costFunc(func(s profiles.Site) (profiles.Kernel, bool) {
		if s.Op.Kind() == "Concat" && slices.Equal(s.InPlace, []bool{true, false}) {
			return profiles.Kernel{Name: "half a copy"}, true
		}
		return randplan.Everything{}.Kernel(s)
	})
	r := optimize(t, g, contextOf(t, profiles.X86), gopt.Options{Costs: concatsInPlace})
	if got := r.Graph.Nodes[1].Plan.Kernel; got != "half a copy" {
		t.Errorf("the Concat has kernel %q", got)
	}
}

func TestProblemSolvesToTheSameCost(t *testing.T) {
	b, x := newNet(t)
	g := b.returning(b.add("input:x", depthwise, x))
	r := optimize(t, g, contextOf(t, profiles.X86), gopt.Options{Costs: blockedIsFaster})
	var file bytes.Buffer
	if err := r.Problem().WriteJSON(&file); err != nil {
		t.Fatal(err)
	}
	p, err := solver.ReadProblem(&file)
	if err != nil {
		t.Fatal(err)
	}
	if s, err := solver.Solve(p, solver.Options{}); err != nil || s.Cost != r.Cost*1e3 {
		t.Errorf("got %+v, %v; want a cost of %v", s, err, r.Cost*1e3)
	}
}

// sideways has a layout rule that names no format.
type sideways struct{ opr.Pooling }

func (sideways) Layout(formats.OprFormat, []graph.Type, []graph.Type) (in, out []formats.Format, ok bool) {
	return []formats.Format{"WHAT"}, []formats.Format{formats.NCHW}, true
}

func TestOptimizeErrors(t *testing.T) {
	g, x86 := chain(newNet(t)), contextOf(t, profiles.X86)
	custom, err := gopt.NewCustomContext("npu", graph.CPU, formats.NCHW)
	if err != nil {
		t.Fatal(err)
	}
	b, x := newNet(t)
	badRule := b.returning(b.add("odd", sideways{pooling}, x))
	for want, test := range map[string]struct {
		g *graph.Graph
		c *gopt.LayoutTransformContext
		o gopt.Options
	}{
		"the graph is nil":                         {nil, x86, gopt.Options{}},
		"no outputs":                               {&graph.Graph{}, x86, gopt.Options{}},
		"the context has no target":                {g, nil, gopt.Options{}},
		"one of [x86 arm cuda opencl]":             {g, &gopt.LayoutTransformContext{}, gopt.Options{}},
		"no cost model was given":                  {g, custom, gopt.Options{}},
		`prefer: unknown format "any"`:             {g, x86, gopt.Options{Prefer: formats.Any}},
		`did you mean "NHWC"?`:                     {g, x86, gopt.Options{Prefer: "nhwc"}},
		"budget -1 is negative":                    {g, x86, gopt.Options{Budget: -1}},
		`"b" (Depthwise): target x86 has no`:       {g, x86, gopt.Options{Costs: prices{"ConvBias NCHW": 1}}},
		`"a" (ConvBias): kernel "k" in NCHW costs`: {g, x86, gopt.Options{Costs: prices{"ConvBias NCHW": math.NaN()}}},
		`relayout of "a": kernel "k"`:              {g, x86, gopt.Options{Costs: prices{"ConvBias NCHW": 1, "Depthwise NHWC": 1, "Relayout": -1}}},
		"planning for x86: infeasible":             {g, x86, gopt.Options{Costs: prices{"ConvBias NCHW": 1, "Depthwise NHWC": 1}}},
		`asks for the unknown format "WHAT"`:       {badRule, x86, gopt.Options{}},
	} {
		_, err := gopt.Optimize(test.g, test.c, test.o)
		wantError(t, err, want)
	}
}
