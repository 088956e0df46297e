package emulator_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/x86"
	"github.com/layoutopt/layoutopt/internal/testutil/emulator"
	"github.com/layoutopt/layoutopt/internal/testutil/guard"
)

// compile returns a routine for AVX-512 that runs program with its first argument in register 0.
func compile(t testing.TB, program func(asm.Assembler)) *emulator.Routine {
	t.Helper()
	a := x86.New(asm.AVX512, 16)
	a.Arg(0, 0)
	program(a)
	code, err := a.Finish()
	if err != nil {
		t.Fatal(err)
	}
	r, err := emulator.Compile(code)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMultiplyAddRoundsOnce(t *testing.T) {
	r := compile(t, func(a asm.Assembler) {
		a.Load(0, asm.Mem{}, 4)
		a.Load(1, asm.Mem{Disp: 4}, 4)
		a.MulAdd(0, 1, asm.Splat{Disp: 8})
		a.Store(asm.Mem{}, 0, 4)
	})
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		// Half of these products lie midway between two floats, and the addend tips them.
		x, y := float32(4097+2*rng.IntN(800)), float32(4097+rng.IntN(800))
		addend := float32(math.Ldexp(rng.NormFloat64(), -rng.IntN(80)))
		want, _ := new(big.Float).SetPrec(256).Add(big.NewFloat(float64(x)*float64(y)), big.NewFloat(float64(addend))).Float32()
		data := [...]float32{addend, x, y}
		if err := r.Run(&asm.Args{unsafe.Pointer(&data)}); err != nil || data[0] != want {
			t.Fatalf("%v*%v + %v = %v (%v), want %v", x, y, addend, data[0], err, want)
		}
	}
}

func TestOnlyUnmaskedBytesFault(t *testing.T) {
	if !pages.CanProtect {
		t.Skip("no guard pages")
	}
	args := &asm.Args{unsafe.Pointer(&guard.Bytes(t, 44, true)[0])}
	for _, bytes := range []int{43, 44, 45, 48, 64} {
		for name, program := range map[string]func(asm.Assembler){
			"load":  func(a asm.Assembler) { a.Load(0, asm.Mem{}, bytes) },
			"store": func(a asm.Assembler) { a.Store(asm.Mem{}, 0, bytes) },
		} {
			if err := compile(t, program).Run(args); (err != nil) != (bytes > 44) {
				t.Errorf("%s of %d bytes out of 44: error %v", name, bytes, err)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for _, test := range []struct{ name, code, want string }{
		{"cpuid", "\x0F\xA2\xC3", "unknown instruction"},
		{"mov rbp, rax", "\x48\x8B\xE8\xC3", "unknown operand"},
		{"vaddps zmm0{k1}, zmm0, zmm0", "\x62\xF1\x7C\x49\x58\xC0\xC3", "unknown masking"},
		{"movss xmm0, xmm1", "\xF3\x0F\x10\xC1\xC3", "unknown form"},
		{"jump into an instruction", "\x66\x90\x75\xFD\xC3", "not a jump back"},
		{"no ret", "\x90", "no RET"},
		{"truncated", "\xC5\xFC\x10\x80", "decoding"},
		{"addps xmm0, [rip+1]", "\x0F\x58\x05\x01\x00\x00\x00\xC3" + strings.Repeat("\x00", 32), "faults"},
	} {
		if err := emulator.Run([]byte(test.code), new(asm.Args)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: error %v, want %q", test.name, err, test.want)
		}
	}
}

// BenchmarkMulAdd times one multiply-add of 16 lanes from memory.
func BenchmarkMulAdd(b *testing.B) {
	data := float32(1.1)
	r := compile(b, func(a asm.Assembler) {
		a.Zero(0)
		a.Broadcast(1, asm.Mem{})
		a.Loop(1, b.N/8+1, func() {
			for range 8 {
				a.MulAdd(0, 1, asm.Splat{})
			}
		})
	})
	if err := r.Run(&asm.Args{unsafe.Pointer(&data)}); err != nil {
		b.Fatal(err)
	}
}
