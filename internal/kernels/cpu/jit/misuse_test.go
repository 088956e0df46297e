package jit_test

import (
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
)

func TestFinishReportsMisuse(t *testing.T) {
	type assembler = asm.Assembler
	var m asm.Mem
	for _, isa := range baseISAs {
		for want, misuse := range map[string]func(assembler){
			"vector register is":            func(a assembler) { a.Zero(asm.Vec(a.Traits().Vecs)) },
			"general register is 12":        func(a assembler) { a.Prefetch(asm.Mem{Base: asm.Regs}) },
			"general register is 255":       func(a assembler) { a.Address(asm.Pool, m) },
			"argument is 13":                func(a assembler) { a.Arg(0, 13) },
			"loop of 0":                     func(a assembler) { a.Loop(0, 0, func() {}) },
			"number of constant words is 0": func(a assembler) { a.Const() },
			"number of constant words is 5": func(a assembler) { a.Const(1, 2, 3, 4, 5) },
			"byte count is 17":              func(a assembler) { a.Load(0, m, 17) },
			"byte count is -1":              func(a assembler) { a.Store(m, 0, -1) },
			"store to the constant pool":    func(a assembler) { a.Store(a.Const(1), 0, 4) },
			"unary operation is 99":         func(a assembler) { a.Unary(99, 0, 0) },
			"binary operation is 99":        func(a assembler) { a.Binary(99, 0, 0, m) },
			"widening is 99":                func(a assembler) { a.Widen(99, 0, m) },
			"type asm.Splat":                func(a assembler) { a.Horner(0, 0, asm.Splat(m)) },
			"type asm.Lane":                 func(a assembler) { a.Blend(0, 0, asm.Lane{}, 1) },
			"type <nil>":                    func(a assembler) { a.MulAdd(0, 0, nil) },
			"Pick is given register 1":      func(a assembler) { a.Pick(1, asm.Vec(1), []int{0, 0, 0, 0}) },
			"Pick of 1 lanes":               func(a assembler) { a.Pick(1, m, []int{0}) },
			"picked lane is 4":              func(a assembler) { a.Pick(1, m, []int{0, 0, 0, 4}) },
			"Transpose of 1 rows":           func(a assembler) { a.Transpose([]asm.Vec{0}, 1) },
			"Transpose is given register 3": func(a assembler) { a.Transpose([]asm.Vec{0, 1, 2, 3}, 3) },
			"Narrow of 3":                   func(a assembler) { a.Narrow([]asm.Vec{0, 1, 2}, true, 3) },
			"Narrow is given register 0":    func(a assembler) { a.Narrow([]asm.Vec{0, 0}, true, 3) },
			"no product 1":                  func(a assembler) { a.Dot(asm.Quads, 0, 1, m, 2) },
		} {
			a := jit.NewAssembler(isa, 4)
			misuse(a)
			if _, err := a.Finish(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: error %v, want %q", isa, err, want)
			}
		}
	}
}

func TestFinishReportsMissingWidth(t *testing.T) {
	for isa, lanes := range map[asm.ISA]int{asm.Go: 1, "mmx": 4, asm.SSE4: 8, asm.AVX2: 16, asm.AVX512: 12, asm.NEON: 8} {
		a := jit.NewAssembler(isa, lanes)
		a.Load(0, a.Const(1), 16)
		if _, err := a.Finish(); err == nil || !strings.Contains(err.Error(), "no vectors of") {
			t.Errorf("%d lanes of %s: error %v", lanes, isa, err)
		}
	}
}
