package cpu

import (
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
	"github.com/layoutopt/layoutopt/internal/raw"
)

// winograd computes a 3x3 convolution with fewer multiplications, after Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks" (2016). Tiles of the input are transformed, each
// point of the transform is then a matrix product of its own, and the results are transformed back.
type winograd struct {
	*Builder
	*stage
	transform
	// products is the stage that multiplies, which has no post-ops.
	products *stage
	panels   *panels
	// weights is the offset of the first point's panels, and bias that of the biases.
	weights, bias int
}

func newWinograd(b *Builder, s *stage) func(kernels.Task) {
	op := s.Op.(kernels.Conv)
	b.stages++
	w := &winograd{Builder: b, stage: s, transform: transforms[s.WinogradSide()], products: &stage{Stage: s.Stage, id: b.stages}}
	w.products.Post = nil
	s.paced, s.grain[axisH], s.grain[axisW] = true, w.side, w.side
	s.alignChannels(s.Vectors * s.Lanes)
	w.panels = s.newPanels(panels{kernel: [2]int{1, 1}}, &kernels.View{Block: 1}, op.Outputs, op.Reads)
	w.bias = b.reserve(4*op.Outputs, func(dst []byte) { copy(dst, op.Bias) })
	w.weights = b.reserve(w.points()*w.panels.bytes, func(dst []byte) { w.packWeights(raw.Slice[float32](dst), op) })
	return func(cut kernels.Task) { images(cut, w.emit) }
}

func (w *winograd) packWeights(dst []float32, op kernels.Conv) {
	weights, size, plane := raw.Slice[float32](op.Weights), w.side+2, w.panels.bytes/4
	for i := range w.panels.all {
		p := &w.panels.all[i]
		for input := range op.Inputs {
			row := (p.offset + w.panels.position(p, 0, 0, input)) / 4
			for lane := range min(w.panels.width, op.Outputs-i*w.panels.width) {
				g := weights[op.WeightAt(i*w.panels.width+lane, input, 0, 0):][:9]
				for y, gy := range w.filter {
					var half [3]float64
					for kx := range half {
						half[kx] = gy[0]*float64(g[kx]) + gy[1]*float64(g[3+kx]) + gy[2]*float64(g[6+kx])
					}
					for x, gx := range w.filter {
						dst[(y*size+x)*plane+row+lane] = float32(gx[0]*half[0] + gx[1]*half[1] + gx[2]*half[2])
					}
				}
			}
		}
	}
}

// emit works through chunks of tiles. Scratch holds a slot for each point, and one more: each
// product writes over the slot of the point before, so that the cache holds half as much.
func (w *winograd) emit(image kernels.Task) {
	whole := kernels.Whole(image.Out.Shape)
	grid := index{1, 1, kernels.CeilDiv(whole[axisH].Len(), w.side), kernels.CeilDiv(whole[axisW].Len(), w.side)}
	for _, tiles := range w.chunks(grid) {
		box := whole
		for _, axis := range []int{axisH, axisW} {
			box[axis] = span{From: tiles[axis].From * w.side, To: tiles[axis].To * w.side}.Within(whole[axis].To)
		}
		cut, count := image.Cut(box), tiles.Shape().Size()
		matrix := func(channels int) kernels.View {
			stride := kernels.Unaliased(kernels.RoundUp(channels, w.Lanes), 4)
			return kernels.View{Shape: index{1, channels, 1, count}, Strides: index{axisC: 1, axisW: stride}, Block: 1, Buffer: scratch}
		}
		before, after := matrix(cut.In[0].Shape[axisC]), matrix(kernels.RoundUp(cut.Out.Shape[axisC], w.Lanes))
		slot := kernels.Unaliased(count*max(before.Strides[axisW], after.Strides[axisW]), 4) * 4
		halfway := w.borrow((w.points()+1)*slot + w.points()*4*w.Lanes)
		after.Offset = halfway + w.points()*4*w.Lanes
		before.Offset = after.Offset + slot

		w.callTransform(&cut, before, slot, halfway, true)
		first := w.weights + w.panels.all[cut.Origin[axisC]/w.panels.width].offset
		for point := range w.points() {
			t := kernels.Task{Op: kernels.Conv{}, In: []kernels.View{before}, Out: after, Origin: index{axisC: cut.Origin[axisC]}}
			t.In[0].Offset += point * slot
			t.Out.Offset += point * slot
			w.callProduct(w.products, w.panels, &t, kernels.Point, address{constants, first + point*w.panels.bytes}, true)
		}
		w.callTransform(&cut, after, slot, halfway, false)
	}
}

// tiling is one routine that transforms every tile of a cut, forward or back.
type tiling struct {
	*winograd
	e      *epilogue // on the way back
	in     *cursor   // on the way there
	window kernels.Window
	shape  index // of the output
	// matrix is the first point's, and each next point's lies a slot further on.
	matrix *cursor
	slot   int
	// halfway holds a tile that has been transformed along one axis.
	halfway, biases vasm.Reg
}

