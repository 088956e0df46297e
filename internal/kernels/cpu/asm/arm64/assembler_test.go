package arm64

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// disassemble returns what program emits, without the final ret.
func disassemble(t *testing.T, program func(asm.Assembler)) string {
	t.Helper()
	a := New(asm.NEONDot)
	program(a)
	code, err := a.Finish()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for ; ; code = code[4:] {
		switch inst, err := arm64asm.Decode(code); {
		case err != nil:
			lines = append(lines, fmt.Sprintf("%#08x", binary.LittleEndian.Uint32(code)))
		case inst.Op == arm64asm.RET:
			return strings.Join(lines, "; ")
		default:
			lines = append(lines, arm64asm.GNUSyntax(inst))
		}
	}
}

func TestEncodingsOverRegisters(t *testing.T) {
	type assembler = asm.Assembler
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		v := rng.Perm(31)
		d, n, m, r := asm.Vec(v[0]), asm.Vec(v[1]), asm.Vec(v[2]), asm.Reg(rng.IntN(asm.Regs))
		at, i, shift := asm.Mem{Base: r}, rng.IntN(lanes), 1+rng.IntN(31)
		tests := map[string]func(assembler){
			"fmla vD.4s, vN.4s, vM.4s":                              func(a assembler) { a.MulAdd(d, n, m) },
			"fmla vD.4s, vN.4s, vM.s[I]":                            func(a assembler) { a.MulAdd(d, n, asm.Lane{Vec: m, Index: i}) },
			"ldr q31, [xR]; fmla vD.4s, vN.4s, v31.4s":              func(a assembler) { a.MulAdd(d, n, at) },
			"mov vD.16b, vN.16b":                                    func(a assembler) { a.Unary(asm.Move, d, n) },
			"movi vD.2d, #0x0":                                      func(a assembler) { a.Zero(d) },
			"ld1r {vD.4s}, [xR]":                                    func(a assembler) { a.Broadcast(d, at) },
			"shl vD.4s, vN.4s, #S":                                  func(a assembler) { a.Shift(d, n, shift) },
			"ushr vD.4s, vN.4s, #S":                                 func(a assembler) { a.Shift(d, n, -shift) },
			"cmlt v31.4s, vN.4s, #0; bit vD.16b, vM.16b, v31.16b":   func(a assembler) { a.Select(d, n, m, d) },
			"cmlt v31.4s, vN.4s, #0; bif vD.16b, vM.16b, v31.16b":   func(a assembler) { a.Select(d, n, d, m) },
			"cmlt vD.4s, vD.4s, #0; bsl vD.16b, vN.16b, vM.16b":     func(a assembler) { a.Select(d, d, n, m) },
			"mov vD.s[I], vN.s[I]":                                  func(a assembler) { a.Blend(d, d, n, 1<<i) },
			"mov vD.16b, vN.16b; mov vD.d[1], vM.d[1]":              func(a assembler) { a.Blend(d, n, m, 0b1100) },
			"dup vD.4s, vN.s[I]":                                    func(a assembler) { a.Pick(d, n, []int{i, i, i, i}) },
			"ext vD.16b, vN.16b, vN.16b, #4":                        func(a assembler) { a.Pick(d, n, []int{1, 2, 3, -1}) },
			"ldr sD, [xR]; sxtl vD.8h, vD.8b; sxtl vD.4s, vD.4h":    func(a assembler) { a.Widen(asm.Int8To32, d, at) },
			"uxtl vD.8h, vN.8b; uxtl vD.4s, vD.4h":                  func(a assembler) { a.Widen(asm.Uint8To32, d, n) },
			"sqxtn vD.4h, vD.4s; sqxtun vD.8b, vD.8h":               func(a assembler) { a.Narrow([]asm.Vec{d}, false, m) },
			"ldr dD, [xR]; add x14, xR, #0x8; ld1 {vD.h}[4], [x14]": func(a assembler) { a.Load(d, at, 10) },
			"str hD, [xR]; add x14, xR, #0x2; st1 {vD.b}[2], [x14]": func(a assembler) { a.Store(at, d, 3) },
			"ldp qN, qD, [xR,#-16]":                                 func(a assembler) { a.Load(d, at, 16); a.Load(n, at.Plus(-16), 16) },
			"stp qD, qN, [xR]":                                      func(a assembler) { a.Store(at, d, 16); a.Store(at.Plus(16), n, 16) },
			"ldr qD, [xR]; ldr qD, [xR,#16]":                        func(a assembler) { a.Load(d, at, 16); a.Load(d, at.Plus(16), 16) },
			"ldr xR, [x0,#88]":                                      func(a assembler) { a.Arg(r, 11) },
			"ldrsw x14, [xR,#4]; add xR, xR, x14":                   func(a assembler) { a.Indirect(r, r, at.Plus(4)) },
			"prfm pldl1keep, [xR,#512]":                             func(a assembler) { a.Prefetch(at.Plus(512)) },
		}
		for op, name := range strings.Fields("fadd.4s fsub.4s fmul.4s fdiv.4s fmin.4s fmax.4s fmaxnm.4s and.16b orr.16b eor.16b add.4s sub.4s") {
			name, shape, _ := strings.Cut(name, ".")
			tests[fmt.Sprintf("%s vD.%s, vN.%[2]s, vM.%[2]s", name, shape)] = func(a assembler) { a.Binary(asm.Binary(op), d, n, m) }
		}
		for op, name := range strings.Fields("fsqrt frintn frintm frintp fcvtns scvtf") {
			tests[name+" vD.4s, vN.4s"] = func(a assembler) { a.Unary(asm.Sqrt+asm.Unary(op), d, n) }
		}
		fill := strings.NewReplacer("D", fmt.Sprint(d), "N", fmt.Sprint(n), "M", fmt.Sprint(m),
			"R", fmt.Sprint(r+1), "I", fmt.Sprint(i), "S", fmt.Sprint(shift))
		for want, program := range tests {
			if got, want := disassemble(t, program), fill.Replace(want); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func TestDotEncodings(t *testing.T) {
	got := disassemble(t, func(a asm.Assembler) {
		a.Dot(asm.Pairs, 30, 17, asm.Lane{Vec: 7, Index: 3}, 0)
		a.Dot(asm.Quads, 30, 17, asm.Vec(29), 0)
		a.Dot(asm.Quads, 30, 17, asm.Lane{Vec: 29, Index: 1}, 0)
		a.Dot(asm.Quads, 1, 2, asm.Lane{Vec: 3, Index: 2}, 0)
	})
	// arm64asm does not know sdot. These words are the GNU assembler's.
	const want = "smlal v30.4s, v17.4h, v7.h[6]; smlal2 v30.4s, v17.8h, v7.h[7]; 0x4e9d963e; 0x4fbde23e; 0x4f83e841"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDisplacements(t *testing.T) {
	for _, test := range []struct {
		disps []int64
		want  string
	}{
		{[]int64{-256, 255, 65520}, "ldur q0, [x1,#-256]; ldur q0, [x1,#255]; ldr q0, [x1,#65520]"},
		{[]int64{260, 264, 1284}, "add x19, x1, #0x104; ldr q0, [x19]; ldur q0, [x19,#4]; ldr q0, [x19,#1024]"},
		{[]int64{0x10010, 0x1FFF0}, "add x19, x1, #0x10, lsl #12; ldr q0, [x19,#16]; ldr q0, [x19,#65520]"},
		{[]int64{-272, -528}, "sub x19, x1, #0x1, lsl #12; ldr q0, [x19,#3824]; ldr q0, [x19,#3568]"},
		{[]int64{0x12344, 0x12748}, "add x19, x1, #0x12, lsl #12; add x19, x19, #0x344; ldr q0, [x19]; add x20, x19, #0x404; ldr q0, [x20]"},
		{[]int64{1<<40 + 16, 1 << 40}, "mov x14, #0x0; movk x14, #0x100, lsl #32; add x19, x1, x14; ldr q0, [x19,#16]; ldr q0, [x19]"},
	} {
		if test.disps[0] > math.MaxInt {
			continue
		}
		got := disassemble(t, func(a asm.Assembler) {
			for _, disp := range test.disps {
				a.Load(0, asm.Mem{Disp: int(disp)}, 16)
			}
		})
		if got != test.want {
			t.Errorf("loads at %v:\ngot  %s\nwant %s", test.disps, got, test.want)
		}
	}
}
