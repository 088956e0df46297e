package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/threadpool"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/opr"
)

// Options says what a program may take.
type Options struct {
	// Threads is how many threads share one run. The default is GOMAXPROCS, or the whole CPUs of a lower quota.
	Threads int
	// MaxMemory bounds the bytes of packed weights, calls, index tables and one run's arena. The default is 8 GiB.
	MaxMemory int64
	// Shared, if not nil, is what the program shares with others.
	Shared *Shared

	// Tests set these to run any instruction set, and to make small tensors behave as large ones.
	emulate     func(code []byte) (func(asm.Args) error, error)
	caches      catalog.Caches
	longestCall float64
}

// ErrLacksKernel is wrapped by the error for a plan that names an instruction set that cannot run here.
var ErrLacksKernel = errors.New("this processor lacks a kernel of the plan")

// maxThreads bounds the threads that a step is split for.
const maxThreads = 1024

// Compile generates the code for a planned graph, and packs its weights. It trusts nothing in
// the plan: a kernel or a knob that does not fit its node is an error. The program keeps g,
// which must not change afterwards.
func Compile(g *graph.Graph, o Options) (*Program, error) {
	return CompileContext(context.Background(), g, o)
}

// CompileContext is Compile that gives up once ctx is done. The program does not depend on ctx.
func CompileContext(ctx context.Context, g *graph.Graph, o Options) (_ *Program, err error) {
	defer panics.Catch(&err)
	c, err := newCompiler(ctx, g, o)
	if err != nil {
		return nil, err
	}
	if o.Shared != nil {
		o.Shared.compiling.Lock()
		defer o.Shared.compiling.Unlock()
		g = g.Clone() // for keepOutline to take apart
		c.program.graph, c.program.shared = g, o.Shared
	}
	for _, stage := range []func(*graph.Graph) error{c.survey, c.place, c.bind, c.finish} {
		if err := stage(g); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, errors.Join(err, c.program.Close())
	}
	return c.program, nil
}

func newCompiler(ctx context.Context, g *graph.Graph, o Options) (*compiler, error) {
	if o.Threads < 0 || o.Threads > maxThreads {
		return nil, fmt.Errorf("%d threads are outside the range 1 to %d", o.Threads, maxThreads)
	}
	if err := g.Verify(); err != nil {
		return nil, err
	}
	for _, n := range g.Nodes {
		if _, opaque := n.Op.(opr.Opaque); opaque {
			return nil, n.Errorf("the operator is not supported: it was kept for planning and export, and cannot be run")
		}
	}
	if g.Target == "" {
		return nil, errors.New("the graph has no plan: optimize it first")
	}
	if err := checkPlaces(g); err != nil {
		return nil, err
	}
	o.Threads, o.MaxMemory = cmp.Or(o.Threads, host.Threads()), cmp.Or(o.MaxMemory, graph.DefaultMaxMemory)
	return &compiler{Options: o, ctx: ctx, program: &Program{graph: g}, substitutes: map[int]string{}, choices: map[string]catalog.Choice{}}, nil
}

type compiler struct {
	Options
	*placement
	ctx     context.Context
	program *Program
	builder *codegen.Builder
	// isa is the best that the plan uses, and serves for copies that it did not foresee.
	isa asm.ISA
	// substitutes holds, by node number, the kernels that run in place of planned ones.
	substitutes map[int]string
	// choices holds the CPU kernels by name, which many nodes share.
	choices map[string]catalog.Choice

	device      graph.Device // the GPU, if any
	commands    []backend.Command
	deviceBytes int
}

