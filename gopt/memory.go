package gopt

// Memory is the solver's second cost. Each choice holds some bytes of weights, and those add up. The arena
// does not, so it is measured once there is a plan, and taken off what the next may have for its weights.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Memory is what a plan holds on all its devices, in bytes.
type Memory struct {
	// Weights is the sum over the nodes, and Arena is for the tensors and the scratch of one run.
	Weights, Arena int64
	// Other is for code, tables, and any padding of the weights that the cost model has not told of.
	Other int64
}

// Total is what a budget limits.
func (m Memory) Total() int64 { return m.Weights + m.Arena + m.Other }

// MemoryError reports that no plan fits [Options.MaxBytes].
type MemoryError struct {
	MaxBytes int64
	// Least is the memory of the smallest plan found, so a budget of its total has a plan.
	Least Memory
}

// Error gives the least budget exactly, so that it can be passed on.
func (e *MemoryError) Error() string {
	return fmt.Sprintf("no plan fits the memory limit of %s: the least is %d bytes (%s), of which weights take %s",
		words.Bytes(float64(e.MaxBytes)), e.Least.Total(), words.Bytes(float64(e.Least.Total())), words.Bytes(float64(e.Least.Weights)))
}

// storedBytes returns the size of an operator's constants as it has them, and of the filter among them.
func storedBytes(op graph.Op) (all, filter int64) {
	size := func(tensors ...*graph.Tensor) (bytes int64) {
		for _, t := range tensors {
			if t != nil {
				bytes += int64(len(t.Data))
			}
		}
		return bytes
	}
	switch op := op.(type) {
	case opr.Constant:
		all = size(op.Value)
	case opr.Recurrent:
		filter = size(op.Weight, op.ResetBias, op.Peepholes)
	case opr.Convolver:
		filter = size(op.Common().Weight, op.Common().Bias)
	}
	if chained, ok := op.(opr.Chained); ok {
		for _, step := range chained.Chain() {
			all += size(step.Value)
		}
	}
	return all + filter, filter
}

// filterOf returns what tells a convolution's weights from others, or nil.
func filterOf(op graph.Op) *byte {
	if conv, ok := op.(opr.Convolver); ok {
		return unsafe.SliceData(conv.Common().Weight.Data)
	}
	return nil
}

// countTies returns how many nodes read each filter.
func countTies(g *graph.Graph) map[*byte]int64 {
	ties := map[*byte]int64{}
	for _, n := range g.Nodes {
		ties[filterOf(n.Op)]++
	}
	delete(ties, nil)
	return ties
}

// weigh sets the bytes of a variant's choices. Tied weights are packed once, so their nodes have equal shares.
func (s *pricer) weigh(op graph.Op, choices []*choice) {
	all, stored := storedBytes(op)
	ties := max(s.ties[filterOf(op)], 1)
	for _, c := range choices {
		c.Bytes = all - stored + (cmp.Or(c.packedBytes, stored)+ties-1)/ties
	}
}

// smallerKernels returns the choices of a site that are slower than its first, but hold less.
func (s *pricer) smallerKernels(site *profiles.Site, first *choice) (smaller []*choice) {
	trader, ok := s.Costs.(profiles.MemoryTrader)
	if signer, signs := s.Costs.(profiles.Signer); !ok || !s.weighsBytes || first.packedBytes == 0 || signs && !signer.Signs(s.Costs) {
		return nil
	}
	least := first.packedBytes
	for _, k := range trader.Tradeoffs(*site) {
		if k.WeightBytes > 0 && k.WeightBytes < least {
			c := new(*first)
			k = s.checked(site, k)
			c.Cost, c.plan.Kernel, c.plan.Cost, c.packedBytes = nanoseconds(k.Cost), k.Name, k.Cost, k.WeightBytes
			smaller, least = append(smaller, c), k.WeightBytes
		}
	}
	return smaller
}

// within returns the plans whose weights take at most so many bytes.
func (s *space) within(bytes int64) *space {
	limited := s.fork()
	limited.maxBytes = &bytes
	return limited
}

// solveWithin returns the cheapest plan whose weights take at most so many bytes, or else the cheapest of the smallest.
func (s *space) solveWithin(ctx context.Context, bytes int64) (*plan, error) {
	p, err := s.within(max(bytes, 0)).solve(ctx)
	if none, ok := errors.AsType[*solver.MaxBytesError](err); ok {
		return s.within(none.Least).solve(ctx)
	}
	return p, err
}

// memoryOf rewrites a plan to measure it.
func (j *job) memoryOf(ctx context.Context, p *plan) (Memory, error) {
	r := &Result{plan: p}
	if err := r.build(j); err != nil {
		return Memory{}, err
	}
	return r.measure(ctx, j)
}

