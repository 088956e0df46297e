// Package asm is the vector assembler that every CPU kernel is written against.
// Packages x86 and arm64 implement it, and build on any host.
//
// A routine is a leaf function of one argument, a pointer to Args. It uses no stack. Its counts
// and strides are built in, or are Numbers that it reads when it runs. No instruction touches a byte that it was not asked
// to, and no address need be aligned. Unless a method says otherwise, its destination may
// be any of its sources.
package asm

import "unsafe"

// Args holds the addresses that a routine works on, and last that of its Numbers.
type Args [NumbersArg + 1]unsafe.Pointer

// NumbersArg is the index in Args of an array of int64.
const NumbersArg = Regs

// A Number is an element of that array, counted from 1.
type Number uint16

// Offset returns where n lies in the array.
func (n Number) Offset() int { return 8 * (int(n) - 1) }

// Regs is the number of general registers.
const Regs = 12

// Reg is a general register, from 0 to Regs-1. It holds an address or a count.
type Reg uint8

// Pool is the base of the addresses that Const returns. It cannot be written.
const Pool Reg = 255

// Operand is a Vec or a Mem. MulAdd and Dot may also take a Splat or a Lane, and Binary a Splat.
type Operand interface{ operand() }

// Vec is a vector register, from 0 to Traits.Vecs-1.
type Vec uint8

// Mem is the address Base+Disp, plus a Number unless that is 0. They count bytes, and may be of any size.
type Mem struct {
	Base   Reg
	Number Number
	Disp   int
}

// Splat is the 32 bits at an address, in every lane.
type Splat Mem

// Lane is one 32-bit lane of a register, in every lane.
type Lane struct {
	Vec   Vec
	Index int
}

func (Vec) operand()   {}
func (Mem) operand()   {}
func (Splat) operand() {}
func (Lane) operand()  {}

// Plus returns the address that many bytes further on.
func (m Mem) Plus(bytes int) Mem { return Mem{m.Base, m.Number, m.Disp + bytes} }

// Binary is a lane-wise operation on two vectors.
type Binary uint8

// The binary operations. Min and Max give NaN where the second operand is NaN;
// where only the first is, they give NaN or, unless Traits.KeepsNaN, the second.
const (
	Add Binary = iota
	Sub
	Mul
	Div
	Min
	Max
	MaxNumber // gives the second operand where only the first is a quiet NaN, and is unspecified for other NaNs
	And
	Or
	Xor
	AddInt // int32, wrapping
	SubInt
)

// Unary is a lane-wise operation on one vector.
type Unary uint8

// The unary operations. Round and ToInt round half to even.
const (
	Move Unary = iota
	Sqrt
	Round
	Floor
	Ceil
	ToInt // unspecified for NaN and outside the range of int32
	ToFloat
)

// Widening says how bytes are extended to fill a vector.
type Widening uint8

// The widenings.
const (
	Uint8To32 Widening = iota
	Int8To32
	Uint8To16
	Int8To16
)

// Half is a 16-bit floating-point type.
type Half uint8

// The halves. Float16 takes Traits.Float16, and BFloat16 Traits.BFloat16.
const (
	Float16 Half = iota
	BFloat16
)

// Product is a way to multiply the parts of 32-bit lanes and add them up, without saturation.
type Product uint8

// The products.
const (
	// Pairs multiplies two int16 by two int16. When b is a Lane, it must be of a register
	// below 16, and a must hold all the pairs' first halves and then all their second halves.
	Pairs Product = iota
	// Quads multiplies four bytes of a, unsigned unless Traits.SignedQuads, by four int8 of b.
	Quads
	// BFloat16Pairs multiplies two bfloat16 by two, and adds them to a float32. It may take
	// subnormal numbers for zero, and round the sums to odd.
	BFloat16Pairs
)

