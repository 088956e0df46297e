package dispatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/opr"
)

// withinControl returns a random graph as both branches of an If, or as the body of a loop. That
// carries what it computes from one trip to the next, and gathers what it was given.
func withinControl(t *testing.T, seed uint64) *graph.Graph {
	add := func(g *graph.Graph, name string, op graph.Op, inputs ...*graph.Value) []*graph.Value {
		n, err := g.Add(name, op, inputs...)
		if err != nil {
			t.Fatal(err)
		}
		return n.Outputs
	}
	g, body := &graph.Graph{}, randgraph.New(seed, randgraph.Options{Motifs: 3})
	constant := func(name string, value *graph.Tensor) *graph.Value {
		return add(g, name, opr.Constant{Value: value})[0]
	}
	var captured, first []*graph.Value
	for _, port := range body.Inputs {
		captured = append(captured, g.AddInput(port.Name, port.Value.Type))
	}
	if seed%2 == 0 {
		first = append(first, constant("condition", graph.TensorOf([]bool{seed%4 == 0})))
	} else {
		first = append(first, constant("limit", graph.TensorOf([]int64{int64(seed % 3)})), constant("condition", graph.TensorOf([]bool{true})))
		for i, port := range body.Outputs {
			first = append(first, constant(fmt.Sprint("initial", i), graph.NewTensor(port.Value.Type)))
		}
	}
	own := len(body.Inputs)
	for _, v := range first {
		body.AddInput(v.Name, v.Type)
	}
	body.Inputs = slices.Concat(body.Inputs[own:], body.Inputs[:own])
	other := body.Clone()
	for _, n := range other.Nodes {
		n.Name += "'"
	}
	var op graph.Op = opr.If{Then: body, Else: other}
	if seed%2 == 1 {
		body.Outputs = slices.Concat(body.Inputs[1:2], body.Outputs, body.Inputs[2:len(first)])
		op = opr.While{Body: body, Carried: len(first) - 1, Trips: int(seed % 3 * (seed / 2 % 2))}
	} else { // so that the If stays
		first[0] = add(g, "test", opr.Compare{Mode: opr.Less}, g.AddInput("small", graph.Float32()), constant("bound", graph.TensorOf([]float32{0})))[0]
	}
	for _, v := range add(g, "control", op, slices.Concat(first, captured)...) {
		g.AddOutput(v)
	}
	return g
}

func TestRandomPlansWithinControlFlow(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		layouts, err := gopt.NewContext(m.target())
		if err != nil {
			t.Fatal(err)
		}
		costs, laidOut := eager{m.catalogue(t)}, 0
		for seed := range uint64(m.rounds(8)) {
			seed += 1000 * uint64(len(m.isa))
			original := withinControl(t, seed)
			planned, err := gopt.Optimize(original, layouts, gopt.Options{Costs: randplan.Costs(costs, seed), KeepOperators: seed%5 == 0, Budget: 10_000})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			total := 0.0
			for _, n := range planned.Graph.AllNodes() {
				total += n.Plan.Cost
				if region.IsControl(n) && slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return v.Format != formats.NCHW }) {
					laidOut++
				}
			}
			if total < planned.Cost-0.01 || total > planned.Cost+0.01 {
				t.Errorf("seed %d: the nodes cost %v, and the plan %v", seed, total, planned.Cost)
			}
			compareWhole(t, original, planned.Graph, m.options(rand.New(rand.NewPCG(seed, 0))), randgraph.Inputs(original, seed))
		}
		if laidOut == 0 && m.rounds(8) > 4 {
			t.Error("every border is row-major")
		}
	})
}
