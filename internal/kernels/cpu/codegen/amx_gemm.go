package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The GEMM on AMX keeps two by two tiles of sums, for 32 pixels and 32 output channels. Only a store
// can read a tile, so the sums pass through scratch, and the vector units take one block's through
// the epilogue while the tile unit makes the next.
//
//	for each panel of 32 output channels
//		for each block of 32 pixels   // part of a row, or a few short rows and the gaps between them
//			C[2][2] = 0
//			for each step of 16 words along K
//				C[i][j] += A[i] x B[j]
//				epilogue(a few pixels of the last block's sums, and the bias)
//			sums = C

const (
	amxPanelWidth = 2 * asm.TmmWords
	amxBlockRows  = 2 * asm.TmmRows
	tmmRowBytes   = 4 * asm.TmmWords
	// amxSumsBytes is the scratch that a call needs.
	amxSumsBytes = amxBlockRows * amxPanelWidth * 4
)

// amxOperands says where the two matrices lie, in bytes.
type amxOperands struct {
	product asm.TmmProduct
	// depth is the words in a step, and steps has the offset of each in a row of A.
	depth int
	steps []int
	// The row of A for output (y, x) is number y*gridWidth + x, and the rows lie aStride apart.
	aStride, gridWidth int
	// In B these lie between the rows of a tile, a step's two tiles, steps, and panels.
	bStride, bTile, bStep, bPanel int
	// biased says that a panel starts with a row of 32 biases.
	biased bool
}

type amxGEMM struct {
	*epilogue
	amxOperands
	a, b, sums, next asm.Reg
	// prefetches says that next runs through the following panel while this one is in use.
	prefetches bool
	panels     []span
	blocks     []task.Box
	// rows is those of a tile of A.
	rows int
}

// callAMX appends the call for one image of a tile. A block of fewer than 16 pixels may read as
// many rows of A, unless the tile is one row.
func (b *Builder) callAMX(s *stage, tile *task.Task, o amxOperands, a, weights address, prefetches bool) {
	f := b.newFrame()
	g := &amxGEMM{amxOperands: o, epilogue: f.epilogue(s, tile)}
	g.a, g.b, g.sums = f.pointer(a.buffer, a.offset), f.pointer(weights.buffer, weights.offset), f.pointer(scratch, b.allocScratch(amxSumsBytes))
	g.prefetches = prefetches
	if prefetches {
		g.next = f.pointer(weights.buffer, weights.offset)
	}
	f.note(len(f.args), o.depth, o.aStride, o.gridWidth, o.bStride, o.bTile, o.bStep, o.bPanel)
	f.note(o.steps...)
	b.call(s, f, g.generate)
}

// amxBlock is one block of pixels in one panel.
type amxBlock struct {
	task.Box
	panel, number int
}

// block returns the blocks in the order that they are computed. There is none before the first.
func (g *amxGEMM) block(i int) *amxBlock {
	if i < 0 {
		return nil
	}
	panel, number := i/len(g.blocks), i%len(g.blocks)
	return &amxBlock{g.blocks[number].With(axisC, g.panels[panel]), panel, number}
}

// position returns the number of a pixel's row in A.
func (g *amxGEMM) position(at index) int { return at[axisH]*g.gridWidth + at[axisW] }

// extent returns how many rows of A a block spans.
func (g *amxGEMM) extent(b task.Box) int { return (b[axisH].Len()-1)*g.gridWidth + b[axisW].Len() }

func (g *amxGEMM) divide() {
	whole := task.Whole(g.out.Shape)
	g.panels = whole[axisC].Chunks(amxPanelWidth)
	for _, rows := range whole[axisH].Tiles(max(amxBlockRows-whole[axisW].Len(), 0)/g.gridWidth + 1) {
		for _, columns := range whole[axisW].Tiles(amxBlockRows) {
			g.blocks = append(g.blocks, whole.With(axisH, rows).With(axisW, columns))
		}
	}
	largest := g.extent(g.blocks[0])
	g.rows = task.CeilDiv(largest, task.CeilDiv(largest, asm.TmmRows))
}

