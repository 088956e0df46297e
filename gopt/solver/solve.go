package solver

// The algorithm.
//
// Each port, where a node meets a tensor, has a price for each label. The node
// is paid it and the tensor pays it. A node's or tensor's floor is the least it
// can then cost, and its slack under a plan is how much more it does cost.
// Whatever the prices:
//
//  1. A plan costs the sum of all floors plus the sum of its slacks.
//  2. Slack is never negative. So the floors are a lower bound, and a plan
//     without slack is optimal.
//  3. If disjoint regions must each have some slack, however the rest is
//     decided, those amounts add to the bound.
//
// Dual ascent (ascent.go) sets prices that raise the floors, and a plan read
// off them has slack in only a few places. Each becomes a region (region.go),
// whose least slack is found as a shortest path (search.go) that ignores the
// tensors on its boundary. If the new choices leave those without slack, the
// plan meets the bound of (3). If not, the region grows and is solved again.
// Work is spent only where there is doubt, so it is linear in a long graph.
//
// This way of joining a relaxation to an exact search is from B. Savchynskyy,
// J. Kappes, P. Swoboda and C. Schnörr, "Global MAP-optimality by shrinking the
// combinatorial search area with convex relaxation", NIPS 2013.

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Options tune [Solve]. The zero value suits nearly all problems.
type Options struct {
	// Budget limits the work. It counts search states, and other work at its
	// equivalent, so results do not depend on the machine. 0 means 5,000,000
	// plus 500 for each node. A smaller budget is overdrawn, up to that
	// default, for as long as no valid plan is known.
	Budget int
}

const (
	baseBudget    = 5_000_000
	budgetPerNode = 500
	firstSweeps   = 3   // over the whole graph
	regionSweeps  = 4   // over a region, doubled with each failure
	firstWidth    = 256 // of its search, quadrupled with each failure
	firstRadius   = 2
)

const (
	stepsPerState = 64 // how many additions and comparisons a state is worth
	maxFailures   = 8
)

// Solve returns the cheapest plan for p, or if the budget runs out first, the
// best it found and a lower bound. If p has no valid plan, the error is an
// [*InfeasibleError].
//
// With whole costs a proof is exact. With fractional ones it holds to one part
// in 10⁹ of the cost, or the rounding error of the largest cost if that is more.
func Solve(p *Problem, opts Options) (*Solution, error) {
	if opts.Budget < 0 {
		return nil, fmt.Errorf("budget %d is negative", opts.Budget)
	}
	m, err := compile(p)
	if err != nil {
		return nil, err
	}
	if err := m.ruleOutDeadEnds(); err != nil {
		return nil, err
	}
	s := newSolver(m, int64(opts.Budget))
	proven, err := s.run()
	if err != nil {
		return nil, err
	}
	solution, err := m.solution(s.best)
	if err != nil {
		return nil, err
	}
	solution.LowerBound, solution.Optimal = s.bound, proven || s.bound >= solution.Cost
	if solution.Optimal {
		solution.LowerBound = solution.Cost
	}
	return solution, nil
}

type solver struct {
	*model
	budget, reserve int64   // in states; the reserve serves to find any plan at all
	grain           float64 // prices are multiples of it, so whole costs never round
	tolerance       float64 // a plan less than this above the bound is optimal

	plan    plan // the working plan; may be invalid on the boundary of a region
	inner   []bool
	status  []status
	demands []demand // scratch for round

	best            plan // the cheapest valid plan so far
	bestCost, bound float64
}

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
	settled                // the plan is the best for the region
	abandoned              // too wide for any search
)

