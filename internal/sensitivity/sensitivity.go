// Package sensitivity finds the nodes of a network that can be rounded within a tolerance, in far
// fewer trials than there are nodes.
package sensitivity

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// A Measure returns the error at the outputs when just those nodes are rounded.
type Measure func(rounded []int) (float64, error)

// A group is neighbouring nodes, with their time and the error that they cause together.
type group struct {
	nodes       []int
	cost, error float64
}

// Choose returns nodes whose measured error is within the tolerance, and that error. It takes each
// node's gain to be in proportion to its cost.
//
// Independent errors add as squares. So a group of nodes is halved until it is within its share
// of the squared tolerance, or is one node. The groups are then admitted in the order of their
// squared error for their cost, as far as the measured error allows.
func Choose(costs []float64, tolerance float64, measure Measure) (rounded []int, remaining float64, err error) {
	all := lists.Count(len(costs))
	var groups []group
	for pending := [][]int{all}; len(pending) > 0; pending = pending[1:] {
		g := group{nodes: pending[0]}
		if g.error, err = measure(g.nodes); err != nil {
			return nil, 0, err
		}
		if len(g.nodes) == len(all) && g.error <= tolerance {
			return all, g.error, nil
		}
		half := len(g.nodes) / 2
		if half > 0 && g.error > tolerance*math.Sqrt(float64(len(g.nodes))/float64(len(all))) {
			pending = append(pending, g.nodes[:half], g.nodes[half:])
			continue
		}
		for _, n := range g.nodes {
			g.cost += costs[n]
		}
		groups = append(groups, g)
	}
	const leastCost = 1e-3 // a view costs nothing
	harm := func(g group) float64 { return g.error * g.error / max(g.cost, leastCost) }
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(harm(a), harm(b)) })
	for within, beyond := 0, len(groups); beyond-within > 1; {
		middle := (within + beyond) / 2
		var nodes []int
		for _, g := range groups[:middle] {
			nodes = append(nodes, g.nodes...)
		}
		e, err := measure(nodes)
		switch {
		case err != nil:
			return nil, 0, err
		case e <= tolerance:
			within, rounded, remaining = middle, nodes, e
		default:
			beyond = middle
		}
	}
	return rounded, remaining, nil
}

// CheckSample refuses a run of g on which any rounding would measure as harmless, because
// there are no numbers to compare.
func CheckSample(g *graph.Graph, inputs, outputs []*graph.Tensor) error {
	for i, t := range inputs {
		values := t.Float64s()
		if len(values) > 0 && !slices.ContainsFunc(values, func(v float64) bool { return !math.IsNaN(v) }) {
			return fmt.Errorf("input %q is all NaN, so no error can be measured", g.Inputs[i].Name)
		}
	}
	allZero := true
	for i, t := range outputs {
		values := t.Float64s()
		if len(values) > 0 && !slices.ContainsFunc(values, isFinite) {
			return fmt.Errorf("output %q has no finite value, so its error cannot be measured", g.Outputs[i].Name)
		}
		allZero = allZero && !slices.ContainsFunc(values, func(v float64) bool { return isFinite(v) && v != 0 })
	}
	if allZero {
		return errors.New("every output is empty or zero, so no error can be measured")
	}
	return nil
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// RelativeRMS returns the RMS of the differences over the RMS of the finite values wanted. It is infinite
// if the lengths differ, or if one has an infinity or a NaN that the other lacks.
func RelativeRMS(got, want []float64) float64 {
	if len(got) != len(want) {
		return math.Inf(1)
	}
	var misses, squares float64
	for i, w := range want {
		if isFinite(w) {
			squares += w * w
		}
		g := got[i]
		if g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
			misses += (g - w) * (g - w)
		}
	}
	switch {
	case misses == 0:
		return 0
	case math.IsNaN(misses):
		return math.Inf(1)
	}
	return math.Sqrt(misses / squares)
}
