package simplify

import (
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
)

var seeds = flag.Uint64("seeds", 150, "how many random graphs of each kind to simplify")

func TestRandomGraphs(t *testing.T) {
	for kind, o := range map[string]randgraph.Options{"float": {}, "quantized": {Quantized: true}} {
		for seed := range *seeds {
			t.Run(fmt.Sprint(kind, seed), func(t *testing.T) {
				g := randgraph.New(seed, o)
				simplified(t, g)
				if !reflect.DeepEqual(g, randgraph.New(seed, o)) {
					t.Error("an operator or a tensor of the original changed")
				}
			})
		}
	}
}

// simplified returns what Run and then fusion make of g, having checked that it means the same and is final.
func simplified(t *testing.T, g *graph.Graph) *graph.Graph {
	t.Helper()
	run := func(before *graph.Graph) *graph.Graph {
		after := before.Clone()
		if err := Run(t.Context(), after, Options{Products: true, FewChannels: true, Verify: true}); err != nil {
			t.Fatalf("%v\nin:\n%s", err, text(before))
		}
		fuse(t, after)
		return after
	}
	once := run(g)
	if err := agree(t, g, once); err != nil {
		t.Fatalf("%v\nbefore:\n%s\nafter:\n%s", err, text(g), text(once))
	}
	if twice := run(once); !reflect.DeepEqual(once, twice) {
		t.Errorf("a second run changes it:\n%s", cmp.Diff(text(once), text(twice)))
	}
	return once
}

// fuse gives each group's work to one node, as the built-in kernels nearly always have it.
func fuse(t *testing.T, g *graph.Graph) {
	t.Helper()
	fusion.Find(g, fusion.Options{Fresh: func(wanted string) string { return wanted + "'" }})
	if err := g.Verify(); err != nil {
		t.Fatalf("%v\nafter fusion:\n%s", err, text(g))
	}
}

// agree compares the outputs, and all values of the same name.
func agree(t *testing.T, before, after *graph.Graph) (fault error) {
	inputs, values := randgraph.Inputs(before, 1), map[string]*graph.Tensor{}
	want, err := before.Eval(t.Context(), inputs, func(v *graph.Value, x *graph.Tensor) { values[v.Name] = x })
	if err != nil {
		return err
	}
	quantized := slices.ContainsFunc(before.Nodes, func(n *graph.Node) bool { return result(n).IsQuantized() })
	compare := func(name string, got, want *graph.Tensor) {
		if err := alike(got, want, quantized); err != nil && fault == nil {
			fault = fmt.Errorf("%q: %w", name, err)
		}
	}
	got, err := after.Eval(t.Context(), inputs, func(v *graph.Value, x *graph.Tensor) {
		if original := values[v.Name]; original != nil {
			compare(v.Name, x, original)
			copy(x.Data, original.Data) // so that a tie that fell the other way does not spread
		}
	})
	if err != nil {
		return err
	}
	for i, port := range before.Outputs {
		if p := after.Outputs[i]; p.Name != port.Name || p.Format != port.Format {
			return fmt.Errorf("output %q became %q in format %q", port.Name, p.Name, p.Format)
		}
		compare(port.Name, got[port.Name], want[port.Name])
	}
	return fault
}

// alike holds elements to 1e-4 of the largest. Where ties may round either way, a few may be further off.
func alike(got, want *graph.Tensor, ties bool) error {
	if !got.Equal(want.Type) {
		return fmt.Errorf("it is %v, want %v", got.Type, want.Type)
	}
	x, y, peak := got.Float64s(), want.Float64s(), 0.0
	for _, v := range y {
		if finite(float32(v)) {
			peak = max(peak, math.Abs(v))
		}
	}
	worst, differ := 0.0, 0
	for i := range y {
		if x[i] != y[i] && (!math.IsNaN(x[i]) || !math.IsNaN(y[i])) && !(math.Abs(x[i]-y[i]) <= 1e-4*peak) {
			worst, differ = max(worst, math.Abs(x[i]-y[i])), differ+1
		}
	}
	if differ == 0 || ties && differ <= 1+len(y)/25 && worst <= peak/16 {
		return nil
	}
	return fmt.Errorf("%d of %d elements differ, by up to %g where the largest is %g", differ, len(y), worst, peak)
}
