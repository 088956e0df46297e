package x86

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/testutil/emulator"
)

// walk calls visit on each instruction of a routine before its RET.
func walk(t *testing.T, a asm.Assembler, visit func(at int, inst x86asm.Inst)) []byte {
	t.Helper()
	code, err := a.Finish()
	if err != nil {
		t.Fatal(err)
	}
	for at := 0; ; {
		inst, err := emulator.Decode(code[at:])
		if err != nil {
			t.Fatalf("byte %d: %v", at, err)
		}
		if inst.Op == x86asm.RET {
			return code
		}
		visit(at, inst)
		at += inst.Len
	}
}

// The wanted bytes were checked with GNU objdump.
func TestChosenEncodings(t *testing.T) {
	at := func(disp int) asm.Mem { return asm.Mem{Disp: disp} }
	for _, test := range []struct {
		name    string
		isa     asm.ISA
		lanes   int
		program func(asm.Assembler)
		want    string
	}{
		{"two-byte VEX", asm.AVX2, 8, func(a asm.Assembler) { a.Binary(asm.Add, 9, 1, asm.Vec(12)) }, "c51c58c9"},
		{"two-byte VEX move", asm.AVX2, 8, func(a asm.Assembler) { a.Unary(asm.Move, 1, 12) }, "c57c29e1"},
		{"VEX under AVX-512", asm.AVX512, 8, func(a asm.Assembler) { a.Load(1, at(96), 32) }, "c5fc104860"},
		{"EVEX for its displacement", asm.AVX512, 8, func(a asm.Assembler) { a.Load(1, at(256), 32) }, "62f17c28104808"},
		{"embedded broadcast", asm.AVX512, 16, func(a asm.Assembler) { a.MulAdd(31, 16, asm.Splat(at(508))) }, "62627d50b8787f"},
		{"AVX-VNNI", asm.AVX2VNNI, 8, func(a asm.Assembler) { a.Dot(asm.Quads, 0, 1, asm.Vec(2), 3) }, "c4e27550c2"},
		{"AVX-512 VNNI", asm.AVX512VNNI, 8, func(a asm.Assembler) { a.Dot(asm.Quads, 0, 1, asm.Vec(2), 3) }, "62f2752850c2"},
		{"short addition", asm.SSE4, 4, func(a asm.Assembler) { a.Address(0, at(-128)) }, "4883c080"},
		{"loop of one trip", asm.SSE4, 4, func(a asm.Assembler) { a.Loop(1, 1, func() { a.Prefetch(at(0)) }) }, "0f1808"},
	} {
		a := New(test.isa, test.lanes).(*assembler)
		test.program(a)
		if got := fmt.Sprintf("%x", a.code); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestLongLoopKeepsItsCount(t *testing.T) {
	a := New(asm.SSE4, 4)
	a.Loop(0, math.MaxInt, func() {})
	walk(t, a, func(at int, inst x86asm.Inst) {
		if at == 0 && inst.Args[1] != x86asm.Imm(math.MaxInt) {
			t.Errorf("the loop starts with %v", inst)
		}
	})
}

// useVectorMethods needs an assembler of 4 lanes.
func useVectorMethods(a asm.Assembler) {
	m := asm.Mem{Base: 7, Disp: 256}
	a.Arg(7, 0)
	a.Indirect(1, 7, m)
	for bytes := range 17 {
		a.Load(0, m, bytes)
		a.Store(m, 0, bytes)
	}
	a.Broadcast(1, m)
	a.Unary(asm.Round, 1, 2)
	a.Binary(asm.Max, 1, 2, m)
	a.MulAdd(1, 2, m)
	a.Shift(1, 2, 3)
	a.Select(1, 2, 1, 3)
	a.Blend(1, 2, m, 5)
	a.Pick(1, m, []int{3, 2, 1, 0})
	a.Transpose([]asm.Vec{0, 1, 2, 3}, 4)
	a.Widen(asm.Int8To16, 1, m)
	a.Narrow([]asm.Vec{1, 2}, true, 3)
	a.Dot(asm.Pairs, 1, 2, m, 3)
}

func TestStaysWithinInstructionSet(t *testing.T) {
	isVNNI := func(inst x86asm.Inst) bool { return strings.HasPrefix(inst.Op.String(), "VPDP") }
	isEVEX := func(inst x86asm.Inst) bool { return inst.Prefix[0].IsEVEX() }
	for isa, forbidden := range map[asm.ISA]func(x86asm.Inst) bool{
		asm.SSE4:       func(inst x86asm.Inst) bool { return isEVEX(inst) || inst.Prefix[0].IsVEX() },
		asm.AVX2:       func(inst x86asm.Inst) bool { return isEVEX(inst) || isVNNI(inst) },
		asm.AVX2VNNI:   isEVEX,
		asm.AVX512:     isVNNI,
		asm.AVX512VNNI: func(inst x86asm.Inst) bool { return isVNNI(inst) && !isEVEX(inst) },
	} {
		a := New(isa, 4)
		useVectorMethods(a)
		var last x86asm.Op
		walk(t, a, func(_ int, inst x86asm.Inst) {
			last = inst.Op
			if forbidden(inst) {
				t.Errorf("%s does not have %v", isa, inst)
			}
		})
		if isa != asm.SSE4 && last != x86asm.VZEROUPPER {
			t.Errorf("%s ends with %v, want VZEROUPPER", isa, last)
		}
	}
}

func TestInnermostLoopIsAlignedAndSetsNoMask(t *testing.T) {
	for masks := 1; masks <= 6; masks++ {
		a := New(asm.AVX512, 16)
		a.Loop(0, 2, func() {
			a.Loop(1, 2, func() {
				for i := range 2 * masks {
					a.Load(0, asm.Mem{Base: 2}, 17+i/2)
				}
			})
		})
		var heads, kmovs []int
		walk(t, a, func(at int, inst x86asm.Inst) {
			switch inst.Op {
			case x86asm.JNE:
				heads = append(heads, at+inst.Len+int(inst.Args[0].(x86asm.Rel)))
			case x86asm.KMOVQ:
				kmovs = append(kmovs, at)
			}
		})
		if heads[0]%loopAlignment != 0 || len(kmovs) != masks || kmovs[masks-1] > heads[1] {
			t.Errorf("%d masks are set at %v, and the loops start at %v", masks, kmovs, heads)
		}
	}
}

func TestPoolIsSharedAndAligned(t *testing.T) {
	a := New(asm.AVX2, 8)
	a.Load(0, a.Const(0x01010101), 32)
	a.Load(1, a.Const(0x01010101, 0x01010101), 32)
	code := walk(t, a, func(int, x86asm.Inst) {})
	if !bytes.Equal(code[64:], bytes.Repeat([]byte{1}, 32)) {
		t.Errorf("the routine is % x, want one constant at byte 64", code)
	}
}
