package gopt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
)

// Explanation says why a node was planned as it was. Costs are in microseconds.
type Explanation struct {
	// Node belongs to the result's graph.
	Node *graph.Node
	// Choices are the ways to run it, the chosen one first and the rest by Total.
	Choices []Choice
	// RuledOut lists the other formats. Hybrids appear only if the layout rule accepts them.
	RuledOut []Exclusion
	// Relayout is set for a Relayout node, which has no choices of its own.
	Relayout *RelayoutCause
}

// Choice is one way to run a node.
type Choice struct {
	graph.Plan
	FusedIn, FusedOut bool
	// Total is the cost of the best plan that has this choice, or +Inf if none can.
	Total float64
}

// Exclusion is a format that a node was not offered.
type Exclusion struct {
	Format formats.OprFormat
	Reason Reason
}

// Reason says what ruled a format out.
type Reason string

// The reasons, in the order in which they apply.
const (
	ByContext    Reason = "context"
	NoImage      Reason = "no tensor of rank 4"
	ByLayoutRule Reason = "layout rule"
	NoKernel     Reason = "no kernel"
	ByPreference Reason = "preference"
)

// RelayoutCause says which disagreement a relayout settles.
type RelayoutCause struct {
	// Source is the value as it was first written, or handed in.
	Source *graph.Value
	// Readers and Outputs are the nodes and ports that it serves, directly or by further hops.
	Readers []*graph.Node
	Outputs []graph.Port
	// Without is the cost of the best plan in which Source never changes format (or device,
	// if that is all this relayout changes). It is +Inf if there is no such plan.
	Without float64
}

// Explain says why the node of that name is planned as it is. It solves the whole problem again
// for each choice, but does not consult the cost model.
func (r *Result) Explain(node string) (*Explanation, error) {
	if !r.isOptimized() {
		return nil, errNoResult
	}
	if err := r.Graph.Verify(); err != nil {
		return nil, fmt.Errorf("the result's graph: %w", err)
	}
	names := make([]string, len(r.Graph.Nodes))
	for i, n := range r.Graph.Nodes {
		names[i] = n.Name
	}
	index := slices.Index(names, node)
	if index < 0 {
		return nil, suggest.Unknown("node", node, names)
	}
	n := r.Graph.Nodes[index]
	if unplan.IsRelayout(n) {
		return r.explainRelayout(n)
	}
	at := slices.IndexFunc(r.searched.steps, func(st step) bool { return st.name == node })
	if at < 0 {
		return nil, n.Errorf("it was not in the graph that was planned")
	}
	choices, err := r.forceEach(at)
	if err != nil {
		return nil, err
	}
	return &Explanation{Node: n, Choices: choices, RuledOut: r.exclusions(at)}, nil
}

func (r *Result) forceEach(at int) ([]Choice, error) {
	chosen, forced := r.plan.chosen[at], r.searched.fork()
	choices := []Choice{{chosen.plan, chosen.fusedIn, chosen.fusedOut, r.Cost}}
	for _, c := range r.searched.steps[at].choices {
		if c == chosen {
			continue
		}
		forced.steps[at].choices = []*choice{c}
		p, err := forced.trySolve()
		if err != nil {
			return nil, err
		}
		choices = append(choices, Choice{c.plan, c.fusedIn, c.fusedOut, microseconds(p.Cost)})
	}
	slices.SortStableFunc(choices[1:], func(a, b Choice) int { return cmp.Compare(a.Total, b.Total) })
	return choices, nil
}

func (r *Result) exclusions(at int) []Exclusion {
	context, n := r.legal.context, r.legal.steps[at].node
	legal := context.legal(n.Op.Kind())
	distinct := distinctFor(n, legal)
	var considered []formats.OprFormat
	for _, f := range context.available {
		considered = append(considered, formats.Plain(f))
	}
	var list []Exclusion
	for _, f := range including(considered, distinct...) {
		inF := func(c *choice) bool { return c.plan.Format == f }
		_, _, accepted := n.Formats(f)
		switch {
		case slices.ContainsFunc(r.searched.steps[at].choices, inF) || f.IsHybrid() && !accepted:
		case slices.ContainsFunc(r.legal.steps[at].choices, inF):
			list = append(list, Exclusion{f, ByPreference})
		case !slices.Contains(legal, f):
			list = append(list, Exclusion{f, ByContext})
		case !slices.Contains(distinct, f):
			list = append(list, Exclusion{f, NoImage})
		case !accepted:
			list = append(list, Exclusion{f, ByLayoutRule})
		default:
			list = append(list, Exclusion{f, NoKernel})
		}
	}
	return list
}

func (r *Result) explainRelayout(n *graph.Node) (*Explanation, error) {
	cause := &RelayoutCause{Source: n.Inputs[0]}
	for cause.Source.Producer != nil && unplan.IsRelayout(cause.Source.Producer) {
		cause.Source = cause.Source.Producer.Inputs[0]
	}
	served := map[*graph.Value]bool{n.Outputs[0]: true}
	for _, reader := range r.Graph.Nodes {
		switch {
		case !slices.ContainsFunc(reader.Inputs, func(v *graph.Value) bool { return served[v] }):
		case unplan.IsRelayout(reader):
			served[reader.Outputs[0]] = true
		default:
			cause.Readers = append(cause.Readers, reader)
		}
	}
	for _, port := range r.Graph.Outputs {
		if served[port.Value] {
			cause.Outputs = append(cause.Outputs, port)
		}
	}
	without, err := r.searched.forbidding(cause.Source.Name, func(from, to label) bool {
		if n.Plan.Format.IsHybrid() {
			return from.format != to.format
		}
		return from.device != to.device
	}).trySolve()
	if err != nil {
		return nil, err
	}
	cause.Without = microseconds(without.Cost)
	return &Explanation{Node: n, Relayout: cause}, nil
}

// forbidding returns the plans in which the value of that name has none of those relayouts.
func (s *space) forbidding(value string, forbidden func(from, to label) bool) *space {
	narrow := *s
	narrow.tensors = slices.Clone(s.tensors)
	for i, t := range s.tensors {
		if t.Name == value {
			narrow.tensors[i].Relayouts = slices.DeleteFunc(slices.Clone(t.Relayouts), func(r solver.Relayout) bool {
				return forbidden(s.labels.list[r.From], s.labels.list[r.To])
			})
		}
	}
	return &narrow
}
