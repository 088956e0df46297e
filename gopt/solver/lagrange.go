package solver

// The cheapest plan within MaxBytes is a resource-constrained shortest path.
//
// Charge a rate for each byte, and solve with no limit. The optimum, less the
// charge for MaxBytes, is a lower bound on every plan that fits: the Lagrangian
// bound. The rate that makes it highest is found by keeping one plan that fits
// and one that does not, and trying the rate at which they cost the same. A
// search by Pareto labels (pareto.go) then closes the gap that is left.
//
// See G. Y. Handler and I. Zang, "A dual algorithm for the constrained shortest
// path problem", Networks 10, 1980.

import (
	"cmp"
	"context"
	"math"
	"slices"
)

const (
	maxRates = 32
	// No new rate is tried once the rates have spent so many budgets.
	budgetsForRates  = 4
	budgetsForSearch = 3
)

// A limitedSolver holds what is known about the plans within MaxBytes.
type limitedSolver struct {
	problem  *Problem
	integral bool      // every cost is a whole number
	best     *Solution // the cheapest plan so far that fits
	bound    float64
	relaxed  *solver // at the latest rate
}

// solveWithin returns the cheapest plan that fits, given the solver of the
// problem without its limit and a solution of that which does not.
func solveWithin(ctx context.Context, unlimited *solver, large *Solution) (*Solution, error) {
	small, err := smallest(ctx, unlimited)
	if err != nil {
		return nil, err
	}
	l := limitedSolver{problem: unlimited.problem, integral: unlimited.integral, best: small, bound: large.LowerBound, relaxed: unlimited}
	if err := l.raiseBound(ctx, small, large, unlimited.budget); err != nil {
		return nil, err
	}
	l.relaxed.steps, l.relaxed.budget = 0, budgetsForSearch*min(unlimited.budget, math.MaxInt64/budgetsForSearch)
	defer l.relaxed.cancelOn(ctx)()
	if err := cmp.Or(l.closeGap(), ctx.Err()); err != nil {
		return nil, err
	}
	l.best.LowerBound, l.best.Optimal = l.bound, l.proven()
	if l.best.Optimal {
		l.best.LowerBound = l.best.Cost
	}
	return l.best, nil
}

// smallest returns a plan with the fewest bytes, if that fits.
func smallest(ctx context.Context, unlimited *solver) (*Solution, error) {
	p := unlimited.problem
	sized := &Problem{Labels: p.Labels, Tensors: slices.Clone(p.Tensors), Nodes: slices.Clone(p.Nodes)}
	free := make(map[sliceID][]Relayout)
	for i, t := range p.Tensors {
		id := idOf(t.Relayouts)
		if free[id] == nil {
			for _, r := range t.Relayouts {
				free[id] = append(free[id], Relayout{From: r.From, To: r.To})
			}
		}
		sized.Tensors[i].Relayouts = free[id]
	}
	for i, n := range p.Nodes {
		sized.Nodes[i].Choices = slices.Clone(n.Choices)
		for c, choice := range n.Choices {
			sized.Nodes[i].Choices[c].Cost = float64(choice.Bytes)
		}
	}
	_, least, err := solveAt(ctx, sized, unlimited.budget, 0)
	switch {
	case err != nil:
		return nil, err
	case least.Bytes <= *p.MaxBytes:
		return Price(p, least.Choices)
	}
	return nil, &MaxBytesError{MaxBytes: *p.MaxBytes, Least: least.Bytes, Proven: least.Optimal}
}

// raiseBound looks for the best rate, from a small plan that fits and a large one that does not.
func (l *limitedSolver) raiseBound(ctx context.Context, small, large *Solution, budget int64) error {
	var spent int64
	for range maxRates {
		rate := (small.Cost - large.Cost) / float64(large.Bytes-small.Bytes)
		if l.proven() || rate <= 0 || spent/budgetsForRates >= budget {
			break
		}
		s, found, err := solveAt(ctx, l.problem, budget, rate)
		if err != nil {
			return err
		}
		spent += s.steps / stepsPerState
		l.relaxed = s
		l.noteBound(s.bound - s.charge(*l.problem.MaxBytes) - l.roundingError())
		improves := found.Cost+s.charge(found.Bytes) < (small.Cost+s.charge(small.Bytes))*(1-relativeTolerance)
		if found.Bytes > *l.problem.MaxBytes {
			large = found
		} else {
			small = found
			l.notePlan(found)
		}
		if !improves {
			break
		}
	}
	return nil
}

// closeGap searches ever more widely, until the plan is proven or the budget ends.
func (l *limitedSolver) closeGap() error {
	s := newParetoSearcher(l.relaxed)
	// A plan that fits costs this, plus its slack, plus the charge for the bytes that it leaves unused.
	base := s.floors() - s.charge(*l.problem.MaxBytes) - l.roundingError()
	for width := firstParetoWidth; !l.proven() && !s.exhausted() && width <= maxParetoWidth; width *= 4 {
		found, givenUp := s.search(l.target()-base+l.roundingError(), width)
		if found != nil {
			solution, err := s.solution(found)
			if err != nil {
				return err
			}
			l.notePlan(solution)
		}
		l.noteBound(min(base+givenUp, l.best.Cost))
	}
	return nil
}

// target returns the most that a plan may cost to count as better than the best.
func (l *limitedSolver) target() float64 {
	if l.integral {
		return l.best.Cost - 1
	}
	return l.best.Cost * (1 - relativeTolerance)
}

func (l *limitedSolver) proven() bool { return l.bound > l.target() || l.bound >= l.best.Cost }

// roundingError bounds that of a sum of floors and slacks at the latest rate.
func (l *limitedSolver) roundingError() float64 {
	s := l.relaxed
	return float64((l.best.Cost + s.charge(*l.problem.MaxBytes) + s.largest) * float64(s.portCount+64) * 0x1p-50)
}

func (l *limitedSolver) notePlan(fits *Solution) {
	if fits.Cost < l.best.Cost {
		l.best = fits
	}
}

func (l *limitedSolver) noteBound(bound float64) {
	if l.integral {
		bound = math.Ceil(bound)
	}
	l.bound = max(l.bound, bound)
}
