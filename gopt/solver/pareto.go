package solver

// The search of search.go, over the whole graph, with bytes. One shortest path
// to each state is no longer enough: a state keeps every path that no other
// beats in both cost and bytes.
//
// That would be far too many, but for the prices at the best rate. Under them a
// plan that fits costs the Lagrangian bound, plus its slack, plus the charge for
// the bytes that it leaves unused. So only paths with very little slack can beat
// the plan in hand.

import (
	"cmp"
	"math"
	"slices"
)

// These count the paths in a layer.
const (
	firstParetoWidth = 16
	maxParetoWidth   = 1 << 18
)

// A path leads to a state of its layer. The literature calls it a Pareto label.
type path struct {
	state int32
	via   pathEdge
	bytes int64
	cost  float64 // of its choices and its finished tensors, so that comparing two never rounds
	slack float64
	bound float64 // on the slack and the charge for unused bytes, however it goes on
}

type paretoSearcher struct {
	searcher
	all          region
	paths, found []path // of the current layer and the next, by state and then by bytes
	width        int
	bounds       []float64 // scratch for prune
}

func newParetoSearcher(s *solver) *paretoSearcher {
	return &paretoSearcher{searcher: searcher{solver: s, slotOf: make([]int, len(s.tensors))}, all: s.wholeGraph()}
}

// search returns the cheapest plan it finds whose bound is below limit, keeping at most width paths
// in a layer. It also returns the least bound of the paths that it gave up for lack of room or budget.
func (s *paretoSearcher) search(limit float64, width int) (best plan, givenUp float64) {
	slots := s.begin(s.all, limit)
	s.width, s.paths = max(1, min(width, maxLayerSize/max(slots, 1))), append(s.paths[:0], path{})
	outlooks := s.outlooks(limit)
	givenUp = inf
	first := 0 // the current layer's place in the trail
	for n := range s.nodes {
		s.next.reset(slots, math.MaxInt/2, limit)
		if !s.extend(n, first, &outlooks[n+1]) {
			return nil, min(givenUp, slices.MinFunc(s.paths, func(a, b path) int { return cmp.Compare(a.bound, b.bound) }).bound)
		}
		s.prune()
		if s.next.limit < limit {
			givenUp = min(givenUp, s.next.limit)
		}
		if len(s.found) == 0 {
			return nil, givenUp
		}
		first = len(s.trail)
		for _, p := range s.found {
			s.trail = append(s.trail, p.via)
		}
		s.current, s.next, s.paths, s.found = s.next, s.current, s.found, s.paths
	}
	// One state is left, and its last path is the cheapest.
	return s.retrace(len(s.trail)-1, len(s.nodes)), givenUp
}

// extend takes every path across every choice of a node. It reports whether the budget lasted.
func (s *paretoSearcher) extend(position, first int, after *outlook) bool {
	n := &s.nodes[position]
	s.enter(n)
	s.found = s.found[:0]
	floor, choices := least(n.costs), s.problem.Nodes[n.index].Choices
	for start, end := 0, 0; start < len(s.paths); start = end {
		if s.exhausted() {
			return false
		}
		lowest := inf
		for ; end < len(s.paths) && s.paths[end].state == s.paths[start].state; end++ {
			lowest = min(lowest, s.paths[end].slack+after.slack)
		}
		from := s.current.state(int(s.paths[start].state))
		s.steps += int64(len(n.costs))
		for c, cost := range n.costs {
			if lowest+(cost-floor) >= s.next.limit {
				continue
			}
			copy(s.state, from)
			s.steps += int64(len(from) + 4*len(s.ports))
			slack := s.cross(c, lowest+(cost-floor))
			if slack >= s.next.limit {
				continue
			}
			s.next.insert(s.state, 0, pathEdge{})
			edge := path{state: *s.next.find(s.state) - 1, bytes: choices[c].Bytes, cost: choices[c].Cost + s.finishedTrees(from, c), slack: slack - lowest}
			s.steps += int64(stepsPerState + 8*(end-start))
			for i := start; i < end; i++ {
				edge.via = pathEdge{parent: first + i, choice: c}
				s.add(s.paths[i], edge, after)
			}
		}
	}
	return true
}

// finishedTrees returns the cost of the relayouts of the tensors that choice c is the last to read.
func (s *paretoSearcher) finishedTrees(from []int32, c int) (cost float64) {
	for _, p := range s.ports {
		if p.isFirst() || !p.isLast() {
			continue
		}
		d := s.partials[from[p.slot]].demand
		for rank := p.rank; p.tensor.ports[rank].node == p.node; rank-- {
			d = d.with(p.tensor.ports[rank].labels[c])
		}
		cost += p.tensor.cost(d)
	}
	return cost
}

// add notes the path that is p and then an edge, unless it cannot fit or cannot beat the limit.
func (s *paretoSearcher) add(p, edge path, after *outlook) {
	p.state, p.via, p.bytes, p.cost, p.slack = edge.state, edge.via, p.bytes+edge.bytes, p.cost+edge.cost, p.slack+edge.slack
	room := *s.problem.MaxBytes - p.bytes
	p.bound = p.slack + after.bound(room, s.rate)
	if room < after.leastBytes || p.bound >= s.next.limit {
		return
	}
	s.found = append(s.found, p)
	s.steps += stepsPerState
	if len(s.found) >= 4*s.width {
		s.prune()
	}
}

// prune drops the paths that others beat. If too many are left, it gives up those with the highest
// bounds, and lowers the limit to the least bound given up.
func (s *paretoSearcher) prune() {
	slices.SortFunc(s.found, func(a, b path) int {
		switch {
		case a.state != b.state:
			return int(a.state - b.state)
		case a.bytes != b.bytes:
			return cmp.Compare(a.bytes, b.bytes)
		}
		return cmp.Compare(a.cost, b.cost)
	})
	kept := s.found[:0]
	s.bounds = s.bounds[:0]
	for _, p := range s.found {
		if len(kept) == 0 || p.state != kept[len(kept)-1].state || p.cost < kept[len(kept)-1].cost {
			kept, s.bounds = append(kept, p), append(s.bounds, p.bound)
		}
	}
	s.found = kept
	if len(kept) <= s.width {
		return
	}
	slices.Sort(s.bounds)
	s.next.limit = s.bounds[s.width]
	better, _ := slices.BinarySearch(s.bounds, s.next.limit)
	ties := s.width - better
	s.found = slices.DeleteFunc(kept, func(p path) bool {
		if p.bound == s.next.limit {
			ties--
			return ties < 0
		}
		return p.bound > s.next.limit
	})
}
