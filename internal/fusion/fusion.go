// Package fusion offers the ways to run neighbouring nodes as one.
//
// A node can take on the elementwise nodes that follow it, as post-ops, and a Pad before it:
//
//	pad -> conv -> add -> relu    can be    conv (padded, with the post-ops add and relu)
//
// A target may have no kernel for that, or a slow one. So the four are a group, and each run of them
// is a variant: conv, pad+conv, conv+add, add+relu and so on. The layout pass covers the group with
// the variants that cost least. In the graph, the variant that has all of them stands for the group.
package fusion

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// Options adjusts Find.
type Options struct {
	// MaxNodes, if not 0, is the longest run whose variants are offered. They grow with its square, so a longer one is always fused.
	MaxNodes int
	// Float16 lets a float16 value between two nodes stay in registers, unrounded.
	Float16 bool
	// Fresh takes a name that is free, which is the wanted one if it can be.
	Fresh func(wanted string) string
}

// Groups holds the choices of fusion in one graph.
type Groups struct {
	// Of holds the group that each node stands for, if it has a choice.
	Of map[*graph.Node]*Group
	// Absorbed holds the nodes that another's group computes.
	Absorbed map[*graph.Node]bool
	// Limited holds the nodes that lack some way to run: unfused where the run is long or reads many
	// values, with one Pad for several readers, or with a sum in its other operand's producer.
	Limited map[*graph.Node]bool

	options Options
	reads   map[*graph.Value]int
	// runs holds the longest run that ends in each value.
	runs map[*graph.Value]run
}

// Find replaces each run of g's nodes that could be fused with one node that stands for them.
func Find(g *graph.Graph, o Options) *Groups {
	f := &Groups{
		Of: map[*graph.Node]*Group{}, Absorbed: map[*graph.Node]bool{}, Limited: map[*graph.Node]bool{},
		options: o, reads: make(map[*graph.Value]int, len(g.Nodes)), runs: make(map[*graph.Value]run, len(g.Nodes)),
	}
	for v, readers := range g.Uses() {
		f.reads[v] = len(readers)
	}
	for _, n := range g.Nodes {
		if canFuse(n) {
			f.runs[n.Outputs[0]] = run{{Node: n, Chain: chain.Of(n)}}
		}
	}
	// Floats join first, so that all the steps between two roundings to 8 bits go to one host.
	f.join(g, f.isFloat)
	f.join(g, isQuantized)
	for _, n := range g.Nodes {
		f.runAt(n).findPads()
	}
	f.standIn(g)
	for _, n := range slices.Backward(g.Nodes) {
		if !f.Absorbed[n] {
			f.offer(n)
		}
	}
	schedule(g)
	return f
}

// canFuse is false for a chain of integers, which saturates only at its end.
func canFuse(n *graph.Node) bool {
	if !chain.Is[opr.Chained](n) && !chain.Is[opr.Pooling](n) && !chain.Is[opr.TypeCvt](n) {
		return false
	}
	out := n.Outputs[0]
	return isQuantized(out) || !chain.Is[opr.TypeCvt](n) && (out.DType == formats.Float32 || out.DType == formats.Float16)
}

func isQuantized(v *graph.Value) bool { return v.IsQuantized() && v.DType.IsByte() }

func (f *Groups) isFloat(v *graph.Value) bool {
	return v.DType == formats.Float32 || f.options.Float16 && v.DType == formats.Float16
}

func (f *Groups) runAt(n *graph.Node) run {
	if len(n.Outputs) == 0 {
		return nil
	}
	return f.runs[n.Outputs[0]]
}

// join appends each elementwise run to the one that makes an operand for it alone, if that passes links. Convolutions come first.
func (f *Groups) join(g *graph.Graph, links func(*graph.Value) bool) {
	convolves := func(v *graph.Value) bool { return f.runs[v] != nil && chain.Is[opr.Convolver](f.runs[v][0].Node) }
	for _, n := range g.Nodes {
		r := f.runAt(n)
		if r == nil || !chain.IsElementwise(r[0].Node) && (!chain.Is[opr.TypeCvt](r[0].Node) || !r[0].X.IsQuantized()) {
			continue
		}
		forms := []run{r}
		if other, ok := r.swapped(); ok {
			forms = append(forms, other)
			if convolves(other[0].X) && !convolves(r[0].X) {
				slices.Reverse(forms)
			}
		}
		for _, form := range forms {
			link := form[0].X
			host := f.runs[link]
			if host == nil || !links(link) || f.reads[link] != 1 || !link.Shape.Equal(n.Outputs[0].Shape) {
				continue
			}
			whole := slices.Concat(host, form)
			if f.isFusible(whole) {
				f.runs[n.Outputs[0]] = whole
				delete(f.runs, link)
				break
			}
		}
	}
}

