package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The routine that scales the inputs of paired products, as a row for each output pixel:
//
//	for each output pixel
//		for each tap, and vector of channels
//			row[k] = x[tap][k] * the weights' scale along the depth
//		scale = a power of two near the RMS of the row
//		for each block
//			row[k] /= scale
//			term = sum of row[k] * row[k'] over the block's pairs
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
}

// The registers of the routine. Those from the first sum on come in fours.
const (
	inverseVec asm.Vec = iota
	pairedZero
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
	f.noteWindow(w)
	p.call(p.scaling, f, g.generate)
}

func (g *pairedInputs) source(at index, row kernelRow, kx, channel int) index {
	y, _ := g.window[0].Tap(at[axisH], row.ky)
	x, _ := g.window[1].Tap(at[axisW], kx)
	return index{max(row.slice, 0), channel, y, x}
}

func (g *pairedInputs) generate(r *routine) {
	r.Zero(pairedZero)
	r.nest([]int{axisH, axisW}, task.Whole(g.rows.Shape), index{1, 1, 1, 1}, func(t *iteration, at index, axis, _ int) {
		t.follow(g.in, g.source(at, kernelRow{}, 0, 0))
		t.follow(g.rows, at)
		t.point(g.scales, 0)
		t.noteTaps(&g.window, g.in, axis-axisH, span{From: at[axis], To: at[axis] + 1})
	}, func(pixel task.Box) {
		row := g.rows.At(pixel.First())
		g.gather(r, pixel.First(), row)
		g.chooseScale(r, row)
		for i := range g.blocks {
			g.scaleBlock(r, row, i)
		}
	})
}

// gather leaves the sum of the row's squares in firstSum, and the union of its bits in firstBits.
func (g *pairedInputs) gather(r *routine, at index, start int) {
	channels := g.in.Shape[axisC]
	parts, used := span{To: channels}.Chunks(pairedUnroll*r.Lanes), min(task.CeilDiv(channels, r.Lanes), pairedUnroll)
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
					r.MulAdd(firstSum+asm.Vec(j), x, x)
					r.Binary(asm.Or, firstBits+asm.Vec(j), firstBits+asm.Vec(j), x)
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
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// chooseScale stores the row's scale and flag, and leaves the scale's inverse in inverseVec.
// A row of zeros has the scale 0, so that it gives just the bias.
func (g *pairedInputs) chooseScale(r *routine, row int) {
	const (
		exponent, one    = 0x7f800000, 0x3f800000
		least, most      = 0x1p-80, 0x1p120
		squares, nonzero = firstSum, firstBits
		flag, scale      = firstValue, firstValue + 1
	)
	// Squares that underflowed must not pass for those of zeros.
	r.Binary(asm.And, nonzero, nonzero, r.Const(exponent))
	r.Binary(asm.Min, nonzero, nonzero, r.number(0x1p-120))
	r.Binary(asm.Add, squares, squares, nonzero)
	r.acrossLanes(asm.Add, squares, pairedTemp)

	// The floats are compared as integers, and each answer is a sign.
	r.Binary(asm.And, squares, squares, r.Const(math.MaxInt32))
	r.Binary(asm.SubInt, nonzero, pairedZero, squares)
	r.Binary(asm.SubInt, flag, squares, r.number(least))
	r.Binary(asm.And, flag, flag, nonzero)
	r.Binary(asm.AddInt, pairedTemp, squares, r.Const(1<<31-math.Float32bits(most)))
	r.Binary(asm.Or, flag, flag, pairedTemp)

	// Halving the exponent takes the root, which leaves the row an RMS of 0.4 to 0.8.
	r.Binary(asm.Mul, scale, squares, r.number(6/float32(g.depth)))
	r.Binary(asm.AddInt, scale, scale, r.Const(one))
	r.Shift(scale, scale, -1)
	r.Binary(asm.And, scale, scale, r.Const(exponent))
	r.loadVector(inverseVec, r.Const(one))
	r.Select(scale, flag, inverseVec, scale)
	r.loadVector(inverseVec, r.Const(2*one))
	r.Binary(asm.SubInt, inverseVec, inverseVec, scale)

	r.Select(scale, nonzero, scale, pairedZero)
	r.Shift(flag, flag, -31)
	r.Store(r.mem(g.rows.reg, row+g.scaleAt()), scale, 4)
	r.Store(r.mem(g.rows.reg, row+g.flagAt()), flag, 4)
}

func (g *pairedInputs) scaleBlock(r *routine, row, block int) {
	rescale := func(x asm.Vec, position int) {
		r.Binary(asm.Mul, x, inverseVec, r.mem(g.rows.reg, row+4*position))
		r.Store(r.mem(g.rows.reg, row+4*position), x, r.vectorBytes())
	}
	r.Zero(firstSum)
	rest := g.depth
	for _, run := range g.blocks[block].runs {
		if run.distance < r.Lanes {
			rest = min(rest, run.first/r.Lanes*r.Lanes)
			continue
		}
		r.each(run.steps/r.Lanes, func(i int, t *iteration) { t.point(g.rows.reg, row+4*(run.first+i*r.Lanes)) }, func(i int) {
			for third := range 3 {
				rescale(firstValue+asm.Vec(third), run.first+i*r.Lanes+third*run.distance)
			}
			r.MulAdd(firstSum, firstValue, firstValue+1)
		})
	}
	for _, vector := range (span{From: rest, To: g.depth}).Chunks(r.Lanes) {
		rescale(firstValue, vector.From)
		partners, pairs := make([]int, r.Lanes), vector.Len()/3
		for i := range pairs {
			partners[i] = i + pairs
		}
		r.Pick(pairedTemp, firstValue, partners)
		r.Masked(1<<pairs-1, func() { r.MulAdd(firstSum, firstValue, pairedTemp) })
	}
	r.acrossLanes(asm.Add, firstSum, pairedTemp)
	r.Store(r.mem(g.rows.reg, row+g.termAt(block)), firstSum, 4)
}
