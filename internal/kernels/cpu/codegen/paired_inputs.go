package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The routine that scales the inputs of paired products, as a row for each output pixel:
//
//	for each output pixel
//		for each tap, and vector of channels
//			row[k] = x[tap][k] * the weights' scale along the depth
//		squares[:] = sum of row[k]^2, a vector at a time
//		terms[block][:] = sum of row[k] * row[k'] over the block's pairs, likewise
//	for each vector of rows   // so that a row's sums across lanes take few instructions, and wait for none
//		scale = a power of two near the RMS of each row
//		term[block] = sum of terms[block][:] / scale^2
//	for each output pixel
//		row[k] /= scale
//
// A row whose squares overflow or underflow, or that holds a NaN or an infinity, is flagged and left unscaled.

// pairedInputs is one such routine.
type pairedInputs struct {
	*pairedLayout
	in, rows *cursor
	window   task.Window
	// planes has all the taps along the depth, with an Input of -1 for those on the padding.
	planes []task.Plane
	scales asm.Reg
	// vectors counts those of rows, of which the last may reach beyond the block.
	vectors int
}

// The registers of the first loop. Those from the first sum on come in fours.
const (
	pairedZero asm.Vec = iota
	pairedTemp
	firstSum
	firstBits  = firstSum + pairedUnroll
	firstValue = firstBits + pairedUnroll
)

const pairedUnroll = 4

// callInputs appends the call that fills rows from what a window brings of a block's input.
func (p *pairedProduct) callInputs(block *task.Task, rows task.View, w task.Window, weights int) {
	f := p.openFrame(&task.Task{Op: block.Op, Out: block.In[0]})
	in := f.varyPixels(block.In[0], w, rows.Shape, [2]int{1, 1}, 1)
	g := &pairedInputs{pairedLayout: p.pairedLayout, in: f.bindAsIs(in), rows: f.bind(rows), window: w, scales: f.pointer(constants, weights)}
	for tap := range max(block.Depth().Kernel, 1) {
		g.planes = append(g.planes, task.Plane{Tap: tap, Input: -1})
	}
	for _, plane := range f.planes(block) {
		g.planes[plane.Tap] = plane
	}
	g.vectors = f.varyDepth(task.CeilDiv(rows.Shape[axisH]*rows.Shape[axisW], p.lanes), 1, 1)
	f.noteWindow(w)
	f.note(g.vectors)
	p.call(p.scaling, f, g.generate)
}

func (g *pairedInputs) source(at index, row kernelRow, kx, channel int) index {
	y, _ := g.window[0].Tap(at[axisH], row.ky)
	x, _ := g.window[1].Tap(at[axisW], kx)
	return index{max(row.slice, 0), channel, y, x}
}

func (g *pairedInputs) generate(r *routine) {
	eachPixel := func(describe describer, body func(at index, row int)) {
		r.nest([]int{axisH, axisW}, task.Whole(g.rows.Shape), index{1, 1, 1, 1}, describe, func(pixel task.Box) { body(pixel.First(), g.rows.At(pixel.First())) })
	}
	r.Zero(pairedZero)
	eachPixel(func(t *iteration, at index, axis, _ int) {
		t.follow(g.in, g.source(at, kernelRow{}, 0, 0))
		t.follow(g.rows, at)
		t.point(g.scales, 0)
		t.noteTaps(&g.window, g.in, axis-axisH, span{From: at[axis], To: at[axis] + 1})
	}, func(at index, row int) {
		g.gather(r, at, row)
		for i := range g.blocks {
			g.sumPairs(r, row, i)
		}
	})
	rowOf := func(vector span) int { return 4 * g.rowFloats() * r.Lanes * vector.From }
	r.along(depthAxis, span{To: g.vectors}.Chunks(1), 1, func(vector span, t *iteration) { t.point(g.rows.reg, rowOf(vector)) },
		func(vector span) { g.chooseScales(r, rowOf(vector)) })
	eachPixel(func(t *iteration, at index, _, _ int) { t.follow(g.rows, at) }, func(_ index, row int) { g.scaleRow(r, row) })
}

