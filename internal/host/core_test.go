package host

import (
	"testing"

	"github.com/klauspost/cpuid/v2"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

func TestCoreIsTheProcessorsOwn(t *testing.T) {
	zen4 := cpuid.CPUInfo{VendorID: cpuid.AMD, Family: 0x19}
	zen4.Enable(cpuid.AVX512F)
	for _, c := range []struct {
		cpu        cpuid.CPUInfo
		isa        asm.ISA
		reportedL2 int
		name       string
		l2         int
	}{
		{cpuid.CPUInfo{VendorID: cpuid.AMD, Family: 0x19}, asm.AVX2, 512, "zen3", 512},
		{zen4, asm.AVX512BF16, 1024, "zen4", 1024},
		{zen4, asm.SSE4, 1024, "sse4", 1024},
		{cpuid.CPUInfo{VendorID: cpuid.AMD, Family: 0x1a}, asm.AVX512, 0, "zen5", 1024},
		{cpuid.CPUInfo{VendorID: cpuid.AMD, Family: 0x17}, asm.AVX2, 512, "avx2", 512},
		{cpuid.CPUInfo{VendorID: cpuid.Intel, BrandName: "INTEL(R) XEON(R) PLATINUM 8581C"}, asm.AVX512VNNI, 2048, "intel-server", 2048},
		{cpuid.CPUInfo{VendorID: cpuid.Intel, BrandName: "Intel(R) Core(TM) i7-8700"}, asm.AVX2, 256, "intel-desktop", 256},
		{cpuid.CPUInfo{VendorID: cpuid.ARM, Model: 0xd0c1}, asm.NEONDot, 0, "neoverse-n", 1024},
		{cpuid.CPUInfo{VendorID: cpuid.ARM, Model: 0xd401}, asm.NEONBF16, 0, "neoverse-v", 1024},
		{cpuid.CPUInfo{VendorID: cpuid.ARM, Model: 0xd083}, asm.NEON, 0, "neon", 512},
		{cpuid.CPUInfo{BrandName: "Apple M2"}, asm.NEONDot, 4096, "apple", 2048},
	} {
		c.cpu.Cache.L1D, c.cpu.Cache.L2 = 32<<10, c.reportedL2<<10
		core, err := coreOf(&c.cpu, c.isa)
		if err != nil || core.Validate() != nil || core.Name != c.name || core.L2KiB != c.l2 {
			t.Errorf("got %+v, %v; want %s with %d KiB of L2", core, err, c.name, c.l2)
		}
	}
}
