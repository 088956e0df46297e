package emulator

import (
	"math"

	"github.com/x448/float16"
	"golang.org/x/arch/x86/x86asm"
)

var vectorOps = map[x86asm.Op]vectorOp{
	x86asm.VMOVAPS:   {compute: move},
	x86asm.VMOVUPS:   {compute: move, element: 4},
	x86asm.VMOVDQU8:  {compute: move, element: 1},
	x86asm.VMOVSS:    {compute: move, memoryOnly: true},
	x86asm.VMOVSD:    {compute: move, memoryOnly: true},
	x86asm.VBLENDMPS: {compute: move, element: 4, blends: true},
	x86asm.VPINSRB:   {compute: insert(1)},
	x86asm.VPINSRW:   {compute: insert(2)},
	x86asm.VPINSRD:   {compute: insert(4)},
	x86asm.VPEXTRB:   {compute: extract(1)},
	x86asm.VPEXTRW:   {compute: extract(2)},
	x86asm.VPEXTRD:   {compute: extract(4)},

	x86asm.VADDPS:      {compute: onFloats(func(x, y float32) float32 { return x + y })},
	x86asm.VSUBPS:      {compute: onFloats(func(x, y float32) float32 { return x - y })},
	x86asm.VMULPS:      {compute: onFloats(func(x, y float32) float32 { return x * y })},
	x86asm.VDIVPS:      {compute: onFloats(func(x, y float32) float32 { return x / y })},
	x86asm.VMINPS:      {compute: onFloats(func(x, y float32) float32 { return choose(x < y, x, y) })},
	x86asm.VMAXPS:      {compute: onFloats(func(x, y float32) float32 { return choose(x > y, x, y) })},
	x86asm.VSQRTPS:     {compute: onFloats(func(_, y float32) float32 { return float32(math.Sqrt(float64(y))) })},
	x86asm.VROUNDPS:    {compute: round(0x03)},
	x86asm.VRNDSCALEPS: {compute: round(0xF3)},
	x86asm.VCVTPS2DQ:   {compute: onWords(toInt)},
	x86asm.VCVTDQ2PS:   {compute: onWords(func(_, y uint32) uint32 { return math.Float32bits(float32(int32(y))) })},
	x86asm.VFMADD213PS: {compute: horner},
	x86asm.VFMADD231PS: {compute: multiplyAdd, element: 4},

	x86asm.VANDPS:   {compute: onWords(func(x, y uint32) uint32 { return x & y })},
	x86asm.VORPS:    {compute: onWords(func(x, y uint32) uint32 { return x | y })},
	x86asm.VXORPS:   {compute: onWords(func(x, y uint32) uint32 { return x ^ y })},
	x86asm.VPADDD:   {compute: onWords(func(x, y uint32) uint32 { return x + y })},
	x86asm.VPSUBD:   {compute: onWords(func(x, y uint32) uint32 { return x - y })},
	x86asm.VPCMPEQD: {compute: onWords(func(x, y uint32) uint32 { return choose[uint32](x == y, math.MaxUint32, 0) })},
	x86asm.VPSLLD:   {compute: byLane(func(in *sources, i int) uint32 { return in.y.lane(i) << in.imm })},
	x86asm.VPSRLD:   {compute: byLane(func(in *sources, i int) uint32 { return in.y.lane(i) >> in.imm })},
	x86asm.VPMADDWD: {compute: byLane(dotPairs)},
	x86asm.VPDPWSSD: {compute: byLane(func(in *sources, i int) uint32 { return in.old.lane(i) + dotPairs(in, i) })},
	x86asm.VPDPBUSD: {compute: byLane(func(in *sources, i int) uint32 { return in.old.lane(i) + dotQuads(in, i) })},

	x86asm.VPSUBSB:  {compute: subtractBytes},
	x86asm.VPSHUFB:  {compute: shuffleBytes},
	x86asm.VPERMI2B: {compute: permuteBytes},

	x86asm.VCVTPH2PS: {compute: byLane(func(in *sources, i int) uint32 {
		return math.Float32bits(float16.Frombits(uint16(in.y.half(i))).Float32())
	})},
	x86asm.VCVTPS2PH:     {compute: toFloat16},
	x86asm.VCVTNEPS2BF16: {compute: toBFloat16},
	x86asm.VDPBF16PS:     {compute: dotBFloat16},
	x86asm.VPMOVZXWD:     {compute: byLane(func(in *sources, i int) uint32 { return uint32(uint16(in.y.half(i))) })},

	x86asm.VPMOVZXBD: {compute: byLane(func(in *sources, i int) uint32 { return uint32(in.y[i]) })},
	x86asm.VPMOVSXBD: {compute: byLane(func(in *sources, i int) uint32 { return uint32(int8(in.y[i])) })},
	x86asm.VPMOVZXBW: {compute: widenToHalves[uint8]},
	x86asm.VPMOVSXBW: {compute: widenToHalves[int8]},
	x86asm.VPACKSSDW: {compute: packLanes},
	x86asm.VPACKSSWB: {compute: packHalves(math.MinInt8, math.MaxInt8)},
	x86asm.VPACKUSWB: {compute: packHalves(0, math.MaxUint8)},

	x86asm.VBROADCASTSS: {compute: byLane(func(in *sources, _ int) uint32 { return in.y.lane(0) })},
	x86asm.VBLENDPS:     {compute: byLane(func(in *sources, i int) uint32 { return choose(in.imm>>i&1 != 0, in.y, in.x).lane(i) })},
	x86asm.VBLENDVPS:    {compute: byLane(func(in *sources, i int) uint32 { return choose(in.test.lane(i)>>31 != 0, in.y, in.x).lane(i) })},
	x86asm.VPSHUFD:      {compute: byLane(func(in *sources, i int) uint32 { return in.y.lane(shuffled(i, in.imm)) })},
	x86asm.VSHUFPS:      {compute: byLane(func(in *sources, i int) uint32 { return choose(i&2 != 0, in.y, in.x).lane(shuffled(i, in.imm)) })},
	x86asm.VPERMPS:      {compute: byLane(func(in *sources, i int) uint32 { return in.y.lane(int(in.x.lane(i)) & (in.lanes - 1)) })},
	x86asm.VINSERTF128:  {compute: insert(blockBytes)},
	x86asm.VPERM2F128:   {compute: permuteBlocks},
	x86asm.VSHUFF32X4:   {compute: shuffleBlocks},
}

