package solver

// Slow and plain ways to the answers, which share no code with the solver.

import (
	"math"
	"slices"
	"testing"
)

// A need is a tensor, the label it is made in, and a bit for each label wanted of it.
type need struct {
	tensor, made int
	wanted       uint32
}

// An oracle prices the plans of a problem with at most 32 labels.
type oracle struct {
	*Problem
	trees map[need]float64
}

func newOracle(p *Problem) oracle { return oracle{p, make(map[need]float64)} }

// treeCost tries every order in which labels can be added to the one made.
func (o oracle) treeCost(n need) float64 {
	if cost, ok := o.trees[n]; ok {
		return cost
	}
	best := math.Inf(1)
	for sets := map[uint32]float64{1 << n.made: 0}; len(sets) > 0; {
		larger := make(map[uint32]float64)
		for have, cost := range sets {
			if n.wanted&^have == 0 {
				best = min(best, cost)
			}
			if cost >= best {
				continue
			}
			for _, r := range o.Tensors[n.tensor].Relayouts {
				if have>>r.From&1 == 1 && have>>r.To&1 == 0 {
					keepLeast(larger, have|1<<r.To, cost+r.Cost)
				}
			}
		}
		sets = larger
	}
	o.trees[n] = best
	return best
}

func keepLeast[K comparable](costs map[K]float64, key K, cost float64) {
	if old, ok := costs[key]; !ok || cost < old {
		costs[key] = cost
	}
}

func (o oracle) needs(choices []int) []need {
	needs := make([]need, len(o.Tensors))
	for i, n := range o.Nodes {
		c := n.Choices[choices[i]]
		for j, t := range n.Outputs {
			needs[t].tensor, needs[t].made = t, c.Outputs[j]
		}
		for j, t := range n.Inputs {
			needs[t].wanted |= 1 << c.Inputs[j]
		}
	}
	return needs
}

func (o oracle) price(choices []int) (cost float64) {
	for i, n := range o.Nodes {
		cost += n.Choices[choices[i]].Cost
	}
	for _, n := range o.needs(choices) {
		cost += o.treeCost(n)
	}
	return cost
}

// bruteForce prices every plan. The result is infinite if none is valid.
func (o oracle) bruteForce() float64 {
	choices := make([]int, len(o.Nodes))
	var try func(node int) float64
	try = func(node int) float64 {
		if node == len(o.Nodes) {
			return o.price(choices)
		}
		best := math.Inf(1)
		for choices[node] = range o.Nodes[node].Choices {
			best = min(best, try(node+1))
		}
		return best
	}
	return try(0)
}

// sweep finds the optimum of a narrow network by keeping every state. Node i
// must produce tensor i, and be read only by the next few nodes.
func (o oracle) sweep() float64 {
	const window = 5
	type state [window]struct{ made, wanted uint16 }
	lastUse := make([]int, len(o.Nodes))
	for i, n := range o.Nodes {
		for _, t := range slices.Concat(n.Inputs, n.Outputs) {
			lastUse[t] = i
		}
	}
	states := map[state]float64{{}: 0}
	for i, n := range o.Nodes {
		next := make(map[state]float64)
		for before, spent := range states {
			for _, c := range n.Choices {
				after, cost := before, spent+c.Cost
				after[i%window].made = uint16(c.Outputs[0])
				for j, t := range n.Inputs {
					after[t%window].wanted |= 1 << c.Inputs[j]
				}
				for t := max(0, i-window+1); t <= i; t++ {
					if slot := &after[t%window]; lastUse[t] == i {
						cost += o.treeCost(need{t, int(slot.made), uint32(slot.wanted)})
						slot.made, slot.wanted = 0, 0
					}
				}
				keepLeast(next, after, cost)
			}
		}
		states = next
	}
	return states[state{}]
}

// near reports whether two costs agree as well as Solve promises. For whole
// costs below 10⁹ that is equality.
func near(a, b float64) bool { return a == b || math.Abs(a-b) <= 1e-9*min(a, b) }

// checkPlan checks that the relayouts of s exist and serve its choices, and
// that together they cost what s says.
func checkPlan(t *testing.T, p *Problem, s *Solution) {
	t.Helper()
	var cost float64
	for i, n := range p.Nodes {
		cost += n.Choices[s.Choices[i]].Cost
	}
	for i, n := range newOracle(p).needs(s.Choices) {
		have := uint32(1) << n.made
		for _, r := range s.Relayouts[i] {
			if !slices.Contains(p.Tensors[i].Relayouts, r) || have>>r.From&1 == 0 || have>>r.To&1 == 1 {
				t.Fatalf("tensor %d: %v is not a tree of its relayouts from label %d", i, s.Relayouts[i], n.made)
			}
			have, cost = have|1<<r.To, cost+r.Cost
		}
		if n.wanted&^have != 0 {
			t.Fatalf("tensor %d: labels %b are wanted, but only %b are made", i, n.wanted, have)
		}
	}
	if !near(s.Cost, cost) {
		t.Fatalf("Cost = %v, but the plan adds up to %v", s.Cost, cost)
	}
}

// checkClaims checks s against the true optimum.
func checkClaims(t *testing.T, p *Problem, s *Solution, optimum float64) {
	t.Helper()
	checkPlan(t, p, s)
	switch {
	case s.LowerBound > optimum && !near(s.LowerBound, optimum):
		t.Fatalf("LowerBound = %v, above the optimum %v", s.LowerBound, optimum)
	case s.Optimal != (s.LowerBound == s.Cost):
		t.Fatalf("Optimal = %v with Cost %v and LowerBound %v", s.Optimal, s.Cost, s.LowerBound)
	}
}
