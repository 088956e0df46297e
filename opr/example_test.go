package opr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// A convolution with a fused ReLU, built by hand and run on the reference evaluator.
func Example() {
	edges := opr.Conv{Window: opr.Square(2, 1, 0), Groups: 1}
	edges.Weight = graph.TensorOf([]float32{-1, 1, -1, 1}, 1, 1, 2, 2)
	conv := opr.ConvBias{Conv: edges}.WithChain([]opr.PostOp{opr.Activation(opr.ReLU)})

	g := &graph.Graph{}
	n, err := g.Add("edges", conv, g.AddInput("image", graph.Float32(1, 1, 2, 3)))
	if err != nil {
		log.Fatal(err)
	}
	g.AddOutput(n.Outputs[0])

	image := graph.TensorOf([]float32{0, 5, 1, 0, 5, 1}, 1, 1, 2, 3)
	outputs, err := g.Eval(context.Background(), map[string]*graph.Tensor{"image": image}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs["edges"].Type, graph.Elements[float32](outputs["edges"]))
	// Output: float32 1x1x1x2 [10 0]
}

// An operator checks its attributes and gives its output's type without a graph.
func ExamplePooling_Infer() {
	pool := opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(3, 2, 1)}
	fmt.Println(pool.Infer([]graph.Type{graph.Float32(1, 64, 112, 112)}))
	// Output: [float32 1x64x56x56] <nil>
}