func (r *Result) measure(ctx context.Context, j *job) (_ Memory, err error) {
	bound := *r
	bound.Classes = nil
	if j.typical != nil {
		if bound.Graph, err = cmp.Or(r.open, r.Graph).Bind(j.largestShapes()...); err != nil {
			return Memory{}, err
		}
	}
	m := Memory{Weights: r.plan.Bytes, Arena: bound.PeakBytes()}
	if j.Measure == nil {
		return m, nil
	}
	onHost := int64(0)
	for i := range r.plan.units {
		for _, c := range r.plan.chosen(i) {
			if cmp.Or(c.plan.Device, graph.CPU) == graph.CPU {
				onHost += c.Bytes
			}
		}
	}
	held, arena, err := j.Measure(ctx, bound.Graph, m)
	if err != nil {
		return m, err
	}
	return Memory{m.Weights, arena, max(held-onHost, 0)}, nil
}

// Memory returns what the plan holds. Without [Options.Measure], or if that fails, the arena is [Result.PeakBytes].
func (r *Result) Memory() Memory {
	if !r.isOptimized() || r.Graph == nil {
		return Memory{}
	}
	m, _ := r.measure(context.Background(), r.job)
	return m
}

// NodeWeightBytes returns the bytes of weights that each node holds, by its name.
func (r *Result) NodeWeightBytes() map[string]int64 {
	bytes := map[string]int64{}
	for i := 0; r.isOptimized() && i < len(r.plan.units); i++ {
		for _, c := range r.plan.chosen(i) {
			if c.Bytes > 0 {
				bytes[c.variant.Name] = c.Bytes
			}
		}
	}
	return bytes
}

// fit gives r the cheapest plan found whose memory is within the budget, if its own is not.
func (r *Result) fit(ctx context.Context, j *job) error {
	const mostTries = 6
	fastest, err := j.memoryOf(ctx, r.plan)
	if err != nil || fastest.Total() <= j.MaxBytes {
		return err
	}
	var best *plan
	var tried []int64
	for last := fastest; len(tried) < mostTries || best == nil; {
		room := max(j.MaxBytes-last.Arena-last.Other, 0)
		if slices.Contains(tried, room) && best != nil {
			break
		}
		if len(tried) >= mostTries {
			room = 0
		}
		tried = append(tried, room)
		p, err := r.searched.solveWithin(ctx, room)
		if err == nil {
			last, err = j.memoryOf(ctx, p)
		}
		fits := last.Total() <= j.MaxBytes
		switch {
		case err != nil:
			return err
		case fits && (best == nil || p.Cost < best.Cost || p.Cost == best.Cost && *p.maxBytes > *best.maxBytes):
			best = p
		case best == nil && (p.Bytes > room || room == 0):
			return &MemoryError{j.MaxBytes, slices.MinFunc([]Memory{fastest, last}, byTotal)}
		}
	}
	room := *best.maxBytes
	r.unlimited, r.plan, r.legal, r.searched = r.plan, best, r.legal.within(room), best.space
	base, err := r.legal.inBaseFormat().trySolve(ctx)
	if err != nil {
		return err
	}
	r.setFigures(best.LowerBound, base)
	r.LeftOut = append(r.LeftOut, "plans with over "+words.Bytes(float64(room))+" of weights, which is what the memory limit leaves them")
	return nil
}

func byTotal(a, b Memory) int { return cmp.Compare(a.Total(), b.Total()) }

// Tradeoff is the time of one plan, in microseconds, and its memory.
type Tradeoff struct {
	Cost   float64
	Memory Memory
}

// Frontier returns plans that no other beats in both time and weights, from the fastest to the smallest.
// It tries a dozen even steps between those, whatever the budget was, and asks the cost model again.
func (r *Result) Frontier(ctx context.Context) (_ []Tradeoff, err error) {
	defer panics.Catch(&err)
	const steps = 12
	if !r.isOptimized() {
		return nil, errNoResult
	}
	j, whole := *r.job, &Result{Prefer: r.Prefer}
	j.weighsBytes, j.MaxBytes = true, 0
	if err := whole.solve(ctx, &j); err != nil {
		return nil, err
	}
	smallest, err := whole.searched.solveWithin(ctx, 0)
	if err != nil {
		return nil, err
	}
	var all []Tradeoff
	for p, step := whole.plan, (whole.plan.Bytes-smallest.Bytes+steps-1)/steps; ; {
		m, err := j.memoryOf(ctx, p)
		if err != nil {
			return nil, err
		}
		all = append(all, Tradeoff{microseconds(p.Cost), m})
		room := p.Bytes - step
		switch {
		case p.Bytes <= smallest.Bytes:
			return undominated(all), nil
		case room <= smallest.Bytes:
			p = smallest
		default:
			if p, err = whole.searched.solveWithin(ctx, room); err != nil {
				return nil, err
			}
		}
	}
}

// undominated returns the plans that are smaller than any faster one, the fastest first.
func undominated(all []Tradeoff) []Tradeoff {
	slices.SortFunc(all, func(a, b Tradeoff) int { return cmp.Or(cmp.Compare(a.Cost, b.Cost), byTotal(a.Memory, b.Memory)) })
	least := int64(math.MaxInt64)
	return slices.DeleteFunc(all, func(t Tradeoff) bool {
		beaten := t.Memory.Total() >= least
		least = min(least, t.Memory.Total())
		return beaten
	})
}
