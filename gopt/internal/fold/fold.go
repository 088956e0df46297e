// Package fold lists the ways to run a node that the simplifier folded out of several.
//
// The simplifier folds all that it can:
//
//	pad -> conv -> add -> relu    becomes    conv (padded, with the post-ops add and relu)
//
// A target may have no kernel for that, or a slow one. So the node is cut into its parts again, and
// each run of neighbouring parts becomes a variant: conv, pad+conv, conv+add, add+relu and so on. The
// pass then covers the node with the variants that cost least. Cuts are found in the folded operator,
// so they keep its meaning. The given graph only says which to make, and what to call the parts.
package fold

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// MaxInputs is the most inputs that a group has.
const MaxInputs = 4

// Slots is a set of a group's inputs, with a bit for each.
type Slots uint8

// Private stands for a value that only its group makes and reads.
const Private Slots = 0

// A Group is the variants that can compute one node's output.
type Group struct {
	// Inputs are the values that it reads from outside, by slot. Any cover reads each slot once.
	Inputs []*graph.Value
	// Variants lists each after all those that make its private inputs.
	Variants []*Variant
	// Absorbed, if not nil, is a second node that the group computes, whose output has become private.
	Absorbed *graph.Node
}

// A Variant is one node that could stand in a plan.
type Variant struct {
	*graph.Node
	// Folded names the parts that it holds beside the one that it is named after.
	Folded []string
	// Slots holds, for each input, the slots that it stands for. Parts that read one value each have a slot for it.
	Slots []Slots

	// Folded starts with that many Pads, and ahead says that the first pads the first input.
	pads  int
	ahead bool
	// rank orders the variants of a group.
	rank int
}

// Holds reports whether v does the work of the part of that name.
func (v *Variant) Holds(part string) bool { return v.Name == part || slices.Contains(v.Folded, part) }

// Precedes reports whether a part that v holds works on its first input, rather than on its result.
func (v *Variant) Precedes(part string) bool { return v.ahead && v.Folded[0] == part }

// Last returns the name of the part that makes v's output.
func (v *Variant) Last() string {
	if len(v.Folded) > v.pads {
		return v.Folded[len(v.Folded)-1]
	}
	return v.Name
}

// A Splitter makes the groups of one simplified graph.
type Splitter struct {
	origin        *Origin
	uses          map[*graph.Value][]*graph.Node
	nodes, values names
	missed        map[*graph.Node]bool
}

// NewSplitter takes the simplified graph and its uses.
func NewSplitter(o *Origin, g *graph.Graph, uses map[*graph.Value][]*graph.Node) *Splitter {
	s := &Splitter{origin: o, uses: uses, nodes: make(names, len(g.Nodes)), values: make(names, len(g.Nodes)), missed: map[*graph.Node]bool{}}
	for _, port := range g.Inputs {
		s.values[port.Value.Name] = nil
	}
	for _, n := range g.Nodes {
		s.nodes[n.Name] = nil
		for _, v := range n.Outputs {
			s.values[v.Name] = nil
		}
	}
	return s
}

// Missed counts the nodes whose groups lack some way to undo their folding: sharing one Pad
// with another node, folding a sum into its other operand, a cut that would take too many slots, or any cut of a long chain.
func (s *Splitter) Missed() int { return len(s.missed) }

// names holds those that are taken, each with the chain that took it, if any.
type names map[string]*chain

// take returns the name from the model, if there is one, or else the other. It adds a number if need be.
// A node that is cut anew may take its earlier names again.
func (taken names) take(c *chain, given, otherwise string) string {
	wanted := cmp.Or(given, otherwise)
	for name, i := wanted, 2; ; name, i = wanted+"."+strconv.Itoa(i), i+1 {
		if owner, exists := taken[name]; !exists || owner != nil && owner != c && owner.node == c.node {
			taken[name] = c
			return name
		}
	}
}

// Undo returns the group that undoes the simplifier's folding of n, or nil if there was none.
// Call it for readers first, and not for a node that a group has absorbed.
// A node of more parts than most stays whole, as its variants grow with their square.
func (s *Splitter) Undo(n *graph.Node, most int) *Group {
	c := s.cut(n, false)
	if c == nil || len(c.parts) == 1 && len(c.pads) == 0 {
		return nil
	}
	if len(c.parts) > most {
		s.missed[n] = true
		return nil
	}
	g := &Group{Inputs: c.inputs()}
	at, other := s.otherHost(c)
	if other == nil || len(other.parts) > most {
		return g.add(c, 0).sorted()
	}
	slot := c.parts[at].steps[0].Input
	g.Absorbed, g.Inputs[slot] = other.node, other.node.Inputs[0]
	c.sources[slot].slots, other.sources[0].slots = Private, 1<<slot
	g.add(other, -len(other.parts)-1).add(c, 0).addMirror(c, at, other)
	return g.sorted()
}

