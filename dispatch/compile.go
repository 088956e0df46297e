package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/backend"
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu"
	"github.com/layoutopt/layoutopt/internal/kernels/schedule"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/raw"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Options says what a program may take.
type Options struct {
	// Threads is how many threads share one run. The default is GOMAXPROCS.
	Threads int
	// MaxMemory bounds the bytes of packed weights and of one run's arena. The default is 8 GiB.
	MaxMemory int64

	// Tests set these to run any instruction set, and to make small tensors behave as large ones.
	emulate func(code []byte) (func(vasm.Args) error, error)
	caches  schedule.Caches
}

// ErrLacksKernel is wrapped by the error for a plan that names an instruction set that cannot run here.
var ErrLacksKernel = errors.New("this processor lacks a kernel of the plan")

// maxThreads bounds the parts that a step is cut into.
const maxThreads = 1024

// Compile generates the code for a planned graph, and packs its weights. It trusts nothing in
// the plan: a kernel or a knob that does not fit its node is an error. The program keeps g,
// which must not change afterwards.
func Compile(g *graph.Graph, o Options) (*Program, error) {
	if g.Target == "" {
		return nil, errors.New("the graph has no plan: optimize it first")
	}
	if o.Threads < 0 || o.Threads > maxThreads {
		return nil, fmt.Errorf("%d threads are outside the range 1 to %d", o.Threads, maxThreads)
	}
	if err := g.Verify(); err != nil {
		return nil, err
	}
	o.Threads, o.MaxMemory = cmp.Or(o.Threads, runtime.GOMAXPROCS(0)), cmp.Or(o.MaxMemory, 8<<30)
	c := &compiler{Options: o, program: &Program{graph: g}}
	for _, stage := range []func(*graph.Graph) error{c.survey, c.place, c.bind, c.finish} {
		if err := stage(g); err != nil {
			return nil, err
		}
	}
	return c.program, nil
}

type compiler struct {
	Options
	*placement
	program *Program
	builder *cpu.Builder
	// isa is the best that the plan uses, and serves for copies that it did not foresee.
	isa vasm.ISA

	device      graph.Device // the GPU, if any
	deviceSteps []backend.Step
	deviceBytes int
}

// survey checks that every kernel can run here.
func (c *compiler) survey(g *graph.Graph) error {
	c.isa = vasm.Go
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			if v.Device != graph.CPU {
				if c.device != "" && c.device != v.Device {
					return n.Errorf("the plan uses both %s and %s", c.device, v.Device)
				}
				c.device = v.Device
			}
		}
		if isView(n) || n.Plan.Kernel == profiles.Reference || n.Plan.Device != graph.CPU || isTransfer(n) {
			continue
		}
		choice, err := schedule.Parse(n.Plan.Kernel)
		if err != nil {
			return n.Errorf("%w", err)
		}
		if err := trusted(choice.ISA); err != nil && c.emulate == nil {
			return n.Errorf("%w: %s: %w", ErrLacksKernel, choice.ISA, err)
		}
		if slices.Index(vasm.ISAs, choice.ISA) < slices.Index(vasm.ISAs, c.isa) {
			c.isa = choice.ISA
		}
	}
	if c.caches != (schedule.Caches{}) {
		return nil
	}
	described, err := profiles.Analytic(profiles.Machine{Target: map[bool]profiles.Target{false: profiles.X86, true: profiles.ARM}[c.isa.Arch() == "arm64"], ISA: string(c.isa)})
	if err == nil {
		c.caches.L1, c.caches.L2 = described.Caches()
	}
	return err
}

func (c *compiler) place(g *graph.Graph) error {
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			if err := c.afford(v.Bytes()); err != nil {
				return n.Errorf("%w", err)
			}
		}
	}
	const deviceAlignment = 256
	c.placement = newPlacement(g, groupsOf(g, c.caches.L2*c.Threads))
	c.program.arenaBytes = allocate(c.storages, arena, raw.CacheLine, len(c.groups))
	c.deviceBytes = allocate(c.storages, backend.Arena, deviceAlignment, len(c.groups))
	c.builder = cpu.NewBuilder(cpu.Options{Threads: c.Threads, Caches: c.caches, Emulate: c.emulate})
	for _, s := range c.storages {
		if s.data != nil && s.buffer == arena {
			s.buffer, s.offset = c.builder.Constant(s.data)
		}
	}
	return c.afford(c.program.arenaBytes, c.deviceBytes)
}

func (c *compiler) afford(sizes ...int) error {
	total := int64(0)
	for _, bytes := range sizes {
		total += int64(bytes)
	}
	if total > c.MaxMemory {
		return fmt.Errorf("it needs %d bytes, over the memory limit of %d", total, c.MaxMemory)
	}
	return nil
}

// bind turns groups into steps, those of a loop once for each image.
func (c *compiler) bind(g *graph.Graph) error {
	var looped []func(images kernels.Span)
	for i, gr := range c.groups {
		add, err := c.bindGroup(gr)
		if err != nil {
			return err
		}
		if gr.loop.Len() == 0 {
			add(cpu.AllImages)
			continue
		}
		if looped = append(looped, add); i+1 == gr.loop.To {
			for _, image := range (kernels.Span{To: batchOf(g, gr)}).Chunks(1) {
				for _, add := range looped {
					add(image)
				}
			}
			looped = nil
		}
	}
	c.copyOutputs(g)
	return nil
}

