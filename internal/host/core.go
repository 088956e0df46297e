package host

import (
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/processor"
)

// Core describes this machine's core as it runs an instruction set.
func Core(isa asm.ISA) (processor.Core, error) { return coreOf(&cpuid.CPU, isa) }

func coreOf(cpu *cpuid.CPUInfo, isa asm.ISA) (processor.Core, error) {
	name := microarchitecture(cpu)
	// The entries are for kernels that have a fused multiply-add.
	base := isa.Base()
	if name == "" || base == asm.Go || base == asm.SSE4 {
		name = string(base)
	}
	core, err := processor.Named(name)
	// A larger L2 is shared by a cluster of cores, and a processor with two kinds of core may report either's.
	const leastL1, leastL2, mostL2 = 16 << 10, 128 << 10, 2 << 20
	if cpu.Cache.L1D >= leastL1 && cpu.Cache.L2 >= leastL2 && cpu.Cache.L2 <= mostL2 {
		core.L1KiB, core.L2KiB = cpu.Cache.L1D>>10, cpu.Cache.L2>>10
	}
	return core, err
}

// microarchitecture returns the name of the processor's entry in cores.yaml, or "" if it has none.
func microarchitecture(cpu *cpuid.CPUInfo) string {
	const zen3And4, zen5 = 0x19, 0x1a // CPUID families
	switch {
	case strings.HasPrefix(cpu.BrandName, "Apple"):
		return "apple"
	case cpu.VendorID == cpuid.ARM:
		return neoverse[cpu.Model>>4]
	case cpu.VendorID == cpuid.AMD && cpu.Family >= zen5:
		return "zen5"
	case cpu.VendorID == cpuid.AMD && cpu.Family == zen3And4 && cpu.Has(cpuid.AVX512F):
		return "zen4"
	case cpu.VendorID == cpuid.AMD && cpu.Family == zen3And4:
		return "zen3"
	case cpu.VendorID == cpuid.Intel && strings.Contains(strings.ToLower(cpu.BrandName), "xeon"):
		return "intel-server"
	case cpu.VendorID == cpuid.Intel:
		return "intel-desktop"
	}
	return ""
}

// neoverse maps the part numbers in MIDR_EL1 of N1, N2, N3, V1, V2 and V3.
var neoverse = map[int]string{
	0xd0c: "neoverse-n", 0xd49: "neoverse-n", 0xd8e: "neoverse-n",
	0xd40: "neoverse-v", 0xd4f: "neoverse-v", 0xd84: "neoverse-v",
}
