package solver

import "fmt"

// improve tries to give r its best plan, and to prove that it is. It fails only
// if r has no valid plan at all.
func (s *solver) improve(r region, searcher *searcher) error {
	if s.exhausted() {
		return nil
	}
	failures := 0
	for _, i := range r {
		failures = max(failures, s.status[i].failures)
	}
	s.collectBoundary(r)
	s.ascend(r, regionSweeps<<failures)
	slack := s.roundIfBetter(r)

	// The regions share out most of the tolerance, and need not look for
	// gains smaller than their part.
	limit := slack - s.tolerance*float64(len(r))/float64(len(s.nodes))*7/8
	found := outcome{exact: true}
	if limit > 0 {
		found = searcher.search(r, limit, firstWidth<<(2*failures))
	}
	if found.bound == inf {
		n := s.nodes[found.stuckAt].index
		return &InfeasibleError{Node: n, Tensor: -1, reason: fmt.Sprintf(
			"no choice of %s fits the labels that the nodes before it can agree on", s.problem.describeNode(n))}
	}
	if found.choices != nil {
		s.adopt(r, found.choices)
	}

	next := status{failures: failures}
	switch {
	case found.exact:
		next.stage = solved
	case failures == maxFailures:
		next.stage = abandoned
	default:
		next.stage, next.failures = failed, failures+1
	}
	for _, i := range r {
		s.status[i] = next
	}
	s.status[r[0]].slack = found.bound
	return nil
}

// collectBoundary lets the tensors around r have their say, before the search
// ignores them.
func (s *solver) collectBoundary(r region) {
	for _, i := range r {
		n := &s.nodes[i]
		for j := range n.ports {
			p := &n.ports[j]
			if !s.inner[p.tensor.index] {
				s.collect(n, p)
			}
		}
	}
}

// roundIfBetter reads a new plan for r off the prices, keeps the better of the
// two, and returns its slack.
func (s *solver) roundIfBetter(r region) float64 {
	old, before := s.choices(r), s.slack(r)
	s.round(r)
	after := s.slack(r)
	if after < before {
		return after
	}
	s.adopt(r, old)
	return before
}
