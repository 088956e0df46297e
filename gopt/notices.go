package gopt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
)

// Portable returns the nodes of a plan that run in plain Go though the processor has generated kernels,
// if they take over a tenth of its predicted time.
func Portable(g *graph.Graph) (nodes []*graph.Node) {
	var portable, all float64
	for _, n := range g.Nodes {
		all += n.Plan.Cost
		if strings.HasSuffix(n.Plan.Kernel, "/go") {
			nodes, portable = append(nodes, n), portable+n.Plan.Cost
		}
	}
	if g.ISA == "go" || portable <= all/10 {
		return nil
	}
	return nodes
}

// portableNotices leaves out work that is too small to be worth anyone's while.
func portableNotices(g *graph.Graph) []string {
	const leastMicroseconds = 50
	cost := func(nodes []*graph.Node) (sum float64) {
		for _, n := range nodes {
			sum += n.Plan.Cost
		}
		return sum
	}
	nodes := Portable(g)
	if cost(nodes) < leastMicroseconds {
		return nil
	}
	worst := slices.MaxFunc(nodes, func(a, b *graph.Node) int { return cmp.Compare(a.Plan.Cost, b.Plan.Cost) })
	return []string{fmt.Sprintf("%.0f%% of the predicted time is in portable Go, for lack of a generated kernel; most is in node %q (%s, %s)",
		100*cost(nodes)/cost(g.Nodes), worst.Name, worst.Op.Kind(), worst.Plan.Kernel)}
}
