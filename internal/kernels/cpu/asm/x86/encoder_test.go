package x86

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/layoutopt/layoutopt/internal/testutil/emulator"
)

// forms lists each vector instruction with its operands in Intel order: r and v are the reg and
// vvvv fields, and the r/m field is R if a register, M if memory, m if either and b if it may also
// be broadcast. k is a mask, z a zeroing one, and K a mask in the reg field. It then gives the
// narrowest and widest vector in each of SSE, VEX and EVEX, or "--".
var forms = []struct {
	name     string
	op       *opcode
	operands string
	widths   string
}{
	{"MOVAPS", movaps, "rR", "xx xy xz"},
	{"MOVAPS", movapsStore, "Rr", "xx xy xz"},
	{"MOVUPS", movups, "rzM", "xx xy xz"},
	{"MOVUPS", movupsStore, "Mkr", "xx xy xz"},
	{"MOVSS", movss, "rM", "xx xx xx"},
	{"MOVSS", movssStore, "Mr", "xx xx xx"},
	{"MOVSD", movsd, "rM", "xx xx xx"},
	{"MOVSD", movsdStore, "Mr", "xx xx xx"},
	{"MOVDQU8", movdqu8, "rzM", "-- -- xz"},
	{"MOVDQU8", movdqu8Store, "Mkr", "-- -- xz"},
	{"BROADCASTSS", broadcastss, "rM", "-- xy xz"},
	{"PINSRB", pinsrb, "rvM", "xx xx --"},
	{"PINSRW", pinsrw, "rvM", "xx xx --"},
	{"PINSRD", pinsrd, "rvM", "xx xx --"},
	{"PEXTRB", pextrb, "Mr", "xx xx --"},
	{"PEXTRW", pextrw, "Mr", "xx xx --"},
	{"PEXTRD", pextrd, "Mr", "xx xx --"},
	{"PMOVD2M", pmovd2m, "KR", "-- -- xz"},
	{"PMOVB2M", pmovb2m, "KR", "-- -- xz"},
	{"ADDPS", addps, "rvb", "xx xy xz"},
	{"SUBPS", subps, "rvb", "xx xy xz"},
	{"MULPS", mulps, "rvb", "xx xy xz"},
	{"DIVPS", divps, "rvb", "xx xy xz"},
	{"MINPS", minps, "rvb", "xx xy xz"},
	{"MAXPS", maxps, "rvb", "xx xy xz"},
	{"SQRTPS", sqrtps, "rR", "xx xy xz"},
	{"ROUNDPS", roundps, "rR", "xx xy --"},
	{"RNDSCALEPS", roundps, "rR", "-- -- xz"},
	{"CVTPS2DQ", cvtps2dq, "rR", "xx xy xz"},
	{"CVTDQ2PS", cvtdq2ps, "rR", "xx xy xz"},
	{"FMADD213PS", fmadd213ps, "rvb", "-- xy xz"},
	{"FMADD231PS", fmadd231ps, "rvb", "-- xy xz"},
	{"ANDPS", andps, "rvb", "xx xy xz"},
	{"ORPS", orps, "rvb", "xx xy xz"},
	{"XORPS", xorps, "rvb", "xx xy xz"},
	{"PADDD", paddd, "rvb", "xx xy xz"},
	{"PSUBD", psubd, "rvb", "xx xy xz"},
	{"PCMPEQD", pcmpeqd, "rvR", "xx -- --"},
	{"PSLLD", pslld, "vR", "xx xy xz"},
	{"PSRLD", psrld, "vR", "xx xy xz"},
	{"PMADDWD", pmaddwd, "rvm", "xx xy xz"},
	{"PDPBUSD", pdpbusd, "rvb", "-- xy xz"},
	{"PDPWSSD", pdpwssd, "rvb", "-- xy xz"},
	{"PMOVZXBD", pmovzxbd, "rm", "xx xy xz"},
	{"PMOVSXBD", pmovsxbd, "rm", "xx xy xz"},
	{"PMOVZXBW", pmovzxbw, "rm", "xx xy xz"},
	{"PMOVSXBW", pmovsxbw, "rm", "xx xy xz"},
	{"PACKSSDW", packssdw, "rvR", "xx xy xz"},
	{"PACKSSWB", packsswb, "rvR", "xx xy xz"},
	{"PACKUSWB", packuswb, "rvR", "xx xy xz"},
	{"BLENDPS", blendps, "rvm", "xx xy --"},
	{"BLENDMPS", blendmps, "rkvm", "-- -- xz"},
	{"SHUFPS", shufps, "rvR", "xx xy xz"},
	{"PSHUFD", pshufd, "rm", "xx xy xz"},
	{"PERMI2B", permi2b, "rvm", "-- -- xz"},
	{"PERMPS", permps, "rvm", "-- yy yz"},
	{"PERM2F128", perm2f128, "rvR", "-- yy --"},
	{"INSERTF128", insertf128, "rvm", "-- yy --"},
	{"SHUFF32X4", shuff32x4, "rvR", "-- -- yz"},
}

