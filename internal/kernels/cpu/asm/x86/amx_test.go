package x86

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

func configured(shape asm.TmmShape) *assembler {
	a := newAssembler(asm.AVX512AMX, 16)
	a.ConfigureTmms([asm.Tmms]asm.TmmShape{shape, shape, shape, shape, shape, shape, shape, shape})
	return a
}

// x/arch cannot decode AMX, so the bytes are those of the GNU assembler.
func TestAMXEncodings(t *testing.T) {
	const setStride = "41bd40000000" // mov r13d, 64
	for want, emit := range map[string]func(a *assembler){
		"c4e27b49d8":                       func(a *assembler) { a.ZeroTmm(3) },
		setStride + "c4827b4bb42e00400000": func(a *assembler) { a.LoadTmm(6, asm.Mem{Base: 10, Disp: 0x4000}, 64) },
		setStride + "c4a27a4b942e00080000": func(a *assembler) { a.StoreTmm(asm.Mem{Base: 4, Disp: 0x800}, 64, 2) },
		"c4e2425ccc":                       func(a *assembler) { a.DotTmm(asm.TmmBFloat16, 1, 4, 7) },
		"c4e2415ecc":                       func(a *assembler) { a.DotTmm(asm.TmmUint8, 1, 4, 7) },
		"c4e2435ecc":                       func(a *assembler) { a.DotTmm(asm.TmmInt8, 1, 4, 7) },
		"0f1810":                           func(a *assembler) { a.PrefetchToL2(asm.Mem{}) },
	} {
		a := configured(asm.TmmShape{Rows: 16, Words: 16})
		start := len(a.code)
		emit(a)
		if got := hex.EncodeToString(a.code[start:]); got != want || a.Err() != nil {
			t.Errorf("got %s and error %v, want %s", got, a.Err(), want)
		}
	}
}

func TestAMXMisuse(t *testing.T) {
	for want, misuse := range map[string]func(a *assembler){
		"have no product":    func(a *assembler) { a.DotTmm(asm.TmmInt8, 0, 1, 2) },
		"tile register is 8": func(a *assembler) { a.ZeroTmm(8) },
		"constant pool":      func(a *assembler) { a.LoadTmm(0, a.Const(1), 0) },
		"argument is read":   func(a *assembler) { a.Arg(0, 0) },
	} {
		a := configured(asm.TmmShape{Rows: 3, Words: 4})
		misuse(a)
		if _, err := a.Finish(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
