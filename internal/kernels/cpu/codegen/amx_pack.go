package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The padded copy of an input is channels-last. Its rows are sorted into planes by their phase in
// the stride, so that under any one tap the outputs' pixels lie evenly apart, from row to row too.
//
//	for each plane, row and column
//		store(the pixel's channels, or zero points where it is padding)

// paddedInput is where such a copy lies.
type paddedInput struct {
	address
	window task.Window
	// phases has each plane's first row in the window. Taps that lie period rows apart share a plane.
	phases []int
	period int
	// A plane has height rows of width pixels, which lie pitch bytes apart.
	height, width, pitch int
	// columnStride is the stride along W that is left: a window of one column skips the others in the copying.
	columnStride int
}

// tapOffset returns where a tap lies for the first output.
func (p *paddedInput) tapOffset(ky, kx int) int {
	y := ky * p.window[0].Dilation
	return p.at(slices.Index(p.phases, y%p.period), y/p.period, kx*p.window[1].Dilation)
}

func (p *paddedInput) at(plane, row, column int) int {
	return ((plane*p.height+row)*p.width + column) * p.pitch
}

// source returns the index of the input, perhaps in its padding, that a pixel of the copy holds.
func (p *paddedInput) source(plane, row, column int) index {
	w := &p.window
	return index{0, 0, row*w[0].Stride + p.phases[plane] - w[0].Pad, column*w[1].Stride/p.columnStride - w[1].Pad}
}

// callPadding appends the call that copies a block's input to scratch, which it leaves taken.
func (c *amxConv) callPadding(block *task.Task) *paddedInput {
	w, shape := block.Op.(task.Conv).Window, block.Out.Shape
	p := &paddedInput{window: w, pitch: c.Pitch, width: shape[axisW], columnStride: 1}
	p.phases, p.period, p.height = catalog.AMXPlanes(w[0], shape[axisH])
	if w[1].Kernel > 1 {
		p.width, p.columnStride = task.RoundUp(w[1].Reach(span{To: shape[axisW]}).Len(), w[1].Stride), w[1].Stride
	}
	bytes := task.RoundUp(p.at(len(p.phases), 0, asm.TmmRows*p.columnStride), raw.CacheLine) // a tile may reach beyond the last pixel
	p.address = address{scratch, c.allocScratch(bytes)}
	c.scratchTop += bytes

	f := c.newFrame()
	in, out := f.bind(block.In[0]), f.pointer(p.buffer, p.offset)
	f.noteWindow(w)
	f.note(p.height, p.width)
	c.call(c.packing, f, func(r *routine) { r.copyPadded(p, in, out, 4*c.Words) })
	return p
}

func (r *routine) copyPadded(p *paddedInput, in *cursor, out asm.Reg, pixelBytes int) {
	const zero, value = asm.Vec(0), asm.Vec(1)
	r.loadVector(zero, r.Const(uint32(uint8(in.Zero))*0x01010101))
	size, run := in.DType.Size(), r.vectorBytes()
	if in.Block > 1 {
		run = min(run, in.Block*size)
	}
	pieces := span{To: pixelBytes}.Chunks(run)
	groups := span{To: len(pieces)}.Chunks(8)
	present := func(at index, axis int) bool { return span{To: in.Shape[axis]}.Has(at[axis]) }
	describe := func(t *iteration, plane, row, column int, piece span) {
		t.point(out, p.at(plane, row, column)+piece.From)
		from := p.source(plane, row, column)
		if present(from, axisH) {
			from[axisC] = piece.From / size
			t.follow(in, from)
		}
	}
	copyPixel := func(plane, row, column int) {
		from := p.source(plane, row, column)
		r.each(len(groups), func(i int, t *iteration) {
			describe(t, plane, row, column, pieces[groups[i].From])
			t.note(i / (len(groups) - 1)) // the last may be short
			t.noteChannels(in, pieces[groups[i].From].From/size, groups[i].Len()*run/size)
		}, func(i int) {
			for _, piece := range pieces[groups[i].From:groups[i].To] {
				v := zero
				from[axisC] = piece.From / size
				if present(from, axisH) && present(from, axisW) {
					v = value
					r.Load(v, r.at(in, from), min(piece.To, in.Shape[axisC]*size)-piece.From)
				}
				r.Store(r.mem(out, p.at(plane, row, column)+piece.From), v, piece.Len())
			}
		})
	}
	for plane := range p.phases {
		r.each(p.height, func(row int, t *iteration) { describe(t, plane, row, 0, pieces[0]) }, func(row int) {
			r.each(p.width, func(column int, t *iteration) {
				describe(t, plane, row, column, pieces[0])
				if present(p.source(plane, row, column), axisW) {
					t.note(1)
				}
			}, func(column int) { copyPixel(plane, row, column) })
		})
	}
}
