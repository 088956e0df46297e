package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// longSum is the fewest multiply-adds in a sum that outlast a trip to the outer cache.
const longSum = 32

// tile holds the registers of one tile.
type tile struct {
	*tileAt
	// sums[pixel][vector] accumulate. The operands pass through spare.
	sums  [][]asm.Vec
	spare []asm.Vec
}

func (g *product) tile(r *routine, at *tileAt) {
	vectors := task.CeilDiv(at.channels.Len(), r.Lanes)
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
		r.Unary(asm.ToFloat, results[i].vec, results[i].vec)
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
				r.Unary(asm.Move, sum, t.sums[0][v])
			} else if g.biased {
				r.loadVector(sum, vector)
			} else {
				r.Zero(sum)
			}
			for tap := 0; g.corrected && tap < g.window.Taps(); tap++ {
				if ky, kx := tap/g.window[1].Kernel, tap%g.window[1].Kernel; !rows.Has(ky) || !columns.Has(kx) {
					r.Binary(asm.AddInt, sum, sum, vector.Plus(g.correction(t.panel, tap)))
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
		input := func(p int) asm.Mem { return r.at(g.in, g.element(t, p, ky, kx, word)) }
		weight := func(v int) asm.Mem {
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
					g.multiply(r, t.sums[p][v], w, asm.Lane{Vec: t.spare[p], Index: lane}, w)
				}
			}
		case vectors <= len(t.sums):
			g.holdWeights(r, t, pixels, input, weight)
		default:
			g.holdInputs(r, t, pixels, input, weight)
		}
	}
}

func (g *product) holdWeights(r *routine, t *tile, pixels []int, input, weight func(int) asm.Mem) {
	weights, temp := t.spare[:len(t.sums[0])], t.spare[len(t.spare)-1]
	x := t.spare[len(weights)]
	for v, w := range weights {
		r.loadVector(w, weight(v))
	}
	for _, p := range pixels {
		if r.Splats && len(weights) == 1 && g.stage.Group == 1 {
			r.MulAdd(t.sums[p][0], weights[0], asm.Splat(input(p)))
			continue
		}
		r.Broadcast(x, input(p))
		for v, w := range weights {
			g.multiply(r, t.sums[p][v], x, w, temp)
		}
	}
}

func (g *product) holdInputs(r *routine, t *tile, pixels []int, input, weight func(int) asm.Mem) {
	w, temp := t.spare[len(t.sums)], t.spare[len(t.spare)-1]
	for _, p := range pixels {
		r.Broadcast(t.spare[p], input(p))
	}
	for v := range t.sums[0] {
		var operand asm.Operand = weight(v)
		if len(pixels) > 1 || !r.FreeLoads {
			r.loadVector(w, weight(v))
			operand = w
		}
		for _, p := range pixels {
			g.multiply(r, t.sums[p][v], t.spare[p], operand, temp)
		}
	}
}

func (g *product) multiply(r *routine, sum, a asm.Vec, b asm.Operand, temp asm.Vec) {
	switch g.stage.Group {
	case 1:
		r.MulAdd(sum, a, b)
	case 2:
		r.Dot(asm.Pairs, sum, a, b, temp)
	default:
		r.Dot(asm.Quads, sum, a, b, temp)
	}
}
