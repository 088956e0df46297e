package gopt_test

import (
	"bytes"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func planInPrecision(g *graph.Graph, target profiles.Target, o gopt.Options) (*graph.Graph, error) {
	c, err := gopt.NewContext(target)
	if err != nil {
		return nil, err
	}
	r, err := gopt.Optimize(g, c, o)
	if err != nil {
		return nil, err
	}
	return r.Graph, nil
}

func planInHalves(t *testing.T, g *graph.Graph, keepOperators bool) *graph.Graph {
	t.Helper()
	planned, err := planInPrecision(g, profiles.OpenCL, gopt.Options{Precision: formats.Float16, KeepOperators: keepOperators})
	if err != nil {
		t.Fatalf("%s: %v", g.Name, err)
	}
	return planned
}

func TestPrecisionConvertsOnTheDevice(t *testing.T) {
	var g graph.Graph
	x := g.AddInput("x", graph.Float32(1, 2, 4, 4))
	matrix := g.AddInput("matrix", graph.Float32(1, 3, 3))
	add := func(name string, op graph.Op, in ...*graph.Value) *graph.Value {
		n, err := g.Add(name, op, in...)
		if err != nil {
			t.Fatal(err)
		}
		return n.Outputs[0]
	}
	warp := add("warp", opr.WarpPerspective{Size: [2]int{4, 4}, Border: opr.BorderWrap}, x, matrix)
	product := add("product", opr.Reduce{Mode: opr.ReduceProd, Axes: []int{1}}, warp) // which no GPU kernel does
	g.AddOutput(add("exp", opr.ElemwiseOf(opr.Exp), product))

	var got []string
	for _, n := range planInHalves(t, &g, false).Nodes {
		if n.Op.Kind() != graph.RelayoutKind {
			got = append(got, strings.Join([]string{n.Name, string(n.Plan.Device), n.Inputs[len(n.Inputs)-1].DType.String(), n.Outputs[0].DType.String()}, " "))
		}
	}
	want := []string{
		"x@float16 opencl float32 float16", "warp opencl float32 float16", "warp@float32 opencl float16 float32",
		"product cpu float32 float32",
		"product@float16 opencl float32 float16", "exp opencl float16 float16", "exp@float32 opencl float16 float32",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPrecisionIsRefused(t *testing.T) {
	g := randgraph.New(1, randgraph.Options{})
	if _, err := planInPrecision(g, profiles.X86, gopt.Options{Precision: formats.Float16}); err == nil || !strings.Contains(err.Error(), "GPU target") {
		t.Errorf("float16 on a CPU gives %v", err)
	}
	if _, err := planInPrecision(g, profiles.CUDA, gopt.Options{Precision: formats.Int8}); err == nil || !strings.Contains(err.Error(), "int8") {
		t.Errorf("int8 gives %v", err)
	}
}

func TestPrecisionSurvivesSavingAndPlanningAgain(t *testing.T) {
	text := func(g *graph.Graph) string {
		var b bytes.Buffer
		if err := model.WriteYAML(&b, g); err != nil {
			t.Fatal(err)
		}
		return b.String()
	}
	path := filepath.Join(t.TempDir(), "plan.yaml")
	for seed := range uint64(60) {
		planned := planInHalves(t, randgraph.New(seed, randgraph.Options{Quantized: seed%3 == 0}), false)
		if err := model.Save(path, planned); err != nil {
			t.Fatal(err)
		}
		m, err := model.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		loaded, err := m.Graph(model.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(text(planned), text(planInHalves(t, loaded, false))); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
	}
}

func TestPrecisionKeepsResultsClose(t *testing.T) {
	for seed := range uint64(30) {
		g := randgraph.New(seed, randgraph.Options{Motifs: 3})
		inputs := randgraph.Inputs(g, seed)
		want, err := g.Eval(t.Context(), inputs, nil)
		if err != nil {
			t.Fatal(err)
		}
		got, err := planInHalves(t, g, seed%2 == 0).Eval(t.Context(), inputs, nil)
		if err != nil {
			t.Fatal(err)
		}
		for name, w := range want {
			if !got[name].Equal(w.Type) {
				t.Fatalf("seed %d: %s is %v, want %v", seed, name, got[name].Type, w.Type)
			}
			miss, size, values := 0.0, 0.0, got[name].Float64s()
			for i, v := range w.Float64s() {
				miss, size = math.Hypot(miss, values[i]-v), math.Hypot(size, v)
			}
			if w.DType.IsFloat() && !(miss <= 0.05*size) {
				t.Errorf("seed %d: %s is off by %g in %g", seed, name, miss, size)
			}
		}
	}
}
