package solver

// The relayouts of one tensor form a directed Steiner tree: rooted at the
// produced label, it reaches every wanted label and may pass through others.
//
// Two dynamic programs find it. One is exponential in the wanted labels:
// S. E. Dreyfus and R. A. Wagner, "The Steiner problem in graphs", Networks 1,
// 1971. The other is exponential in all labels, and takes over where nearly
// all are wanted.

import "slices"

const (
	// maxTerminals is the most wanted labels given to Dreyfus-Wagner.
	maxTerminals = 10
	// maxCrowdedLabels is how many labels a tensor may have if more than
	// maxTerminals of them can be wanted at once.
	maxCrowdedLabels = 20
)

// A router finds relayout trees for the tensors that have the same relayouts
// and labels.
type router struct {
	*workspace
	size      int   // the number of labels
	joined    int   // labels from here on have no relayouts, and no place in the matrices
	labels    []int // the Problem's number for each label
	relayouts []Relayout
	from, to  []float64 // from[a*joined+b] = to[b*joined+a] = the cheapest path from a to b
	hop       []label   // hop[a*joined+b] follows a on that path
	reach     []labelSet
	known     map[demand]float64
}

// A demand is what the nodes ask of a tensor. The root counts as wanted, so
// the zero demand is that of a tensor not yet produced.
type demand struct {
	root   label
	wanted labelSet
}

// with returns d after one more port has taken label l. The first is the producer.
func (d demand) with(l label) demand {
	if d.wanted == 0 {
		d.root = l
	}
	d.wanted |= only(l)
	return d
}

// targets returns the labels that need a relayout.
func (d demand) targets() labelSet { return d.wanted &^ only(d.root) }

// newRouter finds all shortest paths, by Floyd-Warshall. local maps the
// Problem's labels to their positions in labels.
func newRouter(w *workspace, relayouts []Relayout, labels []int, joined int, local []label) *router {
	n := joined
	r := &router{
		workspace: w, size: len(labels), joined: n, labels: slices.Clone(labels), relayouts: relayouts,
		from: w.floats.take(n * n), to: w.floats.take(n * n), hop: w.bytes.take(n * n), reach: w.sets.take(len(labels)),
	}
	fill(r.from, inf)
	for a := range n {
		r.from[a*n+a] = 0
	}
	for _, e := range relayouts {
		i := int(local[e.From])*n + int(local[e.To])
		if e.Cost < r.from[i] {
			r.from[i], r.hop[i] = e.Cost, local[e.To]
		}
	}
	for via := range n {
		onward := r.from[via*n:][:n]
		for a := range n {
			row := r.from[a*n:][:n]
			head := row[via]
			if head == inf {
				continue
			}
			for b, tail := range onward {
				if head+tail < row[b] {
					row[b], r.hop[a*n+b] = head+tail, r.hop[a*n+via]
				}
			}
		}
	}
	for a := range r.reach {
		r.reach[a] = only(label(a))
	}
	for a := range n {
		for b, cost := range r.from[a*n:][:n] {
			r.to[b*n+a] = cost
			if cost < inf {
				r.reach[a] |= only(label(b))
			}
		}
	}
	return r
}

// row returns row i of a table with a column for each label.
func (r *router) row(table []float64, i int) []float64 {
	return table[i*r.size:][:r.size]
}

// distance returns the cost of the cheapest path from a to b.
func (r *router) distance(a, b label) float64 {
	switch {
	case a == b:
		return 0
	case !r.reach[a].has(b):
		return inf
	}
	return r.from[int(a)*r.joined+int(b)]
}

// A terminal is something a tree must touch. It may be touched at any label,
// for the price given there.
type terminal []float64

// pins[l] is the terminal that can be touched only at l.
var pins = func() (pins [maxLabels]terminal) {
	for l := range pins {
		pins[l] = slices.Repeat(terminal{inf}, maxLabels)
		pins[l][l] = 0
	}
	return pins
}()

func appendPins(terminals []terminal, labels labelSet) []terminal {
	for l := range labels.all() {
		terminals = append(terminals, pins[l])
	}
	return terminals
}

// connect is Dreyfus-Wagner. It returns a table, valid until the next call,
// with a row for each subset of the terminals: at label l, the cheapest tree
// that starts at l and touches them. If rooted, terminal 0 is the producer,
// and the trees of subsets that hold it start there and pass through l.
func (r *router) connect(terminals []terminal, rooted bool) []float64 {
	subsets := 1 << len(terminals)
	table := r.scratch(subsets * r.size)
	clear(r.row(table, 0))
	var buffer [maxLabels]float64
	forks := buffer[:r.size]
	for set := 1; set < subsets; set++ {
		rest := set & (set - 1)
		if rest == 0 {
			copy(forks, terminals[labelSet(set).first()])
		} else {
			fill(forks, inf)
			for part := rest; part != 0; part = (part - 1) & rest {
				left, right := r.row(table, part), r.row(table, set^part)
				for l := range forks {
					forks[l] = min(forks[l], left[l]+right[l])
				}
				r.steps += int64(r.size)
			}
		}
		paths := r.to
		if rooted && set&1 != 0 {
			paths = r.from
		}
		r.extend(r.row(table, set), forks, paths)
	}
	return table
}

