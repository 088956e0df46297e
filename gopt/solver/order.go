package solver

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/internal/base/dag"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// narrowOrder returns the nodes in a topological order that keeps few tensors
// alive, since the search's states multiply with each one. It is the better of
// two candidates: the given order, and depth first from the graph's outputs.
func narrowOrder(p *Problem, producers []int) ([]int, error) {
	consumed := make([]bool, len(p.Nodes))
	for n := range p.Nodes {
		for _, t := range p.Nodes[n].Inputs {
			consumed[producers[t]] = true
		}
	}
	// A source is never a starting point, so that it lands just before its
	// first consumer.
	var operators, sinks []int
	for n := range p.Nodes {
		if !consumed[n] {
			sinks = append(sinks, n)
		}
		if !consumed[n] || len(p.Nodes[n].Inputs) > 0 {
			operators = append(operators, n)
		}
	}
	given, err := postorder(p, producers, operators)
	if err != nil {
		return nil, err
	}
	deep, err := postorder(p, producers, sinks)
	if err != nil {
		return nil, err
	}
	if totalLifetime(p, deep) < totalLifetime(p, given) {
		return deep, nil
	}
	return given, nil
}

// postorder lists the nodes that starts depend on, each after its producers.
// It keeps its own stack, as a graph may be as deep as it is large.
func postorder(p *Problem, producers, starts []int) ([]int, error) {
	const unseen, entered, listed = 0, 1, 2
	type frame struct{ node, nextInput int }
	var (
		order = make([]int, 0, len(p.Nodes))
		marks = make([]uint8, len(p.Nodes))
		stack []frame
	)
	for _, start := range starts {
		if marks[start] == unseen {
			marks[start] = entered
			stack = append(stack, frame{node: start})
		}
		for len(stack) > 0 {
			top := &stack[len(stack)-1]
			inputs := p.Nodes[top.node].Inputs
			if top.nextInput == len(inputs) {
				marks[top.node] = listed
				order = append(order, top.node)
				stack = stack[:len(stack)-1]
				continue
			}
			t := inputs[top.nextInput]
			top.nextInput++
			n := producers[t]
			switch marks[n] {
			case entered:
				return nil, cycleError(p, producers)
			case unseen:
				marks[n] = entered
				stack = append(stack, frame{node: n})
			}
		}
	}
	return order, nil
}

func cycleError(p *Problem, producers []int) error {
	_, cycle := dag.Order(len(p.Nodes), func(n int) []int { return lists.Pick(producers, p.Nodes[n].Inputs) })
	first, reads := cycle[0], p.Nodes[cycle[1%len(cycle)]].Inputs
	through := reads[slices.IndexFunc(reads, func(t int) bool { return producers[t] == first })]
	return fmt.Errorf("%s is on a cycle, through %s: %s", p.describeNode(first), p.describeTensor(through),
		dag.Describe(cycle, func(n int) string { return cmp.Or(p.Nodes[n].Name, strconv.Itoa(n)) }))
}

// totalLifetime sums, over the tensors, the steps from producer to last consumer.
func totalLifetime(p *Problem, order []int) (total int64) {
	lastSeen := make([]int, len(p.Tensors))
	for step, n := range order {
		for _, t := range p.Nodes[n].Inputs {
			total += int64(step - lastSeen[t])
			lastSeen[t] = step
		}
		for _, t := range p.Nodes[n].Outputs {
			lastSeen[t] = step
		}
	}
	return total
}
