package layoutopt_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/internal/sensitivity"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

const featureCount, hiddenCount = 200, 330

// feedForward is two large products, between which lie a bias, a scale and an activation.
func feedForward(t *testing.T) *graph.Graph {
	t.Helper()
	g := &graph.Graph{Ranges: []graph.Range{{Name: "tokens", Min: 1, Max: 300, Step: 1}}}
	add := func(name string, op graph.Op, inputs ...*graph.Value) *graph.Value {
		n, err := g.Add(name, op, inputs...)
		check(t, err)
		return n.Outputs[0]
	}
	constant := func(name string, shape ...int) *graph.Value {
		return add(name, opr.Constant{Value: seeded.Tensor(graph.Float32(shape...), len(g.Nodes))})
	}
	x := g.AddInput("x", graph.Float32(1, g.Ranges[0].Extent(), featureCount))
	x = add("up", opr.MatMul{}, x, constant("first", featureCount, hiddenCount))
	x = add("biased", opr.ElemwiseOf(opr.Add), x, constant("bias", hiddenCount))
	x = add("scaled", opr.ElemwiseOf(opr.Mul), x, constant("scale", hiddenCount))
	g.AddOutput(add("down", opr.MatMul{}, add("active", opr.ElemwiseOf(opr.ReLU), x), constant("second", hiddenCount, featureCount)))
	return g
}

func wantNear(t *testing.T, g *graph.Graph, x, got *graph.Tensor) {
	t.Helper()
	bound, err := g.Bind(x.Shape)
	check(t, err)
	want, err := bound.Eval(t.Context(), map[string]*graph.Tensor{"x": x}, nil)
	check(t, err)
	if off := sensitivity.RelativeRMS(got.Float64s(), want["down"].Float64s()); !(off < 1e-5) {
		t.Errorf("at %v the result is off by %g", x.Shape, off)
	}
}

func TestAllSizesShareOnePackingOfAMatrix(t *testing.T) {
	g, path := feedForward(t), filepath.Join(t.TempDir(), "ffn.onnx")
	check(t, model.SaveONNX(path, g))
	s := newSession(t, load(t, path), layoutopt.WithThreads(1))
	for _, tokens := range []int{5, 70, 17, 260} {
		x := seeded.Tensor(graph.Float32(1, tokens, featureCount), 1)
		got, err := s.Run(t.Context(), x)
		check(t, err)
		wantNear(t, g, x, got[0])
	}
	const stored = 2 * 4 * featureCount * hiddenCount
	if stats := s.Stats(); stats.Plans != 4 || stats.WeightBytes > stored*5/4 {
		t.Errorf("the session has %+v, want 4 plans over %d bytes of weights", stats, stored)
	}
}

func TestKeptMatricesAreNotCopiedAndAreSavedInOrder(t *testing.T) {
	open, x := feedForward(t), seeded.Tensor(graph.Float32(1, 3, featureCount), 1)
	g, err := open.Bind(x.Shape)
	check(t, err)
	layouts, err := gopt.NewContext(profiles.X86)
	check(t, err)
	for _, keep := range []bool{false, true} {
		plan, err := gopt.Optimize(g, layouts, gopt.Options{KeepMatrices: keep})
		check(t, err)
		at := slices.IndexFunc(plan.Graph.Nodes, func(n *graph.Node) bool { return n.Name == "up" })
		weight, matrix := plan.Graph.Nodes[at].Op.(opr.Convolver).Common().Weight, g.Nodes[0].Op.(opr.Constant).Value
		if &weight.Data[0] == &matrix.Data[0] != keep || bytes.Equal(weight.Data, matrix.Data) != keep {
			t.Errorf("with KeepMatrices %v the weight is %v", keep, weight.Type)
		}
		yaml, onnx := filepath.Join(t.TempDir(), "plan.yaml"), filepath.Join(t.TempDir(), "plan.onnx")
		check(t, model.Save(yaml, plan.Graph))
		check(t, model.SaveONNX(onnx, plan.Graph))
		for _, path := range []string{yaml, onnx} {
			got, err := compile(t, load(t, path), layoutopt.WithReference(true)).Run(t.Context(), x)
			check(t, err)
			wantNear(t, open, x, got[0])
		}
	}
}
