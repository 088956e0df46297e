package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The GEMM microkernel computes a register tile of MR pixels by NR vectors of output channels.
//
//	acc[MR][NR] = bias
//	for each kernel row that falls on the input  // in a volume, of each slice that does
//		for each group of words				  // a word is one float32, or KR narrower channels
//			prefetch a line or two of the next panel
//			for each kernel column, and word of the group   // unrolled, unless the window is wide
//				w[NR] = weights
//				for each pixel p whose tap is not padding
//					acc[p][:] += broadcast(x[p]) * w[:]
//	epilogue(acc)

// longReduction is the fewest multiply-adds in an accumulator that outlast a trip to L3.
const longReduction = 32

// microkernel holds the registers of one register tile.
type microkernel struct {
	*tilePosition
	// acc[pixel][vector] are the accumulators. The operands pass through spare.
	acc   [][]asm.Vec
	spare []asm.Vec
	// mixed says that some word is not of the group of every output channel.
	mixed bool
	// halves says that the last vector of each even pixel has the next pixel's sums in its upper half.
	halves bool
}

func (g *gemm) microkernel(r *routine, at *tilePosition) {
	vectors := task.CeilDiv(at.channels.Len(), r.Lanes)
	t := &microkernel{tilePosition: at, spare: vecs(0, r.Vecs-vectors*at.columns.Len())}
	var results []result
	for p := range at.columns.Len() {
		t.acc = append(t.acc, vecs(len(t.spare)+p*vectors, vectors))
		for v, sum := range t.acc[p] {
			results = append(results, result{sum, index{0, at.channels.From + v*r.Lanes, at.row, at.columns.From + p}})
		}
	}
	t.mixed = g.mixesGroups(at)
	t.halves = g.stage.Halves && vectors > 1 && vectors <= len(t.acc) && g.isHalfFull(r, t, vectors-1) && !g.clips(at.columns)
	g.start(r, t)
	for p := 0; t.halves && p+1 < len(t.acc); p += 2 {
		r.Pick(t.spare[0], t.acc[p][vectors-1], bothHalves(r, 0))
		r.Unary(asm.Move, t.acc[p][vectors-1], t.spare[0])
	}
	if at.panel.words.Len()*len(g.planes)*g.window.Taps() >= longReduction {
		g.prefetchResults(r, results)
	}
	g.prefetchPlanes(r, t)
	groups := span{To: at.panel.words.Len()}.Chunks(g.unroll)
	describe := func(it *iteration, row kernelRow, words span) {
		it.follow(g.in, g.element(t, 0, row, 0, words.From))
		it.point(g.weights, at.offset+g.position(at.panel, row.number, 0, words.From))
		it.note(words.Len())
		if t.mixed {
			g.noteOwners(it, t, words)
		}
		if g.ahead != nil {
			it.point(g.ahead.reg, g.prefetched(at, row.number*len(groups)+words.From/g.unroll))
		}
	}
	multiply := func(row kernelRow, words span) {
		for line := 0; g.ahead != nil && line < g.prefetchedPerGroup(at); line += raw.CacheLine {
			r.Prefetch(r.mem(g.ahead.reg, g.prefetched(at, row.number*len(groups)+words.From/g.unroll)+line))
		}
		g.eachColumn(r, t, row, words)
	}
	r.eachRow(g.planes, g.window[0].Kernel, inside(&g.window, g.in, 0, at.row), func(row kernelRow, it *iteration) { describe(it, row, groups[0]) }, func(row kernelRow) {
		if g.blockGroups > 1 && !t.mixed {
			r.eachNested(len(groups), g.blockGroups, func(j int, it *iteration) { describe(it, row, groups[j]) }, func(j int) { multiply(row, groups[j]) })
		} else {
			r.along(depthAxis, groups, g.unroll, func(words span, it *iteration) { describe(it, row, words) }, func(words span) { multiply(row, words) })
		}
	})
	for p := 0; t.halves && p+1 < len(t.acc); p += 2 {
		r.Pick(t.acc[p+1][vectors-1], t.acc[p][vectors-1], bothHalves(r, 1))
	}
	for i := 0; g.stage.SumsIntegers() && !g.stage.keepsIntegers && i < len(results); i++ {
		r.Unary(asm.ToFloat, results[i].vec, results[i].vec)
	}
	g.finish(r, results, t.spare)
}

