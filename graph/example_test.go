package graph_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/graph/topo"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// rectifiedSum returns the graph of relu(x) + x.
func rectifiedSum() *graph.Graph {
	g := &graph.Graph{}
	x := g.AddInput("x", graph.Float32(1, 2, 1, 2))
	relu, err := g.Add("relu", opr.ElemwiseOf(opr.ReLU), x)
	if err != nil {
		log.Fatal(err)
	}
	sum, err := g.Add("sum", opr.ElemwiseOf(opr.Add), relu.Outputs[0], x)
	if err != nil {
		log.Fatal(err)
	}
	g.AddOutput(sum.Outputs[0])
	return g
}

func ExampleGraph_Eval() {
	inputs := map[string]*graph.Tensor{"x": graph.TensorOf([]float32{-2, -1, 1, 2}, 1, 2, 1, 2)}
	outputs, err := rectifiedSum().Eval(context.Background(), inputs, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs["sum"].Type, graph.Elements[float32](outputs["sum"]))
	// Output: float32 1x2x1x2 [-2 -1 2 4]
}

// Types are inferred as nodes are added, and an error names the node.
func ExampleGraph_Add() {
	g := &graph.Graph{}
	a, b := g.AddInput("a", graph.Float32(2, 3)), g.AddInput("b", graph.Float32(4))
	_, err := g.Add("sum", opr.ElemwiseOf(opr.Add), a, b)
	fmt.Println(err)
	// Output: node "sum" (Elemwise): add: shapes 2x3 and 4 do not broadcast
}

func ExampleGraph_Directed() {
	g := rectifiedSum()
	order, err := topo.Sort(g.Directed())
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range order {
		fmt.Println(g.Nodes[n.ID()].Name)
	}
	// Output:
	// relu
	// sum
}

// Another format moves the elements, and leaves the shape as it is.
func ExampleTensor_To() {
	planar := graph.TensorOf([]float32{1, 2, 3, 4, 5, 6}, 1, 3, 1, 2)
	for _, f := range []formats.Format{formats.NHWC, formats.NCHW4} {
		t := planar.To(f)
		fmt.Println(t.Type, graph.Elements[float32](t))
	}
	// Output:
	// float32 1x3x1x2 NHWC [1 3 5 2 4 6]
	// float32 1x3x1x2 NCHW4 [1 3 5 0 2 4 6 0]
}
