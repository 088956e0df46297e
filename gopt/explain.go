package gopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/internal/fusion"
)

// Explanation says why a node was planned as it was. Costs are in microseconds.
type Explanation struct {
	// Node belongs to the result's graph. If the node asked about was fused into another, it is that one.
	// For an If or a Loop, the choices are the formats of its first output, or of what NAME/inK or NAME/outK names.
	Node *graph.Node
	// Name is the one that Choices has for the node asked about, or for the node that took on its work.
	Name string
	// Choices are the ways to run it, the chosen one first and the rest by Total.
	Choices []Choice
	// RuledOut lists the other formats. Hybrids appear only if the layout rule accepts them.
	RuledOut []Exclusion
	// Relayout is set for a Relayout node, which has no choices of its own.
	Relayout *RelayoutCause
	// Simplified says that the node asked about was gone before the solver chose, so the choices are Node's.
	// Folded says that it had become a constant as the model was imported, which Node reads.
	Simplified, Folded bool
	// HeldOnDevice says that the placement did not offer it on the CPU.
	HeldOnDevice bool
	// OverBudget, if not nil, is the larger choice that it would have without a memory limit, with that plan's Total.
	OverBudget *Choice
}

// Choice is one way to run a node.
type Choice struct {
	graph.Plan
	FusedIn, FusedOut bool
	// Total is the cost of the best plan that has this choice, or +Inf if none can.
	Total float64
	// Nodes names the model's nodes that it runs as one.
	Nodes []string
	// WeightBytes is what it holds.
	WeightBytes int64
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
	OtherRank    Reason = "no tensor of its rank"
	ByLayoutRule Reason = "layout rule"
	NoKernel     Reason = "no kernel"
	ByPin        Reason = "pin"
	ByPreference Reason = "preference"
)

// RelayoutCause says which disagreement a relayout resolves.
type RelayoutCause struct {
	// Source is the value as it was first written, or handed in.
	Source *graph.Value
	// Readers and Outputs are the nodes and ports that it serves, directly or by further hops.
	Readers []*graph.Node
	Outputs []graph.Port
	// Owner, if not nil, is the If or the Loop whose body gives it as an output.
	Owner *graph.Node
	// Without is the cost of the best plan in which Source never changes format (or device,
	// if that is all this relayout changes). It is +Inf if there is no such plan.
	Without float64
}

// Explain says why a node of the plan, or of the model's file, is planned as it is. It solves the whole problem again
// for each choice, but does not consult the cost model. It gives up, with ctx's error, once ctx is done.
func (r *Result) Explain(ctx context.Context, node string) (_ *Explanation, err error) {
	defer panics.Catch(&err)
	if !r.isOptimized() {
		return nil, errNoResult
	}
	if err := r.Graph.Verify(); err != nil {
		return nil, fmt.Errorf("the result's graph: %w", err)
	}
	byName := make(map[string]*graph.Node, len(r.Graph.Nodes))
	maps.Copy(byName, r.borders)
	for _, n := range r.Graph.AllNodes() {
		byName[n.Name] = n
	}
	n := byName[node]
	switch {
	case n != nil && unplan.IsRelayout(n):
		return r.explainRelayout(ctx, n)
	case isConstant(n):
		return &Explanation{Node: n, Name: node, Choices: []Choice{{Plan: n.Plan, Total: r.Cost, Nodes: []string{node}}}}, nil
	}
	units := r.searched.unitsByPart()
	part, err := r.searched.find(node, units, slices.Collect(maps.Keys(byName))...)
	if err != nil && n != nil {
		return nil, n.Errorf("it was not in the graph that was planned")
	} else if err != nil {
		return nil, err
	}
	node = part.Node
	e, at := &Explanation{Name: node, Simplified: part.Fate != graph.Translated, Folded: part.Fate == graph.Folded}, units[node]
	made := r.plan.chosen(at)
	chosen := made[slices.IndexFunc(made, func(c *choice) bool { return c.variant.Holds(node) })]
	e.Node, e.HeldOnDevice = byName[chosen.variant.Name], r.searched.units[at].heldOnDevice
	if e.Node == nil {
		return nil, fmt.Errorf("the result's graph has lost node %q", chosen.variant.Name)
	}
	if isConstant(e.Node) {
		e.Choices = []Choice{{Plan: e.Node.Plan, Total: r.Cost, Nodes: []string{node}}}
		return e, nil
	}
	if e.Choices, err = r.forceEach(ctx, at, node, chosen); err != nil {
		return nil, err
	}
	if r.unlimited != nil {
		for _, c := range r.unlimited.chosen(at) {
			if c.variant.Holds(node) && c.Bytes > chosen.Bytes {
				e.OverBudget = new(describeChoice(c, microseconds(r.unlimited.Cost)))
			}
		}
	}
	if r.borders[node] == nil {
		e.RuledOut = r.exclusions(at, chosen.variant)
	}
	return e, nil
}

