// Package jit finds what the processor can run, and loads and calls generated routines.
package jit

import (
	"runtime"

	"golang.org/x/sys/cpu"

	"github.com/layoutopt/layoutopt/internal/kernels/arm64"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
	"github.com/layoutopt/layoutopt/internal/kernels/x86"
	"github.com/layoutopt/layoutopt/internal/pages"
)

// Host returns the instruction sets that this processor and system can run, best first.
// The last is always vasm.Go.
func Host() []vasm.ISA {
	x := &cpu.X86
	avx2 := x.HasAVX2 && x.HasFMA
	avx512 := avx2 && x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL
	has := map[vasm.ISA]bool{
		vasm.SSE4:       x.HasSSE41 && x.HasSSE42,
		vasm.AVX2:       avx2,
		vasm.AVX2VNNI:   avx2 && x.HasAVXVNNI,
		vasm.AVX512:     avx512,
		vasm.AVX512VNNI: avx512 && x.HasAVX512VNNI,
		vasm.NEON:       true, // Go itself needs it
		vasm.NEONDot:    cpu.ARM64.HasASIMDDP,
	}
	var host []vasm.ISA
	for _, isa := range vasm.ISAs {
		if pages.CanProtect && isa.Arch() == runtime.GOARCH && has[isa] {
			host = append(host, isa)
		}
	}
	return append(host, vasm.Go)
}

// NewAssembler returns an assembler for any instruction set, on any host.
// If isa has no vectors of that many lanes, its Finish says so.
func NewAssembler(isa vasm.ISA, lanes int) vasm.Assembler {
	if isa.Arch() == "arm64" && lanes == isa.Traits().Lanes {
		return arm64.New(isa)
	}
	return x86.New(isa, lanes)
}
