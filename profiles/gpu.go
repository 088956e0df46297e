package profiles

import (
	"fmt"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// gpu prices the kernels of a described device.
type gpu struct{ *catalog.Device }

func newGPU(m Machine) (*gpu, error) {
	if m.Target != CUDA && m.Target != OpenCL {
		return nil, fmt.Errorf("target %s has no GPU", m.Target)
	}
	d, err := catalog.Describe(catalog.API(m.Target), m.GPU)
	return &gpu{d}, err
}

// maxGPUKernels bounds what tuning has to compile and time at one site.
const maxGPUKernels = 12

// kernels returns the kernels that can run one node's tasks, the default and cheapest first.
func (g *gpu) kernels(tasks []task.Task) (offered []Kernel) {
	offers := g.Offers(tasks)
	for _, o := range offers[:min(len(offers), maxGPUKernels)] {
		offered = append(offered, Kernel{o.String(), o.Cost})
	}
	return offered
}

// transfer returns the price of an upload or a download.
func (g *gpu) transfer(bytes int) Kernel {
	return Kernel{"transfer/" + string(g.API), g.TransferCost(bytes)}
}