func describeChoice(c *choice, total float64) Choice {
	return Choice{c.plan, c.fusedIn, c.fusedOut, total, append([]string{c.variant.Name}, c.variant.Others...), c.Bytes}
}

// forceEach prices every choice that holds one part of a unit.
func (r *Result) forceEach(ctx context.Context, at int, part string, chosen *choice) ([]Choice, error) {
	choices, forced := []Choice{describeChoice(chosen, r.Cost)}, r.searched.fork()
	for _, c := range r.searched.units[at].choices {
		if c == chosen || !c.variant.Holds(part) {
			continue
		}
		forced.units[at] = r.searched.units[at]
		forced.restrict(&forced.units[at], func(other *choice) bool { return other == c || !other.variant.Holds(part) })
		p, err := forced.trySolve(ctx)
		if err != nil {
			return nil, err
		}
		choices = append(choices, describeChoice(c, microseconds(p.Cost)))
	}
	slices.SortStableFunc(choices[1:], func(a, b Choice) int { return cmp.Compare(a.Total, b.Total) })
	return choices, nil
}

func (r *Result) exclusions(at int, v *fusion.Variant) []Exclusion {
	legal := r.legal.context.legal(v.Op.Kind())
	distinct := distinctFor(v.Node, legal)
	ranks := ranksOf(v.Inputs) | ranksOf(v.Outputs)
	var considered []formats.OprFormat
	for _, f := range r.legal.context.available {
		// That an image is no volume goes without saying.
		if ranks.has(f) || f.Rank() < 5 || !slices.Contains(targetFormats[r.legal.context.target], f) {
			considered = append(considered, formats.Plain(f))
		}
	}
	var list []Exclusion
	for _, f := range including(considered, distinct...) {
		has := func(s *space) bool {
			return slices.ContainsFunc(s.units[at].choices, func(c *choice) bool { return c.variant == v && c.plan.Format == f })
		}
		_, _, accepted := v.Formats(f)
		switch {
		case has(r.searched) || f.IsHybrid() && !accepted:
		case has(r.pinned):
			list = append(list, Exclusion{f, ByPreference})
		case has(r.legal):
			list = append(list, Exclusion{f, ByPin})
		case !slices.Contains(legal, f):
			list = append(list, Exclusion{f, ByContext})
		case !slices.Contains(distinct, f):
			list = append(list, Exclusion{f, OtherRank})
		case !accepted:
			list = append(list, Exclusion{f, ByLayoutRule})
		default:
			list = append(list, Exclusion{f, NoKernel})
		}
	}
	return list
}

func (r *Result) explainRelayout(ctx context.Context, n *graph.Node) (*Explanation, error) {
	cause := &RelayoutCause{Source: n.Inputs[0]}
	for cause.Source.Producer != nil && unplan.IsRelayout(cause.Source.Producer) {
		cause.Source = cause.Source.Producer.Inputs[0]
	}
	served := map[*graph.Value]bool{n.Outputs[0]: true}
	isServed := func(v *graph.Value) bool { return served[v] }
	for _, reader := range r.Graph.AllNodes() {
		switch {
		case !slices.ContainsFunc(reader.Inputs, isServed):
		case unplan.IsRelayout(reader):
			served[reader.Outputs[0]] = true
		default:
			cause.Readers = append(cause.Readers, reader)
		}
	}
	for _, n := range r.Graph.AllNodes() {
		for _, body := range n.Bodies() {
			if slices.ContainsFunc(body.Outputs, func(p graph.Port) bool { return served[p.Value] }) {
				cause.Owner = n
			}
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
	}).trySolve(ctx)
	if err != nil {
		return nil, err
	}
	cause.Without = microseconds(without.Cost)
	return &Explanation{Node: n, Name: n.Name, Relayout: cause}, nil
}

// forbidding returns the plans in which the value of that name has none of those relayouts.
func (s *space) forbidding(value string, forbidden func(from, to label) bool) *space {
	narrow := s.fork()
	narrow.tensors, narrow.tables = slices.Clone(s.tensors), maps.Clone(s.tables)
	for v, table := range s.tables {
		if v.Name != value {
			continue
		}
		isForbidden := func(r solver.Relayout) bool { return forbidden(s.labels.list[r.From], s.labels.list[r.To]) }
		narrow.tables[v] = table.without(isForbidden)
		t := slices.Index(s.values, v)
		if t >= 0 {
			narrow.tensors[t].Relayouts = slices.DeleteFunc(slices.Clone(s.tensors[t].Relayouts), isForbidden)
			// Routes that were too long to offer may now be the best, if the solver has room for them.
			if 2*len(table.labels) <= maxLabels {
				narrow.tensors[t].Relayouts = narrow.tables[v].priced
			}
		}
	}
	for i := range narrow.units {
		narrow.compose(&narrow.units[i])
	}
	return narrow
}
