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
// plan meets the bound of (3). If not, the region grows and is solved again. A
// region too wide for its search still improves the prices and the plan; what
// is then left in doubt is tried again with more effort. Work is spent only
// where there is doubt, so it is linear in a long graph.
//
// This way of joining a relaxation to an exact search is from B. Savchynskyy,
// J. Kappes, P. Swoboda and C. Schnörr, "Global MAP-optimality by shrinking the
// combinatorial search area with convex relaxation", NIPS 2013.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Options tune [Solve]. The zero value suits nearly all problems.
type Options struct {
	// Budget limits the work. It counts search states, and other work at its
	// equivalent, so results do not depend on the machine. 0 selects a default
	// that grows with the problem. A smaller budget is overdrawn, up to that
	// default, for as long as no valid plan is known. Where MaxBytes rules
	// out the cheapest plan, the work may be up to ten times as much.
	Budget int
}

const (
	baseBudget    = 2_500_000
	budgetPerPort = 50
	stepsPerState = 64 // how many additions and comparisons a state is worth
)

// relativeTolerance is how close a proof is, unless all costs are whole.
const relativeTolerance = 1e-9

// The schedule starts cheaply, as most doubts are easy to clear.
const (
	firstSweeps  = 3  // over the whole graph
	firstRadius  = 2  // around a doubt, doubled after each round without a failure
	regionSweeps = 4  // over a region, doubled with each failure
	firstWidth   = 16 // of its search, quadrupled with each failure
	maxFailures  = 8
)

// Solve returns the cheapest plan for p, or if the budget runs out first, the
// best it found and a lower bound. If p has no valid plan, the error is an
// [*InfeasibleError], and if none fits its MaxBytes, a [*MaxBytesError].
//
// With whole costs up to 10¹³, and a total below 2⁵³, proofs and bounds are
// exact. Otherwise they hold to one part in 10⁹ of the total, or the rounding
// error of the largest cost if that is more.
func Solve(p *Problem, opts Options) (*Solution, error) {
	return SolveContext(context.Background(), p, opts)
}

// SolveContext is [Solve] that gives up, with ctx's error, once ctx is done.
func SolveContext(ctx context.Context, p *Problem, opts Options) (_ *Solution, err error) {
	defer panics.Catch(&err)
	s, solution, err := solveAt(ctx, p, int64(opts.Budget), 0)
	if err != nil || p.MaxBytes == nil || solution.Bytes <= *p.MaxBytes {
		return solution, err
	}
	return solveWithin(ctx, s, solution)
}

// solveAt solves p with a rate charged for each byte, in place of its MaxBytes.
// The solution's Cost leaves that charge out, so its bound holds only at rate 0.
func solveAt(ctx context.Context, p *Problem, budget int64, rate float64) (*solver, *Solution, error) {
	s, err := newSolver(p, budget, rate)
	if err != nil {
		return nil, nil, err
	}
	defer s.cancelOn(ctx)()
	proven, err := s.run()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, nil, err
	}
	if s.bestCost == inf {
		return nil, nil, errors.New("the budget ran out before any valid plan was found")
	}
	solution, err := s.solution(s.best)
	if err != nil {
		return nil, nil, err
	}
	solution.LowerBound, solution.Optimal = s.bound, proven || s.bound >= solution.Cost
	if solution.Optimal {
		solution.LowerBound = solution.Cost
	}
	return s, solution, nil
}

type solver struct {
	*model
	budget, reserve int64   // in states; the reserve serves to find any plan at all
	grain           float64 // prices are multiples of it, so whole costs never round
	tolerance       float64 // a plan less than this above the bound is optimal

	plan    plan     // the working plan; may be invalid on the boundary of a region
	inner   []bool   // for each tensor, whether it lies within a region
	status  []status // for each node
	demands []demand // scratch for round

	best            plan // the cheapest valid plan so far
	bestCost, bound float64

	cancelled atomic.Bool
}

func newSolver(p *Problem, budget int64, rate float64) (*solver, error) {
	if budget < 0 {
		return nil, fmt.Errorf("budget %d is negative", budget)
	}
	m, err := compile(p)
	if err != nil {
		return nil, err
	}
	if err := m.ruleOutDeadEnds(); err != nil {
		return nil, err
	}
	if rate > 0 {
		m.chargeBytes(rate)
	}
	m.openPrices()
	// Of a float64's 53 bits, 7 are left for sums of costs.
	_, magnitude := math.Frexp(max(m.largest, 0x1p-900))
	s := &solver{
		model:    m,
		budget:   budget,
		reserve:  baseBudget + budgetPerPort*int64(m.portCount),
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
	return s, nil
}

func (s *solver) cancelOn(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { s.cancelled.Store(true) })
}

func (s *solver) exhausted() bool {
	spent := s.steps / stepsPerState
	return spent >= s.budget && (s.bestCost < inf || spent >= s.reserve) || s.cancelled.Load()
}

// run improves the plan and the bound, and reports whether it proved the plan.
func (s *solver) run() (proven bool, err error) {
	s.start()
	s.review()
	searcher := &searcher{solver: s, slotOf: make([]int, len(s.tensors))}
	for radius := firstRadius; s.bestCost-s.bound >= s.tolerance; {
		s.markDoubts(radius)
		regions := s.openRegions()
		if len(regions) == 0 && !s.hasStage(abandoned) {
			s.best = s.plan // its only slack is what the searches found unavoidable
			break
		}
		if len(regions) == 0 || s.exhausted() {
			return false, nil
		}
		for _, r := range regions {
			if err := s.improve(r, searcher); err != nil {
				return false, err
			}
		}
		s.review()
		if s.hasStage(failed) {
			s.dissolveFailed()
		} else {
			radius = min(2*radius, len(s.nodes))
		}
	}
	return true, nil
}

// wholeGraph makes every tensor inner, and returns the one region that this leaves.
func (s *solver) wholeGraph() region {
	for i := range s.inner {
		s.inner[i] = true
	}
	return lists.Count(len(s.nodes))
}

// start sets first prices and a first plan.
func (s *solver) start() {
	all := s.wholeGraph()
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
	s.steps += 16 * int64(s.portCount) // these passes, and those that find regions
	candidate, cost := s.plan, s.price(s.plan)
	if cost == inf { // one flaw must not cost the progress made everywhere else
		if mended, ok := s.mend(s.plan); ok {
			candidate, cost = mended, s.price(mended)
		}
	}
	if cost < s.bestCost {
		s.best, s.bestCost = append(s.best[:0], candidate...), cost
	}

	bound := s.floors()
	for _, st := range s.status {
		bound += st.slack
	}
	// Each addition above may have rounded up.
	bound -= float64(bound * float64(len(s.nodes)+len(s.tensors)) * 0x1p-52)
	if s.integral {
		s.bound, s.tolerance = max(s.bound, math.Ceil(bound)), 1
	} else {
		s.bound = max(s.bound, bound)
		s.tolerance = s.bound * relativeTolerance
	}
}

// floors returns the sum of the floors of all nodes and tensors.
func (s *solver) floors() (sum float64) {
	for i := range s.nodes {
		sum += least(s.nodes[i].costs)
	}
	for i := range s.tensors {
		sum += s.tensors[i].floor()
	}
	return sum
}
