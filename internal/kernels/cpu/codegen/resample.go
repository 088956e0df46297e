package codegen

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Bilinear sampling blends four taps for each pixel, which a table names. A Resize's table is a
// constant. Where the points are an input, as for a Warp, Go code fills it ahead of each call.
//
//	for each row, in runs of up to 256 pixels   // a call
//		for each pass over the channels         // one, unless they lie in planes or blocks
//			for each pixel
//				pointers[4], weights[4] = table[pixel]
//				for each few vectors of the pass
//					epilogue(sum of weights[i] * load(pointers[i]))
//
// Where channels lie in planes, each takes one lane of a vector. A gather instruction would load no fewer elements.

// bilinear is one such routine.
type bilinear struct {
	*epilogue
	in *cursor
	// The first two taps count from in, and the others from bottom.
	bottom, table asm.Reg
	bordered      bool
	taps          [4]*cursor
	// The channels lie along axis, step to a vector.
	axis, step int
}

func init() { register(newResample, "resample") }

func newResample(b *Builder, s *stage) func(task.Task) {
	switch s.Op.(type) {
	case task.Warp:
		return b.sampledBy(s, portable.WarpTaps)
	case task.GridSample:
		return b.sampledBy(s, portable.GridTaps)
	}
	return newResize(b, s)
}

func newResize(b *Builder, s *stage) func(task.Task) {
	type tableKey struct {
		fraction     float32
		first, count int
	}
	tables := map[tableKey]int{}
	return b.byRows(s, func(row *task.Task, f *frame, g *bilinear) task.View {
		in, width, source := row.In[0], row.Out.Shape[axisW], row.Op.(task.Resize).Source(0, row.Origin[axisH])
		key := tableKey{source.Fraction, row.Origin[axisW], width}
		if _, ok := tables[key]; !ok {
			tables[key] = b.reserve(width*portable.TapBytes, func(dst []byte) {
				portable.ResizeTaps(portable.TapsIn(dst, width), &row.In[0], source, portable.Columns(row))
			})
		}
		g.bottom, g.table = f.pointer(in.Buffer, in.Offset+in.At(index{axisH: source.High})), f.pointer(constants, tables[key])
		in.Offset += in.At(index{axisH: source.Low})
		return in
	})
}

// sampledBy serves a task whose taps Go code finds ahead of each call.
func (b *Builder) sampledBy(s *stage, find portable.TapFinder) func(task.Task) {
	return b.byRows(s, func(row *task.Task, f *frame, g *bilinear) task.View {
		in, width := row.In[0], row.Out.Shape[axisW]
		table := b.allocScratch(width * portable.TapBytes)
		b.callGo(func(buffers [][]byte, memory []byte) error {
			return find(portable.TapsIn(memory, width), row, index{}, buffers)
		}, table)
		g.bottom, g.table, g.bordered = f.pointer(in.Buffer, in.Offset), f.pointer(scratch, table), true
		return in
	})
}

// byRows emits a call for each row. prepare gives it its table, and returns the view that the first two taps count from.
func (b *Builder) byRows(s *stage, prepare func(row *task.Task, f *frame, g *bilinear) task.View) func(task.Task) {
	s.limitsOwnCalls = true
	return func(tile task.Task) {
		rows(tile, func(row task.Task) {
			f := b.openFrame(&row)
			f.vary(axisW, row.Out.Shape[axisW], 1, 0, 0, 0, 1)
			g, arranged := &bilinear{axis: axisC, step: s.Lanes}, func(*task.View) {}
			if s.Planar {
				g.axis, g.step, arranged = axisH, 1, channelsAsRows
			}
			g.epilogue = f.epilogue(s, new(row.Change(row.Sources(), arranged)))
			in := prepare(&row, f, g)
			arranged(&in)
			if f.open != nil { // the table has all but the channels' offsets
				in.Shape[axisW], in.Strides[axisW] = 1, 0
				if !s.Planar {
					in.Shape[axisH], in.Strides[axisH] = 1, 0
				}
			}
			g.in = f.bindAsIs(in)
			b.call(s, f, g.generate)
		})
	}
}

// channelsAsRows leaves a view one channel, and has its planes in the place of its rows.
func channelsAsRows(v *task.View) {
	v.Shape[axisH], v.Strides[axisH] = v.Shape[axisC], v.Strides[axisC]
	v.Shape[axisC], v.Strides[axisC] = 1, 1
}

// at returns the index of a channel of a pixel.
func (g *bilinear) at(channel, x int) (at index) {
	at[g.axis], at[axisW] = channel, x
	return at
}

