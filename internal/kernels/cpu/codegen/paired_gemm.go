package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The routine that multiplies scaled rows of inputs by balanced weights:
//
//	for each panel of NR vectors of output channels
//		for each MR pixels
//			for each block of the depth
//				acc[p][:] += the weights' term - the row's term
//				for each step
//					acc[p][:] += x2[p] * w2[:] + (x0[p] + w1[:]) * (x1[p] + w0[:])
//			for each pixel whose row is flagged
//				acc[p][:] = the plain sum
//			epilogue(acc * the row's scale * the channels' scales + bias)

// pairedGEMM is one such routine.
type pairedGEMM struct {
	*epilogue
	*pairedLayout
	in      *cursor
	weights asm.Reg
	ahead   *prefetcher
}

// pairedLoops is the most loops that the routine nests, each of which takes a counter.
const pairedLoops = 6

func (p *pairedProduct) callProducts(tile *task.Task, weights int, cold bool) {
	f := p.openFrame(tile)
	in := f.varyPixels(tile.In[0], task.Point, tile.Out.Shape, [2]int{1, 1}, balancedFrom(p.multiplying.MR))
	g := &pairedGEMM{pairedLayout: p.pairedLayout, in: f.bindAsIs(in), epilogue: f.epilogue(p.multiplying, tile)}
	g.weights = f.pointer(constants, weights)
	if cold && len(f.args)+pairedLoops < asm.Regs {
		g.ahead = f.prefetcher(address{constants, weights}, p.panelBytes(), tile.Out.Shape, p.multiplying.MR)
	}
	f.note(len(f.args))
	p.call(p.multiplying, f, g.generate)
}

// pairedTile is a register tile.
type pairedTile struct {
	task.Box
	// panel is the offset of its weights. It prefetches from ahead on, so many bytes for each row of them.
	panel, ahead, perRow int
	acc                  [][]asm.Vec
}

func (g *pairedGEMM) generate(r *routine) {
	whole := task.Whole(g.out.Shape)
	panels, most := whole[axisC].Chunks(g.width), g.stage.MR
	at := func(i int, row, columns span) *pairedTile {
		t := &pairedTile{Box: task.Box{whole[axisN], panels[i], row, columns}, panel: i * g.panelBytes()}
		if g.ahead != nil {
			t.ahead, t.perRow = t.panel+g.panelBytes()+g.ahead.at(row.From, columns.From), task.CeilDiv(g.ahead.perPixel*columns.Len(), g.rows)
		}
		return t
	}
	describe := func(it *iteration, t *pairedTile) {
		g.follow(it, t, 0, 0)
		g.describeChannels(it, t.First(), t.Box[axisC].Len())
		it.note(t.Box[axisW].Len())
	}
	r.each(len(panels), func(i int, it *iteration) { describe(it, at(i, span{}, span{})) }, func(i int) {
		r.along(axisH, whole[axisH].Chunks(1), 1, func(row span, it *iteration) { describe(it, at(i, row, span{})) }, func(row span) {
			r.along(axisW, whole[axisW].Tiles(most), most,
				func(columns span, it *iteration) { describe(it, at(i, row, columns)) },
				func(columns span) { g.microkernel(r, at(i, row, columns)) })
		})
	})
}

// rowAt returns the offset of the inputs of one of a tile's pixels.
func (g *pairedGEMM) rowAt(t *pairedTile, pixel int) int {
	return g.in.At(index{0, 0, t.Box[axisH].From, t.Box[axisW].From + pixel})
}

// follow puts an iteration at a position of the depth, and a row of the panel.
func (g *pairedGEMM) follow(it *iteration, t *pairedTile, position, row int) {
	it.point(g.in.reg, g.rowAt(t, 0)+4*position)
	it.point(g.weights, t.panel+4*row*g.width)
	if g.ahead != nil {
		it.point(g.ahead.reg, t.ahead+row*t.perRow)
	}
}

func (g *pairedGEMM) input(r *routine, t *pairedTile, pixel, offset int) asm.Mem {
	return r.mem(g.in.reg, g.rowAt(t, pixel)+offset)
}

func (g *pairedGEMM) weight(r *routine, t *pairedTile, row, vector int) asm.Mem {
	return r.mem(g.weights, t.panel+4*row*g.width+vector*r.vectorBytes())
}

// loadRow loads a row of the panel into the registers from the first on.
func (g *pairedGEMM) loadRow(r *routine, t *pairedTile, row, first int) []asm.Vec {
	registers := vecs(first, len(t.acc[0]))
	for v, w := range registers {
		r.loadVector(w, g.weight(r, t, row, v))
	}
	return registers
}

