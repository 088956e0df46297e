package simplify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// An editor changes a graph, and keeps count of what is read. A node is live while a port or
// a live node reads it. So a rule never deletes anything, and a node that it adds but does
// not use costs nothing.
type editor struct {
	g     *graph.Graph
	reads map[*graph.Value]int
	// replaced holds what the nodes that the sweep has yet to reach should read instead.
	replaced map[*graph.Value]*graph.Value
	// given holds the names that the graph came with, and minted counts the uses of each new stem.
	given  map[string]bool
	minted map[string]int
	// folded is the size of the constants made so far.
	folded, maxFolded int64
	// died says that a node has lost its last reader since dead ones were last dropped.
	died bool
	// gone lists the nodes that have died. heirs holds the value that each one's work went into, and
	// heir is that for the change at hand.
	gone  []*graph.Node
	heirs map[*graph.Node]*graph.Value
	heir  *graph.Value
	// stopped returns an error once the work is no longer wanted.
	stopped func() error
	options Options
	// memo, if not nil, has the weights that were derived for another shape.
	memo *memo.Memo
	// readers counts the nodes that read each weight, and tied has what was derived from those with several.
	readers map[*byte]int
	tied    memo.Memo
}

// A rule may change the node that the sweep has reached, and add nodes before it.
type rule func(e *editor, n *graph.Node)

func newEditor(g *graph.Graph, maxFolded int64) *editor {
	e := &editor{
		g:         g,
		reads:     make(map[*graph.Value]int, len(g.Nodes)),
		replaced:  map[*graph.Value]*graph.Value{},
		given:     make(map[string]bool, len(g.Nodes)),
		heirs:     map[*graph.Node]*graph.Value{},
		minted:    map[string]int{},
		maxFolded: maxFolded,
		stopped:   func() error { return nil },
	}
	for _, port := range slices.Concat(g.Inputs, g.Outputs) {
		e.given[port.Name], e.given[port.Value.Name] = true, true
	}
	for _, port := range g.Outputs {
		e.reads[port.Value]++
	}
	for _, n := range slices.Backward(g.Nodes) {
		e.given[n.Name] = true
		for _, v := range n.Outputs {
			e.given[v.Name] = true
		}
		if e.live(n) {
			for _, v := range n.Inputs {
				e.reads[v]++
			}
		}
	}
	e.dropDead()
	e.readers = countReaders(g)
	return e
}

// each returns the pass that applies rules, in order, to every node.
func each(rules ...rule) func(*editor) { return func(e *editor) { e.sweep(rules...) } }

func (e *editor) sweep(rules ...rule) {
	nodes := e.g.Nodes
	e.g.Nodes = make([]*graph.Node, 0, len(nodes))
	for _, n := range nodes {
		bail.If(e.stopped())
		for i, v := range n.Inputs {
			n.Inputs[i] = e.current(v)
		}
		if rewritable(n) {
			for _, r := range rules {
				if r(e, n); e.replaced[n.Outputs[0]] != nil {
					break
				}
			}
		}
		e.g.Nodes = append(e.g.Nodes, n)
	}
	for i, port := range e.g.Outputs {
		e.g.Outputs[i].Value = e.current(port.Value)
	}
	clear(e.replaced)
	// Most sweeps change nothing, and in a large graph each look-up misses the cache.
	if e.died || len(e.g.Nodes) > len(nodes) {
		e.dropDead()
	}
}

func (e *editor) current(v *graph.Value) *graph.Value { return cmp.Or(e.replaced[v], v) }

func (e *editor) dropDead() {
	e.died = false
	e.g.Nodes = slices.DeleteFunc(e.g.Nodes, func(n *graph.Node) bool { return !e.live(n) })
}

func (e *editor) live(n *graph.Node) bool {
	return slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return e.reads[v] > 0 })
}

// sole reports whether v is read just once, by a node or a port.
func (e *editor) sole(v *graph.Value) bool { return e.reads[v] == 1 }

// count changes how often v is read, and passes it on if that wakes or kills v's producer.
func (e *editor) count(v *graph.Value, change int) {
	n := v.Producer
	wasLive := n != nil && e.live(n)
	e.reads[v] += change
	if n == nil || e.live(n) == wasLive {
		return
	}
	if wasLive {
		e.died, e.gone, e.heirs[n] = true, append(e.gone, n), e.heir
	}
	for _, in := range n.Inputs {
		e.count(in, max(-1, min(change, 1)))
	}
}

// mint returns a name that the graph has never had.
func (e *editor) mint(stem string) string {
	for {
		name := stem
		if e.minted[stem]++; e.minted[stem] > 1 {
			name = fmt.Sprintf("%s%d", stem, e.minted[stem])
		}
		if !e.given[name] {
			return name
		}
	}
}

// add makes a node before the current one. Its name comes from stem, which must not end in a digit.
func (e *editor) add(stem string, op graph.Op, inputs ...*graph.Value) *graph.Value {
	n, err := e.g.Add(e.mint(stem), op, inputs...)
	bail.If(err)
	return n.Outputs[0]
}

// set gives n another way to compute the same output.
func (e *editor) set(n *graph.Node, op graph.Op, inputs ...*graph.Value) {
	e.heir = result(n)
	for _, v := range inputs {
		e.count(v, 1)
	}
	for _, v := range n.Inputs {
		e.count(v, -1)
	}
	n.Op, n.Inputs = op, slices.Clone(inputs)
}

// wrap has n apply outer to inner, a new value whose node now does n's work and so takes its name.
func (e *editor) wrap(n *graph.Node, outer graph.Op, inner *graph.Value) {
	swapNames(n, inner.Producer)
	e.set(n, outer, inner)
}

func swapNames(a, b *graph.Node) { a.Name, b.Name = b.Name, a.Name }

// replace has the readers of v, an output of the current node, read its equal w.
func (e *editor) replace(v, w *graph.Value) {
	if !e.given[w.Name] {
		v.Name, w.Name = w.Name, v.Name
	}
	reads := e.reads[v]
	e.heir = w
	e.count(w, reads)
	e.count(v, -reads)
	e.replaced[v] = w
}

// rewritable reports whether rules apply to n. They take an operator to be a known function
// with one output, except for the rule that turns a Split into Slices.
func rewritable(n *graph.Node) bool {
	return chain.IsBuiltin(n) && !chain.Is[opr.Opaque](n) && (len(n.Outputs) == 1 || chain.Is[opr.Split](n))
}

// source returns the first input of the node that makes v.
func source(v *graph.Value) *graph.Value { return v.Producer.Inputs[0] }

func result(n *graph.Node) *graph.Value { return n.Outputs[0] }

func elements(values []*graph.Value) (total int) {
	for _, v := range values {
		total = extent.Add(total, v.Shape.Size())
	}
	return total
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