// vexTwins maps each SSE instruction to the one that does the same with a separate destination.
var vexTwins = func() map[x86asm.Op]x86asm.Op {
	byName := map[string]x86asm.Op{}
	for op := range vectorOps {
		byName[op.String()] = op
	}
	twins := map[x86asm.Op]x86asm.Op{x86asm.MOVSD_XMM: x86asm.VMOVSD}
	for op := x86asm.AAA; op <= x86asm.XTEST; op++ {
		if twin, ok := byName["V"+op.String()]; ok && op != x86asm.MOVSD { // which copies strings
			twins[op] = twin
		}
	}
	return twins
}()

func choose[T any](first bool, x, y T) T {
	if first {
		return x
	}
	return y
}

func byLane(f func(in *sources, i int) uint32) computation {
	return func(out *vector, in *sources) {
		for i := range in.lanes {
			out.setLane(i, f(in, i))
		}
	}
}

func onWords(f func(x, y uint32) uint32) computation {
	return func(out *vector, in *sources) {
		for i := range in.lanes {
			out.setLane(i, f(in.x.lane(i), in.y.lane(i)))
		}
	}
}

func onFloats(f func(x, y float32) float32) computation {
	return func(out *vector, in *sources) {
		for i := range in.lanes {
			out.setLane(i, math.Float32bits(f(in.x.float(i), in.y.float(i))))
		}
	}
}
