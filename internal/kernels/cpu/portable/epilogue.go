package portable

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Kernels work a line of elements at a time. Scratch starts with one line for each slot of a
// recipe, and then a spare one for the kernel.
const (
	lineLength  = 256
	slots       = int(recipe.Temp) + 4
	lineScratch = (slots + 1) * lineLength * 4
)

func line(scratch []byte, slot, n int) []float32 {
	return raw.Slice[float32](scratch)[slot*lineLength:][:n]
}

// values returns the line that finish works on, and spare one that it leaves alone.
func values(scratch []byte, n int) []float32 { return line(scratch, int(recipe.X), n) }
func spare(scratch []byte, n int) []float32  { return line(scratch, slots, n) }

// epilogue is a task with its post-ops ready to interpret.
type epilogue struct {
	task.Task
	recipes []recipe.Recipe
}

func newEpilogue(t task.Task) *epilogue {
	return &epilogue{Task: t, recipes: lists.Map(t.Post, recipe.Of)}
}

// byLines returns the call that has produce fill each line of the output along an axis.
func (e *epilogue) byLines(axis int, produce func(dst []float32, at task.Index, buffers [][]byte, scratch []byte)) Call {
	return func(buffers [][]byte, scratch []byte) error {
		lines(task.Whole(e.Out.Shape), axis, lineLength, func(at task.Index, n int) {
			produce(values(scratch, n), at, buffers, scratch)
			e.finish(at, axis, n, buffers, scratch)
		})
		return e.done(buffers)
	}
}

// finish takes n values through the post-ops to the output.
func (e *epilogue) finish(at task.Index, axis, n int, buffers [][]byte, scratch []byte) {
	for i, step := range e.Post {
		if step.Operand != 0 {
			v := &e.In[step.Operand]
			readReals(line(scratch, int(recipe.Y), n), v, memory(v, buffers), at, axis)
		}
		interpret(&e.recipes[i], scratch, n)
	}
	write(&e.Out, memory(&e.Out, buffers), at, axis, values(scratch, n))
}

func (e *epilogue) done(buffers [][]byte) error {
	cleanPadding(&e.Out, memory(&e.Out, buffers))
	return nil
}

// interpret runs a recipe on lines of n elements, with no multiply fused with an add.
func interpret(r *recipe.Recipe, scratch []byte, n int) {
	operand := func(v recipe.Value) []float32 {
		l := line(scratch, int(v.Slot), n)
		if v.Slot == recipe.Constant {
			for i := range l {
				l[i] = math.Float32frombits(v.Bits)
			}
		}
		return l
	}
	for _, in := range r.Instructions {
		dst, a := line(scratch, int(in.Dst), n), operand(in.A)
		switch in.Kind {
		case recipe.Unary:
			unary(in.Unary, dst, a)
		case recipe.Binary:
			binary(in.Binary, dst, a, operand(in.B))
		case recipe.Horner:
			for i, b := range operand(in.B) {
				dst[i] = float32(dst[i]*a[i]) + b
			}
		case recipe.Shift:
			for i, word := range words(a) {
				words(dst)[i] = word << max(in.Bits, 0) >> max(-in.Bits, 0)
			}
		case recipe.Select:
			choices := [2][]float32{operand(in.C), operand(in.B)}
			for i, word := range words(a) {
				dst[i] = choices[word>>31][i]
			}
		case recipe.Power:
			raise(dst, a, operand(in.B))
		}
	}
}

// raise needs little of math.Pow's care for a positive base, since float64 has digits to spare, but a whole
// power may lie exactly between two float32s. Each step is a loop of its own, so that neighbouring elements overlap.
func raise(dst, bases, exponents []float32) {
	var line [lineLength]float64
	powers := line[:len(dst)]
	for i := range powers {
		powers[i] = float64(bases[i])
	}
	for i, base := range powers {
		powers[i] = math.Log(base)
	}
	for i := range powers {
		powers[i] *= float64(exponents[i])
	}
	for i, logarithm := range powers {
		if math.Abs(logarithm) <= math.MaxFloat64 && exponents[i] != float32(int32(exponents[i])) {
			powers[i] = math.Exp(logarithm)
		} else {
			powers[i] = math.Pow(float64(bases[i]), float64(exponents[i]))
		}
	}
	for i, power := range powers {
		dst[i] = float32(power)
	}
}

func words(values []float32) []uint32 { return raw.Slice[uint32](raw.Bytes(values)) }

var roundings = [...]func(float64) float64{
	asm.Sqrt: math.Sqrt, asm.Round: math.RoundToEven, asm.Floor: math.Floor, asm.Ceil: math.Ceil,
}

func unary(op asm.Unary, dst, a []float32) {
	switch op {
	case asm.Move:
		copy(dst, a)
	case asm.ToFloat:
		for i, word := range words(a) {
			dst[i] = float32(int32(word))
		}
	default:
		for i, x := range a {
			dst[i] = float32(roundings[op](float64(x)))
		}
	}
}

func binary(op asm.Binary, dst, a, b []float32) {
	d, x, y := words(dst), words(a), words(b)
	switch op {
	case asm.Add:
		zip(dst, a, b, func(a, b float32) float32 { return a + b })
	case asm.Sub:
		zip(dst, a, b, func(a, b float32) float32 { return a - b })
	case asm.Mul:
		zip(dst, a, b, func(a, b float32) float32 { return a * b })
	case asm.Div:
		zip(dst, a, b, func(a, b float32) float32 { return a / b })
	case asm.Min:
		zip(dst, a, b, func(a, b float32) float32 { return min(a, b) })
	case asm.Max:
		zip(dst, a, b, func(a, b float32) float32 { return max(a, b) })
	case asm.And:
		zip(d, x, y, func(x, y uint32) uint32 { return x & y })
	case asm.Or:
		zip(d, x, y, func(x, y uint32) uint32 { return x | y })
	case asm.Xor:
		zip(d, x, y, func(x, y uint32) uint32 { return x ^ y })
	case asm.AddInt:
		zip(d, x, y, func(x, y uint32) uint32 { return x + y })
	case asm.SubInt:
		zip(d, x, y, func(x, y uint32) uint32 { return x - y })
	}
}

// zip is small enough to be inlined, and f with it.
func zip[T float32 | uint32](dst, a, b []T, f func(a, b T) T) {
	for i := range dst {
		dst[i] = f(a[i], b[i])
	}
}
