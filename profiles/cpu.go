package profiles

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/processor"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// cpu prices the kernels of some threads on like cores.
type cpu struct {
	Core
	ISA     asm.ISA
	threads int
	// These are room for one site's work, and the names that many sites share, under the analytic model's lock.
	pipeline catalog.Pipeline
	choices  []catalog.Choice
	names    map[typedChoice]string
}

type typedChoice struct {
	catalog.Choice
	formats.DType
}

func newCPU(m Machine) (*cpu, error) {
	isa, arch := asm.ISA(m.ISA), map[Target]string{X86: "amd64", ARM: "arm64"}[m.Target]
	if isa == "" {
		isa = cmp.Or(map[Target]asm.ISA{ARM: asm.NEON}[m.Target], asm.AVX2)
	}
	if isa.Base() == "" {
		return nil, suggest.Unknown("instruction set", isa, asm.ISAs)
	}
	if arch != "" && isa != asm.Go && isa.Arch() != arch {
		return nil, fmt.Errorf("target %s has no instruction set %s", m.Target, isa)
	}
	c := &cpu{Core: m.Core, ISA: isa, threads: max(m.Threads, 1), names: map[typedChoice]string{}}
	if c.Core != (Core{}) {
		return c, c.Validate()
	}
	var err error
	c.Core, err = processor.Typical(isa)
	return c, err
}

// worthFusing reports whether a tensor is too large to pass through L2 whole.
// Bytes count as the floats that they may be handed over as.
func (c *cpu) worthFusing(t graph.Type) bool {
	t.DType = formats.Float32
	return t.Bytes()/c.threads > c.Caches().L2/2
}

// kernels returns each algorithm for one node's tasks with its default knobs, the cheapest first. It reuses room.
func (c *cpu) kernels(room []Kernel, tasks []task.Task, open bool) []Kernel {
	offered := room[:0]
	c.choices = catalog.AppendDefaults(c.choices[:0], &tasks[0], c.ISA, catalog.Core{Caches: c.Caches(), PipeLanes: c.PipeLanes, Adders: c.Adders, AnySize: open})
	for _, choice := range c.choices {
		if choice.ISA == asm.Go && len(offered) > 0 {
			break
		}
		if cost, bytes, ok := c.cost(tasks, choice, open); ok {
			offered = append(offered, Kernel{c.name(choice, &tasks[0]), cost, bytes})
		}
	}
	slices.SortStableFunc(offered, func(a, b Kernel) int { return cmp.Compare(a.Cost, b.Cost) })
	return offered
}

func (c *cpu) name(choice catalog.Choice, t *task.Task) string {
	key := typedChoice{choice, t.In[0].DType}
	name, known := c.names[key]
	if !known {
		name = choice.Name(t)
		c.names[key] = name
	}
	return name
}

// variants returns a kernel's other knob settings.
func (c *cpu) variants(tasks []task.Task, name string, open bool) (offered []Kernel) {
	choice, err := catalog.Parse(name)
	if err != nil {
		return nil
	}
	for _, variant := range catalog.Variants(tasks[0], choice) {
		if cost, bytes, ok := c.cost(tasks, variant, open); ok {
			offered = append(offered, Kernel{variant.Name(&tasks[0]), cost, bytes})
		}
	}
	return offered
}

// What a step costs however small it is, and what it costs to share it, in microseconds.
const (
	stepOverhead  = 0.15
	shareOverhead = 0.5
)

// cost also returns the bytes of the packed weights, which the tasks share.
func (c *cpu) cost(tasks []task.Task, choice catalog.Choice, open bool) (total float64, bytes int64, ok bool) {
	for _, t := range tasks {
		p := &c.pipeline
		p.Reset()
		if !p.Append(t, choice) {
			return 0, 0, false
		}
		for i := range p.Stages {
			total += c.stageCost(&p.Stages[i], open)
			bytes = max(bytes, p.Stages[i].PackedBytes())
		}
	}
	if c.threads > 1 {
		total = min(total, total/(0.9*float64(c.threads))+shareOverhead)
	}
	return min(total+stepOverhead, hopeless), bytes, true
}

