package dispatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
)

// TestRandomOpenPlans plans a random graph once, with some extents open, and runs that plan at many sizes.
func TestRandomOpenPlans(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		if m.emulated {
			t.Skip("it has no routines of its own to share")
		}
		layouts, err := gopt.NewContext(m.target())
		if err != nil {
			t.Fatal(err)
		}
		for seed := range uint64(max(m.rounds(8), 3)) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { runPlanAtSizes(t, m, layouts, seed+10_000*uint64(len(m.isa))) })
		}
	})
}

func runPlanAtSizes(t *testing.T, m machine, layouts *gopt.LayoutTransformContext, seed uint64) {
	r, quantized := rand.New(rand.NewPCG(seed, 3)), seed%4 == 3
	fixed := randgraph.New(seed, randgraph.Options{Quantized: quantized, Motifs: 3})
	least := fixed.Inputs[0].Value.Shape
	form := slices.Clone(least)
	for _, axis := range [][]int{{formats.N}, {formats.W}, {formats.H, formats.W}, {formats.N, formats.H, formats.W}}[r.IntN(4)] {
		form[axis] = extent.Symbol{Name: string("nchw"[axis]), Step: 1}.Extent()
	}
	open := randgraph.Open(fixed, form)
	options := gopt.Options{Costs: m.catalogue(t), Typical: []formats.Shape{least}, Budget: 10_000}
	if seed%3 > 0 {
		options.Costs = randplan.Costs(eager{m.catalogue(t)}, seed)
	}
	planned, err := gopt.Optimize(open, layouts, options)
	if err != nil {
		t.Fatal(err)
	}
	o := m.options(r)
	o.Open, o.Shared = true, new(Shared)
	defer o.Shared.Close()
	for _, more := range []int{int(seed % 16), 0, 1, 2 + r.IntN(14)} {
		shape := slices.Clone(least)
		for axis, grown := range []int{more % 3, 0, more % 5, more} {
			if extent.IsOpen(form[axis]) {
				shape[axis] += grown
			}
		}
		original, err := open.Bind(shape)
		if err != nil {
			t.Fatal(err)
		}
		g, err := planned.Graph.Bind(shape)
		if err != nil {
			t.Fatal(err)
		}
		keeper, err := Compile(t.Context(), g, o) // which holds the routines for the later sizes
		if err != nil {
			t.Fatalf("at %v: %v", shape, err)
		}
		defer keeper.Close()
		inputs := randgraph.Inputs(original, seed)
		if quantized {
			compareNodes(t, g, o, inputs, false)
		} else {
			compareWhole(t, original, g, o, inputs)
		}
	}
}
