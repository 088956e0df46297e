package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/layoutopt/layoutopt/formats"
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
	// Open generates routines that read their counts and strides when they run, so that the programs of one plan
	// at other shapes find them in Shared. A node whose kernel does not fit these shapes takes one that does.
	Open bool
	// Bound says that the graph is what [graph.Graph.Bind] has made of a plan that passes Verify, which is not
	// checked again, and that the program may change it.
	Bound bool
	// RunSubgraph, if not nil, runs a heavy part of a dynamic node, which otherwise takes the portable kernels.
	// Graphs of one key are the same, so it need call build only for a key that it has no program for.
	RunSubgraph func(ctx context.Context, key uint64, build func() *graph.Graph, in []*graph.Tensor) ([]*graph.Tensor, error)
	// Release, if not nil, is called when only the packing of weights is left, which nothing then stops. If it drops
	// the caller's references to them, their memory goes back to the system while they are packed. The
	// tensors in the operators of the program's Graph are then left without elements.
	Release func()
	// NodeLabels has each thread carry the runtime/pprof labels "node" and "op" of what it works on.
	NodeLabels bool
	// Logger hears of what a GPU is doing without. The default is slog.Default.
	Logger *slog.Logger

	// measures stops short of all that would load or pack anything.
	measures bool

	// Tests set these to run any instruction set, and to make small tensors behave as large ones.
	emulate     func(code []byte) (func(asm.Args) error, error)
	caches      catalog.Caches
	longestCall float64
	sharesAll   bool
}

// ErrLacksKernel is wrapped by the error for a plan that names a kernel which this processor, this GPU or
// this release lacks, or which does not fit its node. Planning the graph again mends that.
var ErrLacksKernel = backend.ErrLacksKernel

// mostBriefCycles is about 100 µs. To wake threads and let them spin out again takes a large part of that.
const mostBriefCycles = 300_000

// maxThreads bounds the threads that a step is split for.
const maxThreads = 1024

// Compile generates the code for a planned graph, and packs its weights. It trusts nothing in
// the plan: a kernel or a knob that does not fit its node is an error. The program keeps g,
// which must not change afterwards, and does not depend on ctx.
func Compile(ctx context.Context, g *graph.Graph, o Options) (_ *Program, err error) {
	defer panics.Catch(&err)
	c, err := newCompiler(ctx, g, o)
	if err != nil {
		return nil, err
	}
	if o.Shared != nil {
		o.Shared.compiling.Lock()
		defer o.Shared.compiling.Unlock()
		if o.Shared.choices == nil {
			o.Shared.choices = c.choices
		}
		c.choices = o.Shared.choices
	}
	if (o.Shared != nil || o.Release != nil) && !o.Bound {
		g = g.Clone() // to be taken apart
	}
	c.program.graph, c.program.shared, c.packsLater = g, o.Shared, o.Release != nil
	size := min(c.Threads, runtime.GOMAXPROCS(0))
	if c.Shared == nil {
		c.program.threads = threadpool.New(size, c.Threads)
	} else {
		c.program.threads = c.Shared.pool(size, c.Threads)
	}
	if err := c.compile(g); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	p := c.program
	if c.packsLater {
		p.dropWeights()
		o.Release()
		p.pack()
	}
	return p, nil
}

func (c *compiler) compile(g *graph.Graph) error {
	for _, stage := range []func(*graph.Graph) error{checkPlaces, c.checkKernels, c.place, c.bind, c.finish} {
		if err := cmp.Or(stage(g), c.ctx.Err()); err != nil {
			_ = c.program.Close() // the first fault is the one to tell
			return err
		}
	}
	return nil
}