// stageCost takes arithmetic and traffic to overlap, though not perfectly.
func (c *cpu) stageCost(s *catalog.Stage, open bool) float64 {
	const unhidden, iterationOverhead = 0.12, 300 // the second in nanoseconds
	near, whole := 0.0, 0.0
	s.All(0, func(v *task.View) bool {
		if v.LineBuffer != 0 {
			near += float64(v.Bytes())
		} else {
			whole += float64(v.Bytes())
		}
		return true
	})
	if _, picks := s.Op.(task.Lookup); picks { // which reads no more of a table than it writes
		whole -= float64(max(s.In[0].Bytes()-s.Out.Bytes(), 0))
	}
	if s.Overwrites() {
		near, whole = near+float64(s.Out.Bytes()), whole-float64(s.Out.Bytes())
	}
	// The more that the tensors overflow a cache, the more comes from beyond it.
	overflow := func(cache int) float64 { return min(max(whole/float64(cache)-0.5, 0), 1) }
	l2, weights := c.Caches().L2, float64(s.WeightBytes())
	outer, memory := overflow(l2*c.threads), overflow(c.L3MiB<<20)
	traffic := (near+whole*(1-outer))/c.L2GBs + s.PrefetchPenalty()*whole*(max(outer-memory, 0)/c.OuterGBs+memory/c.MemoryGBs)
	// The threads divide the work, but share the way to memory: its rate grows only as about their cube root.
	fetch := weights / c.MemoryGBs
	if weights > float64(l2*c.threads) && c.threads > 1 {
		fetch *= float64(c.threads) / math.Cbrt(float64(c.threads))
	}
	traffic += fetch

	iterations, moved := s.HaloCopy(l2 / 4)
	if weights > float64(l2/4) {
		traffic += weights * float64(max(s.WeightPasses(), iterations)-1) / c.OuterGBs
	}
	if s.IsWinograd() && s.KR == 1 { // its transforms fill L2, and push line buffers out
		traffic += near / c.OuterGBs / unhidden
	}
	arithmetic := s.Cycles()*c.passes(s)/c.Gigahertz + float64(iterations-1)*iterationOverhead + 2*float64(moved)/c.L2GBs
	if s.MC > 0 && s.Lanes > c.PipeLanes { // its small tiles keep too few lines in flight to hide the penalty
		arithmetic += (s.PrefetchPenalty() - 1) * whole * outer / c.OuterGBs
	}
	if s.In[0].LineBuffer > 0 || s.Out.LineBuffer > 0 {
		arithmetic *= 1.02 // short iterations make ragged tiles
	}
	// Memory is not to be spent on a gain that the predictions cannot tell, so what a kernel adds to the weights is dearer.
	const addedBytesMargin, pairedMargin = 1.0 / 3, 0.05
	margin := addedBytesMargin * float64(s.AddedBytes()) / c.MemoryGBs
	if open { // the model's own weights are kept too, and other classes may pack them again
		margin *= 8
	}
	// Pairs take more instructions, so they lose a small gain when another thread shares the core, and are slower to pack.
	// A class of sizes that waits for memory chooses as larger ones will, so that they share one packing.
	if s.IsPaired() && open {
		arithmetic *= 1 + pairedMargin
	} else if s.IsPaired() {
		margin += pairedMargin * max(arithmetic, traffic)
	}
	return (max(arithmetic, traffic) + unhidden*min(arithmetic, traffic) + margin) / 1e3
}

// passes returns how long one of the stage's vectors keeps a pipe busy, in cycles.
func (c *cpu) passes(s *catalog.Stage) float64 {
	// Half-width vectors fill the same pipes with twice the instructions. That costs little on an idle
	// core, and a third when its other thread is busy, as a cloud's often is.
	const twiceTheInstructions = 1.25
	if s.KR == 2 && !s.SumsIntegers() && !s.ISA.Traits().AMX && c.BF16Dot > 1 {
		return c.BF16Dot * float64(max(s.Lanes/c.PipeLanes, 1))
	}
	split := c.ISA.Traits().Lanes > c.PipeLanes
	switch {
	case split && s.Lanes > c.PipeLanes:
		return float64(s.Lanes/c.PipeLanes) * (1 - s.HalfVectorShare()*(1-twiceTheInstructions/2))
	case split && s.ISA != asm.Go:
		return twiceTheInstructions
	}
	return 1
}
