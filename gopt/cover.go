package gopt

// The values within a group have one reader each, so the best way to run the group depends only on
// the labels at its edge. That is tree covering, as in instruction selection: A. V. Aho, M. Ganapathi
// and S. W. K. Tjiang, "Code generation using tree matching and dynamic programming", TOPLAS 11, 1989.
// The solver then sees a group as one node, and needs no notion of fusion.

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
)

// A cover is one way to compute a value of a group from the group's inputs.
type cover struct {
	last *choice
	// feeds holds the cover of each of last's private inputs, which reaches it by the shortest route.
	feeds [fusion.MaxInputs]*cover
	// reads holds the label of each slot, or unread.
	reads [fusion.MaxInputs]int
	cost  float64
	bytes int64
}

const unread = -1

// walk visits each cover within c after its feeds.
func (c *cover) walk(visit func(*cover)) {
	for _, feed := range c.feeds {
		if feed != nil {
			feed.walk(visit)
		}
	}
	visit(c)
}

// A composer finds the covers of one group.
type composer struct {
	*space
	slots  [fusion.MaxInputs]*relayoutTable
	covers map[*graph.Value][]cover
	// arrivals caches a private value's covers with the route to a label added to their costs.
	arrivals map[placement][]arrival
}

type arrival struct {
	*cover
	total float64
}

// compose sets the covers of a group from its choices, whose variants are in order.
func (s *space) compose(u *unit) {
	if u.group == nil {
		return
	}
	c := composer{space: s, covers: map[*graph.Value][]cover{}, arrivals: map[placement][]arrival{}}
	for slot, v := range u.group.Inputs {
		c.slots[slot] = s.tables[v]
	}
	for _, choice := range u.choices {
		v := choice.variant.Outputs[0]
		if c.covers[v] == nil {
			c.covers[v] = make([]cover, 0, len(u.choices))
		}
		c.covers[v] = c.extend(c.covers[v], cover{last: choice, reads: [...]int{unread, unread, unread, unread}, cost: choice.Cost, bytes: choice.Bytes}, 0)
	}
	u.covers = c.undominated(u.node.Outputs[0])
}

// extend appends each way to complete a cover whose inputs before that one are chosen.
func (c *composer) extend(covers []cover, partial cover, input int) []cover {
	variant := partial.last.variant
	for ; input < len(variant.Slots) && variant.Slots[input] != fusion.Private; input++ {
		for slot := range partial.reads {
			if variant.Slots[input]&(1<<slot) != 0 {
				partial.reads[slot] = partial.last.Inputs[input]
			}
		}
	}
	if input == len(variant.Slots) {
		return append(covers, partial)
	}
	for _, feed := range c.arriving(placement{variant.Inputs[input], partial.last.Inputs[input]}) {
		fed := partial
		fed.feeds[input], fed.cost, fed.bytes = feed.cover, partial.cost+feed.total, partial.bytes+feed.bytes
		for slot, l := range feed.reads {
			fed.reads[slot] = max(fed.reads[slot], l)
		}
		covers = c.extend(covers, fed, input+1)
	}
	return covers
}

// arriving returns the ways worth having to give a private value a label.
func (c *composer) arriving(at placement) []arrival {
	if kept, ok := c.arrivals[at]; ok {
		return kept
	}
	covers, table := c.covers[at.value], c.tables[at.value]
	all := make([]arrival, 0, len(covers))
	for i := range covers {
		route := table.distance(covers[i].last.Outputs[0], at.label)
		if !math.IsInf(route, 1) {
			all = append(all, arrival{&covers[i], covers[i].cost + route})
		}
	}
	slices.SortStableFunc(all, func(a, b arrival) int { return cmp.Compare(a.total, b.total) })
	kept := all[:0]
	for _, a := range all {
		if !slices.ContainsFunc(kept, func(b arrival) bool {
			return c.isNoLarger(b.cover, a.cover) && b.total+c.detour(a.cover, b.cover) <= a.total
		}) {
			kept = append(kept, a)
		}
	}
	c.arrivals[at] = kept
	return kept
}

func (c *composer) isNoLarger(a, b *cover) bool { return !c.weighsBytes || a.bytes <= b.bytes }

// detour returns what it costs to bring the slots from the labels that a reads to those that b does.
func (c *composer) detour(a, b *cover) (cost float64) {
	for slot, l := range a.reads {
		if l != b.reads[slot] {
			cost += c.slots[slot].distance(l, b.reads[slot])
		}
	}
	return cost
}

// undominated returns the covers of the group's result that are one node, and those of the others that
// no cover can stand in for at no more cost, relayouts included. Fusion thus wins a tie.
func (c *composer) undominated(result *graph.Value) (kept []*cover) {
	var split []*cover
	for i := range c.covers[result] {
		cover := &c.covers[result][i]
		if slices.Contains(cover.last.variant.Slots, fusion.Private) {
			split = append(split, cover)
		} else {
			kept = append(kept, new(*cover))
		}
	}
	slices.SortStableFunc(split, func(a, b *cover) int { return cmp.Compare(a.cost, b.cost) })
	table := c.tables[result]
	for _, a := range split {
		if !slices.ContainsFunc(kept, func(b *cover) bool {
			return b.cost <= a.cost && c.isNoLarger(b, a) && b.cost+table.distance(b.last.Outputs[0], a.last.Outputs[0])+c.detour(a, b) <= a.cost
		}) {
			kept = append(kept, new(*a))
		}
	}
	return kept
}
