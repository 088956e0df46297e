package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	// maxShuffleInputs is how many streams a copy can follow before it stops being fast.
	maxShuffleInputs = 8
	// maxChannelMoves bounds how far back a channel is followed, which keeps the pass linear.
	maxChannelMoves = 16
)

// composeShuffles has each permutation of channels, and each Slice of one, fetch its channels
// from where they were computed. What lay between is then never stored. Other Concats and
// Slices stay, since they can be views.
func composeShuffles(e *editor) {
	c := composer{stored: map[*graph.Value]bool{}, routes: map[*graph.Value]route{}}
	if !slices.ContainsFunc(e.g.Nodes, permutesChannels) {
		return
	}
	for _, port := range e.g.Outputs {
		c.stored[port.Value] = true
	}
	for _, n := range slices.Backward(e.g.Nodes) {
		if !movesChannels(n) || chain.Is[opr.Concat](n) && c.stored[result(n)] {
			for _, v := range n.Inputs {
				c.stored[v] = true
			}
		}
	}
	e.sweep(c.compose)
}

type composer struct {
	// stored holds the values that are written out whatever this pass does.
	stored map[*graph.Value]bool
	// routes holds the values that a channel is followed back through.
	routes map[*graph.Value]route
}

type route struct {
	opr.IndexMap
	// permuted says that a permutation lies on the way, with nothing stored since.
	permuted bool
}

func movesChannels(n *graph.Node) bool {
	if !chain.Is[opr.Mover](n) || len(result(n).Shape) != 4 || extent.AnyOpen(result(n).Shape[formats.C], n.Inputs[0].Shape[formats.C]) {
		return false
	}
	switch op := n.Op.(type) {
	case opr.Concat:
		return op.Axis == formats.C
	case opr.Gather:
		return op.Axis == formats.C
	case opr.Slice:
		return takesWhole(n, formats.N) && takesWhole(n, formats.H) && takesWhole(n, formats.W)
	default:
		return chain.Is[opr.Shuffle](n)
	}
}

func permutesChannels(n *graph.Node) bool {
	s, slice := chain.As[opr.Slice](n)
	return movesChannels(n) && !chain.Is[opr.Concat](n) && (!slice || s.Step[formats.C] != 1)
}

func (c composer) compose(e *editor, n *graph.Node) {
	if !movesChannels(n) {
		return
	}
	permuted := permutesChannels(n) || slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return c.routes[v].permuted })
	if permuted && !chain.Is[opr.Concat](n) {
		// With too many inputs, it stops short, and what it then reads is stored after all.
		for moves := maxChannelMoves; moves > 0; moves /= 2 {
			op, inputs := c.shuffle(n, moves)
			if len(inputs) <= maxShuffleInputs || moves == 1 {
				e.set(n, op, inputs...)
				break
			}
		}
	}
	out := result(n)
	if !c.stored[out] || !chain.Is[opr.Shuffle](n) {
		c.routes[out] = route{indexMap(n), permuted && !c.stored[out]}
	}
}

func indexMap(n *graph.Node) opr.IndexMap { return n.Op.(opr.Mover).IndexMap(graph.Types(n.Inputs)) }

// shuffle returns what does the work of n and of up to so many moves in all.
func (c composer) shuffle(n *graph.Node, moves int) (opr.Shuffle, []*graph.Value) {
	m, origins := indexMap(n), make([]channel, result(n).Shape[formats.C])
	for i := range origins {
		origin := locate(n.Inputs, m.Index(formats.C, i))
		for range moves - 1 {
			r, ok := c.routes[origin.of]
			if !ok {
				break
			}
			origin = locate(origin.of.Producer.Inputs, r.Index(formats.C, origin.index))
		}
		origins[i] = origin
	}
	op, inputs := shuffleOf(origins)
	if len(inputs) == 0 { // zeros still take their type from somewhere
		inputs = n.Inputs[:1]
	}
	return op, inputs
}

// A channel is one of a value's, or zeros if there is no value.
type channel struct {
	of    *graph.Value
	index int
}

// locate returns the channel that has a number when inputs are joined.
func locate(inputs []*graph.Value, number int) channel {
	if number < 0 {
		return channel{}
	}
	for ; number >= inputs[0].Shape[formats.C]; inputs = inputs[1:] {
		number -= inputs[0].Shape[formats.C]
	}
	return channel{inputs[0], number}
}

// shuffleOf returns the Shuffle that gives those channels, with its inputs in the order of their first use.
func shuffleOf(channels []channel) (op opr.Shuffle, inputs []*graph.Value) {
	starts, total := map[*graph.Value]int{nil: -1}, 0
	for _, c := range channels {
		if _, ok := starts[c.of]; !ok {
			starts[c.of], inputs, total = total, append(inputs, c.of), total+c.of.Shape[formats.C]
		}
		op.Channels = append(op.Channels, starts[c.of]+c.index)
	}
	return op, inputs
}

// lowerShuffle makes a Slice or a Concat, which can be views, of a Shuffle that is no more than that.
func lowerShuffle(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Shuffle)
	if !ok || !isRun(op.Channels) {
		return
	}
	x := n.Inputs[0]
	if len(n.Inputs) == 1 {
		e.set(n, opr.SliceAlong(x.Shape, formats.C, op.Channels[0], len(op.Channels)), x)
	} else if elements(n.Inputs) == result(n).Shape.Size() {
		n.Op = opr.Concat{Axis: formats.C}
	}
}