func (g *pairedGEMM) microkernel(r *routine, t *pairedTile) {
	vectors, pixels := task.CeilDiv(t.Box[axisC].Len(), r.Lanes), t.Box[axisW].Len()
	spare := vecs(0, r.Vecs-vectors*pixels)
	var results []result
	var flags []asm.Mem
	for p := range pixels {
		t.acc = append(t.acc, vecs(len(spare)+p*vectors, vectors))
		for v, sum := range t.acc[p] {
			results = append(results, result{sum, index{0, t.Box[axisC].From + v*r.Lanes, t.Box[axisH].From, t.Box[axisW].From + p}})
		}
	}
	if g.depth >= longReduction {
		g.prefetchResults(r, results)
	}
	for i := range g.blocks {
		g.takeTerms(r, t, i)
		g.eachStep(r, t, g.blocks[i].runs, func(run *pairedRun, position, row int) { g.step(r, t, run, position, row) })
	}
	for p := range pixels {
		flags = append(flags, g.input(r, t, p, g.fieldAt(flagField)))
	}
	r.ifAny(flags, func() { g.sumPlainly(r, t) })

	scales, biases := g.loadRow(r, t, g.rows-2, 0), g.loadRow(r, t, g.rows-1, vectors)
	for p, acc := range t.acc {
		for v, sum := range acc {
			r.Binary(asm.Mul, sum, sum, asm.Splat(g.input(r, t, p, g.fieldAt(scaleField))))
			r.Horner(sum, scales[v], biases[v])
		}
	}
	g.finish(r, results, spare)
}

func (g *pairedGEMM) takeTerms(r *routine, t *pairedTile, block int) {
	terms := g.loadRow(r, t, g.blocks[block].term, 0)
	temp := asm.Vec(len(terms))
	for p, acc := range t.acc {
		for v, sum := range acc {
			own := asm.Splat(g.input(r, t, p, g.fieldAt(firstTermField+block)))
			if block == 0 {
				r.Binary(asm.Sub, sum, terms[v], own)
			} else {
				r.Binary(asm.Sub, temp, terms[v], own)
				r.Binary(asm.Add, sum, sum, temp)
			}
		}
	}
}

// eachStep emits body for each step of some runs, with its first position and its first row of the panel.
func (g *pairedGEMM) eachStep(r *routine, t *pairedTile, runs []pairedRun, body func(run *pairedRun, position, row int)) {
	r.each(len(runs), func(i int, it *iteration) {
		g.follow(it, t, runs[i].first, runs[i].row)
		it.note(runs[i].distance, runs[i].steps)
	}, func(i int) {
		run := &runs[i]
		r.each(run.steps, func(j int, it *iteration) { g.follow(it, t, run.first+j, run.row+j*run.terms()) }, func(j int) {
			body(run, run.first+j, run.row+j*run.terms())
		})
	})
}

func (g *pairedGEMM) step(r *routine, t *pairedTile, run *pairedRun, position, row int) {
	for line := 0; line < run.terms()*t.perRow; line += raw.CacheLine {
		r.Prefetch(r.mem(g.ahead.reg, t.ahead+row*t.perRow+line))
	}
	vectors := len(t.acc[0])
	var w [3][]asm.Vec
	for i := range run.terms() {
		w[i] = g.loadRow(r, t, row+i, i*vectors)
	}
	left, right := asm.Vec(3*vectors+3), asm.Vec(3*vectors+4)
	for p, acc := range t.acc {
		var x [3]asm.Operand
		for i := range run.terms() {
			at := g.input(r, t, p, 4*(position+i*run.distance))
			x[i] = asm.Splat(at)
			if !g.stage.Splat && vectors > 1 {
				x[i] = asm.Vec(3*vectors + i)
				r.Broadcast(asm.Vec(3*vectors+i), at)
			}
		}
		for v, sum := range acc {
			if run.distance == 0 {
				r.MulAdd(sum, w[0][v], x[0])
				continue
			}
			r.Binary(asm.Add, left, w[1][v], x[0])
			r.Binary(asm.Add, right, w[0][v], x[1])
			r.MulAdd(sum, w[2][v], x[2])
			r.MulAdd(sum, left, right)
		}
	}
}

// sumPlainly replaces the sums of flagged rows. They pass through memory, so that one loop serves all.
func (g *pairedGEMM) sumPlainly(r *routine, t *pairedTile) {
	saved := func(pixel, vector int) asm.Mem { return g.input(r, t, pixel, g.sumsAt()+vector*r.vectorBytes()) }
	for p, acc := range t.acc {
		for v, sum := range acc {
			r.Store(saved(p, v), sum, r.vectorBytes())
		}
	}
	var runs []pairedRun
	for _, b := range g.blocks {
		runs = append(runs, b.runs...)
	}
	r.each(len(t.acc), func(p int, it *iteration) { it.point(g.in.reg, g.rowAt(t, p)) }, func(p int) {
		r.ifAny([]asm.Mem{g.input(r, t, p, g.fieldAt(flagField))}, func() {
			one := &pairedTile{Box: t.With(axisW, span{From: t.Box[axisW].From + p}), panel: t.panel, ahead: t.ahead, acc: t.acc[:1]}
			for _, sum := range one.acc[0] {
				r.Zero(sum)
			}
			g.eachStep(r, one, runs, func(run *pairedRun, position, row int) {
				for i := range run.terms() {
					for v, w := range g.loadRow(r, one, row+i, 0) {
						r.MulAdd(one.acc[0][v], w, asm.Splat(g.input(r, one, 0, 4*(position+i*run.distance))))
					}
				}
			})
			for v, sum := range one.acc[0] {
				r.Store(saved(p, v), sum, r.vectorBytes())
			}
		})
	})
	for p, acc := range t.acc {
		for v, sum := range acc {
			r.loadVector(sum, saved(p, v))
		}
	}
}
