package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The routine that slides a window over each channel: depthwise convolution, its transpose, and pooling.
//
//	for each pass of NR vectors of channels
//		for each output row
//			for each MR pixels of the row
//				for each vector of the pass
//					acc[MR] = start
//					for each kernel row   // in a volume, of each slice
//						w[:] = that row's weights, if there are any
//						for each input column under the tile
//							x = load(column)   // once
//							for each pixel p whose window has it
//								acc[p] = acc[p] op (x, w[tap])
//					epilogue(acc)
//
// Borders and the phases of a transposed window are worked out as the code is written, so it has
// no branch, and takes no product with an inserted zero.

// windowKernel is one such routine.
type windowKernel struct {
	*epilogue
	windowOp
	in     *cursor
	window task.Window
	planes []task.Plane
}

// windowOp is what a windowKernel does with the inputs under its window.
type windowOp interface {
	// follow adds pointers of its own to an iteration at a vector of channels and a tap.
	follow(t *iteration, channel, row, kx int)
	// note adds whatever else a tile's code depends on, for outputs along H (0) or W (1).
	note(t *iteration, i int, outputs span)
	// readsPadding reports whether taps on the padding add anything.
	readsPadding() bool
	start(r *routine, t *windowTile)
	// hold prepares for a span of taps of a kernel row, and take feeds them one column of the input.
	hold(r *routine, t *windowTile, row kernelRow, taps span)
	charge(r *routine, t *windowTile, row kernelRow, x int, uses []use)
	end(r *routine, t *windowTile)
}

// windowTile is one register tile of a windowKernel.
type windowTile struct {
	// at is the index of the first output.
	at         index
	acc, spare []asm.Vec
}

// use says that an input falls under a tap, counted within those held, of an output.
type use struct {
	sum asm.Vec
	tap int
}

// widestOpenTile keeps an open routine short, since it has tiles of several sizes.
const widestOpenTile = 16

func (g *windowKernel) bind(f *frame, s *stage, tile *task.Task, w task.Window) {
	in := f.varyPixels(tile.In[0], w, tile.Out.Shape, [2]int{w[0].Period(), w[1].Period()}, min(s.MR, widestOpenTile))
	g.in, g.epilogue, g.window = f.bindAsIs(in), f.epilogue(s, tile), w
	g.planes = f.planes(tile)
	f.noteWindow(w)
}

func (g *windowKernel) describeAt(t *iteration, at index) {
	from := at
	for i, s := range g.window {
		from[axisH+i] = s.Reach(span{From: at[axisH+i], To: at[axisH+i] + 1}).From
	}
	t.follow(g.in, from)
	g.describe(t, at)
}

// channels emits body for runs of so many channels within a span.
func (g *windowKernel) channels(r *routine, at index, within span, n int, body func(channels span)) {
	runs := within.Chunks(n)
	r.each(len(runs), func(i int, t *iteration) {
		at[axisC] = runs[i].From
		g.describeAt(t, at)
		g.describeChannels(t, at, runs[i].Len())
		t.noteChannels(g.in, runs[i].From, runs[i].Len())
		g.follow(t, runs[i].From, 0, 0)
	}, func(i int) { body(runs[i]) })
}

// pixels emits body for runs of outputs along H (0) or W (1).
func (g *windowKernel) pixels(r *routine, at index, i int, runs []span, body func(outputs span)) {
	most := []int{1, min(g.stage.MR, widestOpenTile)}[i]
	r.along(axisH+i, runs, most, func(outputs span, t *iteration) {
		at[axisH+i] = outputs.From
		g.describeAt(t, at)
		t.noteTaps(&g.window, g.in, i, outputs)
		g.note(t, i, outputs)
	}, body)
}

func (g *windowKernel) generate(r *routine) {
	whole, period := task.Whole(g.out.Shape), g.window[1].Period()
	columns := whole[axisW].Tiles(g.stage.MR)
	most := g.stage.MR / period * period
	if most > 0 && len(columns) > 1 {
		columns = whole[axisW].Split(task.CeilDiv(whole[axisW].Len(), most), period)
	}
	pass := min(g.stage.NR, whole[axisC].Len()) * r.Lanes
	g.channels(r, index{}, whole[axisC], pass, func(pass span) {
		g.pixels(r, index{axisC: pass.From}, 0, whole[axisH].Chunks(1), func(row span) {
			g.pixels(r, index{axisC: pass.From, axisH: row.From}, 1, columns, func(columns span) {
				g.channels(r, index{axisH: row.From, axisW: columns.From}, pass, r.Lanes, func(vector span) {
					g.outputTile(r, index{0, vector.From, row.From, columns.From}, columns.Len())
				})
			})
		})
	})
}