type encoding struct {
	prefix    string
	registers int
	encode    func(*encoder, *instruction)
}

var encodings = []encoding{{"", 16, (*encoder).legacy}, {"V", 16, (*encoder).vex}, {"V", 32, (*encoder).evex}}

func TestVectorEncodings(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	widths := map[byte]width{'x': xmm, 'y': ymm, 'z': zmm}
	for _, form := range forms {
		for i, span := range strings.Fields(form.widths) {
			for w := widths[span[0]]; w != 0 && w <= widths[span[1]]; w *= 2 {
				for range 200 {
					in := instruction{op: form.op, width: w, reg: form.op.digit}
					operands := encodings[i].randomize(rng, &in, form.operands)
					want := fmt.Sprintf("%s%s %v, %d bytes", encodings[i].prefix, form.name, operands, w)
					var e encoder
					encodings[i].encode(&e, &in)
					if got := describe(e.code); got != want {
						t.Fatalf("% x is %s, want %s", e.code, got, want)
					}
				}
			}
		}
	}
}

// randomize fills in the operands that a form lists, and describes them.
func (c encoding) randomize(rng *rand.Rand, in *instruction, operands string) (described []string) {
	sse, evex := c.prefix == "", c.registers == 32
	for _, field := range operands {
		r := register(rng.IntN(c.registers))
		text := fmt.Sprint("v", r)
		switch {
		case field == 'r':
			in.reg = r
		case field == 'K':
			in.reg, text = r%8, fmt.Sprint("k", r%8)
		case field == 'v' && !sse:
			in.vvvv = r
		case (field == 'k' || field == 'z') && evex:
			in.mask, in.zeroing = 1+r%7, field == 'z' && r%2 == 0
			text = fmt.Sprint("k", in.mask, strings.Repeat("z", int(bit(in.zeroing))))
		case field == 'v' || field == 'k' || field == 'z':
			continue
		case field == 'R' || field != 'M' && rng.IntN(3) == 0:
			in.rm = direct(r)
		default:
			disps := []int32{0, 1, -1, 127, 128, -128, -129, math.MaxInt32, math.MinInt32, rng.Int32()}
			disp := disps[rng.IntN(len(disps))] << rng.IntN(7)
			in.rm = operand{inMemory, r % 16, field == 'b' && evex && rng.IntN(2) == 0, disp}
			text = fmt.Sprintf("[%v%+d]%s", x86asm.RAX+x86asm.Reg(r%16), disp, strings.Repeat("b", int(bit(in.rm.broadcast))))
		}
		described = append(described, text)
	}
	if in.op.has(imm8) {
		in.imm = uint8(rng.Uint32())
		described = append(described, fmt.Sprint(in.imm))
	}
	return described
}

// describe decodes the only instruction in code.
func describe(code []byte) string {
	inst, err := emulator.Decode(code)
	if err != nil || inst.Len != len(code) {
		return fmt.Sprintf("%d bytes long, error %v", inst.Len, err)
	}
	var operands []string
	var widest width
	for _, arg := range inst.Args {
		switch arg := arg.(type) {
		case x86asm.Imm:
			operands = append(operands, fmt.Sprint(uint8(arg)))
		case x86asm.Mem:
			operands = append(operands, fmt.Sprintf("[%v%+d]%s", arg.Base, int32(arg.Disp), strings.Repeat("b", int(bit(inst.Broadcast)))))
		case x86asm.Reg:
			if x86asm.K0 <= arg && arg <= x86asm.K7 {
				operands = append(operands, fmt.Sprint("k", int(arg-x86asm.K0), strings.Repeat("z", int(bit(inst.Zeroing)))))
			}
			for first, w := range map[x86asm.Reg]width{x86asm.X0: xmm, x86asm.Y0: ymm, x86asm.Z0: zmm} {
				if first <= arg && arg < first+32 {
					operands, widest = append(operands, fmt.Sprint("v", int(arg-first))), max(widest, w)
				}
			}
		}
	}
	return fmt.Sprintf("%s %v, %d bytes", strings.TrimSuffix(inst.Op.String(), "_XMM"), operands, widest)
}

func TestNops(t *testing.T) {
	for i, nop := range nops {
		if inst, err := emulator.Decode([]byte(nop)); err != nil || inst.Op != x86asm.NOP || inst.Len != i+1 || len(nop) != i+1 {
			t.Errorf("% x is %v (%v), want a NOP of %d bytes", nop, inst, err, i+1)
		}
	}
}