// The tile registers.
func tmmC(i, j int) asm.Tmm { return asm.Tmm(2*i + j) }
func tmmA(i int) asm.Tmm    { return asm.Tmm(4 + i) }
func tmmB(j int) asm.Tmm    { return asm.Tmm(6 + j) }

func (g *amxGEMM) generate(r *routine) {
	g.divide()
	var shapes [asm.Tmms]asm.TmmShape
	for i := range 2 {
		shapes[tmmA(i)], shapes[tmmB(i)] = asm.TmmShape{Rows: g.rows, Words: g.depth}, asm.TmmShape{Rows: g.depth, Words: asm.TmmWords}
		for j := range 2 {
			shapes[tmmC(i, j)] = asm.TmmShape{Rows: g.rows, Words: asm.TmmWords}
		}
	}
	r.amx().ConfigureTmms(shapes)
	n := len(g.blocks)
	r.each(len(g.panels), func(panel int, t *iteration) {
		g.describeBlock(t, panel*n)
		// It writes the last panel's channels too, which may lie in another block of the format.
		before := iteration{offsets: t.offsets}
		g.describeChannels(t, g.block(panel*n).First(), g.panels[panel].Len())
		distances := before.to(t)
		t.note(distances[:]...)
	}, func(panel int) {
		r.each(n, func(i int, t *iteration) { g.describeBlock(t, panel*n+i) }, func(i int) {
			g.overlap(r, g.block(panel*n+i), g.block(panel*n+i-1))
		})
	})
	g.overlap(r, nil, g.block(len(g.panels)*n-1))
}

func (r *routine) amx() asm.AMXAssembler { return r.Assembler.(asm.AMXAssembler) }

// describeBlock describes the products of a block, and the epilogue of the one before.
func (g *amxGEMM) describeBlock(t *iteration, i int) {
	now, last := g.block(i), g.block(i-1)
	g.describeStep(t, now, 0)
	t.point(g.sums, 0)
	t.note(g.extent(now.Box))
	if last != nil {
		g.describeChannels(t, last.First(), last.Box[axisC].Len())
		t.note(last.Box[axisH].Len(), last.Box[axisW].Len(), now.panel-last.panel)
	}
}

func (g *amxGEMM) describeStep(t *iteration, b *amxBlock, step int) {
	t.point(g.a, g.aAt(b, step))
	t.point(g.b, g.bAt(b, step))
	if g.prefetches {
		t.point(g.next, g.prefetchedAt(b, step))
	}
}

func (g *amxGEMM) aAt(b *amxBlock, step int) int {
	return g.position(b.First())*g.aStride + g.steps[step]
}

func (g *amxGEMM) bAt(b *amxBlock, step int) int {
	if g.biased {
		return b.panel*g.bPanel + step*g.bStep + 2*tmmRowBytes
	}
	return b.panel*g.bPanel + step*g.bStep
}

func (g *amxGEMM) prefetchedPerStep() int { return task.CeilDiv(g.bPanel, len(g.blocks)*len(g.steps)) }

func (g *amxGEMM) prefetchedAt(b *amxBlock, step int) int {
	return (b.panel+1)*g.bPanel + (b.number*len(g.steps)+step)*g.prefetchedPerStep()
}

// The first two vector registers hold the bias.
const amxBias, amxResults = 0, 2

