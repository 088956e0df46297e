package dispatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// eager offers to fuse wherever that is legal, however small the tensor.
type eager struct{ *profiles.AnalyticModel }

func (e eager) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	fused := s.FusedIn || s.FusedOut
	legal := (!s.FusedIn || lower.ReadsRows(s.Op)) && (!s.FusedOut || lower.WritesRows(s.Op))
	s.FusedIn, s.FusedOut = false, false
	offered := e.Kernels(s)
	if !legal || len(offered) == 0 {
		return profiles.Kernel{}, false
	}
	k := offered[len(s.Format.String())%len(offered)]
	multiplies := len(s.In) > 0 && len(s.In[0].Shape) == 4 && len(s.Out[0].Shape) == 4 && s.In[0].Shape[1] != s.Out[0].Shape[1] && strings.HasPrefix(k.Name, "depthwise")
	return k, !fused || !multiplies && k.Name != profiles.View && k.Name != profiles.Reference && s.Out[0].Shape.Size() > 0
}

// TestRandomPlans runs random graphs under random legal plans, against the same graph on the
// reference evaluator. That plans keep a graph's meaning is tested with the optimizer.
func TestRandomPlans(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		layouts, err := gopt.NewContext(m.target())
		if err != nil {
			t.Fatal(err)
		}
		costs := eager{m.catalogue(t)}
		for seed := range uint64(m.rounds(80)) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				seed += 10_000 * uint64(len(m.isa))
				original := randgraph.New(seed, randgraph.Options{Quantized: seed%4 == 3})
				planned, err := gopt.Optimize(original, layouts, gopt.Options{Costs: randplan.Costs(costs, seed), KeepOperators: seed%5 == 0, Budget: 10_000})
				if err != nil {
					t.Fatal(err)
				}
				g, inputs := planned.Graph, randgraph.Inputs(original, seed)
				if seed%4 != 3 {
					compareWhole(t, original, g, m.options(rand.New(rand.NewPCG(seed, 0))), inputs)
				}
				o := m.options(rand.New(rand.NewPCG(seed, 1)))
				compareNodes(t, g, o, inputs, false)
			})
		}
	})
}

func TestRandomPlansInBFloat16(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		if !m.isa.Traits().BFloat16 {
			return
		}
		layouts, err := gopt.NewContext(m.target())
		if err != nil {
			t.Fatal(err)
		}
		costs, products := eager{m.catalogue(t)}, 0
		for seed := range uint64(m.rounds(240)) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				original := randgraph.New(seed, randgraph.Options{})
				planned, err := gopt.Optimize(original, layouts, gopt.Options{Costs: randplan.Costs(costs, seed), Precision: formats.BFloat16, Budget: 10_000})
				if err != nil {
					t.Fatal(err)
				}
				for _, n := range planned.Graph.Nodes {
					if conv, is := n.Op.(opr.Convolver); is && n.Inputs[0].DType == formats.BFloat16 {
						products++
						weights := graph.Elements[float32](conv.Common().Weight)
						for i, w := range weights { // so that the reference multiplies the same numbers
							weights[i] = raw.ToBFloat16(w).Float32()
						}
					}
				}
				compareNodes(t, planned.Graph, m.options(rand.New(rand.NewPCG(seed, 1))), randgraph.Inputs(original, seed), seed%2 == 0)
			})
		}
		if products < 10 {
			t.Errorf("only %d convolutions read bfloat16", products)
		}
	})
}

func compareWhole(t *testing.T, original, planned *graph.Graph, o Options, inputs map[string]*graph.Tensor) {
	want, err := original.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := runGuarded(t, planned, o, inputs, true, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, port := range planned.Outputs {
		if err := differ(got[i], want[port.Name], 2e-4, 0); err != nil {
			t.Errorf("output %s: %v", port.Name, err)
		}
	}
}

// compareNodes evaluates each node on what the kernels gave it, so that a float that rounds to
// another level is not held against the nodes after it.
func compareNodes(t *testing.T, g *graph.Graph, o Options, inputs map[string]*graph.Tensor, atEnd bool) {
	seen := map[*graph.Value]*graph.Tensor{}
	out, err := runGuarded(t, g, o, inputs, atEnd, func(v *graph.Value, tensor *graph.Tensor) { seen[v] = tensor })
	if err != nil {
		t.Fatal(err)
	}
	for i, port := range g.Outputs {
		seen[port.Value] = out[i]
	}
	for _, port := range g.Inputs {
		seen[port.Value] = inputs[port.Name]
	}
	// An unseen bfloat16 may have been rounded the other way, and so may what is made of it unseen.
	guessed := map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		var in []*graph.Tensor
		fraction, levels := 1e-4, 0.0
		for _, v := range n.Inputs {
			in = append(in, seen[v])
			if v.DType.IsFloat() || v.Fused {
				levels = 1
			}
			if guessed[v] {
				fraction = 1.0 / 128
			}
		}
		want, err := n.Eval(in)
		if err != nil {
			t.Fatal(err)
		}
		for i, v := range n.Outputs {
			if seen[v] == nil {
				seen[v] = want[i]
				guessed[v] = v.DType == formats.BFloat16 || slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return guessed[v] })
			} else if err := differ(seen[v], want[i], fraction, levels); err != nil {
				t.Fatalf("%s (%s, %v, %s) on %v: %v", n.Name, n.Op.Kind(), n.Plan.Format, n.Plan.Kernel, graph.Types(n.Inputs), err)
			}
		}
	}
}