// prefetchPlanes asks for what is new to the tile below, if the input is a few planes. That is a
// picture as the caller has it, in no cache, and its rows are too short for the hardware to follow.
func (g *gemm) prefetchPlanes(r *routine, t *microkernel) {
	const mostPlanes = 4
	in, down := g.in, g.window[0]
	if in.Shape[axisC] > mostPlanes || in.Adjacent(axisC) || in.Buffer == scratch || down.Transposed || down.Kernel == 1 || down.Dilation > 1 {
		return
	}
	at := g.source(t.tilePosition)
	for y := max(down.Kernel, down.Stride); y < down.Kernel+down.Stride; y++ {
		for c := range in.Shape[axisC] {
			for x := 0; x < t.columns.Len()*g.window[1].Stride; x += raw.CacheLine / in.DType.Size() {
				r.Prefetch(r.at(in, index{0, c, at[axisH] + y, at[axisW] + x}))
			}
		}
	}
}

// eachColumn adds the products of some words at each tap of a kernel row.
func (g *gemm) eachColumn(r *routine, t *microkernel, row kernelRow, words span) {
	const wordsPerTrip = 8
	runs, over := span{To: g.window[1].Kernel}.Chunks(task.CeilDiv(wordsPerTrip, words.Len())), r.unrolled
	if g.loopsOverColumns() && r.busy < asm.Regs {
		over = r.each
	}
	over(len(runs), func(i int, it *iteration) {
		it.follow(g.in, g.element(t, 0, row, runs[i].From, words.From))
		it.point(g.weights, t.offset+g.position(t.panel, row.number, runs[i].From, words.From))
		it.note(runs[i].Len()) // its input holds the padding, so no tap is clipped
	}, func(i int) {
		for kx := runs[i].From; kx < runs[i].To; kx++ {
			g.accumulate(r, t, row, kx, words)
		}
	})
}

// element returns the index of the word that a tap brings to one of a tile's pixels.
func (g *gemm) element(t *microkernel, pixel int, row kernelRow, kx, word int) index {
	y, _ := g.window[0].Tap(t.row, row.ky)
	x, _ := g.window[1].Tap(t.columns.From+pixel, kx)
	return index{row.slice, (t.panel.words.From + word) * g.wordChannels, y, x}
}

// start sets the accumulators to the bias. That counts on a zero point under every tap, which padding
// does not bring, so those taps' shares are put back.
func (g *gemm) start(r *routine, t *microkernel) {
	rows := inside(&g.window, g.in, 0, t.row)
	for p, acc := range t.acc {
		columns := inside(&g.window, g.in, 1, t.columns.From+p)
		for v, sum := range acc {
			vector := r.mem(g.weights, t.offset+v*r.vectorBytes())
			if p > 0 && !g.corrected {
				r.Unary(asm.Move, sum, t.acc[0][v])
			} else if g.biased {
				r.loadVector(sum, vector)
			} else {
				r.Zero(sum)
			}
			for tap := 0; g.corrected && tap < g.kernel[0]*g.kernel[1]; tap++ {
				row, height := tap/g.kernel[1], g.window[0].Kernel
				read := slices.ContainsFunc(g.planes, func(p task.Plane) bool { return p.Tap == row/height })
				if !read || !rows.Has(row%height) || !columns.Has(tap%g.kernel[1]) {
					r.Binary(asm.AddInt, sum, sum, vector.Plus(g.correction(t.panel, tap)))
				}
			}
		}
	}
}

// accumulate adds the products of some words at one tap.
func (g *gemm) accumulate(r *routine, t *microkernel, row kernelRow, kx int, words span) {
	var pixels []int
	for p := range t.acc {
		if inside(&g.window, g.in, 1, t.columns.From+p).Has(kx) {
			pixels = append(pixels, p)
		}
	}
	vectors, run := len(t.acc[0]), 1
	if r.ByLane && g.in.Adjacent(axisC) {
		run = r.Lanes
		for g.in.Block > 1 && g.in.Block%(run*g.wordChannels) != 0 {
			run /= 2
		}
	}
	for word := words.From; word < words.To && len(pixels) > 0; word++ {
		input := func(p int) asm.Mem { return r.at(g.in, g.element(t, p, row, kx, word)) }
		weight := func(v int) asm.Mem {
			return r.mem(g.weights, t.offset+g.position(t.panel, row.number, kx, word)+v*r.vectorBytes())
		}
		lane := (word - words.From) % run
		switch {
		case t.mixed:
			g.accumulateOwners(r, t, word, pixels, input, weight)
		case r.ByLane:
			for i := 0; lane == 0 && i < len(pixels); i++ {
				r.Load(t.spare[pixels[i]], input(pixels[i]), 4*min(run, words.To-word))
			}
			for v, w := range t.spare[len(t.acc):][:vectors] {
				r.loadVector(w, weight(v))
				for _, p := range pixels {
					g.multiply(r, t, p, v, w, asm.Lane{Vec: t.spare[p], Index: lane}, w)
				}
			}
		case t.halves:
			g.shareHalves(r, t, input, weight)
		case vectors <= len(t.acc):
			g.holdWeights(r, t, pixels, input, weight)
		default:
			g.holdInputs(r, t, pixels, input, weight)
		}
	}
}