// extend sets out to the min-plus product of in and a matrix of shortest paths.
func (r *router) extend(out, in, paths []float64) {
	n := r.joined
	copy(out, in)
	for a, head := range in[:n] {
		if head > out[a] || head == inf { // a cheaper way to a has been extended already
			continue
		}
		for b, tail := range paths[a*n:][:n] {
			out[b] = min(out[b], head+tail)
		}
		r.steps += int64(n)
	}
}

// cost returns the cost of the cheapest tree for d, or inf if there is none.
func (r *router) cost(d demand) float64 {
	targets := d.targets()
	switch {
	case targets == 0:
		return 0
	case targets&^r.reach[d.root] != 0:
		return inf
	case targets.len() == 1:
		return r.distance(d.root, targets.first())
	}
	cost, ok := r.known[d]
	if !ok {
		cost = r.route(d, func(label, label) {})
		if r.known == nil {
			r.known = make(map[demand]float64)
		}
		r.known[d] = cost
	}
	return cost
}

// route finds the cheapest tree for d, which must have one, and returns its
// cost. It reports the tree as shortest paths, each from a label already reached.
func (r *router) route(d demand, path func(from, to label)) float64 {
	if d.targets().len() > maxTerminals {
		return r.routeCrowd(d, path)
	}
	var buffer [maxTerminals]terminal
	terminals := appendPins(buffer[:0], d.targets())
	table, all := r.connect(terminals, false), 1<<len(terminals)-1
	r.retrace(table, terminals, all, d.root, path)
	return r.row(table, all)[d.root]
}

// retrace reports the tree behind one entry of connect's table.
func (r *router) retrace(table []float64, terminals []terminal, set int, start label, path func(from, to label)) {
	rest := set & (set - 1)
	if rest == 0 {
		if set != 0 {
			path(start, label(slices.Index(terminals[labelSet(set).first()], 0)))
		}
		return
	}
	best, fork, half := inf, start, 0
	for l := range label(r.size) {
		for part := rest; part != 0; part = (part - 1) & rest {
			cost := r.distance(start, l) + r.row(table, part)[l] + r.row(table, set^part)[l]
			if cost < best || cost == best && l == start { // no detours on a tie
				best, fork, half = cost, l, part
			}
		}
	}
	path(start, fork)
	r.retrace(table, terminals, set^half, fork, path)
	r.retrace(table, terminals, half, fork, path)
}

// routeCrowd is route for many targets. It prices every set of labels that can
// be grown from the root one label at a time.
func (r *router) routeCrowd(d demand, path func(from, to label)) float64 {
	costs := slices.Repeat([]float64{inf}, 1<<r.size)
	newest := make([]label, len(costs))
	costs[only(d.root)] = 0
	var best labelSet
	for have := range labelSet(len(costs)) {
		switch {
		case costs[have] >= costs[best]:
		case d.wanted&^have == 0:
			best = have
		default:
			for l := range (r.reach[d.root] &^ have).all() {
				_, step := r.nearest(have, l)
				grown := have | only(l)
				if costs[have]+step < costs[grown] {
					costs[grown], newest[grown] = costs[have]+step, l
				}
				r.steps += int64(have.len())
			}
		}
	}
	var history []labelSet
	for have := best; have != only(d.root); have &^= only(newest[have]) {
		history = append(history, have)
	}
	for _, have := range slices.Backward(history) {
		l := newest[have]
		parent, _ := r.nearest(have&^only(l), l)
		path(parent, l)
	}
	return costs[best]
}

// nearest returns the label of have from which l is cheapest to reach.
func (r *router) nearest(have labelSet, l label) (from label, cost float64) {
	cost = inf
	for a := range have.all() {
		c := r.distance(a, l)
		if c < cost {
			from, cost = a, c
		}
	}
	return from, cost
}

// tree returns the relayouts that serve d, each from a label already made.
func (r *router) tree(d demand) []Relayout {
	if d.targets() == 0 {
		return nil
	}
	// Free relayouts let paths cross, so a label keeps its first parent, and
	// what then leads nowhere is left out.
	var (
		parent [maxLabels]label
		order  = make([]label, 0, maxLabels)
		made   = only(d.root)
	)
	r.route(d, func(a, to label) {
		for a != to {
			b := r.hop[int(a)*r.joined+int(to)]
			if !made.has(b) {
				made, parent[b], order = made|only(b), a, append(order, b)
			}
			a = b
		}
	})
	needed := d.wanted
	for _, l := range slices.Backward(order) {
		if needed.has(l) {
			needed |= only(parent[l])
		}
	}
	tree := make([]Relayout, 0, needed.len()-1)
	for _, l := range order {
		if needed.has(l) {
			tree = append(tree, r.direct(parent[l], l))
		}
	}
	return tree
}

// direct returns the cheapest single relayout from a to b.
func (r *router) direct(a, b label) Relayout {
	best := Relayout{From: r.labels[a], To: r.labels[b], Cost: inf}
	for _, e := range r.relayouts {
		if e.From == best.From && e.To == best.To {
			best.Cost = min(best.Cost, e.Cost)
		}
	}
	return best
}
