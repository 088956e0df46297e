package codegen

import (
	"math"
	"math/bits"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// The identity loses digits unless inputs and weights are of one size. So weights that are in their
// places are scaled to an RMS of 1, along the depth and then by output:
//
//	for each panel and row
//		squares[row] += weights^2
//	for each panel
//		for each row
//			squares[output] += (weights * inverse[row])^2
//		for each row
//			weights *= inverse[row] * inverse[output]
//		for each block, and each pair of it
//			term -= first * second

// A balancer scales the weights of one layout, and fills in the scales and the terms.
type balancer struct {
	packingCall
	*pairedLayout
	offsets                               []int32
	squareRows, squareColumns, scale, sum packingRoutine
	// byRow has a vector of sums for each row of a panel, and inverses a number, which is 0 for a term's.
	byRow, inverses, byOutput []float32
}

func (p *pairedProduct) newBalancer() *balancer {
	const weights, first, second asm.Reg = 0, 1, 2
	vectors, rowBytes := p.width/p.lanes, 4*p.width
	sums, factors, x, y := vecs(0, vectors), vecs(vectors, vectors), asm.Vec(2*vectors), asm.Vec(2*vectors+1)
	in := func(reg asm.Reg, v int) asm.Mem { return asm.Mem{Base: reg, Disp: 4 * v * p.lanes} }
	loadAll := func(r *routine, to []asm.Vec, from asm.Reg) {
		for v, vector := range to {
			r.loadVector(vector, in(from, v))
		}
	}
	storeAll := func(r *routine, to asm.Reg, from []asm.Vec) {
		for v, vector := range from {
			r.Store(in(to, v), vector, r.vectorBytes())
		}
	}
	// eachRow leaves each vector of a row, times the row's inverse, in x.
	eachRow := func(r *routine, use func(v int)) {
		r.LoopBy(packingCounter, packingTrips, func() {
			r.Broadcast(y, in(first, 0))
			for v := range vectors {
				r.Binary(asm.Mul, x, y, in(weights, v))
				use(v)
			}
			r.advance(weights, rowBytes)
			r.advance(first, 4)
		})
	}
	generate := func(name string, addresses int, body func(r *routine)) packingRoutine {
		return p.packingRoutine(p.multiplying, name, [8]int{vectors}, addresses, body)
	}
	b := &balancer{pairedLayout: p.pairedLayout, offsets: p.offsets(), inverses: make([]float32, p.rows), byOutput: make([]float32, p.width)}
	b.byRow = raw.Slice[float32](raw.Aligned(4 * p.rows * p.lanes))
	b.squareRows = generate("square rows", 2, func(r *routine) {
		r.FlushSubnormals()
		r.LoopBy(packingCounter, packingTrips, func() {
			loadAll(r, sums[:1], first)
			loadAll(r, factors, weights)
			for _, w := range factors {
				r.MulAdd(sums[0], w, w)
			}
			storeAll(r, first, sums[:1])
			r.advance(weights, rowBytes)
			r.advance(first, r.vectorBytes())
		})
	})
	b.squareColumns = generate("square columns", 3, func(r *routine) {
		loadAll(r, sums, second)
		eachRow(r, func(v int) { r.MulAdd(sums[v], x, x) })
		storeAll(r, second, sums)
	})
	b.scale = generate("scale", 3, func(r *routine) {
		loadAll(r, factors, second)
		eachRow(r, func(v int) {
			r.Binary(asm.Mul, x, x, factors[v])
			r.Store(in(weights, v), x, r.vectorBytes())
		})
	})
	b.sum = generate("sum pairs", 2, func(r *routine) {
		loadAll(r, sums, first)
		r.LoopBy(packingCounter, packingTrips, func() {
			for v, sum := range sums {
				r.loadVector(x, in(weights, v))
				r.Binary(asm.Xor, x, x, r.Const(1<<31))
				r.MulAdd(sum, x, in(weights, vectors+v))
			}
			r.advance(weights, 3*rowBytes)
		})
		storeAll(r, first, sums)
	})
	return b
}

// inRange reports whether a sum of squares in float32 has lost nothing to underflow, overflow or NaN.
// Any other is taken again in float64.
func inRange(squares float32) bool { return squares > 0x1p-80 && squares < 0x1p120 }

// balance expects the rows of the terms to be zero.
func (b *balancer) balance(packed []float32) {
	panels := span{From: b.paddedDepth(), To: len(packed)}.Chunks(b.rows * b.width)
	clear(b.byRow)
	for _, p := range panels {
		b.run(b.squareRows, b.rows-2, 0, start(packed[p.From:]), start(b.byRow))
	}
	for k, offset := range b.offsets {
		row, sum := int(uint32(offset)/uint32(4*b.width)), float32(0)
		for lanes := b.byRow[row*b.lanes:][:b.lanes]; len(lanes) >= 4; lanes = lanes[4:] {
			sum += (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
		}
		squares := float64(sum)
		if !inRange(sum) {
			squares = b.rowSquares(packed[offset/4:], panels)
		}
		packed[k], b.inverses[row] = rms(squares, b.outputs)
		// Inputs that are all positive would make the running sum large, so half the signs are turned.
		if bits.OnesCount32(uint32(k)*0x9e3779b1)%2 == 1 {
			packed[k], b.inverses[row] = -packed[k], -b.inverses[row]
		}
	}
	for i, p := range panels {
		b.balancePanel(packed[p.From:p.To], min(b.width, b.outputs-i*b.width))
	}
}

func (b *balancer) rowSquares(row []float32, panels []span) (squares float64) {
	for _, p := range panels {
		for _, w := range row[p.From:][:b.width] {
			if w-w == 0 { // one output's infinity must not spoil the others
				squares += float64(w) * float64(w)
			}
		}
	}
	return squares
}

func (b *balancer) balancePanel(panel []float32, outputs int) {
	row := func(i int) []float32 { return panel[i*b.width:][:b.width] }
	clear(b.byOutput)
	b.run(b.squareColumns, b.rows-2, 0, start(panel), start(b.inverses), start(b.byOutput))
	for n, sum := range b.byOutput[:outputs] {
		squares := float64(sum)
		if !inRange(sum) {
			squares = 0
			for i, inverse := range b.inverses[:b.rows-2] {
				scaled := float64(panel[i*b.width+n]) * float64(inverse)
				squares += scaled * scaled
			}
		}
		row(b.rows - 2)[n], b.byOutput[n] = rms(squares, b.depth)
	}
	b.run(b.scale, b.rows-2, 0, start(panel), start(b.inverses), start(b.byOutput))
	for _, block := range b.blocks {
		for _, run := range block.runs {
			if run.distance > 0 {
				b.run(b.sum, run.steps, 0, start(row(run.row)), start(row(block.term)))
			}
		}
	}
}

// rms returns the root of a mean of squares and its inverse. Both are 0 if it is subnormal, as the kernel takes it to be.
func rms(squares float64, n int) (scale, inverse float32) {
	scale = float32(math.Sqrt(squares / float64(n)))
	if scale < 0x1p-126 {
		return 0, 0
	}
	return scale, 1 / scale
}
