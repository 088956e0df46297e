package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
)

// transform is Winograd's algorithm along one axis.
type transform struct {
	catalog.WinogradAxis
	// filter has a row for each point, which weighs the taps.
	filter [][]float32
	// unitPoint reaches every output with a weight of 1.
	unitPoint int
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
		{1.0 / 4, 0, 0}, {-1.0 / 6, -1.0 / 6, -1.0 / 6}, {-1.0 / 6, 1.0 / 6, -1.0 / 6},
		{1.0 / 24, 1.0 / 12, 1.0 / 6}, {1.0 / 24, -1.0 / 12, 1.0 / 6}, {0, 0, 1},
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
		axis, filter, 1,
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

// input4 evaluates at 0, 1, -1, 2, -2 and infinity.
func input4(r adder, d, t []asm.Vec) []asm.Vec {
	even, odd, minusFour := t[0], t[1], t[2]
	r.loadVector(minusFour, r.number(-4))
	r.Binary(r.sub, even, d[4], d[2])
	r.Binary(r.sub, odd, d[3], d[1])

	r.Binary(r.sub, d[0], d[2], d[0])
	r.Horner(d[0], minusFour, even)
	r.Binary(r.sub, d[5], d[5], d[3])
	r.MulAdd(d[5], odd, minusFour)

	r.MulAdd(d[4], d[2], minusFour)
	r.MulAdd(d[3], d[1], minusFour)
	r.butterfly(d[1], d[2], d[4], d[3])

	r.Unary(asm.Move, d[3], even)
	r.MulAdd(d[3], odd, r.number(2))
	r.MulAdd(even, odd, r.number(-2))
	return []asm.Vec{d[0], d[1], d[2], d[3], even, d[5]}
}

func output4(r adder, m, t []asm.Vec) []asm.Vec {
	near, far := t[0], t[1]
	r.butterfly(near, m[1], m[1], m[2])
	r.butterfly(far, m[3], m[3], m[4])
	r.Binary(r.add, m[0], m[0], near)
	r.Binary(r.add, m[0], m[0], far)
	r.Binary(r.add, m[5], m[5], m[1])
	r.MulAdd(m[5], m[3], r.number(8))
	r.MulAdd(m[1], m[3], r.number(2))
	r.Unary(asm.Move, m[2], near)
	r.MulAdd(m[2], far, r.number(4))
	return []asm.Vec{m[0], m[1], m[2], m[5]}
}