func (g *gemm) holdWeights(r *routine, t *microkernel, pixels []int, input, weight func(int) asm.Mem) {
	weights, temp := t.spare[:len(t.acc[0])], t.spare[len(t.spare)-1]
	x := t.spare[len(weights)]
	for v, w := range weights {
		r.loadVector(w, weight(v))
	}
	for _, p := range pixels {
		if r.Splats && len(weights) == 1 && g.stage.KR == 1 {
			g.multiply(r, t, p, 0, weights[0], asm.Splat(input(p)), temp)
			continue
		}
		r.Broadcast(x, input(p))
		for v, w := range weights {
			g.multiply(r, t, p, v, x, w, temp)
		}
	}
}

// isHalfFull reports whether the upper half of one of a tile's vectors has no output channel.
func (g *gemm) isHalfFull(r *routine, t *microkernel, vector int) bool {
	return min(t.channels.Len(), g.outputs-t.firstOutput) <= vector*r.Lanes+r.Lanes/2
}

// clips reports whether the window of some of a row's pixels reaches into the padding at its side.
func (g *gemm) clips(columns span) bool {
	return min(inside(&g.window, g.in, 1, columns.From).Len(), inside(&g.window, g.in, 1, columns.To-1).Len()) < g.window[1].Kernel
}

// bothHalves returns the lanes that repeat the lower (0) or the upper (1) half of a vector.
func bothHalves(r *routine, half int) []int {
	return lists.Of(r.Lanes, func(lane int) int { return half*r.Lanes/2 + lane%(r.Lanes/2) })
}

// shareHalves is holdWeights with one product for the last vectors of two pixels. The second's register holds its input meanwhile.
func (g *gemm) shareHalves(r *routine, t *microkernel, input, weight func(int) asm.Mem) {
	last := len(t.acc[0]) - 1
	weights, first := t.spare[:last+1], t.spare[last+1]
	for v, w := range weights[:last] {
		r.loadVector(w, weight(v))
	}
	r.Pick(weights[last], weight(last), bothHalves(r, 0))
	for p, acc := range t.acc {
		x := []asm.Vec{first, acc[last]}[p%2]
		r.Broadcast(x, input(p))
		for v, w := range weights[:last] {
			r.MulAdd(acc[v], x, w)
		}
		if p%2 == 1 {
			r.Blend(first, first, x, r.lanesFrom(r.Lanes/2))
		}
		if p%2 == 1 || p+1 == len(t.acc) {
			r.MulAdd(t.acc[p&^1][last], first, weights[last])
		}
	}
}

func (g *gemm) holdInputs(r *routine, t *microkernel, pixels []int, input, weight func(int) asm.Mem) {
	w, temp := t.spare[len(t.acc)], t.spare[len(t.spare)-1]
	for _, p := range pixels {
		r.Broadcast(t.spare[p], input(p))
	}
	for v := range t.acc[0] {
		var operand asm.Operand = weight(v)
		if len(pixels) > 1 || !r.FreeLoads {
			r.loadVector(w, weight(v))
			operand = w
		}
		for _, p := range pixels {
			g.multiply(r, t, p, v, t.spare[p], operand, temp)
		}
	}
}

// multiply adds a*b to the accumulator of a pixel and a vector.
func (g *gemm) multiply(r *routine, t *microkernel, pixel, vector int, a asm.Vec, b asm.Operand, temp asm.Vec) {
	sum := t.acc[pixel][vector]
	if !g.isHalfFull(r, t, vector) {
		g.dot(r, sum, a, b, temp)
	} else {
		r.LowerHalf(func() { g.dot(r, sum, a, b, temp) })
	}
}

func (g *gemm) dot(r *routine, sum, a asm.Vec, b asm.Operand, temp asm.Vec) {
	switch {
	case g.stage.KR == 1:
		r.MulAdd(sum, a, b)
	case !g.stage.SumsIntegers():
		r.Dot(asm.BFloat16Pairs, sum, a, b, temp)
	case g.stage.KR == 2:
		r.Dot(asm.Pairs, sum, a, b, temp)
	default:
		r.Dot(asm.Quads, sum, a, b, temp)
	}
}