// isFusible reports whether one kernel can do all of r, and give what its nodes do.
func (f *Groups) isFusible(r run) bool {
	host, rounds := r[0].Node, false
	for i, m := range r[1:] {
		if m.X.IsQuantized() && r[:i+1].mayGiveNaN() {
			return false
		}
		rounds = rounds || m.X.IsQuantized()
	}
	converts := chain.IsElementwise(host) || chain.Is[opr.Convolver](host) && r[0].X.IsQuantized()
	mixed := slices.ContainsFunc(r, func(m member) bool {
		return slices.ContainsFunc(slices.Concat(m.Inputs, m.Outputs), func(v *graph.Value) bool { return !f.isFloat(v) })
	})
	if !chain.Is[opr.Chained](host) || mixed && !converts {
		return false
	}
	c := r.chain()
	return c.Fits(host) && (!rounds || roundsExactly(c) || fitsTable(c)) && r.fuse(nil, nil) != nil
}

// standIn gives each run's last node the work of the whole run, and drops the others.
func (f *Groups) standIn(g *graph.Graph) {
	for i, n := range g.Nodes {
		r := f.runAt(n)
		if r != nil {
			g.Nodes[i] = r.fuse(r.pads(), nil).Node
			n.Outputs[0].Producer = g.Nodes[i]
		}
	}
	g.Prune()
	kept := make(map[*graph.Node]bool, len(g.Nodes))
	for _, n := range g.Nodes {
		kept[n] = true
	}
	// Several nodes may have taken in one Pad, and each now needs its own.
	for _, n := range slices.Backward(g.Nodes) {
		r := f.runAt(n)
		for _, p := range r.pads() {
			given := p.padded.value.Producer
			if kept[given] {
				p.Name = f.options.Fresh(p.Name)
				p.Outputs[0].Name = f.options.Fresh(p.Name + "/out")
			}
			kept[given] = true
			if f.reads[p.padded.value] > 1 {
				f.Limited[n] = true
			}
		}
		for _, m := range r[min(len(r), 1):] {
			m.X.Producer = nil
		}
	}
}

// offer makes n's group. Call it for readers first.
func (f *Groups) offer(n *graph.Node) {
	r := f.runAt(n)
	if len(r)+len(r.pads()) <= 1 {
		return
	}
	g := newGroup(r)
	if g == nil || f.isLong(r) {
		f.Limited[n] = true
		return
	}
	f.Of[n] = g
	at, other := f.otherHost(n, r)
	if other != nil {
		f.Absorbed[other.out().Producer] = true
	}
	g.addVariants(r, at, other)
}

func (f *Groups) isLong(r run) bool { return f.options.MaxNodes > 0 && len(r) > f.options.MaxNodes }

// otherHost finds a member of r that starts by combining the result so far with that of a second run,
// which could take the member on just as well. It returns the member and that run.
func (f *Groups) otherHost(n *graph.Node, r run) (at int, other run) {
	for i := 1; i < len(r); i++ {
		rest, ok := r[i:].swapped()
		swapped := rest[0]
		candidate := f.runs[swapped.X]
		if !ok || candidate == nil || f.reads[swapped.X] > 1 || !swapped.X.Shape.Equal(r[i].X.Shape) || !chain.Is[opr.Chained](candidate[0].Node) {
			continue
		}
		host := swapped.X.Producer
		floats := !slices.ContainsFunc(slices.Concat(n.Inputs, n.Outputs, host.Inputs), func(v *graph.Value) bool {
			return v.Encoding != swapped.X.Encoding || !v.DType.IsFloat()
		})
		// A convolution takes fewer steps than the rest.
		takesAll := chain.Is[opr.Convolver](n) || !chain.Is[opr.Convolver](host)
		if other == nil && floats && takesAll && len(candidate.reads()) == 1 && !f.isLong(candidate) {
			at, other = i, candidate
		} else {
			f.Limited[n] = true
		}
	}
	return at, other
}
