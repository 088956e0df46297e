package gopt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

// maxCost, about three hours in microseconds, is the most at which the solver's proofs are exact.
const maxCost = 1e10

// A surveyor builds the space of all legal plans by asking the cost model about each site.
type surveyor struct {
	*space
	costs   profiles.CostModel
	uses    map[*graph.Value][]*graph.Node
	sharing *lower.Sharing
	legal   map[string][]formats.OprFormat // by kind

	values    []*graph.Value // by tensor
	producers []int          // the step that makes each tensor
	tensorOf  map[*graph.Value]int

	err error // the first answer that made no sense
}

func survey(g *graph.Graph, c *LayoutTransformContext, costs profiles.CostModel, budget int) (*space, error) {
	s := &surveyor{
		space:    &space{graph: g, context: c, budget: budget, labels: &labelTable{numbers: map[label]int{}}},
		costs:    costs,
		uses:     g.Uses(),
		sharing:  lower.Share(g),
		legal:    map[string][]formats.OprFormat{},
		tensorOf: make(map[*graph.Value]int, len(g.Nodes)),
	}
	names := namesIn(g)
	for _, port := range g.Inputs {
		s.addStep(names.fresh("input:"+port.Name), nil, nil, []*graph.Value{port.Value}, s.portChoices(port, true))
	}
	for _, n := range canonicalOrder(g) {
		choices := s.nodeChoices(n)
		if s.err != nil {
			return nil, n.Errorf("%w", s.err)
		}
		if len(choices) == 0 {
			return nil, n.Errorf("target %s has no kernel for it on %v, in any format that the context allows", c.target, graph.Types(n.Inputs))
		}
		s.addStep(n.Name, n, n.Inputs, n.Outputs, choices)
	}
	for _, port := range g.Outputs {
		s.addStep(names.fresh("output:"+port.Name), nil, []*graph.Value{port.Value}, nil, s.portChoices(port, false))
	}
	s.dropUnmatchedFusion()
	return s.space, s.priceRelayouts()
}

// canonicalOrder sorts nodes by depth, then name. Fusion moves nodes, so a problem in the
// graph's own order could break its ties differently when a plan is planned again.
func canonicalOrder(g *graph.Graph) []*graph.Node {
	depth := make(map[*graph.Node]int, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			depth[n] = max(depth[n], depth[v.Producer]+1)
		}
	}
	return slices.SortedFunc(slices.Values(g.Nodes), func(a, b *graph.Node) int {
		return cmp.Or(cmp.Compare(depth[a], depth[b]), cmp.Compare(a.Name, b.Name))
	})
}

func (s *surveyor) addStep(name string, n *graph.Node, inputs, outputs []*graph.Value, choices []*choice) {
	st := step{name: name, node: n, choices: choices}
	for _, v := range inputs {
		st.inputs = append(st.inputs, s.tensorOf[v])
	}
	for _, v := range outputs {
		s.tensorOf[v] = len(s.tensors)
		st.outputs = append(st.outputs, len(s.tensors))
		s.tensors = append(s.tensors, solver.Tensor{Name: v.Name})
		s.values, s.producers = append(s.values, v), append(s.producers, len(s.steps))
	}
	s.steps = append(s.steps, st)
}

// portChoices returns the formats that the caller's buffer may have.
func (s *surveyor) portChoices(port graph.Port, isInput bool) []*choice {
	asked := []formats.Format{cmp.Or(port.Format, s.context.base)}
	if port.Format == formats.Any {
		asked = s.context.available
	}
	if !isImage(port.Value) {
		asked = asked[:1]
	}
	choices := make([]*choice, len(asked))
	for i, f := range asked {
		c := &choice{plan: graph.Plan{Format: formats.Plain(f), Device: cmp.Or(port.Device, graph.CPU)}}
		labels := []int{s.labels.number(label{device: c.plan.Device, format: f.For(port.Value.Shape)})}
		if isInput {
			c.Outputs = labels
		} else {
			c.Inputs = labels
		}
		choices[i] = c
	}
	return choices
}

// ask returns the site's kernel, with its cost rounded to a whole nanosecond.
func (s *surveyor) ask(site profiles.Site) (profiles.Kernel, bool) {
	k, ok := s.costs.Kernel(site)
	if ok && s.err == nil && !(k.Cost >= 0 && k.Cost <= maxCost) {
		s.err = fmt.Errorf("kernel %q in %v costs %v, want 0 to %g microseconds", k.Name, site.Format, k.Cost, maxCost)
	}
	k.Cost = microseconds(nanoseconds(k.Cost))
	return k, ok
}

// isImage reports whether v has more than one format.
func isImage(v *graph.Value) bool { return len(v.Shape) == 4 }