// rows calls f with each row of a tile, in pieces whose table stays in L1.
func rows(tile task.Task, f func(row task.Task)) {
	const longest = 256
	images(tile, func(image task.Task) {
		whole := task.Whole(image.Out.Shape)
		for _, y := range whole[axisH].Chunks(1) {
			for _, x := range whole[axisW].Tiles(longest) {
				f(image.Tile(whole.With(axisH, y).With(axisW, x)))
			}
		}
	})
}

// blendedVectors is how many vectors of a pixel are blended at a time. In blocks it is also a pass,
// whose planes are then few enough for the hardware to prefetch.
const blendedVectors = 4

func (g *bilinear) generate(r *routine) {
	for i := range g.taps {
		g.taps[i] = &cursor{View: g.in.View, reg: r.busy}
		r.hasDigits[r.busy], r.stridesOf[r.busy] = r.hasDigits[g.in.reg], g.in.reg
		r.busy++
	}
	r.hasDigits[g.bottom], r.stridesOf[g.bottom] = r.hasDigits[g.in.reg], g.in.reg
	channels := span{To: g.out.Shape[g.axis]}
	passes := []span{channels}
	switch {
	case r.busy+2 > asm.Regs:
	case g.stage.Planar:
		passes = channels.Chunks(blendedVectors)
	case g.out.Block > 1 && g.in.Block > 1:
		passes = channels.Chunks(task.RoundUp(blendedVectors*r.Lanes, g.stage.alignment[axisC]))
	}
	r.each(len(passes), func(i int, t *iteration) {
		first := g.at(passes[i].From, 0)
		t.note(passes[i].Len())
		t.point(g.table, 0)
		t.followAlong(g.in, first, g.axis, passes[i].Len())
		t.point(g.bottom, g.in.At(first))
		g.describeAlong(t, first, g.axis, passes[i].Len())
	}, func(i int) {
		r.along(axisW, span{To: g.out.Shape[axisW]}.Chunks(1), 1, func(x span, t *iteration) {
			t.point(g.table, x.From*portable.TapBytes)
			g.describe(t, g.at(passes[i].From, x.From))
		}, func(x span) { g.pixel(r, passes[i], x.From) })
	})
}

func (g *bilinear) pixel(r *routine, channels span, x int) {
	var layout portable.Taps
	weights, outside, sums := vecs(0, 4), asm.Vec(4), vecs(5, blendedVectors)
	spare := vecs(5+len(sums), r.Vecs-5-len(sums))
	field := func(offset uintptr) asm.Mem { return r.mem(g.table, x*portable.TapBytes+int(offset)) }
	for i, tap := range g.taps {
		// Generated code runs on little-endian machines, where an int starts with its low half.
		base := []asm.Reg{g.in.reg, g.bottom}[i/2]
		r.Indirect(tap.reg, base, field(uintptr(i)*unsafe.Sizeof(layout.Offsets[0])))
		r.moved[tap.reg] = r.moved[base]
		if base == g.in.reg {
			r.moved[tap.reg] -= g.in.lead
		}
		r.Broadcast(weights[i], field(unsafe.Offsetof(layout.Weights)).Plus(4*i))
	}
	if g.bordered {
		r.Broadcast(outside, field(unsafe.Offsetof(layout.Outside)))
	}
	runs, each := channels.Chunks(len(sums)*g.step), r.each
	if r.busy == asm.Regs {
		each = r.unrolled
	}
	each(len(runs), func(i int, t *iteration) {
		t.note(runs[i].Len())
		for _, tap := range g.taps {
			t.followAlong(tap, g.at(runs[i].From, 0), g.axis, runs[i].Len())
		}
		g.describeAlong(t, g.at(runs[i].From, x), g.axis, runs[i].Len())
	}, func(i int) {
		var results []result
		for v, vector := range runs[i].Chunks(g.step) {
			for j, tap := range g.taps {
				r.load(spare[0], tap, g.at(vector.From, 0), spare[1])
				r.decode(spare[0], tap)
				if g.bordered && !tap.DType.IsByte() { // only a tap beyond the edges has a weight with its sign set
					r.Select(spare[0], weights[j], weights[j], spare[0])
				}
				if j == 0 {
					r.Binary(asm.Mul, sums[v], spare[0], weights[j])
				} else {
					r.addProduct(sums[v], spare[0], weights[j])
				}
			}
			if g.bordered {
				r.Binary(asm.Add, sums[v], sums[v], outside)
			}
			results = append(results, result{sums[v], g.at(vector.From, x)})
		}
		g.finish(r, results, spare)
	})
}
