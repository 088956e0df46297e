package fold

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// canCut is false even for an operator that embeds one of these, since it may mean anything.
func canCut(op graph.Op) bool {
	switch op.(type) {
	case opr.ConvBias, opr.Convolution, opr.Depthwise, opr.ConvolutionBackwardData,
		opr.Elemwise, opr.ElemwiseMultiType, opr.Normalize, opr.Resize, opr.Pooling:
		return true
	default:
		return false
	}
}

func stepsOf(op graph.Op) []opr.PostOp {
	if chained, ok := op.(opr.Chained); ok {
		return chained.Chain()
	}
	return nil
}

// A cut is where a part starts.
type cut struct {
	// The steps from end to start belong to neither part: they round to the encoding.
	end, start int
	encoding   graph.Encoding
	// name is the part's, and value that of what it starts from. Either may be unknown.
	name, value string
}

// cut returns n's parts, or nil if n is not of a kind that folds.
func (s *Splitter) cut(n *graph.Node, everywhere bool) *chain {
	// A chain of integers saturates only at its end, so a cut would change it.
	if !canCut(n.Op) || len(n.Inputs) > MaxInputs || !n.Outputs[0].DType.IsFloat() && !n.Outputs[0].IsQuantized() {
		return nil
	}
	c := &chain{node: n}
	if host := s.origin.given[n.Name]; host != nil {
		_, c.plain = host.Op.(opr.Convolution)
	}
	for slot, v := range n.Inputs {
		c.sources = append(c.sources, source{v, 1 << slot})
	}
	cuts := s.cuts(n, everywhere)
	steps, next := stepsOf(n.Op), part{name: n.Name}
	if len(cuts) > 0 {
		steps = slices.Clone(steps)
	}
	from := 0
	for _, at := range cuts {
		t, ok := typeAt(n, at)
		if !ok || !c.separate(steps[:at.end], steps[at.start:]) {
			s.missed[n] = true
			if at.name != "" {
				next.also = append(next.also, s.nodes.take(c, at.name, ""))
			}
			continue
		}
		name := s.nodes.take(c, at.name, n.Name+"/"+stepName(steps[at.start:]))
		next.steps, next.out = steps[from:at.end], &graph.Value{Name: s.values.take(c, at.value, name+"/in"), Type: t, Device: graph.CPU}
		if at.end < at.start {
			next.rounding = steps[at.end:at.start]
		}
		c.parts = append(c.parts, next)
		next, from = part{name: name}, at.start
	}
	next.steps, next.out = steps[from:], n.Outputs[0]
	c.parts = append(c.parts, next)
	c.pads = s.pads(c, everywhere)
	return c
}

func stepName(steps []opr.PostOp) string {
	if len(steps) == 0 {
		return "convert"
	}
	return string(steps[0].Mode)
}

// separate gives the steps after a cut slots of their own for the operands that those before it read too.
// It reports whether there is room.
func (c *chain) separate(before, after []opr.PostOp) bool {
	var shared []int
	for _, step := range after {
		if step.Input > 0 && !slices.Contains(shared, step.Input) && slices.ContainsFunc(before, func(b opr.PostOp) bool { return b.Input == step.Input }) {
			if step.Extend {
				return false
			}
			shared = append(shared, step.Input)
		}
	}
	if len(c.sources)+len(shared) > MaxInputs {
		return false
	}
	for i, step := range after {
		if at := slices.Index(shared, step.Input); at >= 0 {
			after[i].Input = len(c.sources) + at
		}
	}
	for _, input := range shared {
		c.sources = append(c.sources, source{c.sources[input].value, 1 << len(c.sources)})
	}
	return true
}

