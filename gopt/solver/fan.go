package solver

import (
	"cmp"
	"slices"
)

// maxGroups bounds a fan's tables, which have an entry for each set of groups.
const maxGroups = 8

// A fan computes the marginals of a tensor with many consumers. It tries every
// set of labels that the tensor could be made available in: given the set,
// each port takes its cheapest label without regard to the others.
//
// With too many labels for that, some form a group, and reaching one of them
// counts as reaching all. This can only lower a cost, so bounds stay valid.
type fan struct {
	tensor  *tensor
	groups  []labelSet
	grouped bool // some group has several labels
	groupOf [maxLabels]uint8
	sets    int
	trees   []float64 // trees[root*sets+set] is the cheapest tree

	// Row i of before sums the ports of rank below i, and of after those
	// above i, so a sweep pays for each port once. Rows of before up to
	// validBefore, and of after from validAfter, are current.
	before, after           []float64
	validBefore, validAfter int
}

func newFan(t *tensor, groups []labelSet) *fan {
	sets := 1 << len(groups)
	f := &fan{
		tensor: t, groups: groups, sets: sets, validAfter: len(t.ports) - 1,
		trees:  make([]float64, t.size*sets),
		before: make([]float64, len(t.ports)*sets),
		after:  make([]float64, len(t.ports)*sets),
	}
	terminals := make([]terminal, len(groups))
	for g, group := range groups {
		f.grouped = f.grouped || group.len() > 1
		terminals[g] = slices.Repeat(terminal{inf}, t.size)
		for l := range group.all() {
			f.groupOf[l], terminals[g][l] = uint8(g), 0
		}
	}
	table := t.connect(terminals, false)
	for set := range sets {
		for root, cost := range t.row(table, set) {
			f.trees[root*sets+set] = cost
		}
	}
	return f
}

// groupLabels partitions the labels wanted of t. The most promising get a
// group each, and the rest share the last.
func (m *model) groupLabels(t *tensor) []labelSet {
	var regret [maxLabels]float64
	for _, p := range t.ports {
		var cheapest [maxLabels]float64
		fill(cheapest[:], m.largest)
		for c, l := range p.labels {
			cheapest[l] = min(cheapest[l], m.nodes[p.node].costs[c])
		}
		for l, cost := range cheapest {
			regret[l] += cost
		}
	}
	ranked := slices.SortedStableFunc(t.wanted().all(), func(a, b label) int { return cmp.Compare(regret[a], regret[b]) })
	groups := make([]labelSet, min(len(ranked), maxGroups))
	for i, l := range ranked {
		groups[min(i, maxGroups-1)] |= only(l)
	}
	return groups
}

func (f *fan) row(table []float64, i int) []float64 { return table[i*f.sets:][:f.sets] }

// repriced notes that p's prices have changed.
func (f *fan) repriced(p *port) {
	f.validBefore, f.validAfter = min(f.validBefore, p.rank), max(f.validAfter, p.rank)
}

func (f *fan) sumBefore(rank int) []float64 {
	for ; f.validBefore < rank; f.validBefore++ {
		i := f.validBefore
		f.add(f.row(f.before, i+1), f.row(f.before, i), f.tensor.ports[i])
	}
	return f.row(f.before, rank)
}

func (f *fan) sumAfter(rank int) []float64 {
	for ; f.validAfter > rank; f.validAfter-- {
		i := f.validAfter
		f.add(f.row(f.after, i-1), f.row(f.after, i), f.tensor.ports[i])
	}
	return f.row(f.after, rank)
}

// add sets sum to rest plus what p pays under each set. The producer pays for
// the tree.
func (f *fan) add(sum, rest []float64, p *port) {
	if p.isFirst() {
		fill(sum, inf)
		for root := range p.usable.all() {
			for set, tree := range f.row(f.trees, int(root)) {
				sum[set] = min(sum[set], tree+p.prices[root])
			}
			f.tensor.steps += int64(f.sets)
		}
	} else {
		sum[0] = inf
		for g, group := range f.groups {
			price := inf
			for l := range group.all() {
				price = min(price, p.prices[l])
			}
			with := sum[1<<g:]
			for set, without := range sum[:1<<g] {
				with[set] = min(without, price)
			}
		}
	}
	for set, cost := range rest {
		sum[set] += cost
	}
	f.tensor.steps += 2 * int64(f.sets)
}

// marginal implements port.marginal.
func (f *fan) marginal(p *port, earlier demand) []float64 {
	t, after := f.tensor, f.sumAfter(p.rank)
	out := t.table[:t.size]
	fill(out, inf)
	if p.isFirst() {
		for root := range p.usable.all() {
			for set, tree := range f.row(f.trees, int(root)) {
				out[root] = min(out[root], tree+after[set])
			}
			t.steps += int64(f.sets)
		}
		return out
	}

	var (
		before   []float64
		required int
		buffer   [1 << maxGroups]float64
	)
	if earlier == (demand{}) {
		before = f.sumBefore(p.rank)
	} else {
		before = f.row(f.trees, int(earlier.root))
		for l := range earlier.targets().all() {
			required |= 1 << f.groupOf[l]
		}
	}
	totals := buffer[:f.sets]
	fill(totals, inf)
	for set := required; set < f.sets; set = (set + 1) | required {
		totals[set] = before[set] + after[set]
	}
	// The upper half holds the sets with the last group. Folding it onto the
	// lower half leaves the same problem with one group fewer.
	for g, group := range slices.Backward(f.groups) {
		without, with, best := totals[:1<<g], totals[1<<g:], inf
		for set := range without {
			best = min(best, with[set])
			without[set] = min(without[set], with[set])
		}
		for l := range group.all() {
			out[l] = best
		}
	}
	t.steps += 3 * int64(f.sets)
	return out
}
