// Package jit finds what the processor can run, and loads and calls generated routines.
package jit

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/arm64"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/x86"
)

// Host returns the instruction sets that this processor and system can run, best first.
// The last is always asm.Go.
func Host() []asm.ISA {
	x := &cpu.X86
	avx2 := x.HasAVX2 && x.HasFMA && x.HasF16C
	avx512 := avx2 && x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL
	bf16 := avx512 && x.HasAVX512VNNI && x.HasAVX512VBMI && x.HasAVX512BF16
	has := map[asm.ISA]bool{
		asm.SSE4:       x.HasSSE41 && x.HasSSE42,
		asm.AVX2:       avx2,
		asm.AVX2VNNI:   avx2 && x.HasAVXVNNI,
		asm.AVX512:     avx512,
		asm.AVX512VNNI: avx512 && x.HasAVX512VNNI,
		asm.AVX512VBMI: avx512 && x.HasAVX512VNNI && x.HasAVX512VBMI,
		asm.AVX512BF16: bf16,
		asm.AVX512AMX:  bf16 && x.HasAMXTile && x.HasAMXBF16 && x.HasAMXInt8 && mayUseAMX(),
		asm.NEONBF16:   cpu.ARM64.HasASIMDDP && cpuid.CPU.Has(cpuid.BF16),
		asm.NEON:       true, // Go itself needs it
		asm.NEONDot:    cpu.ARM64.HasASIMDDP,
	}
	var host []asm.ISA
	for _, isa := range asm.ISAs {
		if pages.CanProtect && isa.Arch() == runtime.GOARCH && has[isa] {
			host = append(host, isa)
		}
	}
	return append(host, asm.Go)
}

// NewAssembler returns an assembler for any instruction set, on any host.
// If isa has no vectors of that many lanes, its Finish says so.
func NewAssembler(isa asm.ISA, lanes int) asm.Assembler {
	if isa.Arch() == "arm64" && lanes == isa.Traits().Lanes {
		return arm64.New(isa)
	}
	return x86.New(isa, lanes)
}