// Split returns the group that also cuts n where the model does not, at each post-op and at its padding.
// It is nil if there is nowhere to cut.
func (s *Splitter) Split(n *graph.Node) *Group {
	c := s.cut(n, true)
	if c == nil || len(c.parts) == 1 && len(c.pads) == 0 {
		return nil
	}
	return (&Group{Inputs: c.inputs()}).add(c, 0).sorted()
}

// add adds the variants of c's Pads, and of each run of its parts. Ranks start from base.
func (g *Group) add(c *chain, base int) *Group {
	for _, p := range c.pads {
		v := p.variant(c.sources[p.input])
		v.rank = base - 1
		g.Variants = append(g.Variants, v)
	}
	for last := range c.parts {
		for first := range last + 1 {
			g.addRun(c, first, last, base+last)
		}
	}
	return g
}

func (g *Group) addRun(c *chain, first, last, rank int) {
	for _, v := range c.variants(first, last) {
		v.rank = rank
		g.Variants = append(g.Variants, v)
	}
}

func (g *Group) sorted() *Group {
	slices.SortStableFunc(g.Variants, func(a, b *Variant) int { return cmp.Compare(a.rank, b.rank) })
	return g
}

// otherHost finds a part of c that starts by combining the result so far with that of a second node,
// which could take the part on just as well. It returns the part and that node. Any further such node is missed.
func (s *Splitter) otherHost(c *chain) (at int, other *chain) {
	for i := 1; i < len(c.parts); i++ {
		steps := c.parts[i].steps
		if len(steps) == 0 || steps[0].Input == 0 || steps[0].Extend || c.readsAgain(steps[0].Input) {
			continue
		}
		y := c.sources[steps[0].Input].value
		if y.Producer == nil || len(s.uses[y]) > 1 || !y.Shape.Equal(c.parts[i].out.Shape) {
			continue
		}
		if _, chained := y.Producer.Op.(opr.Chained); !chained || !canCut(y.Producer.Op) {
			continue
		}
		if other == nil && canMirror(c.node, y.Producer) {
			at, other = i, s.cut(y.Producer, false)
		} else {
			s.missed[c.node] = true
		}
	}
	return at, other
}

// canMirror reports whether other can take on any steps that n has. A convolution takes fewer than the rest.
func canMirror(n, other *graph.Node) bool {
	_, convolves := n.Op.(opr.Convolver)
	_, otherConvolves := other.Op.(opr.Convolver)
	floats := !slices.ContainsFunc(slices.Concat(n.Inputs, n.Outputs, other.Inputs), func(v *graph.Value) bool {
		return v.Encoding != other.Outputs[0].Encoding || !v.DType.IsFloat()
	})
	return floats && len(other.Inputs) == 1 && (convolves || !otherConvolves)
}

// addMirror adds the variants in which other takes on c's parts from at.
func (g *Group) addMirror(c *chain, at int, other *chain) {
	const longestChain = 16 // as in the simplifier
	slot := c.parts[at].steps[0].Input
	// The mirror has c's sources, but starts from other's input and reads c's result so far in place of other's.
	mirror := *other
	mirror.sources = slices.Clone(c.sources)
	mirror.sources[0], mirror.sources[slot] = other.sources[0], source{c.parts[at-1].out, Private}
	mirror.parts = slices.Concat(other.parts, c.parts[at:])
	mirror.pads = slices.Concat(other.pads, slices.DeleteFunc(slices.Clone(c.pads), func(p pad) bool { return p.input == 0 }))
	joint := &mirror.parts[len(other.parts)]
	joint.steps = slices.Clone(joint.steps)
	if step := &joint.steps[0]; !slices.Contains([]opr.Mode{opr.Add, opr.Mul, opr.Min, opr.Max}, step.Mode) {
		step.Reverse = !step.Reverse
	}
	for last := len(other.parts); last < len(mirror.parts) && len(mirror.steps(0, last)) <= longestChain; last++ {
		g.addRun(&mirror, 0, last, at+last-len(other.parts))
	}
}
