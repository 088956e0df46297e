package layoutopt_test

import (
	"context"
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/profiles"
)

func Example() {
	m, err := layoutopt.LoadBytes([]byte(`
version: 1
inputs: [{name: x, shape: [1, 1, -1, -1]}]
nodes: [{name: y, op: Pooling, mode: max, kernel: 2, stride: 2, inputs: [x]}]
outputs: [y]`))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	p, err := layoutopt.Compile(ctx, m, layoutopt.WithShape("x", 1, 1, 2, 4))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	outputs, err := p.Run(ctx, layoutopt.TensorOf([]float32{1, 2, 3, 4, 8, 7, 6, 5}, 1, 1, 2, 4))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(outputs[0].Shape, layoutopt.Elements[float32](outputs[0]))
	// Output: 1x1x1x2 [8 6]
}

func ExampleOptimize() {
	m, err := layoutopt.Load("testdata/block.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := layoutopt.Optimize(context.Background(), m, layoutopt.WithTarget(profiles.ARM), layoutopt.WithPrefer(formats.NCHW4))
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range plan.Graph.Nodes {
		if n.Name == "filter" {
			fmt.Println(n.Op.Kind(), "in", n.Plan.Format, "on", plan.Graph.Target)
		}
	}
	// Output: Depthwise in NCHW4 on arm
}
