package graph_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/graph/topo"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// diamond returns the graph of y = relu(x) + -x, with the nodes relu, neg and y.
func diamond(t *testing.T) *graph.Graph {
	g := &graph.Graph{}
	x := g.AddInput("x", graph.Float32(1, 2, 1, 2))
	g.AddOutput(add(t, g, "y", opr.Add, add(t, g, "relu", opr.ReLU, x), add(t, g, "neg", opr.Neg, x)))
	return g
}

func add(t *testing.T, g *graph.Graph, name string, m opr.Mode, in ...*graph.Value) *graph.Value {
	t.Helper()
	n, err := g.Add(name, opr.ElemwiseOf(m), in...)
	if err != nil {
		t.Fatal(err)
	}
	return n.Outputs[0]
}

// plan puts all of g in one format.
func plan(g *graph.Graph, f formats.Format) {
	g.Target, g.Inputs[0].Format, g.Inputs[0].Value.Format = "x86", f, f
	for _, n := range g.Nodes {
		n.Plan, n.Outputs[0].Format = graph.Plan{Format: formats.Plain(f), Device: graph.CPU}, f
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestEvalInAnyFormat(t *testing.T) {
	x := graph.TensorOf([]float32{1, -2, -3, 4}, 1, 2, 1, 2)
	for f, want := range map[formats.Format][]float32{
		formats.NCHW:  {0, 2, 3, 0},
		formats.NHWC:  {0, 3, 2, 0},
		formats.NCHW4: {0, 3, 0, 0, 2, 0, 0, 0},
	} {
		g := diamond(t)
		plan(g, f)
		var seen []string
		out, err := g.Eval(t.Context(), map[string]*graph.Tensor{"x": x.To(formats.CHWN4)}, func(v *graph.Value, _ *graph.Tensor) {
			seen = append(seen, v.Name)
		})
		if err != nil {
			t.Fatal(err)
		}
		if got := graph.Elements[float32](out["y"]); !slices.Equal(got, want) || !slices.Equal(seen, []string{"relu", "neg", "y"}) {
			t.Errorf("%s: got %v by way of %v, want %v", f, got, seen, want)
		}
	}
}

func TestAnOutputMayBeAnInputOrFeedANode(t *testing.T) {
	g := diamond(t)
	g.AddOutput(g.Inputs[0].Value)
	g.AddOutput(g.Nodes[1].Outputs[0])
	out, err := g.Eval(t.Context(), map[string]*graph.Tensor{"x": graph.TensorOf([]float32{1, 2, 3, 4}, 1, 2, 1, 2)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if x, neg := out["x"].Float64s(), out["neg"].Float64s(); x[3] != 4 || neg[3] != -4 {
		t.Errorf("x is %v and neg is %v", x, neg)
	}
}

// opaque has no reference evaluation.
type opaque struct{}

func (opaque) Kind() string                                { return "Opaque" }
func (opaque) Infer(in []graph.Type) ([]graph.Type, error) { return in, nil }

func TestEvalRefuses(t *testing.T) {
	g, four := diamond(t), make([]float32, 4)
	for want, x := range map[string]*graph.Tensor{
		`input "x": it is missing`:    nil,
		"it is int8 1x2x1x2":          graph.TensorOf(make([]int8, 4), 1, 2, 1, 2),
		"transpose by 0,3,1,2":        graph.TensorOf(four, 1, 1, 2, 2),
		"transpose by 0,2,3,1":        graph.TensorOf(four, 1, 2, 2, 1),
		"bytes, but the buffer has 8": graph.TensorOf(four[:2], 1, 2, 1, 2),
	} {
		_, err := g.Eval(t.Context(), map[string]*graph.Tensor{"x": x}, nil)
		wantError(t, err, want)
	}

	in := map[string]*graph.Tensor{"x": graph.TensorOf(four, 1, 2, 1, 2)}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := g.Eval(ctx, in, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
	g.Nodes[0].Op = opaque{}
	_, err := g.Eval(t.Context(), in, nil)
	wantError(t, err, `node "relu" (Opaque): the operator has no reference evaluation`)
}

func TestAdd(t *testing.T) {
	g := &graph.Graph{}
	x := g.AddInput("x", graph.Float32(3))
	n, err := g.Add("parts", opr.Split{Sizes: []int{1, 2}}, x)
	if err != nil || n.Outputs[1].Name != "parts.1" || n.Outputs[1].Producer != n || !n.Outputs[1].Equal(graph.Float32(2)) {
		t.Fatalf("got %+v, %v", n, err)
	}
	_, err = g.Add("bad", opr.Softmax{Axis: 1}, x)
	if fault, ok := errors.AsType[*graph.NodeError](err); !ok || fault.Node != "bad" || fault.Kind != "Softmax" || errors.Unwrap(fault) == nil {
		t.Errorf("got %#v", err)
	}
	_, err = g.Add("bad", nil)
	wantError(t, err, "operator is nil")
	_, err = g.Add("bad", opaque{}, nil)
	wantError(t, err, "input 0 is nil")
	if len(g.Nodes) != 1 {
		t.Errorf("the graph has %d nodes, want only the good one", len(g.Nodes))
	}
}

func TestVerify(t *testing.T) {
	relu := func(g *graph.Graph) *graph.Value { return g.Nodes[0].Outputs[0] }
	planned := func(damage func(g *graph.Graph)) func(g *graph.Graph) {
		return func(g *graph.Graph) {
			plan(g, formats.NHWC)
			damage(g)
		}
	}
	for want, damage := range map[string]func(g *graph.Graph){
		"node 1 is nil":                     func(g *graph.Graph) { g.Nodes[1] = nil },
		"another node has that name":        func(g *graph.Graph) { g.Nodes[1].Name = "relu" },
		`two values are named "x"`:          func(g *graph.Graph) { relu(g).Name = "x" },
		"is read before it is made":         func(g *graph.Graph) { slices.Reverse(g.Nodes) },
		"names another producer":            func(g *graph.Graph) { relu(g).Producer = nil },
		"is float32 4, want float32 1x2x1x": func(g *graph.Graph) { relu(g).Shape = formats.Shape{4} },
		"it has 0 outputs, want 1":          func(g *graph.Graph) { g.Nodes[0].Outputs = nil },
		"but the graph has no target":       func(g *graph.Graph) { relu(g).Format = formats.NHWC },
		"the graph has no outputs":          func(g *graph.Graph) { g.Outputs = nil },
		`output "y": it is listed twice`:    func(g *graph.Graph) { g.AddOutput(g.Outputs[0].Value) },
		`output "y": a value is nil`:        func(g *graph.Graph) { g.Outputs[0].Value = nil },
		`unknown format "NCHWW"`:            func(g *graph.Graph) { g.Inputs[0].Format = "NCHWW" },
		"is in NCHW8, want NHWC":            planned(func(g *graph.Graph) { relu(g).Format = formats.NCHW8 }),
		"is on cuda, want cpu":              planned(func(g *graph.Graph) { relu(g).Device = graph.CUDA }),
		`cannot work in format "NHWC>NCHW"`: planned(func(g *graph.Graph) { g.Nodes[0].Plan.Format.Out = formats.NCHW }),
		"it is in NHWC, want NCHW4":         planned(func(g *graph.Graph) { g.Outputs[0].Format = formats.NCHW4 }),
		`value "relu" is fused`:             planned(func(g *graph.Graph) { relu(g).Fused = true }),
		"is on cpu, want cuda":              planned(func(g *graph.Graph) { g.Nodes[0].Op, g.Nodes[0].Plan.Device = opr.Relayout{}, graph.CUDA }),
		"it is one of several outputs": planned(func(g *graph.Graph) {
			n, _ := g.Add("halves", opr.Split{Axis: 0, Sizes: []int{1, 0}}, relu(g))
			n.Plan, n.Outputs[0].Fused = g.Nodes[0].Plan, true
			n.Outputs[0].Format, n.Outputs[1].Format = formats.NHWC, formats.NHWC
		}),
		`input "x" cannot be fused`: planned(func(g *graph.Graph) { g.Inputs[0].Value.Fused = true }),
	} {
		g := diamond(t)
		damage(g)
		wantError(t, g.Verify(), want)
	}

	g := diamond(t)
	plan(g, formats.NHWC)
	relu(g).Fused = true
	g.Nodes[0], g.Nodes[1] = g.Nodes[1], g.Nodes[0]
	if err := g.Verify(); err != nil {
		t.Errorf("a value fused into the next node: %v", err)
	}
}

func TestCloneSharesNoNodeOrValue(t *testing.T) {
	g := diamond(t)
	clone := g.Clone()
	if !reflect.DeepEqual(clone, g) {
		t.Fatal("the clone differs")
	}
	plan(clone, formats.NHWC)
	clone.Outputs[0].Name, clone.Nodes[2].Inputs[0] = "z", nil
	if !reflect.DeepEqual(g, diamond(t)) {
		t.Error("changing the clone changed the original")
	}
}

func TestUsesAndPrune(t *testing.T) {
	g := diamond(t)
	y := g.Outputs[0].Value
	square := add(t, g, "square", opr.Mul, y, y)
	add(t, g, "unread", opr.Abs, square)
	if got, want := g.Uses()[y], []*graph.Node{square.Producer, square.Producer, nil}; !slices.Equal(got, want) {
		t.Errorf("uses are %v, want %v", got, want)
	}
	if g.Prune(); !reflect.DeepEqual(g, diamond(t)) {
		t.Errorf("%d nodes are left, want the 3 that y needs", len(g.Nodes))
	}
}

func TestDirected(t *testing.T) {
	view := diamond(t).Directed()
	order, err := topo.Sort(view)
	if err != nil || len(order) != 3 || order[2].ID() != 2 || !view.HasEdgeFromTo(0, 2) || !view.HasEdgeFromTo(1, 2) || view.HasEdgeBetween(0, 1) {
		t.Errorf("the order is %v, %v", order, err)
	}
}
