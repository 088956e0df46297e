package dispatch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// This plans a graph for the processor that it runs on, compiles the plan, and runs it.
func Example() {
	g := &graph.Graph{}
	pool := opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(2, 2, 0)}
	n, err := g.Add("pooled", pool, g.AddInput("x", graph.Float32(1, 1, 2, 4)))
	if err != nil {
		log.Fatal(err)
	}
	g.AddOutput(n.Outputs[0])

	machine, err := dispatch.Host(graph.CPU, "")
	if err != nil {
		log.Fatal(err)
	}
	costs, err := profiles.Analytic(machine)
	if err != nil {
		log.Fatal(err)
	}
	layouts, err := gopt.NewContext(machine.Target)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := gopt.Optimize(g, layouts, gopt.Options{Costs: costs})
	if err != nil {
		log.Fatal(err)
	}

	program, err := dispatch.Compile(context.Background(), plan.Graph, dispatch.Options{Threads: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()
	x, y := graph.TensorOf([]float32{1, 2, 3, 4, 8, 7, 6, 5}, 1, 1, 2, 4), graph.NewTensor(plan.Graph.Outputs[0].Value.Type)
	fmt.Println(program.Run(context.Background(), []*graph.Tensor{x}, []*graph.Tensor{y}), graph.Elements[float32](y))
	// Output: <nil> [8 6]
}
