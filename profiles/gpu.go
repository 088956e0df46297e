package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// gpu prices the kernels of a described device.
type gpu struct {
	catalog.Pricer // under the analytic's lock, as names is
	guessed        bool
	names          map[catalog.Kernel]string // which many sites share
}

func newGPU(m Machine) (*gpu, error) {
	if m.Target != CUDA && m.Target != OpenCL {
		return nil, fmt.Errorf("target %s has no GPU", m.Target)
	}
	d, err := catalog.Describe(catalog.API(m.Target), m.GPU)
	if err != nil {
		return nil, err
	}
	d.Without = m.Without
	if m.Target == CUDA {
		d.Capability = cmp.Or(catalog.Capability(m.Capability), d.Capability)
	}
	return &gpu{catalog.Pricer{Device: d}, m.GPU != "" && strings.HasPrefix(d.Name, "generic") && !strings.EqualFold(m.GPU, d.Name), map[catalog.Kernel]string{}}, nil
}

// appendKernels appends the kernels that can run one node's tasks, the default and cheapest first, or only that one.
func (g *gpu) appendKernels(offered []Kernel, tasks []task.Task, s *Site, all bool) []Kernel {
	summed := s.SummedIn || s.SummedOut
	g.TF32 = s.Precision == formats.TF32
	if all {
		for _, o := range g.All(tasks, summed) {
			offered = append(offered, g.named(o, &tasks[0]))
		}
	} else if o, ok := g.First(tasks, summed); ok {
		offered = append(offered, g.named(o, &tasks[0]))
	}
	return offered
}

func (g *gpu) named(o catalog.Offer, t *task.Task) Kernel {
	name, known := g.names[o.Kernel]
	if !known {
		name = o.String()
		g.names[o.Kernel] = name
	}
	return Kernel{name, o.Cost, catalog.PackedBytes(t)}
}

// sameFamily returns the other kernels of one's family, however dear the model takes them to be.
func sameFamily(offered []Kernel, name string) []Kernel {
	family, _, _ := strings.Cut(name, "/")
	return slices.DeleteFunc(offered, func(k Kernel) bool { return k.Name == name || !strings.HasPrefix(k.Name, family+"/") })
}

// transfer returns the price of an upload or a download.
func (g *gpu) transfer(bytes int) Kernel {
	return Kernel{Name: "transfer/" + string(g.API), Cost: g.TransferCost(bytes)}
}

// GuessesGPU reports whether the machine names a GPU that has no description, so that the generic one stands in.
func (c *AnalyticModel) GuessesGPU() bool { return c.gpu != nil && c.gpu.guessed }
