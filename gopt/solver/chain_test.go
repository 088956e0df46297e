package solver

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	shortest "gonum.org/v1/gonum/graph/path"
	"gonum.org/v1/gonum/graph/simple"
)

// On a chain the best plan is one shortest path, through a vertex for each tensor under each label.
func TestChainsMatchDijkstra(t *testing.T) {
	const labels, source, sink = 5, -1, -2
	feasible := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		length := 1 + random.IntN(60)
		p := &Problem{Labels: make([]string, labels), Tensors: make([]Tensor, length), Nodes: make([]Node, length+1)}
		g := simple.NewWeightedDirectedGraph(0, math.Inf(1))
		edge := func(from, to int) float64 {
			cost := float64(random.IntN(1000))
			if known, _ := g.Weight(int64(from), int64(to)); cost < known {
				g.SetWeightedEdge(simple.WeightedEdge{F: simple.Node(from), T: simple.Node(to), W: cost})
			}
			return cost
		}
		for i := range p.Tensors {
			for range random.IntN(16) {
				if from, to := random.IntN(labels), random.IntN(labels); from != to {
					p.Tensors[i].Relayouts = append(p.Tensors[i].Relayouts, Relayout{from, to, edge(i*labels+from, i*labels+to)})
				}
			}
			p.Nodes[i].Outputs, p.Nodes[i+1].Inputs = []int{i}, []int{i}
		}
		for i := range p.Nodes {
			for range 3 + random.IntN(8) {
				var c Choice
				from, to := source, sink
				if i > 0 {
					c.Inputs = []int{random.IntN(labels)}
					from = (i-1)*labels + c.Inputs[0]
				}
				if i < length {
					c.Outputs = []int{random.IntN(labels)}
					to = i*labels + c.Outputs[0]
				}
				c.Cost = edge(from, to)
				p.Nodes[i].Choices = append(p.Nodes[i].Choices, c)
			}
		}
		want := shortest.DijkstraFrom(simple.Node(source), g).WeightTo(sink)
		s, err := Solve(p, Options{})
		if _, none := errors.AsType[*InfeasibleError](err); none && math.IsInf(want, 1) {
			continue
		}
		if err != nil || s.Cost != want || !s.Optimal {
			t.Fatalf("seed %d: got %+v, %v; want a proven cost of %v", seed, s, err, want)
		}
		feasible++
	}
	if feasible < 200 {
		t.Errorf("only %d chains have a plan", feasible)
	}
}

func TestSolveStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if s, err := SolveContext(ctx, readFixture(t), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", s, err)
	}
}
