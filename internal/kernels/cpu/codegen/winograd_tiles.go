package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The routines that transform Winograd tiles, each a vector of channels at a time:
//
//	for each row of tiles
//		for each tile, and vector of channels   // channels outside, if they are blocked
//			for each line of the tile
//				intermediate[line] = transform(load(line))
//			for each line across it
//				store(transform(intermediate[:][line]))   // through the epilogue, on the way back

// tileTransform is one routine that transforms every Winograd tile of a cache block, forward or back.
type tileTransform struct {
	*winograd
	e      *epilogue // on the way back
	in     *cursor   // on the way there
	window task.Window
	shape  index // of the output
	// matrix is the first point's, and each next point's lies a slot further on.
	matrix *cursor
	slot   int
	// intermediate holds a tile that has been transformed along one axis.
	intermediate, biases asm.Reg
}

func (w *winograd) callTransform(tile *task.Task, matrix task.View, slot, intermediate int, forward bool) {
	f, g := w.openFrame(tile), &tileTransform{winograd: w, window: tile.Op.(task.Conv).Window, slot: slot}
	in, units := tile.In[0], [2]int{w.down.Outputs, w.across.Outputs}
	if forward {
		in = f.varyPixels(in, g.window, tile.Out.Shape, units, 1)
	} else { // which has no borders
		f.varyPixels(tile.Out, task.Point, tile.Out.Shape, units, 1)
	}
	g.shape = f.standIn(tile.Out.Shape)
	// The matrix has a row for each tile. Only its strides matter.
	matrix.Shape[axisW], matrix.Strides[axisH] = 1, task.CeilDiv(tile.Out.Shape[axisW], w.across.Outputs)*matrix.Strides[axisW]
	g.matrix, g.intermediate = f.bind(matrix), f.pointer(scratch, intermediate)
	if forward {
		g.in = f.bindAsIs(in)
		f.noteWindow(g.window)
	} else {
		g.e, g.biases = f.epilogue(w.stage, tile), f.pointer(constants, w.bias+4*tile.Origin[axisC])
	}
	f.note(slot, g.shape[axisH], g.shape[axisW], len(f.args))
	w.call(w.stage, f, g.generate)
}

// row returns the address of a tile's vector of channels at one point. The tile is given by its first output.
func (g *tileTransform) row(at index, point int) int {
	return g.matrix.At(index{0, at[axisC], at[axisH] / g.down.Outputs, at[axisW] / g.across.Outputs}) + point*g.slot
}

func (g *tileTransform) source(at index, y, x int) index {
	return index{0, at[axisC], at[axisH]*g.window[0].Stride - g.window[0].Pad + y, at[axisW]*g.window[1].Stride - g.window[1].Pad + x}
}

func (g *tileTransform) generate(r *routine) {
	image, tile := g.in, g.forward
	if image == nil {
		image, tile = g.e.out, g.backward
	}
	order := []int{axisH, axisW, axisC}
	if image.Block > 1 {
		order = []int{axisH, axisC, axisW}
	}
	box := task.Whole(g.shape).With(axisC, span{To: image.Shape[axisC]})
	r.nest(order, box, index{1, r.Lanes, g.down.Outputs, g.across.Outputs}, g.describe, func(piece task.Box) { tile(r, piece.First()) })
}

func (g *tileTransform) describe(t *iteration, at index, axis, n int) {
	t.point(g.matrix.reg, g.row(at, 0))
	if g.in == nil {
		t.point(g.biases, 4*at[axisC])
		g.e.describeAlong(t, at, axis, n)
		return
	}
	first := g.source(at, 0, 0)
	t.followAlong(g.in, first, axis, n)
	if axis != axisC {
		t.note(min(first[axis], 0), min(g.in.Shape[axis]-first[axis], []int{g.down.Inputs, g.across.Inputs}[axis-axisH]))
	}
}

// half returns the offset of a vector in the intermediate tile.
func (g *tileTransform) half(y, x int) int { return (y*g.across.Points + x) * 4 * g.Lanes }

// A word of two int16 goes through the transform as the one number low + high<<16, since that
// is linear. lowSign turns it back, by undoing what a negative low half borrowed from the high.
const lowSign = 0x8000

// lines is each for the lines of a tile, unless no register is left to count them.
func (r *routine) lines(n int, describe func(i int, t *iteration), body func(i int)) {
	if r.busy < asm.Regs {
		r.each(n, describe, body)
	} else {
		r.unrolled(n, describe, body)
	}
}

