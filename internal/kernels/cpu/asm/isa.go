package asm

// ISA is an instruction set, with or without its byte dot product.
type ISA string

// The instruction sets. Go has no assembler: it stands for the portable kernels.
const (
	Go         ISA = "go"
	SSE4       ISA = "sse4"
	AVX2       ISA = "avx2" // with FMA
	AVX2VNNI   ISA = "avx2vnni"
	AVX512     ISA = "avx512" // F, BW, DQ and VL
	AVX512VNNI ISA = "avx512vnni"
	NEON       ISA = "neon"
	NEONDot    ISA = "neondot"
)

// ISAs lists the instruction sets, each architecture's best first.
var ISAs = []ISA{AVX512VNNI, AVX512, AVX2VNNI, AVX2, SSE4, NEONDot, NEON, Go}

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
	// Quads says that Dot takes Quads, and SignedQuads that both its operands are then signed.
	Quads, SignedQuads bool
}

var isas = map[ISA]struct {
	family ISA
	arch   string
	traits Traits
}{
	Go:         {Go, "", Traits{Lanes: 1}},
	SSE4:       {SSE4, "amd64", Traits{Lanes: 4, Vecs: 15}},
	AVX2:       {AVX2, "amd64", Traits{Lanes: 8, Vecs: 16, FreeLoads: true}},
	AVX2VNNI:   {AVX2, "amd64", Traits{Lanes: 8, Vecs: 16, FreeLoads: true, Quads: true}},
	AVX512:     {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Splats: true}},
	AVX512VNNI: {AVX512, "amd64", Traits{Lanes: 16, Vecs: 32, FreeLoads: true, Splats: true, Quads: true}},
	NEON:       {NEON, "arm64", Traits{Lanes: 4, Vecs: 31, ByLane: true}},
	NEONDot:    {NEON, "arm64", Traits{Lanes: 4, Vecs: 31, ByLane: true, Quads: true, SignedQuads: true}},
}

// Traits returns the zero value for an unknown instruction set.
func (i ISA) Traits() Traits { return isas[i].traits }

// Family returns i without its byte dot product, which is all that float kernels need.
func (i ISA) Family() ISA { return isas[i].family }

// Arch returns the GOARCH that can run i, or "" for Go.
func (i ISA) Arch() string { return isas[i].arch }
