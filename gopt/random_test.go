package gopt_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/simplify"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/profiles"
)

// A layout changes no arithmetic, so on the reference evaluator every plan gives the same bytes.
func TestRandomPlansComputeTheSame(t *testing.T) {
	var relayouts, fused, hybrids int
	for seed := range uint64(40) {
		g := randgraph.New(seed, randgraph.Options{Quantized: seed%3 == 0})
		inputs, random := randgraph.Inputs(g, seed), rand.New(rand.NewPCG(seed, 0))
		for _, ports := range [][]graph.Port{g.Inputs, g.Outputs} {
			for i := range ports {
				ports[i].Format = pick(random, "", "", formats.Any, formats.NHWC, formats.NCHW8)
			}
		}
		o := gopt.Options{KeepOperators: seed%2 == 0}
		// Restructuring changes how floats round.
		wants := map[profiles.Restructuring]map[string]*graph.Tensor{}
		for _, r := range []profiles.Restructuring{{}, {Products: true}, {Attention: true, Products: true, FewChannels: true}, {Attention: true, Products: true, ByteMatMul: true, FewChannels: true}} {
			original := g.Clone()
			if !o.KeepOperators {
				if err := simplify.Run(t.Context(), original, simplify.Options{Attention: r.Attention, Products: r.Products, ByteMatMul: r.ByteMatMul, FewChannels: r.FewChannels}); err != nil {
					t.Fatal(err)
				}
				fusion.Find(original, fusion.Options{Fresh: func(wanted string) string { return wanted }})
			}
			wants[r] = evaluate(t, original, inputs)
		}

		for _, target := range profiles.Targets() {
			t.Run(fmt.Sprint(target, "/", seed), func(t *testing.T) {
				c := contextOf(t, target)
				analytic, err := profiles.Analytic(profiles.Machine{Target: target})
				if err != nil {
					t.Fatal(err)
				}
				o.Costs = randplan.Costs(pick[profiles.CostModel](random, analytic, randplan.Everything{}), seed)
				o.Prefer = pick(random, "", "", "", pick(random, c.TensorFormats()...))
				restructuring := o.Costs.(profiles.Restructurer).Restructures()
				restructuring.MaxUnfused = 0
				r, want := optimize(t, g, c, o), wants[restructuring]
				for name, got := range evaluate(t, r.Graph, inputs) {
					if !bytes.Equal(got.To(formats.NCHW).Data, want[name].Data) {
						t.Errorf("output %q differs under this plan:\n%s", name, listing(r.Graph))
					}
				}
				for _, n := range r.Graph.Nodes {
					checkKernel(t, n, o.Costs)
					if site := profiles.SiteOf(n); n.Op.Kind() == graph.RelayoutKind {
						relayouts++
					} else if site.FusedOut {
						fused++
					} else if site.Format.IsHybrid() {
						hybrids++
					}
				}
			})
		}
	}
	if min(relayouts, fused, hybrids) < 40 {
		t.Errorf("%d relayouts, %d fused values and %d hybrids are too few to test them", relayouts, fused, hybrids)
	}
}

// checkKernel asks the cost model about a node as it stands in the rewritten graph.
func checkKernel(t *testing.T, n *graph.Node, costs profiles.CostModel) {
	t.Helper()
	if n.Op.Kind() == "Concat" || n.Op.Kind() == "Constant" {
		return // the site of the one also depends on its neighbours, and the other has none
	}
	k, ok := costs.Kernel(profiles.SiteOf(n))
	if off := k.Cost - n.Plan.Cost; !ok || k.Name != n.Plan.Kernel || max(off, -off) > 1e-3 {
		t.Errorf("node %q has plan %+v, but its site has kernel %+v, %v", n.Name, n.Plan, k, ok)
	}
}

func TestAPlanForOneTargetServesForAnother(t *testing.T) {
	for seed := range uint64(10) {
		g := randgraph.New(seed, randgraph.Options{})
		o := gopt.Options{Costs: randplan.Costs(randplan.Everything{}, seed), KeepOperators: true}
		direct := optimize(t, g, contextOf(t, profiles.ARM), o)
		moved := optimize(t, optimize(t, g, contextOf(t, profiles.CUDA), o).Graph, contextOf(t, profiles.ARM), o)
		if moved.Cost != direct.Cost {
			t.Errorf("seed %d: the plan costs %v by way of CUDA, and %v directly", seed, moved.Cost, direct.Cost)
		}
	}
}

func evaluate(t *testing.T, g *graph.Graph, inputs map[string]*graph.Tensor) map[string]*graph.Tensor {
	t.Helper()
	outputs, err := g.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
