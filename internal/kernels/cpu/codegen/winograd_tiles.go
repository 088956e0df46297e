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
	var f frame
	g := &tileTransform{winograd: w, window: tile.Op.(task.Conv).Window, shape: tile.Out.Shape, slot: slot}
	g.matrix, g.intermediate = f.bind(matrix), f.pointer(scratch, intermediate)
	if forward {
		g.in = f.bind(tile.In[0])
		f.noteWindow(g.window)
	} else {
		g.e, g.biases = f.epilogue(w.stage, tile), f.pointer(constants, w.bias+4*tile.Origin[axisC])
	}
	f.note(slot, g.shape[axisH], g.shape[axisW], len(f.args))
	w.call(w.stage, &f, g.generate)
}

// row returns the address of a tile's vector of channels at one point. The tile is given by its first output.
func (g *tileTransform) row(at index, point int) int {
	tile := at[axisH]/g.side*task.CeilDiv(g.shape[axisW], g.side) + at[axisW]/g.side
	return g.matrix.At(index{0, at[axisC], 0, tile}) + point*g.slot
}

func (g *tileTransform) source(at index, y, x int) index {
	return index{0, at[axisC], at[axisH] - g.window[0].Pad + y, at[axisW] - g.window[1].Pad + x}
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
	r.nest(order, box, index{1, r.Lanes, g.side, g.side}, g.describe, func(piece task.Box) { tile(r, piece.First()) })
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
		t.note(min(first[axis], 0), min(g.in.Shape[axis]-first[axis], g.side+2))
	}
}

func (g *tileTransform) half(r *routine, y, x int) asm.Mem {
	return r.mem(g.intermediate, (y*(g.side+2)+x)*r.vectorBytes())
}

// A word of two int16 goes through the transform as the one number low + high<<16, since that
// is linear. lowSign turns it back, by undoing what a negative low half borrowed from the high.
const lowSign = 0x8000

func (g *tileTransform) forward(r *routine, at index) {
	size := g.side + 2
	line, spare := vecs(0, size), vecs(size, r.Vecs-size)
	has := func(axis int, i index) bool { return i[axis] >= 0 && i[axis] < g.in.Shape[axis] }
	for y := range size {
		for x, v := range line {
			from := g.source(at, y, x)
			if !has(axisH, from) || !has(axisW, from) {
				r.loadVector(v, r.Const(uint32(g.in.Zero*(1<<16+1))))
				continue
			}
			r.load(v, g.in, from, spare[0])
			if g.Signed {
				r.Binary(asm.Xor, v, v, r.Const(lowSign))
				r.Binary(asm.SubInt, v, v, r.Const(lowSign))
			}
			// Ask for what is new to the tile after next: six rows at once are too many for the hardware to follow.
			if x >= 2 && y >= 2 && g.in.Buffer != scratch && (g.in.Block == 1 || x%2 == 0) {
				from[axisW] += 2 * g.side
				r.Prefetch(r.at(g.in, from))
			}
		}
		for x, v := range g.input(g.adder(r), line, spare) {
			r.Store(g.half(r, y, x), v, r.vectorBytes())
		}
	}
	for x := range size {
		for y, v := range line {
			r.loadVector(v, g.half(r, y, x))
		}
		for y, v := range g.input(g.adder(r), line, spare) {
			if g.KR > 1 {
				r.Binary(asm.AddInt, v, v, r.Const(lowSign))
				r.Binary(asm.Xor, v, v, r.Const(lowSign))
			}
			r.Store(r.mem(g.matrix.reg, g.row(at, y*size+x)), v, r.vectorBytes())
		}
	}
}

func (g *tileTransform) adder(r *routine) adder {
	if g.KR > 1 {
		return adder{r, asm.AddInt, asm.SubInt}
	}
	return adder{r, asm.Add, asm.Sub}
}

func (g *tileTransform) backward(r *routine, at index) {
	size := g.side + 2
	line, spare := vecs(0, size), vecs(size, r.Vecs-size)
	bias := r.mem(g.biases, 4*at[axisC])
	height, width := min(g.shape[axisH]-at[axisH], g.side), min(g.shape[axisW]-at[axisW], g.side)
	for x := range size {
		for y, v := range line {
			r.loadVector(v, r.mem(g.matrix.reg, g.row(at, y*size+x)))
		}
		// The point (1, 1) reaches every output with a weight of 1.
		if x == 1 && g.KR > 1 {
			r.Binary(asm.AddInt, line[1], line[1], r.Const(integerOffset))
		} else if x == 1 {
			r.Binary(asm.Add, line[1], line[1], bias)
		}
		for y, v := range g.output(g.adder(r), line, spare)[:height] {
			r.Store(g.half(r, y, x), v, r.vectorBytes())
		}
	}
	for y := range height {
		for x, v := range line {
			r.loadVector(v, g.half(r, y, x))
		}
		var results []result
		for x, v := range g.output(g.adder(r), line, spare)[:width] {
			if g.KR > 1 {
				r.Shift(v, v, -2)
				r.Binary(asm.AddInt, v, v, bias)
				r.Unary(asm.ToFloat, v, v)
			}
			results = append(results, result{v, index{0, at[axisC], at[axisH] + y, at[axisW] + x}})
		}
		g.e.finish(r, results, spare)
	}
}
