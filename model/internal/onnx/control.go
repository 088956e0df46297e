package onnx

// The names in a subgraph are unique in the model (inline.go), so to translate a body is to bind the
// names of its inputs, and then to translate its nodes as any others.

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// withBodies lists the operators whose subgraphs are translated.
var withBodies = []string{"If", "Loop", "Scan", "SequenceMap"}

func init() { // their translators call the others, which an initializer cannot
	translators["If"], translators["Loop"], translators["Scan"], translators["SequenceMap"] = ifOnValues, loop, scan, sequenceMap
}

func (n *node) hasBodies() bool { return slices.Contains(withBodies, n.op) }

func (n *node) bodyAttr(name string) *body {
	a, _ := n.attribute(name)
	if a.graph == nil {
		bail.Errorf("attribute %s is missing", name)
	}
	return a.graph
}

// surelyReads returns what n reads whichever branch it takes.
func (n *node) surelyReads() []string {
	if n.op == "If" {
		return n.inputs
	}
	return n.reads()
}

// A binding is what an ONNX name stands for: a value, and its type in the file if it is computed in another.
type binding struct {
	value       *value
	substituted dataType
}

func (b *builder) bound(name string) binding { return binding{b.lookup(name), b.types[name]} }

func (b *builder) bind(name string, to binding) {
	b.values[name], b.types[name] = to.value, to.substituted
	if b.trace != nil {
		b.trace.keys[name] = b.constantsKey(to.value)
	}
}

// results makes them the call's, and returns the first.
func (c *call) results(all []binding) *value {
	for _, result := range all {
		c.moreResults, c.resultTypes = append(c.moreResults, result.value), append(c.resultTypes, result.substituted)
	}
	first := c.moreResults[0]
	c.moreResults = c.moreResults[1:]
	return first
}

// expand translates what some outputs of g need, and returns those. Its inputs must be bound.
func (b *builder) expand(g *body, outputs []int) []binding {
	names := lists.Map(outputs, func(i int) string { return g.outputs[i].name })
	defer func(stem string) { b.stem = stem }(b.stem)
	var outer *origin
	if b.trace != nil {
		outer = b.trace.current
	}
	b.translateWhole(schedule(g.nodes, names))
	b.wantNow(names)
	results := lists.Map(names, b.bound)
	if outer != nil {
		b.resume(outer, results)
	}
	return results
}

// translateWhole is translateAll for nodes of which none can be postponed or lost on its own.
func (b *builder) translateWhole(nodes []*node) {
	for _, n := range nodes {
		if b.lacks(n) != nil {
			bail.If(errNeedsValue)
		}
		b.wantNow(n.surelyReads())
		var branch []*node
		if err := bail.Try(func() { branch = b.translate(n) }); err != nil {
			bail.If(n.named(err))
		}
		b.translateWhole(branch)
	}
}

// isLate reports whether a tensor's shape is known only in a run.
func (b *builder) isLate(name string) bool {
	return b.postponed[name] || b.values[name] != nil && b.values[name].Dynamic
}

func (b *builder) wantNow(names []string) {
	if slices.ContainsFunc(names, func(name string) bool { return b.lost[name] || b.isLate(name) }) {
		bail.If(errNeedsValue)
	}
}

// branch returns that of an If for a condition.
func (c *call) branch(holds bool) *body {
	g := c.bodyAttr(map[bool]string{true: "then_branch", false: "else_branch"}[holds])
	wantLength("the list of the branch's outputs", g.outputs, len(c.outputs))
	return g
}

// takenBranch returns the nodes that stand for an If: those of one branch, and then its outputs' names.
func (c *call) takenBranch() []*node {
	g := c.branch(c.number(c.input(0)) != 0)
	var copies []*node
	var wanted []string
	for i, out := range g.outputs {
		if c.wants(i) {
			copies, wanted = append(copies, identityNode(out.name, c.outputs[i])), append(wanted, out.name)
		}
	}
	return append(schedule(g.nodes, wanted), copies...)
}
