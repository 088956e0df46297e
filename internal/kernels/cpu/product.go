package cpu

import (
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
	"github.com/layoutopt/layoutopt/internal/raw"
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
	window kernels.Window
	// first is the number of the routine's first panel.
	first int
	// ahead, if prefetches is set, runs through the next panel while this one is in use.
	weights, ahead vasm.Reg
	prefetches     bool
}

// callProduct appends the call for one image of a cut, whose first panel lies at an address.
func (b *Builder) callProduct(s *stage, p *panels, cut *kernels.Task, w kernels.Window, weights address, prefetches bool) {
	var f frame
	g := &product{panels: p, window: w, first: cut.Origin[axisC] / p.width, prefetches: prefetches}
	g.in, g.epilogue = f.bind(cut.In[0]), f.epilogue(s, cut)
	g.weights = f.pointer(weights.buffer, weights.offset)
	// Five loops may nest, each with a counter. A lone tile has no time to spare for prefetching.
	pixels := cut.Out.Shape[axisH] * cut.Out.Shape[axisW]
	if g.prefetches = prefetches && len(f.args)+5 < vasm.Regs && pixels > s.Columns; g.prefetches {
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
	return kernels.CeilDiv(t.panel.bytes, max(t.total*g.window[0].Kernel*kernels.CeilDiv(t.panel.words.Len(), g.unroll), 1))
}

// prefetched returns the offset that prefetching has reached after so many groups of a tile.
func (g *product) prefetched(t *tileAt, groups int) int {
	perTile := g.window[0].Kernel * kernels.CeilDiv(t.panel.words.Len(), g.unroll)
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
func inside(w *kernels.Window, in *cursor, i, output int) span {
	return w[i].Within(output, span{To: in.Shape[axisH+i]})
}

func (g *product) generate(r *routine) {
	shape := g.out.Shape
	channels := span{To: shape[axisC]}.Chunks(g.width)
	columns := func(i int) []span {
		most := g.stage.Columns
		if vectors := kernels.CeilDiv(channels[i].Len(), r.Lanes); vectors < g.stage.Vectors {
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
func (t *turn) noteTaps(w *kernels.Window, in *cursor, i int, outputs span) {
	t.note(outputs.From % w[i].Period())
	for output := outputs.From; output < outputs.To; output++ {
		taps := inside(w, in, i, output)
		t.note(taps.From, taps.To)
	}
}

// longSum is the fewest multiply-adds in a sum that outlast a trip to the outer cache.
const longSum = 32

// tile holds the registers of one tile.
type tile struct {
	*tileAt
	// sums[pixel][vector] accumulate. The operands pass through spare.
	sums  [][]vasm.Vec
	spare []vasm.Vec
}

func (g *product) tile(r *routine, at *tileAt) {
	vectors := kernels.CeilDiv(at.channels.Len(), r.Lanes)
	t := &tile{tileAt: at, spare: vecs(0, r.Vecs-vectors*at.columns.Len())}
	var results []result
	for p := range at.columns.Len() {
		t.sums = append(t.sums, vecs(len(t.spare)+p*vectors, vectors))
		for v, sum := range t.sums[p] {
			results = append(results, result{sum, index{0, at.channels.From + v*r.Lanes, at.row, at.columns.From + p}})
		}
	}
	g.start(r, t)
	if at.panel.words.Len()*g.window.Taps() >= longSum {
		g.prefetchResults(r, results)
	}
	rows, groups := inside(&g.window, g.in, 0, at.row), span{To: at.panel.words.Len()}.Chunks(g.unroll)
	describe := func(turn *turn, ky, group int) {
		turn.follow(g.in, g.element(t, 0, ky, 0, groups[group].From))
		turn.point(g.weights, at.offset+g.position(at.panel, ky, 0, groups[group].From))
		turn.note(groups[group].Len())
		if g.prefetches {
			turn.point(g.ahead, g.prefetched(at, ky*len(groups)+group))
		}
	}
	r.each(rows.Len(), func(i int, turn *turn) { describe(turn, rows.From+i, 0) }, func(i int) {
		ky := rows.From + i
		r.each(len(groups), func(group int, turn *turn) { describe(turn, ky, group) }, func(group int) {
			for line := 0; g.prefetches && line < g.pace(at); line += raw.CacheLine {
				r.Prefetch(r.mem(g.ahead, g.prefetched(at, ky*len(groups)+group)+line))
			}
			for kx := range g.window[1].Kernel {
				g.accumulate(r, t, ky, kx, groups[group])
			}
		})
	})
	for i := 0; g.stage.Group > 1 && !g.stage.keepsIntegers && i < len(results); i++ {
		r.Unary(vasm.ToFloat, results[i].vec, results[i].vec)
	}
	g.finish(r, results, t.spare)
}

// element returns the index of the word that a tap brings to one of a tile's pixels.
func (g *product) element(t *tile, pixel, ky, kx, word int) index {
	y, _ := g.window[0].Tap(t.row, ky)
	x, _ := g.window[1].Tap(t.columns.From+pixel, kx)
	return index{0, (t.panel.words.From + word) * g.wordChannels, y, x}
}

// start sets the sums to the bias. That counts on a zero point under every tap, which padding
// does not bring, so those taps' shares are put back.
func (g *product) start(r *routine, t *tile) {
	rows := inside(&g.window, g.in, 0, t.row)
	for p, sums := range t.sums {
		columns := inside(&g.window, g.in, 1, t.columns.From+p)
		for v, sum := range sums {
			vector := r.mem(g.weights, t.offset+v*r.vectorBytes())
			if p > 0 && !g.corrected {
				r.Unary(vasm.Move, sum, t.sums[0][v])
			} else if g.biased {
				r.loadVector(sum, vector)
			} else {
				r.Zero(sum)
			}
			for tap := 0; g.corrected && tap < g.window.Taps(); tap++ {
				if ky, kx := tap/g.window[1].Kernel, tap%g.window[1].Kernel; !rows.Has(ky) || !columns.Has(kx) {
					r.Binary(vasm.AddInt, sum, sum, vector.Plus(g.correction(t.panel, tap)))
				}
			}
		}
	}
}

// accumulate adds the products of some words at one tap.
func (g *product) accumulate(r *routine, t *tile, ky, kx int, words span) {
	var pixels []int
	for p := range t.sums {
		if inside(&g.window, g.in, 1, t.columns.From+p).Has(kx) {
			pixels = append(pixels, p)
		}
	}
	vectors, run := len(t.sums[0]), 1
	if r.ByLane && g.in.Adjacent(axisC) {
		run = r.Lanes
		for g.in.Block > 1 && g.in.Block%(run*g.wordChannels) != 0 {
			run /= 2
		}
	}
	for word := words.From; word < words.To && len(pixels) > 0; word++ {
		input := func(p int) vasm.Mem { return r.at(g.in, g.element(t, p, ky, kx, word)) }
		weight := func(v int) vasm.Mem {
			return r.mem(g.weights, t.offset+g.position(t.panel, ky, kx, word)+v*r.vectorBytes())
		}
		switch lane := (word - words.From) % run; {
		case r.ByLane:
			for i := 0; lane == 0 && i < len(pixels); i++ {
				r.Load(t.spare[pixels[i]], input(pixels[i]), 4*min(run, words.To-word))
			}
			for v, w := range t.spare[len(t.sums):][:vectors] {
				r.loadVector(w, weight(v))
				for _, p := range pixels {
					g.multiply(r, t.sums[p][v], w, vasm.Lane{Vec: t.spare[p], Index: lane}, w)
				}
			}
		case vectors <= len(t.sums):
			g.holdWeights(r, t, pixels, input, weight)
		default:
			g.holdInputs(r, t, pixels, input, weight)
		}
	}
}

func (g *product) holdWeights(r *routine, t *tile, pixels []int, input, weight func(int) vasm.Mem) {
	weights, temp := t.spare[:len(t.sums[0])], t.spare[len(t.spare)-1]
	x := t.spare[len(weights)]
	for v, w := range weights {
		r.loadVector(w, weight(v))
	}
	for _, p := range pixels {
		if r.Splats && len(weights) == 1 && g.stage.Group == 1 {
			r.MulAdd(t.sums[p][0], weights[0], vasm.Splat(input(p)))
			continue
		}
		r.Broadcast(x, input(p))
		for v, w := range weights {
			g.multiply(r, t.sums[p][v], x, w, temp)
		}
	}
}

func (g *product) holdInputs(r *routine, t *tile, pixels []int, input, weight func(int) vasm.Mem) {
	w, temp := t.spare[len(t.sums)], t.spare[len(t.spare)-1]
	for _, p := range pixels {
		r.Broadcast(t.spare[p], input(p))
	}
	for v := range t.sums[0] {
		var operand vasm.Operand = weight(v)
		if len(pixels) > 1 || !r.FreeLoads {
			r.loadVector(w, weight(v))
			operand = w
		}
		for _, p := range pixels {
			g.multiply(r, t.sums[p][v], t.spare[p], operand, temp)
		}
	}
}

func (g *product) multiply(r *routine, sum, a vasm.Vec, b vasm.Operand, temp vasm.Vec) {
	switch g.stage.Group {
	case 1:
		r.MulAdd(sum, a, b)
	case 2:
		r.Dot(vasm.Pairs, sum, a, b, temp)
	default:
		r.Dot(vasm.Quads, sum, a, b, temp)
	}
}