func (g *tileTransform) forward(r *routine, at index) {
	r.lines(g.down.Inputs, func(y int, t *iteration) {
		from := g.source(at, y, 0)
		t.follow(g.in, from)
		t.point(g.intermediate, g.half(y, 0))
		t.note(bit(from[axisH] >= 0 && from[axisH] < g.in.Shape[axisH]), bit(g.prefetches(y)))
	}, func(y int) {
		g.across.input(g.adder(r), func(x int, v asm.Vec) { g.loadInput(r, v, at, y, x) }, func(x int, v asm.Vec) {
			r.Store(r.mem(g.intermediate, g.half(y, x)), v, r.vectorBytes())
		})
	})
	r.lines(g.across.Points, g.describeColumn(at), func(x int) {
		g.down.input(g.adder(r), func(y int, v asm.Vec) { r.loadVector(v, r.mem(g.intermediate, g.half(y, x))) }, func(y int, v asm.Vec) {
			if g.KR > 1 {
				r.Binary(asm.AddInt, v, v, r.Const(lowSign))
				r.Binary(asm.Xor, v, v, r.Const(lowSign))
			}
			r.Store(r.mem(g.matrix.reg, g.row(at, y*g.across.Points+x)), v, r.vectorBytes())
		})
	})
}

func (g *tileTransform) describeColumn(at index) func(x int, t *iteration) {
	return func(x int, t *iteration) {
		t.point(g.matrix.reg, g.row(at, x))
		t.point(g.intermediate, g.half(0, x))
		t.note(bit(g.in == nil && g.KR > 1 && x == 1))
	}
}

// prefetches reports whether a line of a tile is new to its row of tiles. So many at once are too many for the hardware to follow.
func (g *tileTransform) prefetches(y int) bool {
	return g.in.Buffer != scratch && y >= g.down.Inputs-g.down.Outputs*g.window[0].Stride
}

// loadInput loads one pixel of the tile whose first output is at an index.
func (g *tileTransform) loadInput(r *routine, v asm.Vec, at index, y, x int) {
	from := g.source(at, y, x)
	whole := task.Whole(g.in.Shape)
	if !whole[axisH].Has(from[axisH]) || !whole[axisW].Has(from[axisW]) {
		r.loadVector(v, r.Const(uint32(g.in.Zero*(1<<16+1))))
		return
	}
	r.load(v, g.in, from, asm.Vec(r.Vecs-1))
	if g.Signed {
		r.Binary(asm.Xor, v, v, r.Const(lowSign))
		r.Binary(asm.SubInt, v, v, r.Const(lowSign))
	}
	across := g.across.Outputs * g.window[1].Stride
	if g.prefetches(y) && x >= g.across.Inputs-across && (g.in.Block == 1 || x%2 == 0) { // for the tile after next
		from[axisW] += 2 * across
		r.Prefetch(r.at(g.in, from))
	}
}

func (g *tileTransform) adder(r *routine) adder {
	if g.KR > 1 {
		return adder{r, asm.AddInt, asm.SubInt}
	}
	return adder{r, asm.Add, asm.Sub}
}

func (g *tileTransform) backward(r *routine, at index) {
	height, width := min(g.shape[axisH]-at[axisH], g.down.Outputs), min(g.shape[axisW]-at[axisW], g.across.Outputs)
	r.lines(g.across.Points, g.describeColumn(at), func(x int) {
		column := g.down.output(g.adder(r), func(y int, v asm.Vec) {
			r.loadVector(v, r.mem(g.matrix.reg, g.row(at, y*g.across.Points+x)))
			if g.KR > 1 && y == 1 && x == 1 { // which reaches every output of F(2x2, 3x3) with a weight of 1
				r.Binary(asm.AddInt, v, v, r.Const(integerOffset))
			}
		})
		for y, v := range column[:height] {
			r.Store(r.mem(g.intermediate, g.half(y, x)), v, r.vectorBytes())
		}
	})
	r.lines(height, func(y int, t *iteration) {
		t.point(g.intermediate, g.half(y, 0))
		g.e.describe(t, index{0, at[axisC], at[axisH] + y, at[axisW]})
	}, func(y int) {
		var results []result
		bias := r.mem(g.biases, 4*at[axisC])
		for x, v := range g.across.output(g.adder(r), func(x int, v asm.Vec) { r.loadVector(v, r.mem(g.intermediate, g.half(y, x))) })[:width] {
			if g.KR > 1 {
				r.Shift(v, v, -2)
				r.Binary(asm.AddInt, v, v, bias)
				r.Unary(asm.ToFloat, v, v)
			} else {
				r.Binary(asm.Add, v, v, bias)
			}
			results = append(results, result{v, index{0, at[axisC], at[axisH] + y, at[axisW] + x}})
		}
		g.e.finish(r, results, vecs(6, r.Vecs-6))
	})
}
