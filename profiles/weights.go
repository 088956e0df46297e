package profiles

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// WeightPacker is a [CostModel] whose kernels take a convolution's weights in a format of their own.
// Those of any other take them as they are stored.
type WeightPacker interface {
	CostModel
	// WeightFormat returns the format, as in OIHW16i16o, for the kernel that Kernel gave for the site.
	// It is asked only about the sites of a plan. The empty format stands for the stored order.
	WeightFormat(s Site) formats.Format
}

// MemoryTrader is a [CostModel] with kernels that are slower than the cheapest, but hold fewer bytes.
type MemoryTrader interface {
	CostModel
	// Tradeoffs returns kernels for the site, the cheapest first. It is asked only under a memory limit,
	// where Kernel has given one with WeightBytes.
	Tradeoffs(s Site) []Kernel
}

// Tradeoffs implements MemoryTrader. A GPU's kernels all hold their weights as they are stored, but for padding.
func (c *AnalyticModel) Tradeoffs(s Site) []Kernel {
	if s.Device != graph.CPU {
		return nil
	}
	return c.Kernels(s)
}
