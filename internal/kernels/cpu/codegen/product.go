package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// product is one routine of a dense convolution, and of all that is a matrix product at heart.
//
// A tile is a few pixels of a row by a few vectors of output channels, all in registers. Each
// word of the input is broadcast and meets a vector of weights, so the input may be in any layout.
// Tiles run across the pixels while one panel of weights stays in the cache.
type product struct {
	*epilogue
	*panels
	in     *cursor
	window task.Window
	// first is the number of the routine's first panel.
	first int
	// ahead, if prefetches is set, runs through the next panel while this one is in use.
	weights, ahead asm.Reg
	prefetches     bool
}

// callProduct appends the call for one image of a cut, whose first panel lies at an address.
func (b *Builder) callProduct(s *stage, p *panels, cut *task.Task, w task.Window, weights address, prefetches bool) {
	var f frame
	g := &product{panels: p, window: w, first: cut.Origin[axisC] / p.width, prefetches: prefetches}
	g.in, g.epilogue = f.bind(cut.In[0]), f.epilogue(s, cut)
	g.weights = f.pointer(weights.buffer, weights.offset)
	// Five loops may nest, each with a counter. A lone tile has no time to spare for prefetching.
	pixels := cut.Out.Shape[axisH] * cut.Out.Shape[axisW]
	if g.prefetches = prefetches && len(f.args)+5 < asm.Regs && pixels > s.Columns; g.prefetches {
		g.ahead = f.pointer(weights.buffer, weights.offset)
	}
	f.noteWindow(w)
	f.note(len(f.args))
	if p.grouped {
		f.note(g.first)
	}
	b.call(s, &f, g.generate)
}

// tileAt is where a tile lies, and how far the routine has come when it starts.
type tileAt struct {
	panel    *panel
	offset   int // of the panel
	channels span
	row      int
	columns  span
	// number counts the panel's tiles, of which there are total.
	number, total int
}

func (t *tileAt) output() index { return index{0, t.channels.From, t.row, t.columns.From} }

// source returns the first input of a tile, perhaps in the padding.
func (g *product) source(t *tileAt) index {
	y, _ := g.window[0].Tap(t.row, 0)
	x, _ := g.window[1].Tap(t.columns.From, 0)
	return index{0, t.panel.words.From * g.wordChannels, y, x}
}

// pace returns how many bytes to prefetch for each group of words.
func (g *product) pace(t *tileAt) int {
	return task.CeilDiv(t.panel.bytes, max(t.total*g.window[0].Kernel*task.CeilDiv(t.panel.words.Len(), g.unroll), 1))
}

// prefetched returns the offset that prefetching has reached after so many groups of a tile.
func (g *product) prefetched(t *tileAt, groups int) int {
	perTile := g.window[0].Kernel * task.CeilDiv(t.panel.words.Len(), g.unroll)
	return t.offset + t.panel.bytes + (t.number*perTile+groups)*g.pace(t)
}

func (g *product) describeTile(turn *turn, t *tileAt) {
	turn.follow(g.in, g.source(t))
	turn.point(g.weights, t.offset)
	g.describe(turn, t.output())
	if g.prefetches {
		turn.point(g.ahead, g.prefetched(t, 0))
	}
}

// inside returns the taps along H (0) or W (1) that fall on the input for one output.
func inside(w *task.Window, in *cursor, i, output int) span {
	return w[i].Within(output, span{To: in.Shape[axisH+i]})
}

func (g *product) generate(r *routine) {
	shape := g.out.Shape
	channels := span{To: shape[axisC]}.Chunks(g.width)
	columns := func(i int) []span {
		most := g.stage.Columns
		if vectors := task.CeilDiv(channels[i].Len(), r.Lanes); vectors < g.stage.Vectors {
			most = g.stage.RestColumns(vectors, most*g.stage.Vectors)
		}
		return span{To: shape[axisW]}.Tiles(most)
	}
	at := func(i, row int, columns []span, j int) *tileAt {
		p := &g.all[g.first+i]
		return &tileAt{p, p.offset - g.all[g.first].offset, channels[i], row, columns[j], row*len(columns) + j, shape[axisH] * len(columns)}
	}
	r.each(len(channels), func(i int, t *turn) {
		tile := at(i, 0, columns(i), 0)
		g.describeTile(t, tile)
		g.describeChannels(t, tile.output(), channels[i].Len())
		t.note(tile.panel.words.Len())
	}, func(i int) {
		columns := columns(i)
		r.each(shape[axisH], func(row int, t *turn) {
			g.describeTile(t, at(i, row, columns, 0))
			t.noteTaps(&g.window, g.in, 0, span{From: row, To: row + 1})
		}, func(row int) {
			r.each(len(columns), func(j int, t *turn) {
				g.describeTile(t, at(i, row, columns, j))
				t.noteTaps(&g.window, g.in, 1, columns[j])
			}, func(j int) { g.tile(r, at(i, row, columns, j)) })
		})
	})
}

// noteTaps notes which taps fall on the input for each of some outputs along H (0) or W (1).
func (t *turn) noteTaps(w *task.Window, in *cursor, i int, outputs span) {
	t.note(outputs.From % w[i].Period())
	for output := outputs.From; output < outputs.To; output++ {
		taps := inside(w, in, i, output)
		t.note(taps.From, taps.To)
	}
}
