// Package processor describes processors' cores. The cost model prices
// kernels on one, and the compiler fits line buffers to the same caches.
package processor

import (
	_ "embed"
	"fmt"
	"slices"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
)

// Core is one entry of cores.yaml, which explains the fields.
type Core struct {
	Name      string
	Fitted    bool
	Gigahertz float64
	PipeLanes int     `yaml:"pipe_lanes"`
	L1KiB     int     `yaml:"l1_kib"`
	L2KiB     int     `yaml:"l2_kib"`
	L3MiB     int     `yaml:"l3_mib"`
	L2GBs     float64 `yaml:"l2_gbs"`
	OuterGBs  float64 `yaml:"outer_gbs"`
	MemoryGBs float64 `yaml:"memory_gbs"`
	BF16Dot   float64 `yaml:"bf16_dot"`
	Adders    bool
}

//go:embed cores.yaml
var file []byte

var cores = sync.OnceValues(func() (all []Core, err error) {
	err = yaml.Unmarshal(file, &all)
	return all, err
})

// Typical returns the core that stands for those with an instruction set.
func Typical(isa asm.ISA) (Core, error) {
	if isa.Traits().AMX {
		return Named("intel-server")
	}
	return Named(string(isa.Base()))
}

// Named returns an entry of cores.yaml.
func Named(name string) (Core, error) {
	all, err := cores()
	if err != nil {
		return Core{}, err
	}
	i := slices.IndexFunc(all, func(c Core) bool { return c.Name == name })
	if i < 0 {
		return Core{}, fmt.Errorf("no core called %q is described", name)
	}
	return all[i], nil
}

// Validate refuses figures that no kernel could be priced on.
func (c *Core) Validate() error {
	const mostKiB = 1 << 20
	sizes := []int{c.PipeLanes, c.L1KiB, c.L2KiB, c.L3MiB}
	if !(min(c.Gigahertz, c.L2GBs, c.OuterGBs, c.MemoryGBs) > 0) || slices.Min(sizes) < 1 || slices.Max(sizes) > mostKiB {
		return fmt.Errorf("core %q: every figure must be positive, and no size over %d", c.Name, mostKiB)
	}
	return nil
}

// Caches returns the sizes of the core's own caches.
func (c *Core) Caches() catalog.Caches { return catalog.Caches{L1: c.L1KiB << 10, L2: c.L2KiB << 10} }
