package codegen

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// interpolationPoints are the finite points of a transform, by their number. Pairs of opposite sign share
// their work. Each set is near the one that least amplifies the rounding of the products, and is exact in binary.
var interpolationPoints = [][]float64{
	2: {0, 1},
	3: {0, 1, -1},
	4: {0.5, -0.5, 1.25, -1.25},
	5: {0, 0.625, -0.625, 1.5, -1.5},
	6: {0.375, -0.375, 0.875, -0.875, 1.75, -1.75},
	7: {0, 1, -1, 2, -2, 0.5, -0.5},
}

// cookToom derives the transform for any window. Each phase of its stride is a correlation of its
// own, by evaluation at some points and at infinity, and the phases' results add up.
func cookToom(axis catalog.WinogradAxis) transform {
	t := transform{WinogradAxis: axis}
	var phases []phase
	for first := range min(axis.Slide.Stride, axis.Slide.Kernel) {
		taps := task.CeilDiv(axis.Slide.Kernel-first, axis.Slide.Stride)
		p, filter := newPhase(axis.Outputs, taps)
		p.firstPoint = len(t.filter)
		for _, row := range filter {
			spread := make([]float32, axis.Slide.Kernel)
			for tap, v := range row {
				spread[first+tap*axis.Slide.Stride] = float32(v)
			}
			t.filter = append(t.filter, spread)
		}
		phases = append(phases, p)
	}
	t.input = func(r adder, load, store func(i int, v asm.Vec)) {
		for first, p := range phases {
			line := vecs(0, len(p.input))
			for i, v := range line {
				load(first+i*axis.Slide.Stride, v)
			}
			p.emitInput(r.routine, line, store)
		}
	}
	t.output = func(r adder, load func(point int, v asm.Vec)) []asm.Vec {
		sums := make([]linearSum, axis.Outputs)
		for i := range sums {
			sums[i].vec = asm.Vec(i)
		}
		for _, p := range phases {
			p.emitOutput(r.routine, sums, load)
		}
		return vecs(0, axis.Outputs)
	}
	return t
}

// phase is F(outputs, taps) as matrices, each with a row for every point.
type phase struct {
	// input weighs the inputs, and output says what the point adds to each output.
	input, output [][]float64
	firstPoint    int
}

func newPhase(outputs, taps int) (p phase, filter [][]float64) {
	n := outputs + taps - 1
	unit := func(size, i int) []float64 {
		row := make([]float64, size)
		row[i] = 1
		return row
	}
	if taps == 1 { // one product for each output, and no transform
		for i := range n {
			p.input, p.output, filter = append(p.input, unit(n, i)), append(p.output, unit(n, i)), append(filter, unit(1, 0))
		}
		return p, filter
	}
	points := interpolationPoints[n-1]
	// vanishing returns the polynomial that is zero at every point but one.
	vanishing := func(but int) []float64 {
		row := unit(n, 0)
		for k, root := range points {
			for i := n - 1; k != but && i >= 0; i-- {
				row[i] *= -root
				if i > 0 {
					row[i] += row[i-1]
				}
			}
		}
		return row
	}
	powers := func(x, scale float64, count int) (row []float64) {
		for ; len(row) < count; scale *= x {
			row = append(row, scale)
		}
		return row
	}
	for i, x := range points {
		row, value := vanishing(i), 0.0
		for j, power := range powers(x, 1, n) {
			value += row[j] * power
		}
		p.input, p.output, filter = append(p.input, row), append(p.output, powers(x, 1, outputs)), append(filter, powers(x, 1/value, taps))
	}
	p.input, p.output = append(p.input, vanishing(-1)), append(p.output, unit(outputs, outputs-1))
	return p, append(filter, unit(taps, taps-1))
}

// mirrored reports whether the rows at i and after it differ only in some signs.
func mirrored(rows [][]float64, i int) bool {
	return i+1 < len(rows) && slices.EqualFunc(rows[i], rows[i+1], func(a, b float64) bool { return math.Abs(a) == math.Abs(b) })
}

func (p phase) emitInput(r *routine, line []asm.Vec, store func(point int, v asm.Vec)) {
	temps := vecs(len(line), 3)
	combine := func(dst asm.Vec, row []float64, takes func(i int) bool) asm.Vec {
		sum := linearSum{vec: dst, defers: true}
		for _, plain := range []bool{true, false} { // a term of 1 starts the sum for free
			for i, c := range row {
				if (c == 1) == plain && takes(i) {
					sum.add(r, c, line[i])
				}
			}
		}
		return sum.holder
	}
	for i := 0; i < len(p.input); i++ {
		row := p.input[i]
		if !mirrored(p.input, i) {
			store(p.firstPoint+i, combine(temps[0], row, func(int) bool { return true }))
			continue
		}
		alike := func(j int) bool { return row[j] == p.input[i+1][j] }
		even, odd := combine(temps[0], row, alike), combine(temps[1], row, func(j int) bool { return !alike(j) })
		for j, op := range []asm.Binary{asm.Add, asm.Sub} {
			r.Binary(op, temps[2], even, odd)
			store(p.firstPoint+i+j, temps[2])
		}
		i++
	}
}

func (p phase) emitOutput(r *routine, sums []linearSum, load func(point int, v asm.Vec)) {
	temps := vecs(len(sums), 3)
	for i := 0; i < len(p.output); i++ {
		row, even, odd := p.output[i], temps[0], temps[0]
		load(p.firstPoint+i, temps[0])
		if len(sums) > 1 && mirrored(p.output, i) {
			i++
			even = temps[2]
			load(p.firstPoint+i, temps[1])
			adder{r, asm.Add, asm.Sub}.butterfly(even, odd, temps[0], temps[1])
		}
		for j, c := range row {
			sums[j].add(r, c, []asm.Vec{even, odd}[j%2])
		}
	}
}

// linearSum builds a sum of multiples of registers in vec.
type linearSum struct {
	vec asm.Vec
	// holder has the sum so far. If defers is set, a first term of 1 stays in its own register.
	holder          asm.Vec
	started, defers bool
}

func (s *linearSum) add(r *routine, c float64, v asm.Vec) {
	switch {
	case c == 0:
		return
	case !s.started && c == 1 && s.defers:
		s.holder, s.started = v, true
		return
	case !s.started && c == 1:
		r.Unary(asm.Move, s.vec, v)
	case !s.started:
		r.Binary(asm.Mul, s.vec, v, r.number(float32(c)))
	case c == 1:
		r.Binary(asm.Add, s.vec, s.holder, v)
	case c == -1:
		r.Binary(asm.Sub, s.vec, s.holder, v)
	default:
		r.Unary(asm.Move, s.vec, s.holder)
		r.MulAdd(s.vec, v, r.number(float32(c)))
	}
	s.holder, s.started = s.vec, true
}
