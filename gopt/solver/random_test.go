package solver

// Seeded small problems with no structure for the solver to lean on.

import (
	"fmt"
	"math/rand/v2"
)

// A population says how to draw a problem.
type population struct {
	name                   string
	nodes, labels, choices int     // at most
	relayouts              float64 // the chance of each
	crowded                bool    // every node also reads the first tensor
	cost                   func(*rand.Rand) float64
}

func wholeBelow(n int) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 { return float64(rng.IntN(n)) }
}

// spiky draws small costs, and now and then one as large as is exact.
func spiky(rng *rand.Rand) float64 {
	if rng.IntN(6) == 0 {
		return 1e13
	}
	return float64(rng.IntN(20))
}

var populations = []population{
	{name: "plain", nodes: 6, labels: 4, choices: 4, relayouts: 0.9, cost: wholeBelow(100)},
	{name: "ties", nodes: 6, labels: 4, choices: 4, relayouts: 0.6, cost: wholeBelow(3)},
	{name: "sparse", nodes: 5, labels: 3, choices: 6, relayouts: 0.2, cost: wholeBelow(100)},
	{name: "fractional", nodes: 6, labels: 4, choices: 4, relayouts: 0.7, cost: (*rand.Rand).Float64},
	{name: "spiky", nodes: 6, labels: 4, choices: 4, relayouts: 0.7, cost: spiky},
	{name: "crowded", nodes: 7, labels: 5, choices: 3, relayouts: 0.7, crowded: true, cost: wholeBelow(100)},
}

// draw returns a problem whose nodes come in no order, may have several outputs
// or none, and may read a tensor twice.
func (f population) draw(seed uint64) *Problem {
	rng := rand.New(rand.NewPCG(seed, 1))
	p := new(Problem)
	for l := range f.labels - rng.IntN(2) {
		p.Labels = append(p.Labels, fmt.Sprint("L", l))
	}
	for i := range f.nodes - rng.IntN(2) {
		n := Node{Name: fmt.Sprint("n", i)}
		if i > 0 {
			n.Inputs = drawIndices(rng, rng.IntN(4), len(p.Tensors))
			if f.crowded {
				n.Inputs = append(n.Inputs, 0)
			}
		}
		for range max(1-i, []int{0, 1, 1, 1, 2}[rng.IntN(5)]) {
			n.Outputs = append(n.Outputs, len(p.Tensors))
			p.Tensors = append(p.Tensors, f.drawTensor(rng, p))
		}
		for range max(1+rng.IntN(f.choices), 1+rng.IntN(f.choices)) {
			n.Choices = append(n.Choices, Choice{
				Inputs:  drawIndices(rng, len(n.Inputs), len(p.Labels)),
				Outputs: drawIndices(rng, len(n.Outputs), len(p.Labels)),
				Cost:    f.cost(rng),
			})
		}
		p.Nodes = append(p.Nodes, n)
	}
	rng.Shuffle(len(p.Nodes), func(i, j int) { p.Nodes[i], p.Nodes[j] = p.Nodes[j], p.Nodes[i] })
	return p
}

func (f population) drawTensor(rng *rand.Rand, p *Problem) Tensor {
	t := Tensor{Name: fmt.Sprint("t", len(p.Tensors))}
	if len(p.Tensors) > 0 && rng.IntN(4) == 0 {
		t.Relayouts = p.Tensors[rng.IntN(len(p.Tensors))].Relayouts
		return t
	}
	for from := range p.Labels {
		for to := range p.Labels {
			// The second try makes duplicates.
			for _, chance := range []float64{f.relayouts, 0.03} {
				if rng.Float64() < chance {
					t.Relayouts = append(t.Relayouts, Relayout{from, to, f.cost(rng)})
				}
			}
		}
	}
	return t
}

func drawIndices(rng *rand.Rand, count, limit int) []int {
	indices := make([]int, count)
	for i := range indices {
		indices[i] = rng.IntN(limit)
	}
	return indices
}
