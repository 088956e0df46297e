package asm

import "cmp"

// ISA is an instruction set, with or without its dot products.
type ISA string

// The instruction sets. Go has no assembler: it stands for the portable kernels.
const (
	Go         ISA = "go"
	SSE4       ISA = "sse4"
	AVX2       ISA = "avx2" // with FMA and F16C
	AVX2VNNI   ISA = "avx2vnni"
	AVX512     ISA = "avx512" // F, BW, DQ and VL
	AVX512VNNI ISA = "avx512vnni"
	AVX512VBMI ISA = "avx512vbmi" // and VNNI
	AVX512BF16 ISA = "avx512bf16" // and both of those
	AVX512AMX  ISA = "avx512amx"  // and all three
	NEON       ISA = "neon"
	NEONDot    ISA = "neondot"
	NEONBF16   ISA = "neonbf16" // and the byte dot product
)

// ISAs lists the instruction sets, each architecture's best first.
var ISAs = []ISA{AVX512AMX, AVX512BF16, AVX512VBMI, AVX512VNNI, AVX512, AVX2VNNI, AVX2, SSE4, NEONBF16, NEONDot, NEON, Go}

// Traits is what a generator may ask of an instruction set.
type Traits struct {
	// Lanes is the number of 32-bit lanes in the widest vector.
	Lanes int
	// Vecs is the number of vector registers left after the assembler has taken its own.
	Vecs int
	// FreeLoads says that a Mem operand costs no extra instruction.
	FreeLoads bool
	// Splats and ByLane say whether MulAdd and Dot take a Splat, and a Lane.
	Splats, ByLane bool
	// Masks says that it has Masked, and Branches that it has IfAny.
	Masks, Branches bool
	// KeepsNaN says that Min and Max give NaN if either operand is.
	KeepsNaN bool
	// Quads says that Dot takes Quads, and SignedQuads that both its operands are then signed.
	Quads, SignedQuads bool
	// Float16 says that it converts that type. BFloat16 says so too, and that Dot takes BFloat16Pairs.
	Float16, BFloat16 bool
	// FastLookup says that Lookup, on the widest vectors, costs less than converting their bytes to floats.
	FastLookup bool
	// AMX says that the assembler is an AMXAssembler.
	AMX bool
}

var isas = map[ISA]struct {
	base   ISA
	arch   string
	traits Traits
}{
	Go:         {Go, "", Traits{Lanes: 1}},
	SSE4:       {SSE4, "amd64", Traits{Lanes: 4, Vecs: 15}},
	AVX2:       {AVX2, "amd64", Traits{Lanes: 8, Vecs: 16, FreeLoads: true, Float16: true}},
	AVX2VNNI:   {AVX2, "amd64", Traits{Lanes: 8, Vecs: 16, FreeLoads: true, Float16: true, Quads: true}},
	AVX512:     {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Float16: true, Splats: true, Masks: true, Branches: true}},
	AVX512VNNI: {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Float16: true, Splats: true, Masks: true, Branches: true, Quads: true}},
	AVX512VBMI: {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Float16: true, Splats: true, Masks: true, Branches: true, Quads: true, FastLookup: true}},
	AVX512BF16: {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Float16: true, Splats: true, Masks: true, Branches: true, Quads: true, FastLookup: true, BFloat16: true}},
	AVX512AMX:  {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Float16: true, Splats: true, Masks: true, Branches: true, Quads: true, FastLookup: true, BFloat16: true, AMX: true}},
	NEON:       {NEON, "arm64", Traits{Lanes: 4, Vecs: 31, ByLane: true, KeepsNaN: true, Float16: true}},
	NEONDot:    {NEON, "arm64", Traits{Lanes: 4, Vecs: 31, ByLane: true, KeepsNaN: true, Float16: true, Quads: true, SignedQuads: true}},
	NEONBF16:   {NEON, "arm64", Traits{Lanes: 4, Vecs: 31, ByLane: true, KeepsNaN: true, Float16: true, Quads: true, SignedQuads: true, BFloat16: true}},
}

// Traits returns the zero value for an unknown instruction set.
func (i ISA) Traits() Traits { return isas[i].traits }

// Base returns i without its dot products, which is all that float32 kernels need.
func (i ISA) Base() ISA { return isas[i].base }

// ForDotProducts returns i with its byte dot product alone.
func (i ISA) ForDotProducts() ISA {
	return cmp.Or(map[ISA]ISA{AVX512AMX: AVX512VNNI, AVX512BF16: AVX512VNNI, AVX512VBMI: AVX512VNNI, NEONBF16: NEONDot}[i], i)
}

// WithoutAMX returns the most of i that works on vectors alone.
func (i ISA) WithoutAMX() ISA {
	if i == AVX512AMX {
		return AVX512BF16
	}
	return i
}

// ForLookup returns the least of i that Lookup is as fast on.
func (i ISA) ForLookup() ISA {
	if i.Traits().FastLookup {
		return AVX512VBMI
	}
	return i.Base()
}

// Arch returns the GOARCH that can run i, or "" for Go.
func (i ISA) Arch() string { return isas[i].arch }
