// Package region lays the bodies of If and Loop out in the graph that holds them, and takes them out again.
//
// In between, the whole model is one acyclic graph, which is simplified and solved as any other. A value
// passes a border node on its way into a body or out of it. That does no work and has one format, so to
// choose it is to choose the format of the body's port. Nothing is rewritten across a border, since
// no rewrite knows its operator.
//
//	x -> Enter -> conv -> relu -> Exit -> y
//	         `-------- link -------'
//
// A carried value must end a trip in the format that it began in. So its Enter has a second result, a
// link, which its Exit reads and which no relayout may change.
package region

import (
	"errors"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unique"
	"github.com/layoutopt/layoutopt/opr"
)

// A frame is a node whose bodies have been laid out.
type frame struct {
	node   *graph.Node
	bodies []*graph.Graph
	// outer is the body that holds the node, or nil.
	outer *graph.Graph
	// frequency is how often each body is expected to run in one run of the model, and outerFrequency the node itself.
	frequency, outerFrequency float64
}

// A border is an Enter, which has one input and a result for each body, or an Exit, which has the reverse.
type border struct {
	*frame
	exit bool
	// index is that of the node's input or output.
	index   int
	in, out []graph.Type
}

func (b *border) Kind() string {
	if b.exit {
		return "Exit"
	}
	return "Enter"
}

func (b *border) Infer(in []graph.Type) ([]graph.Type, error) {
	if !slices.EqualFunc(in, b.in, func(a, b graph.Type) bool { return a.In(b.Format).Equal(b) }) {
		return nil, errors.New("a value has changed its type at the border of a body")
	}
	return slices.Clone(b.out), nil
}

// carries reports whether a loop's carried value passes b.
func (b *border) carries() bool {
	loop, _ := b.node.Op.(opr.While)
	if b.exit {
		return b.index < loop.Carried
	}
	return b.index >= 1 && b.index <= loop.Carried
}

func borderOf(n *graph.Node) *border {
	if n == nil {
		return nil
	}
	b, _ := n.Op.(*border)
	return b
}

// IsBorder reports whether n is an Enter or an Exit.
func IsBorder(n *graph.Node) bool { return borderOf(n) != nil }

// IsInput reports whether v is an input of the graph or of a body.
func IsInput(v *graph.Value) bool {
	return v.Producer == nil || IsBorder(v.Producer) && !borderOf(v.Producer).exit
}

// IsLink reports whether v only holds an Exit to the format of its Enter.
func IsLink(v *graph.Value) bool {
	b := borderOf(v.Producer)
	return b != nil && !b.exit && b.carries() && v == v.Producer.Outputs[1]
}

// Gathers reports whether n is the Exit of values that a loop stacks, which must be row-major.
func Gathers(n *graph.Node) bool {
	b := borderOf(n)
	_, loops := b.node.Op.(opr.While)
	return loops && b.exit && !b.carries()
}

// Outputs returns those of g and of its bodies.
func Outputs(g *graph.Graph) (outputs []*graph.Value) {
	for _, port := range g.Outputs {
		outputs = append(outputs, port.Value)
	}
	for _, n := range g.Nodes {
		b := borderOf(n)
		if b != nil && b.exit {
			outputs = append(outputs, n.Inputs[:len(b.bodies)]...)
		}
	}
	return outputs
}

// Hold keeps the borders from being pruned, with ports that the returned function removes.
func Hold(g *graph.Graph) (release func()) {
	own, names := len(g.Outputs), unique.Names{}
	for _, port := range g.Outputs {
		names[port.Name] = true
	}
	for _, n := range g.Nodes {
		if IsBorder(n) {
			g.Outputs = append(g.Outputs, graph.Port{Name: names.Fresh(n.Name), Value: n.Outputs[0]})
		}
	}
	return func() { g.Outputs = g.Outputs[:own] }
}

// UnknownTrips is how many a loop is taken to make if that depends on values.
const UnknownTrips = 10

// Runs returns how often each body of n is expected to run when n does. Either branch is as likely as the other.
func Runs(n *graph.Node) float64 {
	loop, loops := n.Op.(opr.While)
	switch {
	case !loops:
		return 1 / float64(len(n.Bodies()))
	case loop.Trips == 0:
		return UnknownTrips
	}
	return float64(loop.Trips)
}

// Frequencies returns how often each value within a body is expected to be made in one run of g.
func Frequencies(g *graph.Graph) map[*graph.Value]float64 {
	frequencies := map[*graph.Value]float64{}
	for v, at := range placesOf(g) {
		frequencies[v] = at.frequency
	}
	return frequencies
}

// A place is a body.
type place struct {
	body      *graph.Graph
	frequency float64
}

// placesOf returns the body that each value lies in, if any. It is that of the value's readers.
func placesOf(g *graph.Graph) map[*graph.Value]place {
	places := map[*graph.Value]place{}
	put := func(values []*graph.Value, at place) {
		for i := 0; at.body != nil && i < len(values); i++ {
			places[values[i]] = at
		}
	}
	for _, n := range slices.Backward(g.Nodes) {
		b := borderOf(n)
		if b == nil {
			for i := 0; len(places) > 0 && i < len(n.Outputs); i++ {
				put(n.Inputs, places[n.Outputs[i]])
				put(n.Outputs, places[n.Outputs[i]])
			}
			continue
		}
		outside, inside := n.Inputs, n.Outputs
		if b.exit {
			outside, inside = inside, outside
		}
		put(outside, place{b.outer, b.outerFrequency})
		for i, body := range b.bodies {
			put(inside[i:i+1], place{body, b.frequency})
		}
	}
	return places
}
