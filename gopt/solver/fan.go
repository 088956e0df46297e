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

	// Up to row cursor, row i of sums is what the ports of rank below i pay
	// under each set. Beyond it, row i is what the others pay. No row then
	// depends on the port at the cursor, and a sweep pays for each port once.
	sums   []float64
	cursor int
}

func newFan(t *tensor, groups []labelSet) *fan {
	sets := 1 << len(groups)
	f := &fan{
		tensor: t, groups: groups, sets: sets, cursor: len(t.ports) - 1,
		trees: make([]float64, t.size*sets),
		sums:  make([]float64, (len(t.ports)+1)*sets),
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
	f.seek(t.ports[0]) // fills every row from the last, an empty sum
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

// seek moves the cursor to p, whose prices may then change.
func (f *fan) seek(p *port) {
	for ; f.cursor < p.rank; f.cursor++ {
		f.add(f.row(f.sums, f.cursor+1), f.row(f.sums, f.cursor), f.tensor.ports[f.cursor])
	}
	for ; f.cursor > p.rank; f.cursor-- {
		f.add(f.row(f.sums, f.cursor), f.row(f.sums, f.cursor+1), f.tensor.ports[f.cursor])
	}
}

// add sets sum to rest plus what p pays under each set. The producer pays for
// the tree.
func (f *fan) add(sum, rest []float64, p *port) {
	if p.isFirst() {
		fill(sum, inf)
		for root := range p.usable.all() {
			price := p.prices[root]
			for set, tree := range f.row(f.trees, int(root))[:len(sum)] {
				sum[set] = min(sum[set], tree+price)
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
			without, with := sum[:1<<g], sum[1<<g:]
			for set := range with[:len(without)] {
				with[set] = min(without[set], price)
			}
		}
	}
	for set, cost := range rest[:len(sum)] {
		sum[set] += cost
	}
	f.tensor.steps += 2 * int64(f.sets)
}

// marginal implements port.marginal.
func (f *fan) marginal(p *port, earlier demand) []float64 {
	decided := earlier != demand{}
	if !decided || f.cursor > p.rank {
		f.seek(p)
	}
	t, after := f.tensor, f.row(f.sums, p.rank+1)
	scratch := t.scratch(t.size + f.sets)
	out, totals := scratch[:t.size], scratch[t.size:]
	fill(out, inf)
	if p.isFirst() {
		for root := range p.usable.all() {
			addRows(totals, f.row(f.trees, int(root)), after)
			out[root] = least(totals)
			t.steps += 2 * int64(f.sets)
		}
		return out
	}

	if decided {
		required, trees := 0, f.row(f.trees, int(earlier.root))
		for l := range earlier.targets().all() {
			required |= 1 << f.groupOf[l]
		}
		fill(totals, inf)
		for set := required; set < f.sets; set = (set + 1) | required {
			totals[set] = trees[set] + after[set]
		}
	} else {
		addRows(totals, f.row(f.sums, p.rank), after)
	}
	// The upper half holds the sets with the last group. Merging it into the
	// lower half leaves the same problem with one group fewer.
	for g, group := range slices.Backward(f.groups) {
		without, with := totals[:1<<g], totals[1<<g:][:1<<g]
		for set, total := range with {
			without[set] = min(without[set], total)
		}
		best := least(with)
		for l := range group.all() {
			out[l] = best
		}
	}
	t.steps += 3 * int64(f.sets)
	return out
}
