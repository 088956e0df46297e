package profiles

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// Catalogue is the CostModel of the built-in kernels. It predicts their times from an embedded
// description of the machine, so it answers at once, and alike everywhere. It is safe for concurrent use.
type Catalogue struct {
	target Target
	cpu    *cpu
	gpu    *gpu

	mu    sync.Mutex
	known map[string]offer // by signature
	key   []byte           // room for one
}

// Analytic returns the catalogue of a machine.
func Analytic(m Machine) (*Catalogue, error) {
	var err error
	if m.Target, err = ParseTarget(string(m.Target)); err != nil {
		return nil, err
	}
	c := &Catalogue{target: m.Target, known: map[string]offer{}}
	if c.cpu, err = newCPU(m); err == nil && m.Target.Device() != graph.CPU {
		c.gpu, err = newGPU(m)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Kernel implements CostModel.
func (c *Catalogue) Kernel(s Site) (Kernel, bool) {
	if offered := c.offers(s).kernels; len(offered) > 0 {
		return s.withMargin(offered[0]), true
	}
	return Kernel{}, false
}

// Kernels returns each algorithm that can serve a site, the cheapest first.
func (c *Catalogue) Kernels(s Site) []Kernel {
	kernels := slices.Clone(c.offers(s).kernels)
	for i, k := range kernels {
		kernels[i] = s.withMargin(k)
	}
	return kernels
}

// formatChangeMargin is the least difference between two kernels that the predictions can tell.
const formatChangeMargin = 0.03

// withMargin takes a change of format to be at the slow end of its prediction, so that a plan
// makes one only for a gain that the model can tell.
func (s Site) withMargin(k Kernel) Kernel {
	if s.Format.IsHybrid() {
		k.Cost = min(k.Cost*(1+formatChangeMargin), hopeless)
	}
	return k
}

// Restructures implements Restructurer.
func (c *Catalogue) Restructures() Restructuring {
	onCPU := c.target.Device() == graph.CPU
	return Restructuring{Attention: onCPU, Products: true, ByteMatMul: onCPU && catalog.MultipliesBytes(c.cpu.ISA)}
}

// Variants returns the other knob settings of a site's kernel that are worth timing.
func (c *Catalogue) Variants(s Site, kernel string) []Kernel {
	if s.Device != graph.CPU && s.From == s.Device {
		return sameFamily(c.offers(s).kernels, kernel)
	}
	if tasks, ok := s.tasks(); ok && len(tasks) > 0 && s.Device == graph.CPU && s.From == graph.CPU {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.cpu.variants(tasks, kernel)
	}
	return nil
}

// Signature returns a short name that sites share if their kernels take the same time.
// It is empty for a site with no kernel to time, and may differ between releases.
func (c *Catalogue) Signature(s Site) string {
	if o := c.offers(s); len(o.kernels) > 0 && o.signature != "" {
		digest := sha256.Sum256([]byte(o.signature))
		return hex.EncodeToString(digest[:12])
	}
	return ""
}

// hopeless caps a prediction, in microseconds, so that one absurd choice does not spoil a plan.
const hopeless = 1e10

// offer is the kernels for a site, and the site's signature in full if they do any work.
type offer struct {
	kernels   []Kernel
	signature string
}

var free = offer{kernels: []Kernel{{Name: View}}}

func (c *Catalogue) offers(s Site) offer {
	onCPU := s.Device == graph.CPU
	switch _, constant := s.Op.(opr.Constant); {
	case !c.has(s.Device) || !c.has(s.From) || (s.FusedIn || s.FusedOut) && !c.fuses(s) || (s.SummedIn || s.SummedOut) && s.Device != graph.CUDA:
		return offer{}
	case slices.ContainsFunc(s.Out, func(t graph.Type) bool { return t.Dynamic }):
		return offer{kernels: s.dynamic()}
	case s.From != s.Device && (s.Format.IsHybrid() || len(s.In) != 1):
		return offer{}
	case s.From != s.Device:
		return offer{kernels: []Kernel{c.gpu.transfer(s.In[0].Bytes())}}
	case constant:
		return free
	}
	switch tasks, ok := s.tasks(); {
	case ok && len(tasks) == 0:
		return free
	case !ok && onCPU && !s.FusedIn && !s.FusedOut:
		return offer{kernels: s.reference()}
	case !ok || s.FusedOut && len(tasks) > 1:
		return offer{}
	default:
		return c.priced(tasks, s)
	}
}

// priced works an offer out once for all the tasks that are alike.
func (c *Catalogue) priced(tasks []task.Task, s Site) offer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.key = append(c.key[:0], s.Device...)
	if s.SummedIn || s.SummedOut {
		c.key = append(c.key, " summed"...)
	}
	for i := range tasks {
		c.key = tasks[i].AppendSignature(c.key)
	}
	o, ok := c.known[string(c.key)]
	if ok {
		return o
	}
	o.signature = string(c.key)
	if s.Device == graph.CPU {
		o.kernels = c.cpu.kernels(tasks)
	} else {
		o.kernels = c.gpu.kernels(tasks, s)
	}
	c.known[o.signature] = o
	return o
}

func (c *Catalogue) has(d graph.Device) bool { return d == graph.CPU || d == c.target.Device() }

func (c *Catalogue) fuses(s Site) bool {
	if s.Device != graph.CPU {
		_, convolves := s.Op.(opr.Convolver)
		return convolves && s.Device == graph.CUDA
	}
	worth := func(t graph.Type) bool { return t.Format != formats.NCHW && c.cpu.worthFusing(t) }
	return (!s.FusedIn || lower.ReadsRows(s.Op) && worth(s.In[0])) && (!s.FusedOut || lower.WritesRows(s.Op) && worth(s.Out[0]))
}

// tasks returns no task for a site that needs no work, and false for one that no kernel can do.
func (s Site) tasks() ([]task.Task, bool) {
	general := func(t graph.Type) bool { return !t.Format.IsBasic() }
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
	return lower.Tasks(s.Op, in, out)
}

// reference offers the reference evaluator, which works row-major.
func (s Site) reference() []Kernel {
	const perElement, perOperation = 0.02, 0.002 // microseconds
	cost := 1.0
	for _, t := range slices.Concat(s.In, s.Out) {
		if t.Format != formats.NCHW && s.Op.Kind() != graph.RelayoutKind {
			return nil
		}
		cost += perElement * float64(t.Shape.Size())
	}
	if counter, ok := s.Op.(graph.WorkCounter); ok {
		cost += perOperation * counter.Work(s.In, s.Out)
	}
	return []Kernel{{Reference, min(cost, hopeless)}}
}