// bindGroup returns what appends a group's step for some images.
func (c *compiler) bindGroup(gr group) (func(images kernels.Span), error) {
	n, p := c.Nodes[gr.nodes.From], c.program
	if gr.nodes.Len() == 1 {
		switch {
		case n.Plan.Device != graph.CPU || isTransfer(n):
			return func(kernels.Span) {}, c.bindDevice(gr.nodes.From)
		case n.Plan.Kernel == profiles.Reference:
			return func(kernels.Span) { p.steps = append(p.steps, c.referenceStep(gr)) }, nil
		}
	}
	pipelines, owners, err := c.pipelines(gr)
	if err != nil {
		return nil, err
	}
	work := c.builder.Prepare(pipelines...)
	return func(images kernels.Span) {
		s := step{nodes: gr.nodes, kind: onCPU, number: c.builder.Add(work, images), owners: owners}
		if gr.loop.Len() == 0 {
			s.results = c.located(c.Nodes[gr.nodes.To-1].Outputs)
		}
		p.steps = append(p.steps, s)
	}, nil
}

// pipelines also returns the node of each stage.
func (c *compiler) pipelines(gr group) (pipelines []schedule.Pipeline, owners []int, err error) {
	for i := gr.nodes.From; i < gr.nodes.To; i++ {
		n, fusedIn, fusedOut := c.Nodes[i], i > gr.nodes.From, i+1 < gr.nodes.To
		tasks, err := c.tasks(i)
		if err != nil {
			return nil, nil, err
		}
		if fusedIn && !lower.ReadsStrips(n.Op) || fusedOut && !lower.WritesStrips(n.Op) ||
			gr.nodes.Len() > 1 && (len(tasks) != 1 || len(n.Outputs[0].Shape) != 4 || n.Plan.Device != graph.CPU || isView(n)) {
			return nil, nil, n.Errorf("it cannot be fused")
		}
		for _, t := range tasks {
			if !fusedIn {
				pipelines = append(pipelines, schedule.Pipeline{})
			}
			p := &pipelines[len(pipelines)-1]
			before := len(p.Stages)
			if choice, _ := schedule.Parse(n.Plan.Kernel); isView(n) {
				p.AppendDefault(t, c.isa)
			} else if !p.Append(t, choice) && !c.withoutKnobs(p, t, choice) {
				return nil, nil, n.Errorf("kernel %q does not fit it", n.Plan.Kernel)
			}
			owners = append(owners, slices.Repeat([]int{i}, len(p.Stages)-before)...)
		}
	}
	return pipelines, owners, nil
}

// withoutKnobs lets the portable code stand in for a small kernel that the strides of a view defeat.
func (c *compiler) withoutKnobs(p *schedule.Pipeline, t kernels.Task, choice schedule.Choice) bool {
	choice.ISA = vasm.Go
	return p.Append(t, choice)
}

// tasks returns the work of a node, which is none for a view that has come true.
func (c *compiler) tasks(i int) ([]kernels.Task, error) {
	n := c.Nodes[i]
	if _, constant := n.Op.(opr.Constant); constant {
		return nil, nil
	}
	if len(n.Outputs) != 1 {
		return nil, n.Errorf("it has no kernel %q", n.Plan.Kernel)
	}
	operand := func(v *graph.Value, strip int) lower.Operand {
		if !v.Fused {
			return c.operand(v)
		}
		o := lower.Dense([]graph.Type{v.Type}, 0)[0]
		o.Strip = strip
		return o
	}
	in, out := make([]lower.Operand, len(n.Inputs)), operand(n.Outputs[0], i+1)
	for j, v := range n.Inputs {
		in[j] = operand(v, i)
	}
	if isView(n) && len(in) == 1 && c.places[n.Inputs[0]].storage == c.places[n.Outputs[0]].storage {
		if view, ok := lower.Alias(n.Op, in[0], n.Outputs[0].Type); ok && view.Offset == out.Offset {
			return nil, nil
		}
	}
	tasks, ok := lower.Tasks(n.Op, in, out)
	if !ok {
		return nil, n.Errorf("it has no kernel %q", n.Plan.Kernel)
	}
	for _, t := range tasks {
		if isView(n) && !t.Raw() {
			return nil, n.Errorf("it cannot be a view")
		}
	}
	return tasks, nil
}

// copyOutputs fills the outputs that could not be written in place: inputs, constants and repeats.
func (c *compiler) copyOutputs(g *graph.Graph) {
	for i, port := range g.Outputs {
		from, buffer := c.operand(port.Value), firstPort+kernels.Buffer(len(g.Inputs)+i)
		if from.Buffer == buffer || port.Value.Bytes() == 0 {
			continue
		}
		bytes := kernels.Dense(formats.Uint8, kernels.Index{1, 1, 1, port.Value.Bytes()}, formats.NCHW)
		source, target := bytes, bytes
		source.Buffer, source.Offset, target.Buffer = from.Buffer, from.Offset, buffer
		var p schedule.Pipeline
		p.AppendDefault(kernels.Relayout(source, target), vasm.Go)
		c.program.steps = append(c.program.steps, step{kind: onCPU, number: c.builder.Add(c.builder.Prepare(p), cpu.AllImages)})
	}
}

func (c *compiler) finish(*graph.Graph) (err error) {
	p := c.program
	weights, scratch := c.builder.Bytes()
	if err := c.afford(p.arenaBytes, c.deviceBytes, weights, scratch*c.Threads); err != nil {
		return err
	}
	if c.device != "" {
		if p.device, err = compileDevice(c.device, c.deviceSteps, c.deviceBytes); err != nil {
			return err
		}
		p.deviceSteps = len(c.deviceSteps)
	}
	if p.cpu, err = c.builder.Finish(); err != nil {
		return errors.Join(err, p.Close())
	}
	p.team = newTeam(p.cpu, min(c.Threads, runtime.GOMAXPROCS(0)), c.Threads)
	return nil
}
