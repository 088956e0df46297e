package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The GEMM routine serves convolution, its transpose, Winograd's products and MatMul. M is the
// pixels, N the output channels, and K the input channels and taps.
//
//	for each panel of NR vectors of output channels   // its weights stay in the cache
//		for each output row
//			for each MR pixels of the row
//				the microkernel of microkernel.go

// gemm is one such routine. Each word of the input is broadcast and meets a vector of weights,
// so the input may be in any layout.
type gemm struct {
	*epilogue
	*panels
	in     *cursor
	window task.Window
	// first is the number of the routine's first panel.
	first int
	// prefetchPointer, if prefetches is set, runs through the next panel while this one is in use.
	weights, prefetchPointer asm.Reg
	prefetches               bool
}

// callGEMM appends the call for one image of a tile, whose first panel lies at an address.
func (b *Builder) callGEMM(s *stage, p *panels, tile *task.Task, w task.Window, weights address, prefetches bool) {
	var f frame
	g := &gemm{panels: p, window: w, first: tile.Origin[axisC] / p.width, prefetches: prefetches}
	g.in, g.epilogue = f.bind(tile.In[0]), f.epilogue(s, tile)
	g.weights = f.pointer(weights.buffer, weights.offset)
	// Each loop takes a counter. A lone register tile has no time to spare for prefetching.
	loops := 3 + min(w[0].Kernel, 2)
	pixels := tile.Out.Shape[axisH] * tile.Out.Shape[axisW]
	g.prefetches = prefetches && len(f.args)+loops < asm.Regs && pixels > s.MR
	if g.prefetches {
		g.prefetchPointer = f.pointer(weights.buffer, weights.offset)
	}
	f.noteWindow(w)
	f.note(len(f.args))
	if p.groupOutputs > 0 {
		f.note(g.first)
	}
	b.call(s, &f, g.generate)
}

// tilePosition is where a register tile lies, and how far the routine has come when it starts.
type tilePosition struct {
	panel    *panel
	offset   int // of the panel
	channels span
	// firstOutput is the panel's first channel in the whole convolution.
	firstOutput int
	row         int
	columns     span
	// number counts the panel's tiles, of which there are total.
	number, total int
}

func (t *tilePosition) output() index { return index{0, t.channels.From, t.row, t.columns.From} }

// source returns the first input of a tile, perhaps in the padding.
func (g *gemm) source(t *tilePosition) index {
	y, _ := g.window[0].Tap(t.row, 0)
	x, _ := g.window[1].Tap(t.columns.From, 0)
	return index{0, t.panel.words.From * g.wordChannels, y, x}
}

// chooseRows returns how many bytes to prefetch for each group of words.
func (g *gemm) chooseRows(t *tilePosition) int {
	return task.CeilDiv(t.panel.bytes, max(t.total*g.window[0].Kernel*task.CeilDiv(t.panel.words.Len(), g.unroll), 1))
}

// prefetched returns the offset that prefetching has reached after so many groups of a tile.
func (g *gemm) prefetched(t *tilePosition, groups int) int {
	perTile := g.window[0].Kernel * task.CeilDiv(t.panel.words.Len(), g.unroll)
	return t.offset + t.panel.bytes + (t.number*perTile+groups)*g.chooseRows(t)
}

func (g *gemm) describeTile(it *iteration, t *tilePosition) {
	it.follow(g.in, g.source(t))
	it.point(g.weights, t.offset)
	g.describe(it, t.output())
	if g.prefetches {
		it.point(g.prefetchPointer, g.prefetched(t, 0))
	}
}

// inside returns the taps along H (0) or W (1) that fall on the input for one output.
func inside(w *task.Window, in *cursor, i, output int) span {
	return w[i].Within(output, span{To: in.Shape[axisH+i]})
}

func (g *gemm) generate(r *routine) {
	shape := g.out.Shape
	channels := span{To: shape[axisC]}.Chunks(g.width)
	columns := func(i int) []span {
		most := g.stage.MR
		if vectors := task.CeilDiv(channels[i].Len(), r.Lanes); vectors < g.stage.NR {
			most = g.stage.EdgeMR(vectors, most*g.stage.NR)
		}
		return span{To: shape[axisW]}.Tiles(most)
	}
	at := func(i, row int, columns []span, j int) *tilePosition {
		p := &g.all[g.first+i]
		return &tilePosition{p, p.offset - g.all[g.first].offset, channels[i], (g.first + i) * g.width, row, columns[j], row*len(columns) + j, shape[axisH] * len(columns)}
	}
	r.each(len(channels), func(i int, t *iteration) {
		tile := at(i, 0, columns(i), 0)
		g.describeTile(t, tile)
		g.describeChannels(t, tile.output(), channels[i].Len())
		t.note(tile.panel.words.Len())
		if g.keepsGroupsApart() {
			t.note(tile.firstOutput%g.groupOutputs, tile.panel.words.From*g.stage.KR-tile.firstOutput/g.groupOutputs*g.groupInputs)
		}
	}, func(i int) {
		columns := columns(i)
		r.each(shape[axisH], func(row int, t *iteration) {
			g.describeTile(t, at(i, row, columns, 0))
			t.noteTaps(&g.window, g.in, 0, span{From: row, To: row + 1})
		}, func(row int) {
			r.each(len(columns), func(j int, t *iteration) {
				g.describeTile(t, at(i, row, columns, j))
				t.noteTaps(&g.window, g.in, 1, columns[j])
			}, func(j int) { g.microkernel(r, at(i, row, columns, j)) })
		})
	})
}

// noteTaps notes which taps fall on the input for each of some outputs along H (0) or W (1).
func (t *iteration) noteTaps(w *task.Window, in *cursor, i int, outputs span) {
	t.note(outputs.From % w[i].Period())
	for output := outputs.From; output < outputs.To; output++ {
		taps := inside(w, in, i, output)
		t.note(taps.From, taps.To)
	}
}