// taps returns the taps along H (0) or W (1) that matter to one output.
func (g *windowKernel) taps(i, output int) span {
	if g.readsPadding() {
		return span{To: g.window[i].Kernel}
	}
	return inside(&g.window, g.in, i, output)
}

// Kernels of more rows than this keep the loop over them, to stay within the processor's cache of decoded code.
const maxUnrolledRows = 3

func (g *windowKernel) loopsOverTaps() bool { return g.stage.Looped || catalog.IsWide(g.window[1]) }

func (g *windowKernel) outputTile(r *routine, at index, width int) {
	t := &windowTile{at: at, spare: vecs(0, r.Vecs-width), acc: vecs(r.Vecs-width, width)}
	g.start(r, t)
	var rows []int // the first of each group of kernel rows that a word holds
	for ky, taps := 0, g.taps(0, at[axisH]); ky < taps.To; ky += g.stage.KR {
		if _, ok := g.window[0].Tap(at[axisH], ky); ok && ky+g.stage.KR > taps.From {
			rows = append(rows, ky)
		}
	}
	overRows, overTaps := r.each, r.each
	if len(rows) <= maxUnrolledRows || g.stage.KR > 1 {
		overRows = r.unrolled
	}
	if !g.loopsOverTaps() || r.busy+2+asm.Reg(bit(len(g.planes) > 1)) > asm.Regs {
		overTaps = r.unrolled
	}
	describe := func(it *iteration, row kernelRow, kx int) {
		y, _ := g.window[0].Tap(at[axisH], row.ky)
		x, _ := g.window[1].Tap(at[axisW], kx)
		it.follow(g.in, index{row.slice, at[axisC], y, x})
		g.follow(it, at[axisC], row.number, kx)
		it.note(min(y, -1)-min(y, 0), min(max(y+1-g.in.Shape[axisH], 0), 1))
	}
	groups := span{To: g.window[1].Kernel}.Chunks(g.stage.WindowTaps())
	columns := lists.Map(groups, func(taps span) []column { return g.columns(t, taps) }) // which all rows share
	takeRow := func(row kernelRow) {
		overTaps(len(groups), func(j int, it *iteration) {
			describe(it, row, groups[j].From)
			it.note(groups[j].Len())
			first, _ := g.window[1].Tap(at[axisW], groups[j].From)
			for _, c := range columns[j] {
				it.note(c.x-first, int(c.uses[0].sum), min(c.x, -1)-min(c.x, 0), min(max(c.x+1-g.in.Shape[axisW], 0), 1))
			}
		}, func(j int) {
			if len(columns[j]) > 0 {
				g.hold(r, t, row, groups[j])
			}
			for _, c := range columns[j] {
				g.charge(r, t, row, c.x, c.uses)
			}
		})
	}
	height := g.window[0].Kernel
	r.each(len(g.planes), func(p int, it *iteration) { describe(it, rowOf(g.planes[p], height, 0), 0) }, func(p int) {
		row := func(i int) kernelRow { return rowOf(g.planes[p], height, rows[i]) }
		overRows(len(rows), func(i int, it *iteration) { describe(it, row(i), 0) }, func(i int) { takeRow(row(i)) })
	})
	g.end(r, t)
	results := make([]result, width)
	for p, sum := range t.acc {
		results[p] = result{sum, index{0, at[axisC], at[axisH], at[axisW] + p}}
	}
	g.finish(r, results, t.spare)
}

// A column of the input has the uses that some taps of a row make of it.
type column struct {
	x    int
	uses []use
}

// columns returns those that some taps of a row bring to a tile, in order.
func (g *windowKernel) columns(t *windowTile, taps span) []column {
	type reading struct {
		x int
		use
	}
	readings := make([]reading, 0, len(t.acc)*taps.Len())
	for p, sum := range t.acc {
		output := t.at[axisW] + p
		matter := g.taps(1, output)
		for kx := max(taps.From, matter.From); kx < min(taps.To, matter.To); kx++ {
			if x, ok := g.window[1].Tap(output, kx); ok {
				readings = append(readings, reading{x, use{sum, kx - taps.From}})
			}
		}
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return a.x - b.x })
	columns, uses, first := make([]column, 0, len(t.acc)+taps.Len()), make([]use, len(readings)), 0
	for i, r := range readings {
		uses[i] = r.use
		if i+1 == len(readings) || readings[i+1].x != r.x {
			columns, first = append(columns, column{r.x, uses[first : i+1]}), i+1
		}
	}
	return columns
}

// source returns the index of the input at a kernel row and a column, and whether it is there.
func (g *windowKernel) source(t *windowTile, row kernelRow, x int) (index, bool) {
	y, _ := g.window[0].Tap(t.at[axisH], row.ky)
	return index{row.slice, t.at[axisC], y, x}, y >= 0 && y < g.in.Shape[axisH] && x >= 0 && x < g.in.Shape[axisW]
}
