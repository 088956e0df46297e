package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/profiles"
)

// subgraphs plans, compiles and runs the heavy parts of a program's dynamic nodes, at the shapes that its runs reveal.
// Those differ from one picture to the next, so the programs share their packed weights and their routines.
type subgraphs struct {
	programs *cache[*dispatch.Program]
	isa      string
	options  dispatch.Options
	// own is what the programs share, unless that is a session's.
	own dispatch.Shared
}

// mostSubgraphs bounds the programs that are kept, as does an eighth of the memory limit.
const mostSubgraphs = 32

func newSubgraphs(isa string, o dispatch.Options) *subgraphs {
	s := &subgraphs{programs: newCache[*dispatch.Program](1, mostSubgraphs, cmp.Or(o.MaxMemory, graph.DefaultMaxMemory)/8), isa: isa, options: o}
	s.options.Shared, s.options.Open = cmp.Or(o.Shared, &s.own), true
	return s
}

func (s *subgraphs) close() error { return errors.Join(s.programs.close(), s.own.Close()) }

// run is dispatch.Options.RunSubgraph.
func (s *subgraphs) run(ctx context.Context, key uint64, build func() *graph.Graph, in []*graph.Tensor) ([]*graph.Tensor, error) {
	e, err := s.programs.acquire(ctx, key, nil)
	if e == nil && err == nil {
		g := build() // now, since it reads what the run has
		e, err = s.programs.acquire(ctx, key, func(ctx context.Context) (*dispatch.Program, error) { return s.compile(ctx, g) })
	}
	if err != nil {
		return nil, err
	}
	defer s.programs.release(e)
	out, err := newOutputs(e.program.Graph())
	if err != nil {
		return nil, err
	}
	return out, e.program.Run(ctx, in, out)
}

func (s *subgraphs) compile(ctx context.Context, g *graph.Graph) (*dispatch.Program, error) {
	machine, err := host.Describe(graph.CPU, "", notice.Discard)
	if err != nil {
		return nil, err
	}
	machine.Threads = s.options.Threads
	if host.Check(asm.ISA(s.isa)) == nil { // a GPU's plan may run beside any processor
		machine.ISA = s.isa
	}
	costs, err := profiles.Analytic(machine)
	if err != nil {
		return nil, err
	}
	layouts, err := gopt.NewContext(machine.Target)
	if err != nil {
		return nil, err
	}
	plan, err := gopt.OptimizeContext(ctx, g, layouts, gopt.Options{Costs: costs, MaxMemory: s.options.MaxMemory})
	if err != nil {
		return nil, err
	}
	return dispatch.Compile(ctx, plan.Graph, s.options)
}
