package profiles

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// AnalyticModel is the CostModel of the built-in kernels. It predicts their times from an embedded
// description of the machine, so it answers at once, and alike everywhere. It is safe for concurrent use.
type AnalyticModel struct {
	machine Machine
	cpu     *cpu
	gpu     *gpu

	mu sync.Mutex
	// cheapest holds a kernel, or one with no name, by the digest of each signature that was priced lately.
	cheapest map[uint64]Kernel
	// Room for one site's signature and kernels.
	key     []byte
	offered []Kernel
}

// Analytic returns the analytic model of a machine.
func Analytic(m Machine) (_ *AnalyticModel, err error) {
	defer panics.Catch(&err)
	if m.Target, err = ParseTarget(string(m.Target)); err != nil {
		return nil, err
	}
	c := &AnalyticModel{cheapest: map[uint64]Kernel{}}
	if c.cpu, err = newCPU(m); err == nil && m.Target.Device() != graph.CPU {
		c.gpu, err = newGPU(m)
	}
	if err != nil {
		return nil, err
	}
	c.machine = m
	c.machine.ISA = string(c.cpu.ISA)
	return c, nil
}

// Kernel implements CostModel.
func (c *AnalyticModel) Kernel(s Site) (Kernel, bool) {
	tasks, k := c.work(&s)
	if tasks != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		k = c.first(tasks, &s)
	}
	return s.withMargin(k), k.Name != ""
}

// Kernels returns each algorithm that can serve a site, the cheapest first.
func (c *AnalyticModel) Kernels(s Site) []Kernel {
	kernels := c.all(&s)
	for i, k := range kernels {
		kernels[i] = s.withMargin(k)
	}
	return kernels
}

// formatChangeMargin is the least difference between two kernels that the predictions can tell.
const formatChangeMargin = 0.03

// withMargin takes a change of format to be at the slow end of its prediction, so that a plan
// makes one only for a gain that the model can tell.
func (s *Site) withMargin(k Kernel) Kernel {
	if s.Format.IsHybrid() {
		k.Cost = min(k.Cost*(1+formatChangeMargin), hopeless)
	}
	return k
}

// Restructures implements Restructurer.
func (c *AnalyticModel) Restructures() Restructuring {
	onCPU := c.machine.Target.Device() == graph.CPU
	// The kernels take long chains of post-ops, which as good as never run faster apart.
	return Restructuring{Attention: onCPU, Products: true, FewChannels: onCPU, ByteMatMul: onCPU && catalog.MultipliesBytes(c.cpu.ISA), MaxUnfused: 5}
}

// Signs implements Signer.
func (c *AnalyticModel) Signs(m CostModel) bool { return m == CostModel(c) }

// Variants returns the other knob settings of a site's kernel that are worth timing.
func (c *AnalyticModel) Variants(s Site, kernel string) []Kernel {
	if s.Device != graph.CPU && s.From == s.Device {
		return sameFamily(c.all(&s), kernel)
	}
	if tasks, ok := s.tasks(); ok && len(tasks) > 0 && s.Device == graph.CPU && s.From == graph.CPU {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.cpu.variants(tasks, kernel, s.Open)
	}
	return nil
}