func newCompiler(ctx context.Context, g *graph.Graph, o Options) (*compiler, error) {
	if o.Threads < 0 || o.Threads > maxThreads {
		return nil, fmt.Errorf("%d threads are outside the range 1 to %d", o.Threads, maxThreads)
	}
	verify := (*graph.Graph).Verify
	if o.Bound {
		verify = verifyBound
	}
	if err := verify(g); err != nil {
		return nil, err
	}
	if g.IsOpen() {
		return nil, errors.New("the graph has open extents: bind it first")
	}
	for _, n := range g.AllNodes() {
		if _, opaque := n.Op.(opr.Opaque); opaque {
			return nil, n.Errorf("the operator is not supported: it was kept for planning and export, and cannot be run")
		}
	}
	if g.Target == "" {
		return nil, errors.New("the graph has no plan: optimize it first")
	}
	o.Threads, o.MaxMemory = cmp.Or(o.Threads, host.Threads()), cmp.Or(o.MaxMemory, graph.DefaultMaxMemory)
	return &compiler{Options: o, ctx: ctx, program: &Program{graph: g, maxMemory: o.MaxMemory, nodeLabels: o.NodeLabels, runSubgraph: o.RunSubgraph}, choices: map[string]catalog.Choice{}}, nil
}

// verifyBound checks what a valid plan may still get wrong at some shapes, such as a slice that goes past an end.
// The operators that it passes over ask only that extents be equal, or that a result have elements.
func verifyBound(g *graph.Graph) error {
	for _, n := range g.Nodes {
		switch n.Op.(type) {
		case opr.ConvBias, opr.Depthwise, opr.Elemwise, opr.Normalize, opr.Relayout, opr.Reshape, opr.Transpose, opr.Constant:
			continue
		}
		if n.IsDynamic() {
			continue
		}
		in := graph.Types(n.Inputs)
		for i := range in {
			if in[i].DType == formats.BFloat16 {
				in[i].DType = formats.Float32
			}
		}
		if _, err := n.Op.Infer(in); err != nil {
			return n.Errorf("%w", err)
		}
	}
	return nil
}

type compiler struct {
	Options
	*placement
	ctx     context.Context
	program *Program
	builder *codegen.Builder
	// packsLater leaves the weights for Compile to pack.
	packsLater bool
	// choices holds the CPU kernels by name, which many nodes share.
	choices map[string]catalog.Choice
	isa     asm.ISA
	// sparePipelines is room for those of one group.
	sparePipelines []catalog.Pipeline

	device      graph.Device // the GPU, if any
	commands    []backend.Command
	deviceBytes int
}

// checkKernels checks that every kernel can run here.
func (c *compiler) checkKernels(g *graph.Graph) error {
	for _, port := range g.Inputs {
		d := port.Value.Device
		if d != graph.CPU {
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
			return n.Errorf("%w: %w", ErrLacksKernel, err)
		}
		if err := host.Check(choice.ISA); err != nil && c.emulate == nil && !c.measures {
			return n.Errorf("%w: %s: %w", ErrLacksKernel, choice.ISA, err)
		}
	}
	c.isa = asm.ISA(cmp.Or(g.ISA, string(asm.Go)))
	if c.caches != (catalog.Caches{}) {
		return nil
	}
	core, err := host.Core(c.isa)
	c.caches = core.Caches()
	return err
}

// choiceOf returns the CPU kernel that a node's plan names.
func (c *compiler) choiceOf(n *graph.Node) (catalog.Choice, error) {
	if choice, ok := c.choices[n.Plan.Kernel]; ok {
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
	c.program.arenaBytes = allocate(c.storages, arena, raw.CacheLine)
	c.deviceBytes = allocate(c.storages, backend.Arena, deviceAlignment)
	c.builder = codegen.NewBuilder(c.ctx, codegen.Options{Threads: c.Threads, Caches: c.caches, LongestCall: c.longestCall, MaxBytes: c.MaxMemory, Emulate: c.emulate, Open: c.Open, PackLater: c.packsLater})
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
	return c.afford(c.program.arenaBytes, c.program.innerBytes, c.program.heldBytes, c.deviceBytes, c.builder.Bytes())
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
	p.deviceBytes, p.isOpen = c.deviceBytes, c.Open
	if c.device != "" && !c.measures {
		if p.device, err = c.compileDevice(); err != nil {
			return err
		}
	}
	p.heldBytes += p.arenaBytes + p.innerBytes + c.builder.Bytes()
	p.cycles += c.builder.Cycles()
	p.isBrief = p.cycles < mostBriefCycles && !c.sharesAll
	if c.measures {
		var code int
		p.cpu, code, err = c.builder.Measure()
		p.heldBytes += code
		return err
	}
	if p.cpu, err = c.builder.Finish(); err != nil {
		return err
	}
	if c.Shared != nil {
		p.keepOutline(c.Shared)
	}
	return nil
}
