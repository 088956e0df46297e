package solver

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// A region is a set of nodes, in order, that is connected by inner tensors.
// Every port of an inner tensor is in its region.
type region []int

// A status is what is known about a node's region.
type status struct {
	stage    stage
	failures int     // searches that were not exact
	slack    float64 // the least the region can have; kept at its first node
}

type stage uint8

const (
	outside   stage = iota // in no region
	open                   // to be searched
	solved                 // the plan is the best for the region
	failed                 // too wide for its last search
	abandoned              // too wide for any search
)

func (s *solver) hasStage(wanted stage) bool {
	return slices.ContainsFunc(s.status, func(st status) bool { return st.stage == wanted })
}

// dissolveFailed breaks up the failed regions. Their prices and plans have
// improved, so the doubts that remain may fall into smaller ones.
func (s *solver) dissolveFailed() {
	for i, st := range s.status {
		if st.stage == failed {
			s.status[i] = status{failures: st.failures}
			for j := range s.nodes[i].ports {
				s.inner[s.nodes[i].ports[j].tensor.index] = false
			}
		}
	}
}

// markDoubts makes inner each tensor where the plan has slack that no region
// accounts for, along with those up to radius nodes away.
func (s *solver) markDoubts(radius int) {
	var ring, next []*tensor
	seen := make([]bool, len(s.nodes))
	added := make([]bool, len(s.tensors))
	add := func(t *tensor) {
		if !added[t.index] {
			added[t.index], next = true, append(next, t)
		}
	}
	addAround := func(n int) {
		if !seen[n] {
			seen[n] = true
			for i := range s.nodes[n].ports {
				add(s.nodes[n].ports[i].tensor)
			}
		}
	}
	negligible := s.tolerance / 16 / float64(len(s.nodes)+len(s.tensors))
	for i := range s.tensors {
		if !s.inner[i] && s.tensors[i].slack(s.plan) > negligible {
			add(&s.tensors[i])
		}
	}
	for i := range s.nodes {
		if s.status[i].stage == outside && s.nodes[i].slack(s.plan[i]) > negligible {
			addAround(i)
		}
	}
	for distance := 0; len(next) > 0; distance++ {
		ring, next = next, ring[:0]
		for _, t := range ring {
			for _, p := range t.ports {
				if !s.inner[t.index] {
					s.status[p.node].stage = open
				}
				if distance < radius {
					addAround(p.node)
				}
			}
			s.inner[t.index] = true
		}
	}
}

// openRegions returns the regions that have an open node.
func (s *solver) openRegions() (regions []region) {
	seenNode := make([]bool, len(s.nodes))
	seenTensor := make([]bool, len(s.tensors))
	for start := range s.nodes {
		if s.status[start].stage != open || seenNode[start] {
			continue
		}
		seenNode[start] = true
		r := region{start}
		for i := 0; i < len(r); i++ {
			for j := range s.nodes[r[i]].ports {
				t := s.nodes[r[i]].ports[j].tensor
				if !s.inner[t.index] || seenTensor[t.index] {
					continue
				}
				seenTensor[t.index] = true
				for _, p := range t.ports {
					if !seenNode[p.node] {
						seenNode[p.node], r = true, append(r, p.node)
					}
				}
			}
		}
		slices.Sort(r)
		regions = append(regions, r)
	}
	return regions
}

// slack returns how far the plan puts r and its inner tensors above their floors.
func (s *solver) slack(r region) (slack float64) {
	for _, i := range r {
		n := &s.nodes[i]
		slack += n.slack(s.plan[i])
		for j := range n.ports {
			p := &n.ports[j]
			if p.isFirst() && s.inner[p.tensor.index] {
				slack += p.tensor.slack(s.plan)
			}
		}
	}
	return slack
}

// choices returns the plan's choices in r.
func (s *solver) choices(r region) []int { return lists.Pick(s.plan, r) }

func (s *solver) adopt(r region, choices []int) {
	for i, n := range r {
		s.plan[n] = choices[i]
	}
}