// typeAt returns the type of the result so far at a cut.
func typeAt(n *graph.Node, at cut) (graph.Type, bool) {
	t := graph.Type{Encoding: at.encoding, Shape: n.Outputs[0].Shape}.In("")
	if !isElementwise(n.Op) {
		return t, true
	}
	// An elementwise result may still be growing by broadcasting.
	v := &Variant{Node: &graph.Node{}}
	steps, sources := slices.Clone(stepsOf(n.Op)[:at.end]), make([]source, len(n.Inputs))
	for i, in := range n.Inputs {
		sources[i].value = in
	}
	v.bind(sources, steps)
	types, err := opr.ElemwiseMultiType{Elemwise: opr.Elemwise{Steps: steps}, Output: at.encoding}.Infer(graph.Types(v.Inputs))
	if err != nil {
		return t, false
	}
	return types[0], true
}

// cuts returns, in order, where n's steps pass from one of the model's nodes to the next.
func (s *Splitter) cuts(n *graph.Node, everywhere bool) (cuts []cut) {
	steps, members, own := stepsOf(n.Op), s.origin.postOps(n), 0
	if host := s.origin.given[n.Name]; host != nil && !everywhere {
		own = len(stepsOf(host.Op))
	}
	if isElementwise(n.Op) {
		own = max(own, 1)
	}
	if n.Outputs[0].IsQuantized() || slices.ContainsFunc(n.Inputs, (*graph.Value).IsQuantized) {
		return nameQuantized(quantizedCuts(n, own), members, len(steps))
	}

	// Members whose steps are still there as they were give the names of values too.
	start, floats := len(steps), n.Outputs[0].Encoding
	exact := len(members) > 0 && members[len(members)-1].Outputs[0].Name == n.Outputs[0].Name
	for len(members) > 0 && !everywhere {
		m := members[len(members)-1]
		theirs := stepsOf(m.Op)
		at := start - len(theirs)
		if len(theirs) == 0 || at < 0 || at == 0 && isElementwise(n.Op) || !slices.EqualFunc(steps[at:start], theirs, alike) {
			break
		}
		members, start = members[:len(members)-1], at
		c := cut{end: at, start: at, encoding: floats, name: m.Name}
		if exact = exact && slices.EqualFunc(steps[at:][:len(theirs)], theirs, sameNumbers); exact {
			c.value = s.flowingInto(m, n)
			exact = c.value != "" && len(members) > 0 && members[len(members)-1].Outputs[0].Name == c.value
		}
		cuts = append(cuts, c)
	}
	slices.Reverse(cuts)
	var loose []cut
	for at := own; at < start; at++ {
		loose = append(loose, cut{end: at, start: at, encoding: floats})
	}
	return append(nameFromEnd(loose, members), cuts...)
}

// flowingInto returns the name of the input by which a member of n follows the one before it, if that is certain.
func (s *Splitter) flowingInto(member, n *graph.Node) (name string) {
	for _, v := range member.Inputs {
		if slices.ContainsFunc(n.Inputs, func(in *graph.Value) bool { return in.Name == v.Name }) {
			continue
		}
		if name != "" || v.Producer == nil || v.Producer.Name != n.Name && s.origin.Into(v.Producer.Name) != n.Name || !v.Equal(n.Outputs[0].Type) {
			return ""
		}
		// Two clamps in a row have become one.
		if before := stepsOf(v.Producer.Op); len(before) > 0 && clamps(before[len(before)-1]) && clamps(stepsOf(member.Op)[0]) {
			return ""
		}
		name = v.Name
	}
	return name
}

// alike reports whether two steps do the same kind of work. The simplifier respells clamps.
func alike(a, b opr.PostOp) bool { return a.Mode == b.Mode || clamps(a) && clamps(b) }

func clamps(step opr.PostOp) bool {
	_, _, ok := step.Bounds()
	return ok
}

func sameNumbers(a, b opr.PostOp) bool {
	if low, high, ok := a.Bounds(); ok {
		otherLow, otherHigh, _ := b.Bounds()
		return low == otherLow && high == otherHigh
	}
	return a.Value == b.Value && a.Alpha == b.Alpha && a.Beta == b.Beta
}

// nameFromEnd names the last parts after the last members.
func nameFromEnd(cuts []cut, members []*graph.Node) []cut {
	for i := 1; i <= min(len(cuts), len(members)); i++ {
		cuts[len(cuts)-i].name = members[len(members)-i].Name
	}
	return cuts
}
