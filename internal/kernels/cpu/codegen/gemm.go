package codegen

import (
	"math/bits"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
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
	planes []task.Plane
	// first is the number of the routine's first panel.
	first   int
	weights asm.Reg
	ahead   *prefetcher
}

// callGEMM appends the call for one image of a tile, whose first panel lies at an address.
func (b *Builder) callGEMM(s *stage, p *panels, tile *task.Task, w task.Window, weights address, prefetches bool) {
	f, g := b.openFrame(tile), b.gemms.one()
	g.panels, g.window, g.first = p, w, tile.Origin[axisC]/p.width
	in := f.varyPixels(tile.In[0], w, tile.Out.Shape, [2]int{1, 1}, balancedFrom(s.MR))
	if f.open != nil && weights.buffer == scratch && len(p.all) == 1 && s.KR == 1 && in.Block == 1 { // one panel, packed in the run
		in.Shape[axisC], g.panels = f.varyDepth(in.Shape[axisC], p.unroll, 1), new(*p)
		g.all = []panel{{words: span{To: in.Shape[axisC]}}}
	}
	g.in, g.epilogue, g.planes = f.bindAsIs(in), f.epilogue(s, tile), f.planes(tile)
	g.weights = f.pointer(weights.buffer, weights.offset)
	loops := 3 + min(w[0].Kernel, 2) + bit(len(g.planes) > 1) // each takes a counter
	if prefetches && !catalog.IsWide(w[1]) && len(f.args)+loops < asm.Regs {
		g.ahead = f.prefetcher(weights, p.all[g.first].bytes, tile.Out.Shape, s.MR)
	}
	f.noteWindow(w)
	f.note(len(f.args), min(p.outputs-g.first*p.width, tile.Out.Shape[axisC]))
	if p.groupOutputs > 0 {
		f.note(g.first)
	}
	b.call(s, f, g.generate)
}

// balancedFrom returns half the row from which tiles of that size and of one less make up any length.
func balancedFrom(size int) int { return min(max(size*size/2, size+1), 128) }

// A prefetcher runs through the next panel of weights while a routine goes over the pixels with this one.
type prefetcher struct {
	reg asm.Reg
	// perPixel and perRow are the bytes that it moves on by.
	perPixel, perRow int
}

// prefetcher returns nil for a lone register tile, which has no time to spare.
func (f *frame) prefetcher(weights address, panelBytes int, out index, tile int) *prefetcher {
	pixels := out[axisH] * out[axisW]
	if pixels <= tile {
		return nil
	}
	if f.open != nil { // which has one rate for each power of two
		pixels = 3 << bits.Len(uint(pixels)) / 4
	}
	p := &prefetcher{reg: f.pointer(weights.buffer, weights.offset), perPixel: task.CeilDiv(panelBytes, pixels)}
	p.perRow = p.perPixel * out[axisW]
	if f.open != nil {
		f.open.strides[p.reg][0], p.perRow = p.perRow, 1<<strideDigits[0]
	}
	f.note(p.perPixel)
	return p
}

// at returns how far it has come at a pixel.
func (p *prefetcher) at(row, column int) int { return row*p.perRow + column*p.perPixel }

// tilePosition is where a register tile lies.
type tilePosition struct {
	panel    *panel
	offset   int // of the panel
	channels span
	// firstOutput is the panel's first channel in the whole convolution.
	firstOutput int
	row         int
	columns     span
}

func (t *tilePosition) output() index { return index{0, t.channels.From, t.row, t.columns.From} }

// source returns the first input of a tile, perhaps in the padding.
func (g *gemm) source(t *tilePosition) index {
	y, _ := g.window[0].Tap(t.row, 0)
	x, _ := g.window[1].Tap(t.columns.From, 0)
	return index{0, t.panel.words.From * g.wordChannels, y, x}
}

// prefetchedPerGroup returns how many bytes a tile prefetches for each group of words.
func (g *gemm) prefetchedPerGroup(t *tilePosition) int {
	return task.CeilDiv(g.ahead.perPixel*t.columns.Len(), max(g.kernel[0]*task.CeilDiv(t.panel.words.Len(), g.unroll), 1))
}

// prefetched returns the offset that prefetching has reached after so many groups of a tile.
func (g *gemm) prefetched(t *tilePosition, groups int) int {
	return t.offset + t.panel.bytes + g.ahead.at(t.row, t.columns.From) + groups*g.prefetchedPerGroup(t)
}

func (g *gemm) describeTile(it *iteration, t *tilePosition) {
	it.follow(g.in, g.source(t))
	it.point(g.weights, t.offset)
	g.describe(it, t.output())
	if g.ahead != nil {
		it.point(g.ahead.reg, g.prefetched(t, 0))
	}
}

// inside returns the taps along H (0) or W (1) that fall on the input for one output.
func inside(w *task.Window, in *cursor, i, output int) span {
	return w[i].Within(output, span{To: in.Shape[axisH+i]})
}

func (g *gemm) generate(r *routine) {
	shape := g.out.Shape
	channels := span{To: shape[axisC]}.Chunks(g.width)
	at := func(i, row int, columns span) *tilePosition {
		p := &g.all[g.first+i]
		return &tilePosition{p, p.offset - g.all[g.first].offset, channels[i], (g.first + i) * g.width, row, columns}
	}
	r.each(len(channels), func(i int, t *iteration) {
		tile := at(i, 0, span{})
		g.describeTile(t, tile)
		g.describeChannels(t, tile.output(), channels[i].Len())
		t.note(tile.panel.words.Len(), min(g.outputs-tile.firstOutput, g.width))
		if g.keepsGroupsApart() {
			t.note(tile.firstOutput%g.groupOutputs, tile.panel.words.From*g.stage.KR-tile.firstOutput/g.groupOutputs*g.groupInputs)
		}
	}, func(i int) {
		most, vectors := g.stage.MR, task.CeilDiv(channels[i].Len(), r.Lanes)
		if vectors < g.stage.NR {
			most = g.stage.EdgeMR(vectors, most*g.stage.NR)
		}
		r.along(axisH, span{To: shape[axisH]}.Chunks(1), 1, func(row span, t *iteration) {
			g.describeTile(t, at(i, row.From, span{}))
			t.noteTaps(&g.window, g.in, 0, row)
		}, func(row span) {
			r.along(axisW, span{To: shape[axisW]}.Tiles(most), most, func(columns span, t *iteration) {
				g.describeTile(t, at(i, row.From, columns))
				t.noteTaps(&g.window, g.in, 1, columns)
			}, func(columns span) { g.microkernel(r, at(i, row.From, columns)) })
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
