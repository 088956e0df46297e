package jit_test

import (
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
)

func TestFinishReportsMisuse(t *testing.T) {
	type asm = vasm.Assembler
	var m vasm.Mem
	for _, isa := range families {
		for want, misuse := range map[string]func(asm){
			"vector register is":            func(a asm) { a.Zero(vasm.Vec(a.Traits().Vecs)) },
			"general register is 12":        func(a asm) { a.Prefetch(vasm.Mem{Base: vasm.Regs}) },
			"general register is 255":       func(a asm) { a.Address(vasm.Pool, m) },
			"argument is 12":                func(a asm) { a.Arg(0, 12) },
			"loop of 0":                     func(a asm) { a.Loop(0, 0, func() {}) },
			"number of constant words is 0": func(a asm) { a.Const() },
			"number of constant words is 5": func(a asm) { a.Const(1, 2, 3, 4, 5) },
			"byte count is 17":              func(a asm) { a.Load(0, m, 17) },
			"byte count is -1":              func(a asm) { a.Store(m, 0, -1) },
			"store to the constant pool":    func(a asm) { a.Store(a.Const(1), 0, 4) },
			"unary operation is 99":         func(a asm) { a.Unary(99, 0, 0) },
			"binary operation is 99":        func(a asm) { a.Binary(99, 0, 0, m) },
			"widening is 99":                func(a asm) { a.Widen(99, 0, m) },
			"type vasm.Splat":               func(a asm) { a.Binary(vasm.Add, 0, 0, vasm.Splat(m)) },
			"type vasm.Lane":                func(a asm) { a.Blend(0, 0, vasm.Lane{}, 1) },
			"type <nil>":                    func(a asm) { a.MulAdd(0, 0, nil) },
			"Pick is given register 1":      func(a asm) { a.Pick(1, vasm.Vec(1), []int{0, 0, 0, 0}) },
			"Pick of 1 lanes":               func(a asm) { a.Pick(1, m, []int{0}) },
			"picked lane is 4":              func(a asm) { a.Pick(1, m, []int{0, 0, 0, 4}) },
			"Transpose of 1 rows":           func(a asm) { a.Transpose([]vasm.Vec{0}, 1) },
			"Transpose is given register 3": func(a asm) { a.Transpose([]vasm.Vec{0, 1, 2, 3}, 3) },
			"Narrow of 3":                   func(a asm) { a.Narrow([]vasm.Vec{0, 1, 2}, true, 3) },
			"Narrow is given register 0":    func(a asm) { a.Narrow([]vasm.Vec{0, 0}, true, 3) },
			"no product 1":                  func(a asm) { a.Dot(vasm.Quads, 0, 1, m, 2) },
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
	for isa, lanes := range map[vasm.ISA]int{vasm.Go: 1, "mmx": 4, vasm.SSE4: 8, vasm.AVX2: 16, vasm.AVX512: 12, vasm.NEON: 8} {
		a := jit.NewAssembler(isa, lanes)
		a.Load(0, a.Const(1), 16)
		if _, err := a.Finish(); err == nil || !strings.Contains(err.Error(), "no vectors of") {
			t.Errorf("%d lanes of %s: error %v", lanes, isa, err)
		}
	}
}
