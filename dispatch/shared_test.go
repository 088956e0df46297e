package dispatch

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
)

// TestSharingChangesNoResult keeps several plans of each random graph in one Shared, where a digest
// that left something out would give one the filter or the routine of another.
func TestSharingChangesNoResult(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		layouts, err := gopt.NewContext(m.target())
		check(err)
		costs, shared, programs := eager{m.catalogue(t)}, new(Shared), []*Program(nil)
		for seed := range uint64(m.rounds(24)) {
			original := randgraph.New(seed/3, randgraph.Options{Quantized: seed/3%4 == 3})
			planned, err := gopt.Optimize(original, layouts, gopt.Options{Costs: randplan.Costs(costs, seed), Budget: 10_000})
			check(err)
			g, o, named := planned.Graph, m.options(rand.New(rand.NewPCG(seed, 0))), randgraph.Inputs(original, seed)
			want, err := runGuarded(t, g, o, named, true, nil)
			check(err)

			o.Shared = shared
			first, err := Compile(t.Context(), g, o)
			check(err)
			filters := shared.store.Filters()
			p, err := Compile(t.Context(), g, o)
			check(err)
			if again := shared.store.Filters(); again != filters {
				t.Errorf("seed %d: compiling the same plan again packed %d more filters", seed, again-filters)
			}
			check(first.Close())

			var in, got []*graph.Tensor
			for _, port := range g.Inputs {
				in = append(in, named[port.Name].To(port.Value.Format))
			}
			for _, port := range g.Outputs {
				got = append(got, graph.NewTensor(port.Value.Type))
			}
			check(p.Run(t.Context(), in, got))
			if !slices.EqualFunc(got, want, func(a, b *graph.Tensor) bool { return bytes.Equal(a.Data, b.Data) }) {
				t.Errorf("seed %d: the results differ from those of a program on its own", seed)
			}
			programs = append(programs, p)
		}
		for _, p := range programs {
			check(p.Close())
		}
		if check(shared.Close()); shared.store.Filters() != 0 {
			t.Errorf("%d filters are left", shared.store.Filters())
		}
	})
}
