// Package processor describes a typical core for each instruction set. The cost model prices
// kernels on it, and the compiler fits line buffers to the same caches.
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
	ISA       asm.ISA
	Gigahertz float64
	L1KiB     int     `yaml:"l1_kib"`
	L2KiB     int     `yaml:"l2_kib"`
	L3MiB     int     `yaml:"l3_mib"`
	L2GBs     float64 `yaml:"l2_gbs"`
	OuterGBs  float64 `yaml:"outer_gbs"`
	MemoryGBs float64 `yaml:"memory_gbs"`
}

//go:embed cores.yaml
var file []byte

var cores = sync.OnceValues(func() (all []Core, err error) {
	err = yaml.Unmarshal(file, &all)
	return all, err
})

// Typical returns the core that stands for those with an instruction set.
func Typical(isa asm.ISA) (Core, error) {
	all, err := cores()
	if err != nil {
		return Core{}, err
	}
	i := slices.IndexFunc(all, func(c Core) bool { return c.ISA == isa.Family() })
	if i < 0 {
		return Core{}, fmt.Errorf("no core with the instruction set %q is described", isa)
	}
	c := all[i]
	c.ISA = isa
	return c, nil
}

// Caches returns the sizes of the core's own caches.
func (c *Core) Caches() catalog.Caches { return catalog.Caches{L1: c.L1KiB << 10, L2: c.L2KiB << 10} }