// Signature returns a short name that sites share if their kernels take the same time.
// It is empty for a site with no kernel to time, and may differ between releases.
func (c *AnalyticModel) Signature(s Site) string {
	tasks, _ := c.work(&s)
	if tasks == nil {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first(tasks, &s).Name == "" {
		return ""
	}
	digest := sha256.Sum256(c.key)
	return hex.EncodeToString(digest[:12])
}

// hopeless caps a prediction, in microseconds, so that one absurd choice does not spoil a plan.
const hopeless = 1e10

// work returns the tasks that a site's kernels are priced on. If there are none, it returns
// the site's only kernel, which has no name if nothing can serve the site.
func (c *AnalyticModel) work(s *Site) ([]task.Task, Kernel) {
	onCPU := s.Device == graph.CPU
	switch _, constant := s.Op.(opr.Constant); {
	case !c.has(s.Device) || !c.has(s.From) || (s.FusedIn || s.FusedOut) && !c.fuses(s) || (s.SummedIn || s.SummedOut) && s.Device != graph.CUDA:
		return nil, Kernel{}
	case slices.ContainsFunc(s.Out, func(t graph.Type) bool { return t.Dynamic }):
		return nil, s.dynamic()
	case s.From != s.Device && (s.Format.IsHybrid() || len(s.In) != 1):
		return nil, Kernel{}
	case s.From != s.Device:
		return nil, c.gpu.transfer(s.In[0].Bytes())
	case constant:
		return nil, Kernel{Name: View}
	}
	switch tasks, ok := s.tasks(); {
	case ok && len(tasks) == 0:
		return nil, Kernel{Name: View}
	case !ok && onCPU && !s.FusedIn && !s.FusedOut:
		return nil, s.reference()
	case !ok || s.FusedOut && len(tasks) > 1:
		return nil, Kernel{}
	default:
		return tasks, Kernel{}
	}
}

// all returns a site's kernels, the cheapest first.
func (c *AnalyticModel) all(s *Site) []Kernel {
	tasks, only := c.work(s)
	if only.Name != "" {
		return []Kernel{only}
	}
	if tasks == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Device == graph.CPU {
		return c.cpu.kernels(nil, tasks, s.Open)
	}
	return c.gpu.appendKernels(nil, tasks, s, true)
}

// maxRemembered keeps the table of prices in the processor's cache. A larger one is slower than pricing again.
const maxRemembered = 1 << 13

// signatureSeed is secret, so among a million signatures two digests collide with a chance under 10^-7.
var signatureSeed = maphash.MakeSeed()

// first works the cheapest kernel out once for all the tasks that are alike, and leaves their
// signature in c.key. The analytic model must be locked.
func (c *AnalyticModel) first(tasks []task.Task, s *Site) Kernel {
	c.key = append(c.key[:0], s.Device...)
	if s.SummedIn || s.SummedOut {
		c.key = append(c.key, " summed"...)
	}
	if s.Precision == formats.TF32 {
		c.key = append(c.key, " tf32"...)
	}
	for i := range tasks {
		c.key = tasks[i].AppendSignature(c.key)
	}
	digest := maphash.Bytes(signatureSeed, c.key)
	if s.Open {
		digest = ^digest
	}
	k, known := c.cheapest[digest]
	if known {
		return k
	}
	if s.Device == graph.CPU {
		c.offered = c.cpu.kernels(c.offered, tasks, s.Open)
	} else {
		c.offered = c.gpu.appendKernels(c.offered[:0], tasks, s, false)
	}
	if len(c.offered) > 0 {
		k = c.offered[0]
	}
	if len(c.cheapest) == maxRemembered {
		clear(c.cheapest)
	}
	c.cheapest[digest] = k
	return k
}

func (c *AnalyticModel) has(d graph.Device) bool {
	return d == graph.CPU || d == c.machine.Target.Device()
}

func (c *AnalyticModel) fuses(s *Site) bool {
	if s.Device != graph.CPU {
		// Only a depthwise convolution fuses, into a pointwise one. That spares lowering most sites.
		op, convolves := s.Op.(opr.Convolver)
		return convolves && s.Device == graph.CUDA && (!s.FusedOut || !s.FusedIn && op.Common().Groups == s.Out[0].Shape[formats.C])
	}
	worth := func(t graph.Type) bool { return t.Format != formats.NCHW && c.cpu.worthFusing(t) }
	return (!s.FusedIn || lower.ReadsRows(s.Op) && worth(s.In[0])) && (!s.FusedOut || lower.WritesRows(s.Op) && worth(s.Out[0]))
}

// tasks returns no task for a site that needs no work, and false for one that no kernel can do.
func (s *Site) tasks() ([]task.Task, bool) {
	general := func(t graph.Type) bool {
		return !t.Format.IsBasic() && (s.Device != graph.CPU || !t.Format.IsBasicVolume())
	}
	if len(s.Out) != 1 || general(s.Out[0]) || slices.ContainsFunc(s.In, general) {
		return nil, false
	}
	in, out := lower.Dense(s.In, 2), lower.Whole(s.Out[0], 1)
	if len(in) == 1 && !s.FusedIn && !s.FusedOut && !s.OwnOut {
		if view, ok := lower.Alias(s.Op, in[0], s.Out[0]); ok && view.Usable(s.DenseOut) {
			return nil, true
		}
	}
	if concat, ok := s.Op.(opr.Concat); ok && len(s.InPlace) == len(in) {
		parts, _ := lower.Parts(concat, in, out)
		for i, part := range parts {
			if s.InPlace[i] && part.Usable(false) {
				in[i] = part
			}
		}
	}
	for i := 1; s.SameInputs && i < len(in); i++ {
		in[i].Buffer = in[0].Buffer
	}
	if s.FusedIn {
		in[0].LineBuffer = 1
	}
	if s.FusedOut {
		out.LineBuffer = 2
	}
	tasks, ok := lower.Tasks(s.Op, in, out)
	return tasks, ok && (s.Device == graph.CPU || !lower.NeedsCPU(s.Op, out, tasks))
}

// reference offers the reference evaluator, which works row-major.
func (s *Site) reference() Kernel {
	const perElement, perOperation = 0.02, 0.002 // microseconds
	cost := 1.0
	for _, t := range slices.Concat(s.In, s.Out) {
		if t.Format != formats.NCHW && s.Op.Kind() != graph.RelayoutKind {
			return Kernel{}
		}
		cost += perElement * float64(t.Shape.Size())
	}
	if counter, ok := s.Op.(graph.WorkCounter); ok {
		cost += perOperation * counter.Work(s.In, s.Out)
	}
	return Kernel{Name: Reference, Cost: min(cost, hopeless)}
}
