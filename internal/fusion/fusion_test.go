package fusion_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/simplify"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
)

// Every variant of a value computes the same, and a value that has a name from the model means what it did there.
func TestVariantsAgree(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(90) {
		given := randgraph.New(seed, randgraph.Options{Quantized: seed%3 == 0})
		g := given.Clone()
		if err := simplify.Run(t.Context(), g, simplify.Options{}); err != nil {
			t.Fatal(err)
		}
		serial := 0
		groups := fusion.Find(g, fusion.Options{Fresh: func(wanted string) string {
			serial++
			return fmt.Sprint(wanted, "#", serial)
		}})
		named, values := map[string]*graph.Tensor{}, map[*graph.Value]*graph.Tensor{}
		inputs := randgraph.Inputs(given, seed)
		if _, err := given.Eval(t.Context(), inputs, func(v *graph.Value, got *graph.Tensor) { named[v.Name] = got }); err != nil {
			t.Fatal(err)
		}
		if _, err := g.Eval(t.Context(), inputs, func(v *graph.Value, got *graph.Tensor) { values[v] = got }); err != nil {
			t.Fatal(err)
		}
		for _, port := range g.Inputs {
			values[port.Value] = inputs[port.Name]
		}
		for _, n := range g.Nodes {
			for _, group := range []*fusion.Group{groups.Of[n], groups.Split(n)} {
				if group == nil {
					continue
				}
				if group.Absorbs {
					counts["mirrors"]++
				}
				for _, v := range group.Variants {
					if err := check(v, values, named, seed%3 != 0); err != nil {
						t.Errorf("seed %d, %s with %v of %s: %v", seed, v.Name, v.Others, n.Name, err)
					}
					counts[v.Op.Kind()]++
					if out := v.Outputs[0]; out.Producer == nil && out.IsQuantized() {
						counts["roundings"]++
					} else if out.Producer == nil && named[out.Name] != nil {
						counts["names"]++
					}
				}
			}
		}
	}
	for _, what := range []string{"mirrors", "roundings", "names", "Pad", "Pooling", "Convolution", "ElemwiseMultiType"} {
		if counts[what] < 5 {
			t.Errorf("%d %s are too few to test them", counts[what], what)
		}
	}
}

func check(v *fusion.Variant, values map[*graph.Value]*graph.Tensor, named map[string]*graph.Tensor, floats bool) error {
	var in []*graph.Tensor
	for _, value := range v.Inputs {
		in = append(in, values[value])
	}
	results, err := v.Eval(in)
	if err != nil {
		return err
	}
	got, out := results[0], v.Outputs[0]
	if values[out] == nil {
		values[out] = got
	}
	if want := named[out.Name]; want != nil && floats && differing(got, want, 1e-3) > 0 {
		return fmt.Errorf("%q has another meaning in the model", out.Name)
	}
	// A quantized sum is scaled in another order, which changes last bits and may move a tie.
	fraction := 0.0
	if !floats && !out.IsQuantized() {
		fraction = 1e-6
	}
	count := differing(got, values[out], fraction)
	if count > 0 && (floats || count > 1+got.Shape.Size()/100) {
		return fmt.Errorf("%d of %d elements differ", count, got.Shape.Size())
	}
	return nil
}

// differing counts the elements that are further apart than a fraction of the largest.
func differing(a, b *graph.Tensor, fraction float64) (count int) {
	x, y, largest := a.Float64s(), b.Float64s(), 0.0
	if !a.Shape.Equal(b.Shape) {
		return len(x)
	}
	for _, value := range y {
		largest = max(largest, math.Abs(value))
	}
	for i := range x {
		if math.Abs(x[i]-y[i]) > fraction*largest {
			count++
		}
	}
	return count
}
