package fusion

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
)

// MaxInputs is the most inputs that a group has.
const MaxInputs = 4

// Slots is a set of a group's inputs, with a bit for each.
type Slots uint8

// Private stands for a value that only its group makes and reads. It has no Producer.
const Private Slots = 0

// A Group is the variants that can compute one node's output.
type Group struct {
	// Inputs are the values that it reads from outside, by slot. Any cover reads each slot once.
	Inputs []*graph.Value
	// Variants lists each after all those that make its private inputs.
	Variants []*Variant
	// Absorbs says that it computes a second node too, whose output has become private.
	Absorbs bool

	slots map[read]Slots
}

// A Variant is one node that could stand in a plan.
type Variant struct {
	*graph.Node
	// Others names the nodes that it holds beside the one that it is named after.
	Others []string
	// Slots holds, for each input, the slots that it stands for. Nodes that read one value each have a slot for it.
	Slots []Slots

	// Others starts with that many Pads, and ahead says that the first pads the first input.
	pads  int
	ahead bool
	// rank orders the variants of a group.
	rank int
}

func (v *Variant) hold(n *graph.Node) {
	v.Others, v.Origins = append(v.Others, n.Name), append(append(v.Origins, n.Origins...), n.Name)
}

// Holds reports whether v does the work of the group's node of that name.
func (v *Variant) Holds(node string) bool { return v.Name == node || slices.Contains(v.Others, node) }

// Precedes reports whether a node that v holds works on its first input, rather than on its result.
func (v *Variant) Precedes(node string) bool { return v.ahead && v.Others[0] == node }

// Last returns the name of the node that makes v's output.
func (v *Variant) Last() string {
	if len(v.Others) > v.pads {
		return v.Others[len(v.Others)-1]
	}
	return v.Name
}

// newGroup returns r's group with no variants yet, or nil if r reads too many values.
func newGroup(r run) *Group {
	reads := r.reads()
	if len(reads) > MaxInputs {
		return nil
	}
	g := &Group{slots: map[read]Slots{}}
	for slot, in := range reads {
		g.Inputs, g.slots[in] = append(g.Inputs, in.value), 1<<slot
	}
	for _, p := range r.pads() {
		g.Inputs[slices.Index(reads, p.padded)] = p.Inputs[0]
	}
	return g
}

// addVariants adds every run within r. If other is not nil, it may take on r's members from at.
func (g *Group) addVariants(r run, at int, other run) {
	if other != nil {
		operand := read{r[at].Node, other.out(), false}
		slot, first := slices.Index(r.reads(), operand), other.reads()[0]
		g.Absorbs, g.Inputs[slot], g.slots[first], g.slots[operand] = true, other.out().Producer.Inputs[0], 1<<slot, Private
		g.addRuns(other, -len(other)-1)
	}
	g.addRuns(r, 0)
	if other != nil {
		rest, _ := r[at:].swapped()
		for count := range rest {
			whole := slices.Concat(other, rest[:count+1])
			if len(whole.chain().Steps) <= chain.MaxSteps {
				g.addRun(whole, at+count)
			}
		}
	}
	slices.SortStableFunc(g.Variants, func(a, b *Variant) int { return cmp.Compare(a.rank, b.rank) })
}

// addRuns adds the variants of r's Pads, and of each run within it. Ranks start from base.
func (g *Group) addRuns(r run, base int) {
	for _, p := range r.pads() {
		g.Variants = append(g.Variants, &Variant{Node: p.Node, Slots: []Slots{g.slots[p.padded]}, rank: base - 1})
	}
	for last := range r {
		for first := range last + 1 {
			g.addRun(r[first:last+1], base+last)
		}
	}
}

// addRun adds a variant for each choice of the Pads that r takes in.
func (g *Group) addRun(r run, rank int) {
	pads := r.pads()
	for apart := range 1 << len(pads) {
		var taken []*pad
		for i, p := range pads {
			if apart&(1<<i) == 0 {
				taken = append(taken, p)
			}
		}
		v := r.fuse(taken, g.slots)
		if v != nil {
			v.rank, g.Variants = rank, append(g.Variants, v)
		}
	}
}