// Assembler collects the instructions of one routine, at one vector width.
// Misuse, which only a fault in a generator can cause, is reported by Finish.
type Assembler interface {
	// Traits describes the instruction set, with Lanes set to this routine's width.
	Traits() Traits
	// Finish returns the routine with its constants. It runs from any multiple of 64.
	Finish() ([]byte, error)

	// FlushSubnormals lets the rest of the routine take subnormal floats for zero, and give zero for
	// them. Intel's cores take over a hundred cycles for each multiply that meets one.
	FlushSubnormals()

	// Arg sets dst to element i of Args.
	Arg(dst Reg, i int)
	// Address sets dst to m.
	Address(dst Reg, m Mem)
	// Indirect sets dst to base plus the int32 stored at m.
	Indirect(dst, base Reg, m Mem)
	// Loop runs body n times, n being at least 1. The body must leave counter alone.
	Loop(counter Reg, n int, body func())
	// LoopBy is Loop for as many times as a Number says, which may be 0.
	LoopBy(counter Reg, n Number, body func())
	// IfAny runs body unless the 32 bits at every address, which has no Number, are zero. It takes Traits.Branches.
	IfAny(words []Mem, body func())
	// Prefetch asks for the cache line at m, which need not be mapped.
	Prefetch(m Mem)

	// Const returns the address of a vector that holds these words, repeated to fill it.
	Const(words ...uint32) Mem
	// Load fills the first bytes of dst, any number up to a whole vector, and clears the rest.
	Load(dst Vec, m Mem, bytes int)
	// Store writes the first bytes of src, any number up to a whole vector.
	Store(m Mem, src Vec, bytes int)
	// Broadcast sets every lane to the 32 bits at m.
	Broadcast(dst Vec, m Mem)
	// Zero clears dst.
	Zero(dst Vec)

	// Unary sets dst to op(a).
	Unary(op Unary, dst, a Vec)
	// Binary sets dst to a op b.
	Binary(op Binary, dst, a Vec, b Operand)
	// MulAdd adds a*b to acc, with one rounding or two.
	MulAdd(acc, a Vec, b Operand)
	// Horner sets dst to dst*a + b, with one rounding or two.
	Horner(dst, a Vec, b Operand)
	// Shift moves each lane's bits left, or right if bits is negative, filling with zeros.
	Shift(dst, a Vec, bits int)
	// Select sets each lane of dst to that of a where test has its sign bit set, else to that of b.
	Select(dst, test, a, b Vec)

	// Blend sets lane i of dst to that of b where bit i of mask is set, else to that of a.
	Blend(dst, a Vec, b Operand, mask uint32)
	// Pick sets lane i of dst to lane from[i] of src, or to anything where from[i] is
	// negative. dst must not be src.
	Pick(dst Vec, src Operand, from []int)
	// Transpose turns Lanes rows into columns. It returns where the columns are, and which
	// of the registers that it was given is now the spare.
	Transpose(rows []Vec, spare Vec) (columns []Vec, free Vec)

	// Widen fills dst from the first bytes of src, reading no more of them than it needs.
	Widen(w Widening, dst Vec, src Operand)
	// Narrow saturates the int32 lanes of one, two or four vectors to int8 or uint8, and leaves
	// them in order in the first bytes of src[0]. It spoils the rest of src, and temp.
	Narrow(src []Vec, signed bool, temp Vec)
	// LoadHalves fills dst with the floats of the halves in the first half of src.
	LoadHalves(h Half, dst Vec, src Operand)
	// RoundToHalves rounds v's floats to the nearest halves, ties to even, and leaves those in its
	// first half. To BFloat16, it may take subnormal numbers for zero.
	RoundToHalves(h Half, v Vec)
	// Lookup replaces each byte of some vectors with its entry in a table. It spoils spare: three
	// consecutive registers, and then two for each vector.
	Lookup(vectors []Vec, table *[256]byte, spare []Vec)
	// Dot adds to each lane of acc the product of those lanes of a and b. It may spoil temp.
	Dot(p Product, acc, a Vec, b Operand, temp Vec)
	// LowerHalf runs body, whose MulAdd and Dot may leave anything in the upper half of acc.
	// A core that takes a vector in two passes then needs only one.
	LowerHalf(body func())
	// Masked runs body, whose MulAdd changes only the lanes of acc that have their bit set in
	// mask. It takes Traits.Masks, and body must do nothing else.
	Masked(mask uint32, body func())
}