// survey checks that every kernel can run here.
func (c *compiler) survey(g *graph.Graph) error {
	c.isa = asm.Go
	for _, port := range g.Inputs {
		if d := port.Value.Device; d != graph.CPU {
			if cmp.Or(c.device, d) != d {
				return fmt.Errorf("the plan uses both %s and %s", c.device, d)
			}
			c.device = d
		}
	}
	for _, n := range g.Nodes {
		if err := checkDynamic(n); err != nil {
			return err
		}
		if n.IsDynamic() && c.program.byShape == nil {
			c.program.byShape = &programCache{options: c.Options, seed: maphash.MakeSeed()}
		}
		for _, v := range n.Outputs {
			if v.Device != graph.CPU {
				if c.device != "" && c.device != v.Device {
					return n.Errorf("the plan uses both %s and %s", c.device, v.Device)
				}
				c.device = v.Device
			}
		}
		if isView(n) || isInterpreted(n) || n.Plan.Device != graph.CPU || isTransfer(n) {
			continue
		}
		choice, err := c.choiceOf(n)
		if err != nil {
			return n.Errorf("%w", err)
		}
		if err := host.Check(choice.ISA); err != nil && c.emulate == nil {
			return n.Errorf("%w: %s: %w", ErrLacksKernel, choice.ISA, err)
		}
		if slices.Index(asm.ISAs, choice.ISA) < slices.Index(asm.ISAs, c.isa) {
			c.isa = choice.ISA
		}
	}
	if c.caches != (catalog.Caches{}) {
		return nil
	}
	core, err := host.Core(c.isa)
	c.caches = core.Caches()
	return err
}

// choiceOf returns the CPU kernel that a node's plan names.
func (c *compiler) choiceOf(n *graph.Node) (catalog.Choice, error) {
	if choice, parsed := c.choices[n.Plan.Kernel]; parsed {
		return choice, nil
	}
	choice, err := catalog.Parse(n.Plan.Kernel)
	if err == nil {
		c.choices[n.Plan.Kernel] = choice
	}
	return choice, err
}

func (c *compiler) place(g *graph.Graph) error {
	constants := 0 // placing them takes their memory, padding lanes included
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			if err := c.afford(constants, v.Bytes()); err != nil {
				return n.Errorf("%w", err)
			}
			if len(n.Inputs) == 0 {
				constants += v.Bytes()
			}
		}
	}
	const deviceAlignment = 256
	c.placement = newPlacement(g, groupsOf(g, c.caches.L2*c.Threads))
	c.program.arenaBytes = allocate(c.storages, arena, raw.CacheLine, len(c.groups))
	c.deviceBytes = allocate(c.storages, backend.Arena, deviceAlignment, len(c.groups))
	c.builder = codegen.NewBuilder(c.ctx, codegen.Options{Threads: c.Threads, Caches: c.caches, LongestCall: c.longestCall, MaxBytes: c.MaxMemory, Emulate: c.emulate})
	if c.Shared != nil {
		c.builder.Store = &c.Shared.store
	}
	for _, s := range c.storages {
		if s.data != nil && s.buffer == arena {
			c.placeConstant(s)
		}
	}
	return c.affordAll()
}

// affordAll checks all that the program needs so far.
func (c *compiler) affordAll() error {
	return c.afford(c.program.arenaBytes, c.deviceBytes, c.builder.Bytes())
}

func (c *compiler) afford(sizes ...int) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	total := int64(0)
	for _, bytes := range sizes {
		total += int64(bytes)
	}
	if total > c.MaxMemory {
		return fmt.Errorf("it needs at least %d bytes, over the memory limit of %d", total, c.MaxMemory)
	}
	return nil
}

func (c *compiler) finish(*graph.Graph) (err error) {
	p := c.program
	if c.device != "" {
		if p.device, err = compileDevice(c.device, c.commands, c.deviceBytes); err != nil {
			return err
		}
	}
	if p.heldBytes = p.arenaBytes + c.builder.Bytes(); p.byShape != nil {
		p.byShape.machine = c.hostMachine()
	}
	if p.cpu, err = c.builder.Finish(); err != nil {
		return errors.Join(err, p.Close())
	}
	p.asRun = c.asRun()
	if size := min(c.Threads, runtime.GOMAXPROCS(0)); c.Shared == nil {
		p.threads = threadpool.New(size, c.Threads)
	} else {
		p.threads = c.Shared.pool(size, c.Threads)
		p.keepOutline()
	}
	return nil
}

// asRun returns the plan with each substitute under its own name.
func (c *compiler) asRun() *graph.Graph {
	g := c.Graph
	for i, kernel := range c.substitutes {
		if kernel == c.Nodes[i].Plan.Kernel {
			continue
		}
		if g == c.Graph {
			g = g.Clone()
		}
		g.Nodes[i].Plan.Kernel = kernel
	}
	return g
}