func (w *winograd) callTransform(cut *kernels.Task, matrix kernels.View, slot, halfway int, forward bool) {
	var f frame
	g := &tiling{winograd: w, window: cut.Op.(kernels.Conv).Window, shape: cut.Out.Shape, slot: slot}
	g.matrix, g.halfway = f.bind(matrix), f.pointer(scratch, halfway)
	if forward {
		g.in = f.bind(cut.In[0])
		f.noteWindow(g.window)
	} else {
		g.e, g.biases = f.epilogue(w.stage, cut), f.pointer(constants, w.bias+4*cut.Origin[axisC])
	}
	f.note(slot, g.shape[axisH], g.shape[axisW], len(f.args))
	w.call(w.stage, &f, g.generate)
}

// row returns the address of a tile's vector of channels at one point. The tile is given by its first output.
func (g *tiling) row(at index, point int) int {
	tile := at[axisH]/g.side*kernels.CeilDiv(g.shape[axisW], g.side) + at[axisW]/g.side
	return g.matrix.At(index{0, at[axisC], 0, tile}) + point*g.slot
}

func (g *tiling) source(at index, y, x int) index {
	return index{0, at[axisC], at[axisH] - g.window[0].Pad + y, at[axisW] - g.window[1].Pad + x}
}

func (g *tiling) generate(r *routine) {
	image, tile := g.in, g.forward
	if image == nil {
		image, tile = g.e.out, g.backward
	}
	order := []int{axisH, axisW, axisC}
	if image.Block > 1 {
		order = []int{axisH, axisC, axisW}
	}
	extents, steps := g.shape, index{1, r.Lanes, g.side, g.side}
	extents[axisC] = image.Shape[axisC]
	var walk func(axes []int, at index)
	walk = func(axes []int, at index) {
		if len(axes) == 0 {
			tile(r, at)
			return
		}
		axis := axes[0]
		moved := func(i int) index {
			at[axis] = i * steps[axis]
			return at
		}
		r.each(kernels.CeilDiv(extents[axis], steps[axis]), func(i int, t *turn) { g.describe(t, moved(i), axis, steps[axis]) },
			func(i int) { walk(axes[1:], moved(i)) })
	}
	walk(order, index{})
}

func (g *tiling) describe(t *turn, at index, axis, n int) {
	t.point(g.matrix.reg, g.row(at, 0))
	if g.in == nil {
		t.point(g.biases, 4*at[axisC])
		t.note(min(g.shape[axis]-at[axis], n))
		g.e.describeAlong(t, at, axis, n)
		return
	}
	first := g.source(at, 0, 0)
	if t.followAlong(g.in, first, axis, n); axis != axisC {
		t.note(min(first[axis], 0), min(g.in.Shape[axis]-first[axis], n+2))
	}
}

func (g *tiling) half(r *routine, y, x int) vasm.Mem {
	return r.mem(g.halfway, (y*(g.side+2)+x)*r.vectorBytes())
}

func (g *tiling) forward(r *routine, at index) {
	size := g.side + 2
	line, spare := vecs(0, size), vecs(size, r.Vecs-size)
	has := func(axis int, i index) bool { return i[axis] >= 0 && i[axis] < g.in.Shape[axis] }
	for y := range size {
		if !has(axisH, g.source(at, y, 0)) {
			continue
		}
		for x, v := range line {
			if from := g.source(at, y, x); has(axisW, from) {
				r.load(v, g.in, from, spare[0])
			} else {
				r.Zero(v)
			}
		}
		for x, v := range g.input(r, line, spare) {
			r.Store(g.half(r, y, x), v, r.vectorBytes())
		}
	}
	for x := range size {
		for y, v := range line {
			if has(axisH, g.source(at, y, 0)) {
				r.loadVector(v, g.half(r, y, x))
			} else {
				r.Zero(v)
			}
		}
		for y, v := range g.input(r, line, spare) {
			r.Store(r.mem(g.matrix.reg, g.row(at, y*size+x)), v, r.vectorBytes())
		}
	}
}

func (g *tiling) backward(r *routine, at index) {
	size := g.side + 2
	line, spare := vecs(0, size), vecs(size, r.Vecs-size)
	height, width := min(g.shape[axisH]-at[axisH], g.side), min(g.shape[axisW]-at[axisW], g.side)
	for x := range size {
		for y, v := range line {
			r.loadVector(v, r.mem(g.matrix.reg, g.row(at, y*size+x)))
		}
		if x == 1 { // this point reaches every output with a weight of 1
			r.Binary(vasm.Add, line[1], line[1], r.mem(g.biases, 4*at[axisC]))
		}
		for y, v := range g.output(r, line, spare)[:height] {
			r.Store(g.half(r, y, x), v, r.vectorBytes())
		}
	}
	for y := range height {
		for x, v := range line {
			r.loadVector(v, g.half(r, y, x))
		}
		var results []result
		for x, v := range g.output(r, line, spare)[:width] {
			results = append(results, result{v, index{0, at[axisC], at[axisH] + y, at[axisW] + x}})
		}
		g.e.finish(r, results, spare)
	}
}