// gather fills a row, and the vector that sums to its squares.
func (g *pairedInputs) gather(r *routine, at index, start int) {
	const longChain = 4
	channels := g.in.Shape[axisC]
	parts, used := span{To: channels}.Chunks(pairedUnroll*r.Lanes), min(task.CeilDiv(channels, r.Lanes), task.CeilDiv(g.depth, longChain*r.Lanes), pairedUnroll)
	for i := range asm.Vec(used) {
		r.Zero(firstSum + i)
		r.Zero(firstBits + i)
	}
	present := func(row kernelRow, kx int) bool {
		return row.slice >= 0 && inside(&g.window, g.in, 0, at[axisH]).Has(row.ky) && inside(&g.window, g.in, 1, at[axisW]).Has(kx)
	}
	position := func(row kernelRow, kx, channel int) int {
		return 4 * ((row.number*g.window[1].Kernel+kx)*channels + channel)
	}
	describe := func(t *iteration, row kernelRow, kx, channel int) {
		t.follow(g.in, g.source(at, row, kx, channel))
		t.point(g.rows.reg, start+position(row, kx, channel))
		t.point(g.scales, position(row, kx, channel))
	}
	tap := func(row kernelRow, kx int) {
		r.each(len(parts), func(i int, t *iteration) {
			describe(t, row, kx, parts[i].From)
			t.noteChannels(g.in, parts[i].From, parts[i].Len())
		}, func(i int) {
			for j, vector := range parts[i].Chunks(r.Lanes) {
				x, k := pairedZero, position(row, kx, vector.From)
				if present(row, kx) {
					x = firstValue + asm.Vec(j)
					r.load(x, g.in, g.source(at, row, kx, vector.From), pairedTemp)
					r.Binary(asm.Mul, x, x, r.mem(g.scales, k))
					r.MulAdd(firstSum+asm.Vec(j%used), x, x)
					r.Binary(asm.Or, firstBits+asm.Vec(j%used), firstBits+asm.Vec(j%used), x)
				}
				r.Store(r.mem(g.rows.reg, start+k), x, r.vectorBytes())
			}
		})
	}
	r.eachRow(g.planes, g.window[0].Kernel, span{To: g.window[0].Kernel}, func(row kernelRow, t *iteration) {
		describe(t, row, 0, 0)
		t.note(bit(inside(&g.window, g.in, 0, at[axisH]).Has(row.ky)), min(row.slice, 0))
	}, func(row kernelRow) {
		r.each(g.window[1].Kernel, func(kx int, t *iteration) {
			describe(t, row, kx, 0)
			t.note(bit(present(row, kx)))
		}, func(kx int) { tap(row, kx) })
	})
	for i := asm.Vec(used - 1); i > 0; i-- {
		r.Binary(asm.Add, firstSum+i&(i-1), firstSum+i&(i-1), firstSum+i)
		r.Binary(asm.Or, firstBits+i&(i-1), firstBits+i&(i-1), firstBits+i)
	}
	// Squares that underflowed must not pass for those of zeros.
	r.Binary(asm.And, firstBits, firstBits, r.Const(exponentBits))
	r.Binary(asm.Min, firstBits, firstBits, r.number(0x1p-120))
	r.Binary(asm.Add, firstSum, firstSum, firstBits)
	r.Store(r.mem(g.rows.reg, start+g.partialsAt(0)), firstSum, r.vectorBytes())
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

const exponentBits = 0x7f800000

// sumPairs fills the vector that sums to a block's term.
func (g *pairedInputs) sumPairs(r *routine, row, block int) {
	at := func(position int) asm.Mem { return r.mem(g.rows.reg, row+4*position) }
	r.Zero(firstSum)
	rest := g.depth
	for _, run := range g.blocks[block].runs {
		if run.distance < r.Lanes {
			rest = min(rest, run.first/r.Lanes*r.Lanes)
			continue
		}
		r.each(run.steps/r.Lanes, func(i int, t *iteration) { t.point(g.rows.reg, row+4*(run.first+i*r.Lanes)) }, func(i int) {
			r.loadVector(firstValue, at(run.first+i*r.Lanes))
			r.MulAdd(firstSum, firstValue, at(run.first+i*r.Lanes+run.distance))
		})
	}
	for _, vector := range (span{From: rest, To: g.depth}).Chunks(r.Lanes) {
		partners, pairs := make([]int, r.Lanes), vector.Len()/3
		for i := range pairs {
			partners[i] = i + pairs
		}
		r.loadVector(firstValue, at(vector.From))
		r.Pick(pairedTemp, firstValue, partners)
		r.Masked(1<<pairs-1, func() { r.MulAdd(firstSum, firstValue, pairedTemp) })
	}
	r.Store(r.mem(g.rows.reg, row+g.partialsAt(1+block)), firstSum, r.vectorBytes())
}

// sumEach sets each lane of dst to the sum of the lanes of a vector. It spoils the six registers from spare on.
func (r *routine) sumEach(dst, spare asm.Vec, vector func(lane int) asm.Mem) {
	var sum func(dst, spare asm.Vec, lanes span)
	sum = func(dst, spare asm.Vec, lanes span) {
		distance := lanes.Len() / 2
		if distance == 0 {
			r.loadVector(dst, vector(lanes.From))
			return
		}
		second, crossed := spare, spare+1
		sum(dst, spare, span{From: lanes.From, To: lanes.From + distance})
		sum(second, spare+1, span{From: lanes.From + distance, To: lanes.To})
		upper := uint32(0)
		for lane := range r.Lanes {
			upper |= uint32(lane/distance%2) << lane
		}
		r.Blend(crossed, second, dst, upper)
		r.Blend(dst, dst, second, upper)
		r.Pick(second, crossed, lists.Of(r.Lanes, func(lane int) int { return lane ^ distance }))
		r.Binary(asm.Add, dst, dst, second)
	}
	sum(dst, spare, span{To: r.Lanes})
}

// chooseScales fills in the scale, the flag, the inverse and the terms of a vector of rows, with a lane for each.
// A row of zeros has the scale 0, so that it gives just the bias.
func (g *pairedInputs) chooseScales(r *routine, first int) {
	const (
		one         = 0x3f800000
		least, most = 0x1p-80, 0x1p120
	)
	fields, spare := vecs(0, r.Lanes), asm.Vec(r.Lanes)
	scale, flag, inverse := fields[scaleField], fields[flagField], fields[inverseField]
	squares, nonzero, zero, temp := spare, spare+1, spare+2, spare+3
	inRow := func(lane, offset int) asm.Mem { return r.mem(g.rows.reg, first+4*lane*g.rowFloats()+offset) }
	r.sumEach(squares, spare+1, func(lane int) asm.Mem { return inRow(lane, g.partialsAt(0)) })

	// The floats are compared as integers, and each answer is a sign.
	r.Zero(zero)
	r.Binary(asm.And, squares, squares, r.Const(math.MaxInt32))
	r.Binary(asm.SubInt, nonzero, zero, squares)
	r.Binary(asm.SubInt, flag, squares, r.number(least))
	r.Binary(asm.And, flag, flag, nonzero)
	r.Binary(asm.AddInt, temp, squares, r.Const(1<<31-math.Float32bits(most)))
	r.Binary(asm.Or, flag, flag, temp)

	// Halving the exponent takes the root, which leaves the row an RMS of 0.4 to 0.8.
	r.Binary(asm.Mul, scale, squares, r.number(6/float32(g.depth)))
	r.Binary(asm.AddInt, scale, scale, r.Const(one))
	r.Shift(scale, scale, -1)
	r.Binary(asm.And, scale, scale, r.Const(exponentBits))
	r.loadVector(inverse, r.Const(one))
	r.Select(scale, flag, inverse, scale)
	r.loadVector(inverse, r.Const(2*one))
	r.Binary(asm.SubInt, inverse, inverse, scale)
	r.Select(scale, nonzero, scale, zero)
	r.Shift(flag, flag, -31)

	for block, term := range fields[firstTermField:][:len(g.blocks)] {
		r.sumEach(term, spare, func(lane int) asm.Mem { return inRow(lane, g.partialsAt(1+block)) })
		r.Binary(asm.Mul, term, term, inverse)
		r.Binary(asm.Mul, term, term, inverse)
	}
	rows, _ := r.Transpose(fields, spare)
	for lane, v := range rows {
		r.Store(inRow(lane, g.fieldAt(0)), v, r.vectorBytes())
	}
}

func (g *pairedInputs) scaleRow(r *routine, row int) {
	const inverse, x asm.Vec = 0, 1
	r.Broadcast(inverse, r.mem(g.rows.reg, row+g.fieldAt(inverseField)))
	parts := span{To: g.paddedDepth()}.Chunks(pairedUnroll * r.Lanes)
	r.each(len(parts), func(i int, t *iteration) {
		t.point(g.rows.reg, row+4*parts[i].From)
		t.note(parts[i].Len())
	}, func(i int) {
		for _, vector := range parts[i].Chunks(r.Lanes) {
			r.Binary(asm.Mul, x, inverse, r.mem(g.rows.reg, row+4*vector.From))
			r.Store(r.mem(g.rows.reg, row+4*vector.From), x, r.vectorBytes())
		}
	})
}
