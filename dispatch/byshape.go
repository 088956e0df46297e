package dispatch

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/profiles"
)

// mostPrograms bounds a programCache, as does an eighth of the memory limit.
const mostPrograms = 32

// programCache holds the programs for the heavy parts of dynamic nodes, one for each set of shapes
// that has been seen lately. It is safe for concurrent use.
type programCache struct {
	options Options
	machine profiles.Machine
	seed    maphash.Seed

	mu sync.Mutex
	// programs has the one that was used last at its end.
	programs []cachedProgram
}

type cachedProgram struct {
	*Program
	key uint64
}

// hostMachine returns the machine that dynamic nodes are compiled for: this one, with the plan's
// instruction set if it has any generated kernel.
func (c *compiler) hostMachine() profiles.Machine {
	m, _, _ := Host("")
	if c.isa != asm.Go {
		m.ISA = string(c.isa)
	}
	m.Threads = c.Threads
	return m
}

// get returns the program of a key, and compiles it if there is none.
func (c *programCache) get(ctx context.Context, key uint64, build func() *graph.Graph) (*Program, error) {
	if p := c.find(key); p != nil {
		return p, nil
	}
	p, err := c.compile(ctx, build())
	if err != nil {
		return nil, err
	}
	for _, evicted := range c.add(cachedProgram{p, key}) {
		err = errors.Join(err, evicted.Close()) // which waits for its runs
	}
	return p, err
}

func (c *programCache) find(key uint64) *Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.programs, func(p cachedProgram) bool { return p.key == key })
	if i < 0 {
		return nil
	}
	found := c.programs[i]
	c.programs = append(slices.Delete(c.programs, i, i+1), found)
	return found.Program
}

func (c *programCache) add(p cachedProgram) (evicted []cachedProgram) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.programs = append(c.programs, p)
	first, bytes := len(c.programs)-1, int64(p.heldBytes)
	for ; first > 0 && len(c.programs)-first < mostPrograms; first-- {
		if bytes += int64(c.programs[first-1].heldBytes); bytes > c.options.MaxMemory/8 {
			break
		}
	}
	evicted = slices.Clone(c.programs[:first])
	c.programs = slices.Delete(c.programs, 0, first)
	return evicted
}

func (c *programCache) compile(ctx context.Context, g *graph.Graph) (*Program, error) {
	costs, err := profiles.Analytic(c.machine)
	if err != nil {
		return nil, err
	}
	layouts, err := gopt.NewContext(c.machine.Target)
	if err != nil {
		return nil, err
	}
	plan, err := gopt.Optimize(g, layouts, gopt.Options{Costs: costs, MaxMemory: c.options.MaxMemory})
	if err != nil {
		return nil, err
	}
	return CompileContext(ctx, plan.Graph, c.options)
}

func (c *programCache) close() (err error) {
	for _, p := range c.programs {
		err = errors.Join(err, p.Close())
	}
	c.programs = nil
	return err
}