func newSolver(m *model, budget int64) *solver {
	m.openPrices()
	// Of a float64's 53 bits, 7 are left for sums of costs.
	_, magnitude := math.Frexp(max(m.largest, 0x1p-900))
	s := &solver{
		model:    m,
		budget:   budget,
		reserve:  baseBudget + budgetPerNode*int64(len(m.nodes)),
		grain:    math.Ldexp(1, magnitude-46),
		plan:     make(plan, len(m.nodes)),
		inner:    make([]bool, len(m.tensors)),
		status:   make([]status, len(m.nodes)),
		demands:  make([]demand, len(m.tensors)),
		bestCost: inf,
	}
	if budget == 0 {
		s.budget = s.reserve
	}
	return s
}

func (s *solver) exhausted() bool {
	spent := s.steps / stepsPerState
	return spent >= s.budget && (s.bestCost < inf || spent >= s.reserve)
}

// run improves the plan and the bound, and reports whether it proved the plan.
func (s *solver) run() (proven bool, err error) {
	s.start()
	searcher := &searcher{solver: s, slotOf: make([]int, len(s.tensors))}
	for radius := firstRadius; ; radius = min(2*radius, len(s.nodes)) {
		s.review()
		if s.bestCost-s.bound < s.tolerance {
			return true, nil
		}
		s.markDoubts(radius)
		regions := s.openRegions()
		if len(regions) == 0 && !slices.ContainsFunc(s.status, func(st status) bool { return st.stage == abandoned }) {
			s.best = s.plan
			return true, nil
		}
		if len(regions) == 0 || s.exhausted() {
			break
		}
		for _, r := range regions {
			if err := s.settle(r, searcher); err != nil {
				return false, err
			}
		}
	}
	if s.bestCost == inf {
		return false, errors.New("the budget ran out before any valid plan was found")
	}
	return false, nil
}

// start sets first prices and a first plan, treating the graph as one region.
func (s *solver) start() {
	all := make(region, len(s.nodes))
	for i := range all {
		all[i] = i
	}
	for i := range s.inner {
		s.inner[i] = true
	}
	for range firstSweeps {
		if s.steps/stepsPerState < s.budget {
			s.ascend(all, 1)
		}
	}
	s.round(all)
	clear(s.inner)
}

// review updates the best plan and the bound from the working plan and prices.
func (s *solver) review() {
	var cost, bound float64
	for i := range s.nodes {
		n := &s.nodes[i]
		cost += s.problem.Nodes[n.index].Choices[s.plan[i]].Cost
		bound += least(n.costs) + s.status[i].slack
	}
	for i := range s.tensors {
		t := &s.tensors[i]
		cost += t.cost(s.plan.demand(t))
		bound += t.floor()
	}
	if cost < s.bestCost {
		s.best, s.bestCost = append(s.best[:0], s.plan...), cost
	}
	// Each addition above may have rounded up.
	bound -= float64(bound * float64(len(s.nodes)+len(s.tensors)) * 0x1p-52)
	if s.integral {
		s.bound, s.tolerance = max(s.bound, math.Ceil(bound)), 1
	} else {
		s.bound = max(s.bound, bound)
		s.tolerance = s.bound * 1e-9
	}
}

// settle tries to give r its best plan, and to prove that it is.
func (s *solver) settle(r region, searcher *searcher) error {
	if s.exhausted() {
		return nil
	}
	failures := 0
	for _, i := range r {
		failures = max(failures, s.status[i].failures)
		// The boundary has its say before the search ignores it.
		n := &s.nodes[i]
		for j := range n.ports {
			if p := &n.ports[j]; !s.inner[p.tensor.index] {
				s.collect(n, p)
			}
		}
	}
	s.ascend(r, regionSweeps<<failures)
	old, slack := s.choices(r), s.slack(r)
	s.round(r)
	if rounded := s.slack(r); rounded < slack {
		slack = rounded
	} else {
		s.adopt(r, old)
	}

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

	next := status{stage: settled, failures: failures}
	if !found.exact {
		next = status{stage: open, failures: failures + 1}
		if failures == maxFailures {
			next = status{stage: abandoned, failures: failures}
		}
	}
	for _, i := range r {
		s.status[i] = next
	}
	s.status[r[0]].slack = found.bound
	return nil
}
