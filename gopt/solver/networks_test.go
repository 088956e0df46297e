package solver

// Seeded problems with the shapes and sizes of real networks.

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// A wiring returns the earlier nodes that node i reads, for i > 0.
type wiring func(i int, rng *rand.Rand) []int

// residual is a chain in which every fourth node adds a skip connection.
func residual(i int, _ *rand.Rand) []int {
	if i%4 == 0 {
		return []int{i - 4, i - 1}
	}
	return []int{i - 1}
}

// forked is a chain of diamonds, whose two sides compete to be fused with the join.
func forked(i int, _ *rand.Rand) []int {
	switch i % 3 {
	case 0:
		return []int{i - 2, i - 1}
	case 1:
		return []int{i - 1}
	}
	return []int{i - 2}
}

// dense is a chain of blocks. Each layer of a block is two nodes and a
// concatenation of the results of all its layers so far.
func dense(i int, _ *rand.Rand) (inputs []int) {
	const layers = 26
	start := (i - 1) / (3*layers + 1) * (3*layers + 1)
	if (i-start)%3 != 0 {
		return []int{i - 1}
	}
	inputs = append(inputs, start)
	for j := start + 2; j < i; j += 3 {
		inputs = append(inputs, j)
	}
	return inputs
}

// grid joins each node to those above it and to its left.
func grid(width int) wiring {
	return func(i int, _ *rand.Rand) (inputs []int) {
		if i%width != 0 {
			inputs = append(inputs, i-1)
		}
		if i >= width {
			inputs = append(inputs, i-width)
		}
		return inputs
	}
}

// tangled joins each node to one or two of the reach nodes before it.
func tangled(reach int) wiring {
	return func(i int, rng *rand.Rand) []int {
		far := i - 1 - rng.IntN(min(i, reach))
		if far == i-1 || rng.IntN(5) < 2 {
			return []int{far}
		}
		return []int{far, i - 1}
	}
}

// hub is a chain in which every third node also reads node 1.
func hub(i int, _ *rand.Rand) []int {
	if i%3 == 0 {
		return []int{1, i - 1}
	}
	return []int{i - 1}
}

// A target says how much there is to choose from.
type target struct {
	formats int     // label 0 is the base format
	fusions int     // further labels, which have no relayouts
	kernels int     // for each format
	scale   float64 // of the costs
}

var (
	plainTarget = target{formats: 6, kernels: 1, scale: 100}
	richTarget  = target{formats: 8, fusions: 8, kernels: 2, scale: 100_000}
	vastTarget  = target{formats: 12, fusions: 4, kernels: 2, scale: 100_000} // more formats than a fan has groups
)

// network returns a problem in which node i produces tensor i.
func network(nodes int, wire wiring, tg target, seed uint64) *Problem {
	b := networkBuilder{target: tg, rng: rand.New(rand.NewPCG(seed, 0))}
	p := &Problem{Tensors: make([]Tensor, nodes), Nodes: make([]Node, nodes)}
	for l := range tg.formats + tg.fusions {
		p.Labels = append(p.Labels, fmt.Sprint("L", l))
	}
	uses := make([]int, nodes)
	for i := range nodes {
		p.Tensors[i] = Tensor{Name: fmt.Sprint("t", i), Relayouts: b.relayouts()}
		p.Nodes[i] = Node{Name: fmt.Sprint("n", i), Outputs: []int{i}}
		if i > 0 {
			p.Nodes[i].Inputs = wire(i, b.rng)
		}
		for _, t := range p.Nodes[i].Inputs {
			uses[t]++
		}
	}
	p.Nodes[0].Choices = []Choice{{Outputs: []int{0}}}
	for i := 1; i < nodes; i++ {
		n := &p.Nodes[i]
		var private []int
		for j, t := range n.Inputs {
			if uses[t] == 1 {
				private = append(private, j)
			}
		}
		n.Choices = b.choices(len(n.Inputs), private, uses[i] == 1)
	}
	return p
}

type networkBuilder struct {
	target
	rng *rand.Rand
}

func (b networkBuilder) between(low, high float64) float64 { return low + (high-low)*b.rng.Float64() }

// relayouts joins all formats but the last, which can be reached only by way of format 2.
func (b networkBuilder) relayouts() (relayouts []Relayout) {
	size, last := b.scale*b.between(0.1, 0.9), b.formats-1
	for from := range b.formats {
		for to := range b.formats {
			if from != to && (max(from, to) < last || min(from, to) == 2) {
				relayouts = append(relayouts, Relayout{from, to, math.Round(size * b.between(0.6, 1.5))})
			}
		}
	}
	return relayouts
}

// choices returns those of a light or a heavy operator. Only a heavy one can
// change the format, or be fused: with its sole consumer, and with the producer
// of one of the private inputs, which no other node reads.
func (b networkBuilder) choices(inputs int, private []int, fusesOut bool) (choices []Choice) {
	heavy, work := inputs <= 2 && b.rng.IntN(2) == 0, b.scale*b.between(0.15, 0.9)
	if heavy {
		work *= 7
	}
	add := func(in, out int, factor float64) (labels []int) {
		labels = slices.Repeat([]int{in}, inputs)
		choices = append(choices, Choice{Inputs: labels, Outputs: []int{out}, Cost: math.Round(work * factor * b.between(0.75, 1.25))})
		return labels
	}
	if !heavy {
		few := inputs <= 2 && b.rng.IntN(3) == 0
		for f := range b.formats {
			if !few || f == 0 || f == 2 {
				add(f, f, 1)
			}
		}
		return choices
	}
	for range b.kernels {
		add(0, 0, 1.5)
		for f := 1; f < b.formats; f++ {
			add(f, f, 1)
		}
	}
	add(0, 2, 1.5)
	add(2, 3, 1)
	add(3, 2, 1)
	for f := range b.fusions {
		fused := b.formats + f
		for _, j := range private {
			add(f, f, 0.9)[j] = fused
		}
		if fusesOut {
			add(f, fused, 0.9)
		}
		if len(private) == 1 && fusesOut && f < 5 {
			add(f, fused, 0.8)[private[0]] = fused
		}
	}
	return choices
}
