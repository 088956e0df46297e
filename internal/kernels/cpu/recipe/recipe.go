// Package recipe spells each elementwise function in a few vector instructions.
// The generators emit a recipe and the portable kernels interpret it, so that both
// round alike, and the cost model counts it.
package recipe

import (
	"math"
	"sync"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Slot is a register of a recipe.
type Slot uint8

// X holds the first operand and then the result. Y holds the second, and is not written.
// Temporaries follow from Temp on.
const (
	Constant Slot = iota
	X
	Y
	Temp
)

// Value is a slot, or the Constant with these bits.
type Value struct {
	Slot Slot
	Bits uint32
}

// Kind is the form of an instruction.
type Kind uint8

// The forms. Those with a namesake in asm mean the same. Of A, B and C, only one may be a
// constant, though it may appear twice.
const (
	Unary  Kind = iota // Dst = Unary(A)
	Binary             // Dst = A Binary B
	Horner             // Dst = Dst*A + B
	Shift              // Dst = A shifted by Bits
	Select             // Dst = A < 0 ? B : C
	Power              // Dst = A to the power B, which no assembler has
)

// Instruction is one line of a recipe.
type Instruction struct {
	Kind    Kind
	Unary   asm.Unary
	Binary  asm.Binary
	Bits    int
	Dst     Slot
	A, B, C Value
}

// Recipe computes one step.
type Recipe struct {
	Instructions []Instruction
	// Temps is the number of temporaries.
	Temps int
	// Scalar says that it uses Power.
	Scalar bool
}

// Of returns the recipe of a step, whose function must be known.
func Of(s task.PostOp) Recipe {
	var r Recipe
	r.spell(s)
	return r
}

// Size is what the cost model asks of a recipe.
type Size struct {
	Instructions, Temps int
	Scalar              bool
}

var spareRecipes = sync.Pool{New: func() any { return new(Recipe) }}

// SizeOf returns the size of a step's recipe, and allocates nothing.
func SizeOf(s task.PostOp) Size {
	r := spareRecipes.Get().(*Recipe)
	defer spareRecipes.Put(r)
	*r = Recipe{Instructions: r.Instructions[:0]}
	r.spell(s)
	return Size{len(r.Instructions), r.Temps, r.Scalar}
}

func (r *Recipe) spell(s task.PostOp) {
	a, b := x, y
	if s.Operand == 0 {
		b = number(s.Alpha)
	}
	if s.Reverse {
		a, b = b, a
	}
	if f, ok := binaries[s.Func]; ok {
		f(r, a, b)
	} else {
		unaries[s.Func](r, s.Alpha, s.Beta)
	}
}

var (
	x, y           = Value{Slot: X}, Value{Slot: Y}
	t0, t1, t2, t3 = Value{Slot: Temp}, Value{Slot: Temp + 1}, Value{Slot: Temp + 2}, Value{Slot: Temp + 3}
)

func number(v float32) Value { return bits(math.Float32bits(v)) }
func bits(b uint32) Value    { return Value{Bits: b} }

func (r *Recipe) emit(dst Value, i Instruction) {
	i.Dst = dst.Slot
	r.Instructions = append(r.Instructions, i)
	r.Temps = max(r.Temps, int(dst.Slot)-int(Temp)+1)
}

func (r *Recipe) unary(op asm.Unary, dst, a Value) {
	r.emit(dst, Instruction{Kind: Unary, Unary: op, A: a})
}

func (r *Recipe) binary(op asm.Binary, dst, a, b Value) {
	r.emit(dst, Instruction{Kind: Binary, Binary: op, A: a, B: b})
}

func (r *Recipe) horner(dst, a, b Value) { r.emit(dst, Instruction{Kind: Horner, A: a, B: b}) }

func (r *Recipe) shift(dst, a Value, n int) { r.emit(dst, Instruction{Kind: Shift, A: a, Bits: n}) }

func (r *Recipe) ifNegative(dst, test, then, otherwise Value) {
	r.emit(dst, Instruction{Kind: Select, A: test, B: then, C: otherwise})
}

// polynomial sets dst to c[0] + c[1]*at + c[2]*at*at and so on.
func (r *Recipe) polynomial(dst, at Value, c ...float32) {
	r.unary(asm.Move, dst, number(c[len(c)-1]))
	for i := len(c) - 2; i >= 0; i-- {
		r.horner(dst, at, number(c[i]))
	}
}

// clamp puts each bound first, so that a NaN passes through.
func (r *Recipe) clamp(v Value, low, high float32) {
	if !math.IsInf(float64(low), -1) {
		r.binary(asm.Max, v, number(low), v)
	}
	if !math.IsInf(float64(high), 1) {
		r.binary(asm.Min, v, number(high), v)
	}
}
