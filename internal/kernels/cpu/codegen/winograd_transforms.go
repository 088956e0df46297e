package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
)

// transform is Winograd's algorithm along one axis.
type transform struct {
	catalog.WinogradAxis
	// filter has a row for each point, which weighs the taps.
	filter [][]float32
	// input loads a line of a tile, and stores each point's value. output loads the points, and
	// returns the registers of the outputs, which are among the first six.
	input  func(r adder, load, store func(i int, v asm.Vec))
	output func(r adder, load func(point int, v asm.Vec)) []asm.Vec
}

// newTransform takes F(2, 3) and F(4, 3) with their common terms factored out, and derives any other.
func newTransform(axis catalog.WinogradAxis) transform {
	switch {
	case axis.Slide.Kernel != 3 || axis.Slide.Stride != 1:
		return cookToom(axis)
	case axis.Outputs == 2:
		return inRegisters(axis, [][]float32{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}, input2, output2)
	}
	return inRegisters(axis, [][]float32{
		{1, 0, 0}, {-root2 / 3, -1.0 / 3, -root2 / 6}, {-root2 / 3, 1.0 / 3, -root2 / 6},
		{1.0 / 3, root2 / 3, 2.0 / 3}, {1.0 / 3, -root2 / 3, 2.0 / 3}, {0, 0, 1},
	}, input4, output4)
}

// inRegisters makes a transform of two functions that work on a whole line, and return where the results are.
func inRegisters(axis catalog.WinogradAxis, filter [][]float32, input, output func(r adder, line, spare []asm.Vec) []asm.Vec) transform {
	loaded := func(load func(i int, v asm.Vec)) []asm.Vec {
		line := vecs(0, axis.Points)
		for i, v := range line {
			load(i, v)
		}
		return line
	}
	spare := vecs(axis.Points, 3)
	return transform{
		axis, filter,
		func(r adder, load, store func(int, asm.Vec)) {
			for point, v := range input(r, loaded(load), spare) {
				store(point, v)
			}
		},
		func(r adder, load func(int, asm.Vec)) []asm.Vec { return output(r, loaded(load), spare) },
	}
}

// adder is a routine whose sums are all of floats, or all of integers.
type adder struct {
	*routine
	add, sub asm.Binary
}

// butterfly sets sum to a+b and difference to a-b. Only the difference may be one of them.
func (r adder) butterfly(sum, difference, a, b asm.Vec) {
	r.Binary(r.add, sum, a, b)
	r.Binary(r.sub, difference, a, b)
}

func input2(r adder, d, t []asm.Vec) []asm.Vec {
	r.Binary(r.sub, d[0], d[0], d[2])
	r.Binary(r.sub, d[3], d[3], d[1])
	r.butterfly(t[0], d[2], d[2], d[1])
	return []asm.Vec{d[0], t[0], d[2], d[3]}
}

func output2(r adder, m, t []asm.Vec) []asm.Vec {
	r.butterfly(t[0], m[1], m[1], m[2])
	r.Binary(r.add, m[0], m[0], t[0])
	r.Binary(r.add, m[1], m[1], m[3])
	return m[:2]
}

const root2 = math.Sqrt2

// input4 evaluates at 0, ±1/√2, ±√2 and infinity, which halves the error of the usual 0, ±1 and ±2.
func input4(r adder, d, t []asm.Vec) []asm.Vec {
	r.Binary(r.add, d[0], d[0], d[4])
	r.MulAdd(d[0], d[2], r.number(-2.5))
	r.Binary(r.add, d[5], d[5], d[1])
	r.MulAdd(d[5], d[3], r.number(-2.5))

	// split turns a into a + x b, and sets minus to a - x b.
	split := func(a, minus, b asm.Vec, x float32) {
		r.Unary(asm.Move, minus, a)
		r.MulAdd(a, b, r.number(x))
		r.MulAdd(minus, b, r.number(-x))
	}
	nearEven, nearOdd, farEven, farOdd := t[0], t[1], d[4], d[3]
	r.Unary(asm.Move, nearEven, d[4])
	r.MulAdd(nearEven, d[2], r.number(-2))
	r.MulAdd(farEven, d[2], r.number(-0.5))
	r.Unary(asm.Move, nearOdd, d[3])
	r.MulAdd(nearOdd, d[1], r.number(-2))
	r.MulAdd(farOdd, d[1], r.number(-0.5))
	split(nearEven, d[1], nearOdd, 1/root2)
	split(farEven, d[2], farOdd, root2)
	return []asm.Vec{d[0], nearEven, d[1], farEven, d[2], d[5]}
}

// output4 takes the near points times 1/√2 and the far ones times 2, as the filter has made them, which saves two products.
func output4(r adder, m, t []asm.Vec) []asm.Vec {
	near, far := t[0], t[1]
	r.butterfly(near, m[1], m[1], m[2])
	r.butterfly(far, m[3], m[3], m[4])
	r.MulAdd(m[0], near, r.number(root2))
	r.MulAdd(m[0], far, r.number(0.5))
	r.MulAdd(m[5], m[1], r.number(0.5))
	r.MulAdd(m[5], m[3], r.number(root2))
	r.MulAdd(m[1], m[3], r.number(1/root2))
	r.Unary(asm.Move, m[2], far)
	r.MulAdd(m[2], near, r.number(1/root2))
	return []asm.Vec{m[0], m[1], m[2], m[5]}
}