// overlap emits the products of one block among the epilogue of another. Either may be nil.
func (g *amxGEMM) overlap(r *routine, now, last *amxBlock) {
	var groups [][]index
	if last != nil {
		groups = pixelGroups(last.Box)
		for j := 0; g.biased && j < 2; j++ {
			r.loadVector(asm.Vec(amxBias+j), r.mem(g.b, last.panel*g.bPanel+j*tmmRowBytes))
		}
	}
	finish := func(groups [][]index) {
		r.each(len(groups), func(i int, t *iteration) { g.describeGroup(t, last, groups[i]) }, func(i int) { g.finishGroup(r, last, groups[i]) })
	}
	if now == nil {
		finish(groups)
		return
	}
	g.eachTmm(now, func(i, j, _ int) { r.amx().ZeroTmm(tmmC(i, j)) })
	steps := span{To: len(g.steps)}.Split(max(len(groups), 1), 1)
	share := func(i int) [][]index { return groups[i*len(groups)/len(steps) : (i+1)*len(groups)/len(steps)] }
	r.each(len(steps), func(i int, t *iteration) {
		g.describeStep(t, now, steps[i].From)
		for step := steps[i].From; step < steps[i].To; step++ {
			t.note(g.steps[step] - g.steps[steps[i].From])
		}
		for _, group := range share(i) {
			g.describeGroup(t, last, group)
			t.note(group[0][axisH]-share(i)[0][0][axisH], group[0][axisW]-share(i)[0][0][axisW])
		}
		t.note(steps[i].Len(), len(share(i)))
	}, func(i int) {
		first := steps[i].From
		r.each(steps[i].Len(), func(j int, t *iteration) { g.describeStep(t, now, first+j) }, func(j int) { g.multiply(r, now, first+j) })
		finish(share(i))
	})
	const stride = 2 * tmmRowBytes
	g.eachTmm(now, func(i, j, row int) { r.amx().StoreTmm(r.mem(g.sums, row*stride+j*tmmRowBytes), stride, tmmC(i, j)) })
}

// eachTmm calls f for each tile of a block's sums, with its first row. The second ends where the
// block does, so it may repeat some rows of the first.
func (g *amxGEMM) eachTmm(b *amxBlock, f func(i, j, row int)) {
	extent := g.extent(b.Box)
	for i := range task.CeilDiv(extent, g.rows) {
		for j := range task.CeilDiv(b.Box[axisC].Len(), asm.TmmWords) {
			f(i, j, i*(extent-g.rows))
		}
	}
}

func (g *amxGEMM) multiply(r *routine, b *amxBlock, step int) {
	amx := r.amx()
	g.eachTmm(b, func(i, j, row int) {
		if j == 0 {
			amx.LoadTmm(tmmA(i), r.mem(g.a, g.aAt(b, step)+row*g.aStride), g.aStride)
		}
		if i == 0 {
			amx.LoadTmm(tmmB(j), r.mem(g.b, g.bAt(b, step)+j*g.bTile), g.bStride)
		}
		amx.DotTmm(g.product, tmmC(i, j), tmmA(i), tmmB(j))
	})
	for line := 0; g.prefetches && line < g.prefetchedPerStep(); line += raw.CacheLine {
		amx.PrefetchToL2(r.mem(g.next, g.prefetchedAt(b, step)+line))
	}
}

// pixelGroups splits a block into the pixels that go through the epilogue together.
func pixelGroups(b task.Box) (groups [][]index) {
	const together = 4
	for y := b[axisH].From; y < b[axisH].To; y++ {
		for _, columns := range b[axisW].Chunks(together) {
			groups = append(groups, lists.Of(columns.Len(), func(i int) index { return index{0, b[axisC].From, y, columns.From + i} }))
		}
	}
	return groups
}

func (g *amxGEMM) sumsAt(b *amxBlock, at index) int {
	return ((g.position(at)-g.position(b.First()))*amxPanelWidth + at[axisC] - b.Box[axisC].From) * 4
}

func (g *amxGEMM) describeGroup(t *iteration, b *amxBlock, group []index) {
	g.describe(t, group[0])
	t.point(g.sums, g.sumsAt(b, group[0]))
	t.note(len(group))
}

func (g *amxGEMM) finishGroup(r *routine, b *amxBlock, group []index) {
	var results []result
	for _, at := range group {
		for j := 0; at[axisC] < b.Box[axisC].To; j++ {
			v, sums := asm.Vec(amxResults+len(results)), r.mem(g.sums, g.sumsAt(b, at))
			switch {
			case !g.biased:
				r.loadVector(v, sums)
			case g.product == asm.TmmBFloat16:
				r.Binary(asm.Add, v, asm.Vec(amxBias+j), sums)
			default:
				r.Binary(asm.AddInt, v, asm.Vec(amxBias+j), sums)
				r.Unary(asm.ToFloat, v, v)
			}
			results = append(results, result{v, at})
			at[axisC] += r.Lanes
		}
	}
	used := amxResults + len(results)
	g.finish(r, results, vecs(used, r.Vecs-used))
}
