package engine

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/opr"
)

// loadLimit bounds the tensors while a model is read and simplified. The model's own weights and those folded from
// them may be several times what a plan keeps, and a budget that is too small is still to hear what would do.
func (r *request) loadLimit() int64 {
	const least, times = 1 << 30, 8
	if r.MaxMemory <= 0 || r.MaxMemory >= graph.DefaultMaxMemory {
		return r.MaxMemory
	}
	return min(max(least, times*r.MaxMemory), graph.DefaultMaxMemory)
}

// measure is gopt.Options.Measure. Tables far beyond the budget are refused before they are built.
func (r *request) measure() func(context.Context, *graph.Graph, gopt.Memory) (int64, int64, error) {
	const forCode, forThread = 16 << 20, 2 << 20
	threads, budget, open := r.Threads, r.MaxMemory, r.typical != nil
	return func(ctx context.Context, planned *graph.Graph, estimate gopt.Memory) (held, arena int64, err error) {
		o := dispatch.Options{Threads: threads, Open: open}
		if budget > 0 {
			o.MaxMemory = max(budget, 2*estimate.Total()+forCode+int64(threads)*forThread)
		}
		return dispatch.Measure(ctx, planned, o)
	}
}

// fitsBudget reports whether a plan does. One that cannot be compiled is left to say why.
func (r *request) fitsBudget(ctx context.Context, planned *graph.Graph) bool {
	if r.MaxMemory == 0 || r.Reference {
		return true
	}
	held, arena, err := dispatch.Measure(ctx, planned, dispatch.Options{Threads: r.Threads, Open: r.open, MaxMemory: r.loadLimit()})
	return err != nil || held+arena <= r.MaxMemory
}

// weightBytes returns about how much of the heap a graph's weights take.
func weightBytes(g *graph.Graph) (total int) {
	counted := map[*byte]bool{}
	for _, n := range g.AllNodes() {
		var data []byte
		switch op := n.Op.(type) {
		case opr.Constant:
			data = op.Value.Data
		case opr.Convolver:
			data = op.Common().Weight.Data
		case opr.Recurrent:
			data = op.Weight.Data
		}
		if !counted[unsafe.SliceData(data)] {
			counted[unsafe.SliceData(data)], total = true, total+len(data)
		}
	}
	return total
}

// pacedContext has garbage collected while a model is compiled, whose weights are then on the heap. Every stage looks
// at its context between two nodes, which is when least of its own is alive.
type pacedContext struct {
	context.Context //nolint:containedctx // it is one
	looks           atomic.Uint32
}

func (c *pacedContext) Err() error {
	const every = 16 // since there are hundreds in a millisecond
	if c.looks.Add(1)%every == 1 {
		pages.Pace(math.MaxInt)
	}
	return c.Context.Err()
}

// withinBudget calls compile, and makes room for its program by closing the session's others. If that is not
// enough, it calls compile again.
func (s *Session) withinBudget(compile func(again bool) (*Program, error)) (*Program, error) {
	budget, shared := s.request.MaxMemory, s.request.shared
	needs := func(p *Program) int64 {
		weights, code, arenas := shared.Bytes()
		return weights + code + max(arenas, int64(p.ArenaBytes()))
	}
	for again := false; ; again = true {
		p, err := compile(again)
		if err != nil || budget == 0 || s.isFixed || needs(p) <= budget {
			return p, err
		}
		s.programs.purge()
		if err := shared.Trim(); err != nil {
			return nil, errors.Join(err, p.Close())
		}
		// What is then still over is held by runs in progress, or lies among what p reads of another plan's.
		if needs(p) <= budget || again {
			return p, nil
		}
		if err := p.Close(); err != nil {
			return nil, err
		}
	}
}
