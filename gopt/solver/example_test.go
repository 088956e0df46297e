package solver_test

import (
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt/gopt/solver"
)

// Neither convolution gains enough from NHWC to pay for the relayout, but the
// two can share it.
func Example() {
	const nchw, nhwc = 0, 1
	convolution := []solver.Choice{
		{Inputs: []int{nchw}, Cost: 10},
		{Inputs: []int{nhwc}, Cost: 6},
	}
	p := &solver.Problem{
		Labels:  []string{"NCHW", "NHWC"},
		Tensors: []solver.Tensor{{Name: "x", Relayouts: []solver.Relayout{{From: nchw, To: nhwc, Cost: 5}}}},
		Nodes: []solver.Node{
			{Name: "input", Outputs: []int{0}, Choices: []solver.Choice{{Outputs: []int{nchw}}}},
			{Name: "left", Inputs: []int{0}, Choices: convolution},
			{Name: "right", Inputs: []int{0}, Choices: convolution},
		},
	}

	greedy, err := solver.Greedy(p)
	if err != nil {
		log.Fatal(err)
	}
	best, err := solver.Solve(p, solver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("greedy:", greedy.Choices, "cost", greedy.Cost)
	fmt.Println("best:", best.Choices, "cost", best.Cost, "proven", best.Optimal)
	for _, r := range best.Relayouts[0] {
		fmt.Println("x:", p.Labels[r.From], "to", p.Labels[r.To])
	}
	// Output:
	// greedy: [0 0 0] cost 20
	// best: [0 1 1] cost 17 proven true
	// x: NCHW to NHWC
}
